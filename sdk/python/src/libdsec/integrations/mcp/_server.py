"""Offers the tools over MCP, and keeps the platform's faults from the model."""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable
from typing import Any, ParamSpec

from mcp import MCPError
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import INTERNAL_ERROR, ToolAnnotations

from ..._errors import DSecError, InvalidRequest, NotFound, PermissionDenied, SandboxGone
from ..._sandbox import Sandbox
from .._blame import model_is_to_blame
from ._tools import Tools

P = ParamSpec("P")

_MOST_OUTPUT_BYTES = 64 << 20
_LEAST_OUTPUT_BYTES = 256


async def mcp_server(
    sandbox: Sandbox, *, timeout: float = 600, max_output_bytes: int = 65536
) -> MCPServer[Any]:
    """A server whose tools work in `sandbox`, as its user. It never stops the sandbox.

    `timeout` bounds each command, and `max_output_bytes` what a tool shows of output or a file.
    """
    check_limits(timeout, max_output_bytes)
    spec = (await sandbox.info()).spec
    tools = Tools(sandbox, spec["init_user"] or None, timeout, max_output_bytes)
    server: MCPServer[Any] = MCPServer(
        "dsec",
        instructions=(
            "These tools work in a Linux sandbox, apart from your own machine. A file tool's "
            f"relative path starts at {spec['workdir'] or '/'}, wherever the shell has gone."
        ),
        log_level=None,
    )

    def offer(tool: Callable[..., Awaitable[str]], *, reads_only: bool = False) -> None:
        hints = ToolAnnotations(read_only_hint=reads_only)
        server.add_tool(_sorting_errors(tool, sandbox), annotations=hints, structured_output=False)

    offer(tools.shell)
    offer(tools.read_file, reads_only=True)
    offer(tools.write_file)
    offer(tools.edit_file)
    return server


def check_limits(timeout: float, max_output_bytes: int) -> None:
    """Or the server's refusal of them would be taken for the model's mistake."""
    if not 0 < timeout < 1e9:
        raise InvalidRequest(f"timeout must be a number of seconds above 0, not {timeout!r}")
    if not _LEAST_OUTPUT_BYTES <= max_output_bytes <= _MOST_OUTPUT_BYTES:
        raise InvalidRequest(
            f"max_output_bytes must be from {_LEAST_OUTPUT_BYTES} to 64 MiB, "
            f"not {max_output_bytes!r}"
        )


async def _is_lost(sandbox: Sandbox, error: DSecError) -> bool:
    if not isinstance(error, (PermissionDenied, NotFound)):
        return error.cause == "platform" or isinstance(error, SandboxGone)
    try:
        await sandbox.info()
    except DSecError:
        return True  # It is the token or the sandbox that is at fault, and not a file.
    return False


def _sorting_errors(
    tool: Callable[P, Awaitable[str]], sandbox: Sandbox
) -> Callable[P, Awaitable[str]]:
    """A tool's error goes to the model, and the protocol's to its harness."""

    @functools.wraps(tool)
    async def call(*args: P.args, **kwargs: P.kwargs) -> str:
        try:
            return await tool(*args, **kwargs)
        except DSecError as error:
            if model_is_to_blame(error) or not await _is_lost(sandbox, error):
                raise ToolError(str(error)) from None
            details = {"error": type(error).__name__, "cause": error.cause}
            raise MCPError(INTERNAL_ERROR, str(error), details) from None

    return call

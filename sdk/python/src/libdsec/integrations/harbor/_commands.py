"""Runs Harbor's commands."""

from __future__ import annotations

import asyncio
import codecs
import contextlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Literal

from harbor.environments.base import ExecResult

from ..._errors import DSecError
from ..._results import CommandResult
from ..._sandbox import Sandbox
from .._blame import check_gateway

OnOutput = Callable[[str, Literal["stdout", "stderr"]], Awaitable[None]]
_MOST_OUTPUT_BYTES = 64 << 20


async def run_command(
    sandbox: Sandbox,
    argv: list[str],
    *,
    cwd: str | None,
    env: Mapping[str, str] | None,
    user: str | int | None,
    timeout: float | None,
    on_output: OnOutput | None,
    online: Sequence[Sandbox],
) -> ExecResult:
    options: dict[str, Any] = {
        "cwd": cwd or None,
        "env": env,
        "user": None if user is None else str(user),
        "timeout": timeout or None,
        "max_output_bytes": _MOST_OUTPUT_BYTES,
    }
    if on_output:
        result = await _stream(sandbox, argv, options, on_output)
    else:
        result = await sandbox.exec(argv, **options)
    await check_gateway(*online)
    if result.exit_code is None:
        # Harbor would take a TimeoutError for the end of the agent's or the verifier's time.
        raise RuntimeError(f"the command timed out after {timeout} seconds")
    return ExecResult(stdout=result.stdout, stderr=result.stderr, return_code=result.exit_code)


async def _stream(
    sandbox: Sandbox, argv: list[str], options: Mapping[str, Any], on_output: OnOutput
) -> CommandResult:
    decoder = codecs.getincrementaldecoder("utf-8")
    decoders = {stream: decoder(errors="replace") for stream in ("stdout", "stderr")}
    process = await sandbox.spawn(argv, **options)
    try:
        async for chunk in process.output():
            if text := decoders[chunk.stream].decode(chunk.data):
                await on_output(text, chunk.stream)
        return await process.wait()
    except BaseException:
        with contextlib.suppress(DSecError):
            await asyncio.shield(process.kill())
        raise

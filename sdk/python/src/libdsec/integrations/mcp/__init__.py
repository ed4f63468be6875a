"""Hands a sandbox to any agent that speaks the Model Context Protocol."""

try:
    from ._server import mcp_server
except ModuleNotFoundError as error:  # pip installs `dsec-mcp` even without the extra.
    raise ModuleNotFoundError(
        f"{error}: install DSec's SDK with its extra 'mcp'", name=error.name
    ) from None

__all__ = ["mcp_server"]

"""A handle on a background process or a terminal."""

from __future__ import annotations

import json
import operator
from collections.abc import AsyncGenerator

from ._encoding import escape, to_bytes, to_json
from ._errors import NotFound, PlatformFault, error_from
from ._results import CommandResult, OutputChunk, ProcessInfo, record_from, result_from
from ._transport import Transport
from ._transport.retries import Retries


class Process:
    """The process lives on whatever becomes of this handle. `Sandbox.process` rejoins it."""

    def __init__(self, transport: Transport, sandbox_route: str, id: str, pid: int) -> None:
        self._transport = transport
        self._sandbox_route = sandbox_route
        self._route = f"{sandbox_route}/processes/{escape('id', id)}"
        self.id = id
        self.pid = pid

    def __repr__(self) -> str:
        return f"<Process {self.id}, pid {self.pid}>"

    async def info(self) -> ProcessInfo:
        return await find_process(self._transport, self._sandbox_route, self.id)

    async def wait(self) -> CommandResult:
        """Cancelling the wait leaves the process running."""
        return result_from(await self._transport.call("GET", f"{self._route}/result"))

    async def output(
        self, *, stdout_offset: int = 0, stderr_offset: int = 0
    ) -> AsyncGenerator[OutputChunk, None]:
        """Yields output as it comes, from the given counts of bytes, until the process ends."""
        seen = {"stdout": operator.index(stdout_offset), "stderr": operator.index(stderr_offset)}
        outage = Retries(self._transport.patience())
        while True:
            query = "&".join(f"{stream}_offset={count}" for stream, count in seen.items())
            socket = await self._transport.websocket(f"{self._route}/stream?{query}")
            try:
                while isinstance(message := await socket.receive(), bytes):
                    offset = int.from_bytes(message[1:9], "big")
                    chunk = OutputChunk(
                        "stdout" if message[0] == 1 else "stderr", offset, message[9:]
                    )
                    seen[chunk.stream] = offset + len(chunk.data)
                    yield chunk
            finally:
                await socket.close()
            if message is not None:
                break
            if not await outage.wait(was_sent=True):
                raise PlatformFault(
                    "the output stream ended before the process did", retryable=True
                )
        if error := json.loads(message).get("error"):
            raise error_from(error)

    async def write(self, data: bytes | str) -> None:
        """Feeds a terminal, or a process spawned with `open_stdin`. Waits until it is taken."""
        await self._transport.fetch("POST", f"{self._route}/stdin", to_bytes("data", data))

    async def close_stdin(self) -> None:
        await self._transport.fetch("POST", f"{self._route}/stdin?close=true")

    async def signal(self, number: int = 15) -> None:
        """Signals the process's group."""
        body = to_json({"signal": number})
        await self._transport.call("POST", f"{self._route}/signal", body)

    async def resize(self, rows: int, cols: int) -> None:
        body = to_json({"rows": rows, "cols": cols})
        await self._transport.call("POST", f"{self._route}/resize", body, repeatable=True)

    async def kill(self) -> None:
        """Ends the process and all that it started."""
        await self._transport.call("DELETE", self._route, repeatable=True)


async def list_processes(transport: Transport, sandbox_route: str) -> list[ProcessInfo]:
    reply = await transport.call("GET", f"{sandbox_route}/processes")
    return [record_from(ProcessInfo, item) for item in reply["items"]]


async def find_process(transport: Transport, sandbox_route: str, id: str) -> ProcessInfo:
    for info in await list_processes(transport, sandbox_route):
        if info.id == id:
            return info
    raise NotFound(f"the sandbox has no process {id!r}")

"""A TCP connection to a port inside a sandbox."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._encoding import to_bytes
from ._errors import PlatformFault

if TYPE_CHECKING:
    from ._transport.websocket import WebSocket

_MESSAGE_BYTES = 64 << 10


class TcpConnection:
    """Belongs to the event loop that opened it. Close it, or use `async with`."""

    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket
        self._ended = False

    async def read(self) -> bytes:
        """The next bytes to arrive. Empty once the other side has finished sending."""
        if self._ended:
            return b""
        data = await self._socket.receive()
        if not isinstance(data, bytes):
            raise PlatformFault("the connection to the port was cut off")
        self._ended = not data
        return data

    async def write(self, data: bytes | str) -> None:
        data = to_bytes("data", data)
        for start in range(0, len(data), _MESSAGE_BYTES):
            await self._socket.send(data[start : start + _MESSAGE_BYTES])

    async def close_write(self) -> None:
        """Gives the other side end-of-file. Reading carries on."""
        await self._socket.send(b"")

    async def close(self) -> None:
        await self._socket.close()

    async def __aenter__(self) -> TcpConnection:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

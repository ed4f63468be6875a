"""One request and its reply, on one connection."""

from __future__ import annotations

import io
import json

from .._errors import DSecError, PlatformFault, error_from, over_max_bytes
from .connection import Broken, Connection, Dropped

JSON = "application/json"
RAW = "application/octet-stream"
_WINDOW_BYTES = 16 << 10  # The peer's kernel takes this much, even if nobody reads it.
_JOIN_BYTES = 64 << 10  # Up to this, copying a body is cheaper than a second send.
_ACCEPT_TRAILERS = "TE: trailers\r\nConnection: TE"


class Outage(Broken):
    """The server is well, and says that it has lost the node behind it."""

    def __init__(self, message: str, was_sent: bool) -> None:
        super().__init__(message)
        self.was_sent = was_sent


class Exchange:
    """One request and its reply: `request`, or `begin`, `write` and `finish`; then `read`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def request(
        self, method: str, route: str, body: bytes = b"", kind: str = JSON, headers: str = ""
    ) -> None:
        """Each line of `headers` has its CRLF."""
        framing = _ACCEPT_TRAILERS if method == "GET" else f"Content-Length: {len(body)}"
        head = self._head(method, route, kind, headers + framing)
        if len(body) <= _WINDOW_BYTES:
            await self._send(head + body)
            await self._await_success()
            return
        self._connection.allow_backlog(True)
        for piece in (head + body,) if len(body) <= _JOIN_BYTES else (head, body):
            await self._send(piece)
        await self._await_long_body()

    async def begin(self, method: str, route: str) -> None:
        self._connection.allow_backlog(True)
        await self._send(self._head(method, route, RAW, "Transfer-Encoding: chunked"))

    async def write(self, data: bytes | memoryview) -> None:
        if data:
            await self._send(b"%x\r\n" % len(data))
            await self._send(data)
            await self._send(b"\r\n")

    async def finish(self) -> None:
        await self._send(b"0\r\n\r\n")
        await self._await_long_body()

    async def read(self) -> bytes:
        """Empty only once the whole reply has arrived."""
        data = await self._connection.read_some()
        if not data and self._connection.error_trailer:
            raise refusal_from(200, self._connection.error_trailer)
        return data

    async def read_all(self, max_bytes: int | None) -> bytes:
        if max_bytes is None and (whole := self._connection.take_body_if_here()) is not None:
            return whole
        with io.BytesIO() as body:  # Unlike a join, this holds one copy.
            while data := await self.read():
                if max_bytes is not None and body.tell() + len(data) > max_bytes:
                    raise over_max_bytes("the file", max_bytes)
                body.write(data)
            return body.getvalue()

    def interrupt(self) -> None:
        """Makes the exchange fail at once. Safe from another thread."""
        self._connection.interrupt()

    def _head(self, method: str, route: str, kind: str, framing: str) -> bytes:
        endpoint = self._connection.endpoint
        return (
            f"{method} {route} HTTP/1.1\r\nHost: {endpoint.authority}\r\n"
            f"Authorization: Bearer {endpoint.token}\r\n"
            f"Content-Type: {kind}\r\n{framing}\r\n\r\n"
        ).encode()

    async def _send(self, data: bytes | memoryview) -> None:
        try:
            await self._connection.send(data)
        except Dropped:
            # A server that refuses a body says why before it hangs up.
            await self._await_success()
            raise

    async def _await_long_body(self) -> None:
        try:
            await self._await_success()
        finally:
            self._connection.allow_backlog(False)

    async def _await_success(self) -> None:
        status = await self._connection.read_head()
        if not 200 <= status < 300:
            refusal = refusal_from(status, await self._connection.read_all())
            if isinstance(refusal, DSecError):
                refusal.request_id = self._connection.request_id
            raise refusal


def refusal_from(status: int, body: bytes) -> DSecError | Outage:
    """The status is 200 for an error in a trailer."""
    try:
        reply = json.loads(body)
        error = error_from(reply["error"])
        if status in (200, 502) and isinstance(outage := reply.get("outage"), dict):
            return Outage(str(error), outage.get("was_sent") is not False)
        return error
    except (ValueError, KeyError, TypeError):
        return PlatformFault(f"got HTTP {status}, and not from DSec: {body[:200]!r}")

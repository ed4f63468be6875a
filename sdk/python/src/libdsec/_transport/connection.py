"""As much HTTP/1.1 as the API needs.

A general client costs several times as much per call, ties its connections to one event loop, and
decides for itself when to repeat a request.
"""

from __future__ import annotations

import contextlib
import re
import socket

from .._waiting import until_ready
from . import sockets
from .endpoint import Endpoint

CLOSED_EARLY = "the connection closed before the reply was whole"
_HEAD_BYTES = 64 << 10
_PIECE_BYTES = 1 << 20
_STATUS = re.compile(rb"http/1\.[01] (\d{3})")
_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)")
_CHUNKED = re.compile(rb"\r\ntransfer-encoding: *chunked")
_CLOSE = re.compile(rb"\r\nconnection: *close")
_ERROR_TRAILER = b"dsec-error"
_REQUEST_ID = re.compile(rb"\r\nx-request-id: *([\w.-]+)", re.IGNORECASE)
_CHUNK_SIZE = re.compile(rb"[0-9a-fA-F]+")


class Broken(Exception):
    """The connection failed, stalled or carried nonsense. No OSError, so as not to pass for a
    local file's."""


class Dropped(Broken):
    """The peer closed or reset the connection."""


class Connection:
    """Carries one exchange at a time. If it is `watched`, a silent peer soon counts as dead."""

    def __init__(self, sock: socket.socket, endpoint: Endpoint, watched: bool) -> None:
        self._socket = sock
        self.endpoint = endpoint
        self._watched = watched
        self.answered = False
        self._buffer = self._head = b""
        self._remaining = 0  # of the body, or of its current chunk
        self._more_chunks = False
        self._chunk_begun = False
        self._keep_alive = False
        self.stall_seconds: float | None = None
        self.idle_since = 0.0
        self.error_trailer = b""  # why the last body stopped short, if the server said
        sockets.abandon_on_fork(self)
        if watched:
            sockets.probe_often(sock)
            self.allow_backlog(False)

    def close(self) -> None:
        self._socket.close()

    def abandon(self) -> None:
        self.close()

    def interrupt(self) -> None:
        """Fails the exchange under way. Safe from another thread."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def allow_backlog(self, allowed: bool) -> None:
        """For a body that may fill the peer's window, and wait there for a slow reader."""
        if self._watched:
            sockets.limit_unacknowledged(self._socket, not allowed)

    @property
    def may_have_met_tls(self) -> bool:
        """A TLS server meets plain HTTP with an alert, or just hangs up."""
        plain_tcp = not self.endpoint.tls and not isinstance(self.endpoint.address, str)
        return plain_tcp and not self.answered and self._buffer[:1] in (b"", b"\x15")

    @property
    def request_id(self) -> str | None:
        """Of the last reply."""
        match = _REQUEST_ID.search(self._head)
        return match[1].decode() if match else None

    @property
    def reusable(self) -> bool:
        return self._keep_alive and not (self._remaining or self._more_chunks or self._buffer)

    def is_quiet(self) -> bool:
        """Whether the connection is still open at both ends, with nothing to read."""
        try:
            self._socket.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    async def send(self, data: bytes | memoryview) -> None:
        self._keep_alive = False
        while data:
            try:
                sent = self._socket.send(data)
            except BlockingIOError:
                sent = 0
            except OSError as error:
                raise Dropped(error.strerror) from None
            if sent == len(data):
                return
            data = memoryview(data)[sent:]
            await self._wait(writing=True)

    async def read_head(self) -> int:
        """Returns the status."""
        self._head = await self._read_until(b"\r\n\r\n")
        head = self._head.lower()
        self.answered = True
        match = _STATUS.match(head)
        if not match:
            raise Broken(f"the reply is not HTTP: {head[:40]!r}")
        status = int(match[1])
        length = _LENGTH.search(head)
        self._remaining = int(length[1]) if length else 0
        self._more_chunks = not length and bool(_CHUNKED.search(head))
        self._chunk_begun = False
        self.error_trailer = b""
        framed = bool(length) or self._more_chunks or status == 204
        if not framed and status < 300:
            raise Broken("the reply has no length, so a cut could not be told from its end")
        self._keep_alive = framed and not _CLOSE.search(head)
        return status

    async def read_some(self) -> bytes:
        """Empty only once the whole body has arrived."""
        if not self._remaining and self._more_chunks:
            await self._begin_chunk()
        if not self._remaining:
            return b""
        if self._buffer:
            data = self._buffer[: self._remaining]
            self._buffer = self._buffer[len(data) :]
        else:
            data = await self._receive(min(self._remaining, _PIECE_BYTES))
        self._remaining -= len(data)
        return data

    def take_body_if_here(self) -> bytes | None:
        """A short one comes with its head."""
        if self._more_chunks or len(self._buffer) != self._remaining:
            return None
        body, self._buffer, self._remaining = self._buffer, b"", 0
        return body

    async def read_all(self) -> bytes:
        pieces = []
        while self._remaining or self._more_chunks:
            pieces.append(await self.read_some())
        return b"".join(pieces)

    async def _begin_chunk(self) -> None:
        if self._chunk_begun and await self._read_until(b"\r\n"):
            raise Broken("a chunk of the reply is longer than it says")
        self._chunk_begun = True
        size = _CHUNK_SIZE.match(await self._read_until(b"\r\n"))
        if not size:
            raise Broken("a chunk of the reply has no size")
        self._remaining = int(size[0], 16)
        if not self._remaining:
            while trailer := await self._read_until(b"\r\n"):
                name, _, value = trailer.partition(b":")
                if name.lower() == _ERROR_TRAILER:
                    self.error_trailer, self._keep_alive = value, False
            self._more_chunks = False

    async def _read_until(self, mark: bytes) -> bytes:
        while mark not in self._buffer:
            if len(self._buffer) > _HEAD_BYTES:
                raise Broken("the reply's header is too long")
            self._buffer += await self._receive(4096)
        before, _, self._buffer = self._buffer.partition(mark)
        return before

    async def _receive(self, limit: int) -> bytes:
        while True:
            # Waiting first saves a failed read, and lets other tasks run during a long body.
            await self._wait(writing=False)
            try:
                data = self._socket.recv(limit)
            except BlockingIOError:
                continue
            except OSError as error:
                raise Dropped(error.strerror) from None
            if not data:
                raise Dropped(CLOSED_EARLY)
            return data

    async def _wait(self, *, writing: bool) -> None:
        fd = self._socket.fileno()
        if not await until_ready(fd, writing=writing, timeout=self.stall_seconds):
            raise Broken(f"nothing moved for {self.stall_seconds:g} seconds")

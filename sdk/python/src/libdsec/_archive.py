"""Reads an untrusted tar as it arrives, in bounded memory."""

from __future__ import annotations

import tarfile
from collections.abc import Callable, Iterator
from typing import IO, cast

from ._errors import InvalidRequest, PlatformFault, over_max_bytes

_HEADER_BYTES = 1 << 20  # for one entry, extended headers included


def refusal(reason: str) -> InvalidRequest:
    return InvalidRequest(f"refused the download: {reason}", cause="sandbox")


class Archive:
    """`receive` gives the next bytes, and none at the end. `max_bytes` bounds all files."""

    def __init__(self, receive: Callable[[], bytes], max_bytes: int | None) -> None:
        self._max_bytes = max_bytes
        self._total_size = 0
        self._stream = _Stream(receive)
        self._tar: tarfile.TarFile | None = None

    def next(self) -> tarfile.TarInfo | None:
        """None only once the archive has arrived whole."""
        self._stream.allowance = _HEADER_BYTES
        try:
            if self._tar is None:
                self._tar = tarfile.TarFile(fileobj=cast(IO[bytes], self._stream))
            entry = self._tar.next()
        except (tarfile.TarError, ValueError, IndexError, RecursionError) as error:
            raise refusal(f"the archive is corrupt: {error}") from None
        if entry is None:
            # tarfile takes a corrupt header for the end, too.
            if self._stream.last_read != bytes(tarfile.BLOCKSIZE):
                raise refusal("the archive has a corrupt header")
            self._stream.drain()
            return None
        if entry.size < 0 or entry.sparse is not None:
            raise refusal(f"{entry.name!r} has no plain size")
        self._total_size += entry.size
        if self._max_bytes is not None and self._total_size > self._max_bytes:
            raise over_max_bytes("the download", self._max_bytes)
        # tarfile would keep all of these to the end.
        self._tar.members.clear()  # type: ignore[attr-defined]
        self._tar.pax_headers = {}
        return entry

    def content(self, entry: tarfile.TarInfo) -> Iterator[memoryview]:
        return self._stream.pieces(entry.size)


class _Stream:
    """The file that tarfile reads headers from. It only goes forward."""

    def __init__(self, receive: Callable[[], bytes]) -> None:
        self._receive = receive
        self._held = memoryview(b"")
        self._position = 0
        self.allowance = 0
        self.last_read = b""

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        if position < self._position:
            raise refusal("the archive's entries overlap")
        for _ in self.pieces(position - self._position):
            pass

    def read(self, size: int) -> bytes:
        self.allowance -= size
        if size < 0 or self.allowance < 0:
            raise refusal("an entry's header is too large")
        self.last_read = b"".join(self.pieces(size))
        return self.last_read

    def pieces(self, size: int) -> Iterator[memoryview]:
        while size:
            self._held = self._held or memoryview(self._receive())
            if not self._held:
                raise PlatformFault("the download was cut off", retryable=True)
            piece, self._held = self._held[:size], self._held[size:]
            self._position += len(piece)
            size -= len(piece)
            yield piece

    def drain(self) -> None:
        while self._receive():
            pass

"""Moves files and trees. Whatever touches the local disk runs off the event loop."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
import tarfile
from collections.abc import Iterator
from typing import IO, cast

from ._errors import InvalidRequest
from ._extraction import extract
from ._transport import Exchange, Transport
from ._waiting import off_loop, run_blocking

# A transfer may take any time, but not without progress. The server gives a silent sandbox 300
# seconds, and knows better who is to blame.
STALL_SECONDS = 330.0
_PIECE_BYTES = 1 << 20


async def write(transport: Transport, route: str, data: bytes) -> None:
    await transport.fetch("PUT", route, data, repeatable=True, stall_seconds=STALL_SECONDS)


async def read(transport: Transport, route: str, max_bytes: int | None) -> bytes:
    _check_limit(max_bytes)
    return await transport.fetch("GET", route, stall_seconds=STALL_SECONDS, max_bytes=max_bytes)


async def upload(transport: Transport, local: str, file_route: str, tree_route: str) -> None:
    """A failure leaves the body unfinished, and so the server discards it."""

    def send(exchange: Exchange) -> None:
        mode = os.stat(local).st_mode
        if stat.S_ISDIR(mode):
            run_blocking(exchange.begin("PUT", tree_route))
            _send_tree(exchange, local)
        elif stat.S_ISREG(mode):
            run_blocking(exchange.begin("PUT", f"{file_route}&mode={stat.S_IMODE(mode):o}"))
            _send_file(exchange, local)
        else:
            raise OSError(errno.EINVAL, "not a file or a directory", local)
        run_blocking(exchange.finish())

    async def attempt() -> None:
        async with transport.exchange(STALL_SECONDS) as exchange:
            await off_loop(lambda: send(exchange), exchange.interrupt)

    await transport.retrying(attempt)


async def download(
    transport: Transport, route: str, local: str, max_bytes: int | None, symlinks: bool
) -> None:
    _check_limit(max_bytes)

    def receive(exchange: Exchange) -> None:
        extract(lambda: run_blocking(exchange.read()), local, max_bytes, symlinks)

    async def attempt() -> None:
        async with transport.exchange(STALL_SECONDS) as exchange:
            await exchange.request("GET", route)
            await off_loop(lambda: receive(exchange), exchange.interrupt)

    await transport.retrying(attempt)


def _check_limit(max_bytes: object) -> None:
    if max_bytes is None:
        return
    if not isinstance(max_bytes, int) or isinstance(max_bytes, bool) or max_bytes < 0:
        raise InvalidRequest(f"max_bytes must be None or an int from 0 up, not {max_bytes!r}")


def _send_file(exchange: Exchange, path: str) -> None:
    buffer = memoryview(bytearray(_PIECE_BYTES))
    with open(path, "rb", buffering=0) as file:
        while count := file.readinto(buffer):
            run_blocking(exchange.write(buffer[:count]))


def _send_tree(exchange: Exchange, path: str) -> None:
    with tar_body(exchange) as tar:
        tar.add(os.path.realpath(path), ".", filter=portable)


@contextlib.contextmanager
def tar_body(exchange: Exchange) -> Iterator[tarfile.TarFile]:
    """A tar that is sent as it is written. It blocks."""
    body = _BodyWriter(exchange)
    with tarfile.TarFile(mode="w", fileobj=cast(IO[bytes], body), copybufsize=_PIECE_BYTES) as tar:
        yield tar
    body.flush()


def portable(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Local owners and devices mean nothing in a sandbox."""
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    entry.mtime = int(entry.mtime)  # A fraction would cost each entry an extended header.
    return None if entry.isdev() else entry


class _BodyWriter:
    """The file that tarfile writes to. Gathers its small writes."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._pieces: list[bytes] = []
        self._written = 0
        self._sent = 0

    def tell(self) -> int:
        return self._written

    def write(self, data: bytes) -> None:
        self._pieces.append(data)
        self._written += len(data)
        if self._written - self._sent >= _PIECE_BYTES:
            self.flush()

    def flush(self) -> None:
        run_blocking(self._exchange.write(b"".join(self._pieces)))
        self._pieces.clear()
        self._sent = self._written

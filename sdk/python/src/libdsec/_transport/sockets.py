"""Opens sockets that belong to no event loop or thread, and that a forked child lets go of."""

from __future__ import annotations

import contextlib
import errno
import os
import resource
import socket
import time
import weakref
from typing import Any, Protocol

from .._waiting import off_loop, pause, until_ready

_CONNECT_SECONDS = 30.0
# A silent command may take any time, so only the kernel can tell that the server's host has died.
_KEEPALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 6}
# With another server to turn to, giving up early costs little.
_HASTY_CONNECT_SECONDS = 3.0
_HASTY_KEEPALIVE = {"TCP_KEEPIDLE": 8, "TCP_KEEPINTVL": 3, "TCP_KEEPCNT": 4}
_UNACKNOWLEDGED_MS = 20_000


class _Socket(socket.socket):
    """Closing a client is optional, so a collected socket is no cause for a ResourceWarning."""

    def __del__(self) -> None:
        self.close()


class SocketOwner(Protocol):
    def abandon(self) -> None:
        """Lets go of what is the parent's, without a word to any peer."""


_owners: weakref.WeakSet[SocketOwner] = weakref.WeakSet()


def abandon_on_fork(owner: SocketOwner) -> None:
    _owners.add(owner)


def _abandon_all() -> None:
    for owner in list(_owners):
        owner.abandon()
    _owners.clear()


os.register_at_fork(after_in_child=_abandon_all)


def connect_seconds(has_others: bool) -> float:
    return _HASTY_CONNECT_SECONDS if has_others else _CONNECT_SECONDS


async def connect(address: str | tuple[str, int], seconds: float) -> socket.socket:
    """Raises OSError."""
    if isinstance(address, str):
        return await _connect(socket.AF_UNIX, address, seconds)
    host, port = address
    try:
        found = socket.getaddrinfo(host, port, 0, socket.SOCK_STREAM, 0, socket.AI_NUMERICHOST)
    except socket.gaierror:
        found = await off_loop(lambda: socket.getaddrinfo(host, port, 0, socket.SOCK_STREAM))
    for family, *_, target in found[:-1]:
        with contextlib.suppress(OSError):
            return await _connect(family, target, seconds)
    return await _connect(found[-1][0], found[-1][4], seconds)


async def _connect(family: socket.AddressFamily, target: Any, seconds: float) -> socket.socket:
    sock = _new_socket(family)
    try:
        _configure(sock)
        deadline = time.monotonic() + seconds
        # A Unix socket with a full backlog refuses at once, and offers nothing to wait on.
        while (code := sock.connect_ex(target)) == errno.EAGAIN and time.monotonic() < deadline:
            await pause(0.01)
        if code == errno.EINPROGRESS:
            ready = await until_ready(sock.fileno(), writing=True, timeout=seconds)
            code = sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) if ready else errno.ETIMEDOUT
        if code:
            raise OSError(code, os.strerror(code))
    except BaseException:
        sock.close()
        raise
    return sock


def _configure(sock: socket.socket) -> None:
    sock.setblocking(False)
    if sock.family == socket.AF_UNIX:
        return
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    _set_tcp_options(sock, _KEEPALIVE)


def probe_often(sock: socket.socket) -> None:
    """The peer's kernel answers these probes, however slow either program is."""
    with contextlib.suppress(OSError):
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    _set_tcp_options(sock, _HASTY_KEEPALIVE)


def limit_unacknowledged(sock: socket.socket, limited: bool) -> None:
    """No probes go out while data is in flight, so a request to a dead host needs this limit.

    Linux also applies it to a live peer whose window stays shut, so a long body must go without.
    """
    _set_tcp_options(sock, {"TCP_USER_TIMEOUT": _UNACKNOWLEDGED_MS if limited else 0})


def _set_tcp_options(sock: socket.socket, options: dict[str, int]) -> None:
    for name, value in options.items():
        if hasattr(socket, name):
            with contextlib.suppress(OSError):  # A Unix socket, or one that has ended.
                sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def _new_socket(family: socket.AddressFamily) -> socket.socket:
    try:
        sock = _Socket(family)
    except OSError as error:
        if error.errno != errno.EMFILE:
            raise
        keep_room_above(resource.getrlimit(resource.RLIMIT_NOFILE)[0])
        sock = _Socket(family)
    keep_room_above(sock.fileno())
    return sock


def keep_room_above(fd: int) -> None:
    """Each open call holds a descriptor, and the usual soft limit is only 1,024.

    Raises it ahead of need, so that the rest of the program does not run out either.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != hard and fd > soft // 2:
        wanted = 4 * fd if hard == resource.RLIM_INFINITY else min(4 * fd, hard)
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))

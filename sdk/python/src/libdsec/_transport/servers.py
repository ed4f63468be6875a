"""Which of a client's servers it uses, and how it gets a connection to one that works."""

from __future__ import annotations

import contextlib
import errno
from collections.abc import Awaitable, Callable
from typing import TypeVar

from .._errors import DSecError, PlatformFault, QuotaExceeded
from . import sockets
from .connection import Broken, Connection, Dropped
from .endpoint import Endpoint, Settings
from .pool import Pool
from .retries import cut_off, unseeded, was_sent

T = TypeVar("T")


class Servers:
    """Sticks to one until it fails. There is no lock: a race costs at most a needless move."""

    def __init__(self, settings: Settings, endpoints: tuple[Endpoint, ...] = ()) -> None:
        self.settings = settings
        self.endpoints = endpoints
        self.current: Endpoint | None = None
        self.pool = Pool()  # of connections to the current one

    def choose(self) -> Endpoint:
        if (current := self.current) is not None:
            return current
        self.endpoints = self.endpoints or self.settings.locate()
        if not self.endpoints:
            raise PlatformFault(
                f"found no server in {self.settings.state_dir}: start one with `dsec serve`, "
                "or set DSEC_URL and DSEC_TOKEN",
                retryable=True,
            )
        current = self.current = unseeded.choice(self.endpoints)
        sockets.abandon_on_fork(self)
        return current

    def abandon(self) -> None:
        """Forked children choose again, and so spread over the servers."""
        self.current = None

    def move_on(self, failed: Endpoint) -> None:
        """Of the many calls that lose one server together, only the first moves the client."""
        if len(self.endpoints) > 1 and self.current == failed:
            self.current = self._starting_at(failed)[1]
            self.pool.clear()

    async def reach(self, open: Callable[[Endpoint, bool], Awaitable[T]]) -> T:
        """Tries each server once. `open` is told whether there are others to turn to."""
        failures: dict[Endpoint, PlatformFault] = {}
        while untried := [e for e in self._starting_at(self.choose()) if e not in failures]:
            try:
                return await open(untried[0], len(self.endpoints) > 1)
            except Unreachable as failure:
                failures[untried[0]] = failure.error
            self.move_on(untried[0])
            self._locate_again()
        message = "; ".join(map(str, failures.values()))
        if all(was_sent(error) is None for error in failures.values()):  # No wait would help.
            raise PlatformFault(message)
        raise cut_off(message, was_sent=False, retryable=True)

    def _starting_at(self, first: Endpoint) -> tuple[Endpoint, ...]:
        endpoints = self.endpoints
        index = endpoints.index(first) if first in endpoints else 0
        return endpoints[index:] + endpoints[:index]

    def _locate_again(self) -> None:
        """A local server may have come back at another address."""
        if len(self.endpoints) == 1:
            with contextlib.suppress(DSecError):
                if (found := self.settings.locate()) and found != self.endpoints:
                    self.endpoints, self.current = found, found[0]


class Unreachable(Exception):
    """One server could not be reached, and nothing was sent to it."""

    def __init__(self, endpoint: Endpoint, message: str, cause: BaseException | None) -> None:
        self.error = cut_off(message, was_sent=False, retryable=True)
        if endpoint.tls:
            from .tls import mismatch

            self.error = mismatch(endpoint, cause) or self.error


async def connect(endpoint: Endpoint, has_others: bool) -> Connection:
    seconds = sockets.connect_seconds(has_others)
    try:
        sock = await sockets.connect(endpoint.address, seconds)
        try:
            if not endpoint.tls:
                return Connection(sock, endpoint, has_others)
            from .tls import TlsConnection

            connection = TlsConnection(sock, endpoint, has_others)
            connection.stall_seconds = seconds
            await connection.shake_hands()
            return connection
        except BaseException:
            sock.close()
            raise
    except (OSError, Broken) as error:
        if isinstance(error, OSError) and error.errno == errno.EMFILE:
            message = "this process has no descriptor left: raise its hard RLIMIT_NOFILE"
            raise QuotaExceeded(message, retryable=True) from None
        if isinstance(error, OSError):
            why = str(error.strerror or error)
        else:
            what = "it hung up" if isinstance(error, Dropped) else error
            why = f"{what} in the TLS handshake (if it has no TLS, use http://)"
        message = f"cannot reach the server at {endpoint.url}: {why}"
        raise Unreachable(endpoint, message, error) from None

"""Requests to the servers, with every failure turned into one of the SDK's errors."""

from __future__ import annotations

import contextlib
import functools
import json
import math
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from .._encoding import StrPath
from .._errors import DSecError, PlatformFault
from .._waiting import run_blocking, to_the_end
from .connection import Broken, Connection, Dropped
from .endpoint import Endpoint, Settings
from .exchange import JSON, RAW, Exchange, Outage
from .retries import Retries, cut_off, retrying, was_dropped, was_sent
from .servers import Servers, connect

if TYPE_CHECKING:
    from .websocket import WebSocket

T = TypeVar("T")

DEFAULT_RETRY_SECONDS = 60.0
_UNDO_SECONDS = 10.0


class Transport:
    """Bound to no thread, event loop or process."""

    _has_answered = False

    def __init__(
        self,
        url: str | Sequence[str] | None,
        token: str | None,
        retry_seconds: float = DEFAULT_RETRY_SECONDS,
        project: str | None = None,
        ca_file: StrPath | None = None,
    ) -> None:
        self._retry_seconds = retry_seconds
        self._has_connected = False
        self._servers = Servers(Settings.gather(url, token, project, ca_file))
        self._pooling = True

    def __getstate__(self) -> tuple[Any, ...]:
        # The endpoints go too: whoever unpickles this may be unable to read the state directory.
        with contextlib.suppress(DSecError):
            self.endpoint()
        servers = self._servers
        return servers.settings, servers.endpoints, self._retry_seconds, self._has_connected

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        settings, endpoints, *more = state
        if isinstance(endpoints, Endpoint):  # From an earlier release.
            endpoints = (endpoints,)
        self._retry_seconds, self._has_connected = more or (DEFAULT_RETRY_SECONDS, False)
        self._servers = Servers(settings, endpoints or ())
        self._pooling = True

    def endpoint(self) -> Endpoint:
        """The server in use. Just after a call, it is one that works."""
        return self._servers.choose()

    def patience(self) -> float:
        """For how long to try again. A server that was never there is a mistake, not an outage."""
        waits = self._has_connected or math.isinf(self._retry_seconds)
        return self._retry_seconds if waits else 0

    async def retrying(self, attempt: Callable[[], Awaitable[T]], *, repeatable: bool = True) -> T:
        """For an attempt that does not try again by itself.

        Unless it is `repeatable`, it is made again only if it never left.
        """
        return await retrying(attempt, self._retries, repeatable)

    def open(self) -> None:
        self._pooling = True

    def close(self) -> None:
        """Calls still work, but keep no connection."""
        self._pooling = False
        self._servers.pool.clear()

    async def call(
        self,
        method: str,
        route: str,
        body: bytes = b"",
        *,
        repeatable: bool = False,
        keyed: bool = False,
        retries: bool = True,
        stall_seconds: float | None = None,
        headers: str = "",
        headers_again: str = "",
    ) -> Any:
        """Sends JSON and returns the reply's."""
        reply = await self.fetch(
            method,
            route,
            body,
            kind=JSON,
            repeatable=repeatable,
            keyed=keyed,
            retries=retries,
            stall_seconds=stall_seconds,
            headers=headers,
            headers_again=headers_again,
        )
        try:
            return json.loads(reply.decode()) if reply else None
        except ValueError:
            raise PlatformFault(f"the server's reply is not JSON: {reply[:80]!r}") from None

    async def fetch(
        self,
        method: str,
        route: str,
        body: bytes = b"",
        *,
        kind: str = RAW,
        repeatable: bool = False,
        keyed: bool = False,
        retries: bool = True,
        stall_seconds: float | None = None,
        headers: str = "",
        headers_again: str = "",
        max_bytes: int | None = None,
    ) -> bytes:
        """`repeatable` says that doing it twice is the same as once. A GET always is.

        `keyed` says that the body has a key which the SDK made up. So the SDK may send it again,
        and its user may not.

        `headers` is lines, each with its CRLF. `headers_again` replaces them once an attempt may
        have reached a server.
        """
        repeatable = repeatable or method == "GET"
        pooled = self._servers.pool.take()
        outage: Retries | None = None
        doubt: PlatformFault | None = None
        while True:
            try:
                connection = pooled or await self._connect()
                connection.stall_seconds = stall_seconds
                try:
                    exchange = Exchange(connection)
                    await exchange.request(method, route, body, kind, headers)
                    return await exchange.read_all(max_bytes)
                except Broken as broken:
                    headers = headers_again or headers
                    raise self._lost(connection, broken, repeatable) from None
                finally:
                    self._release(connection)
            except PlatformFault as error:
                sent, dropped = was_sent(error), was_dropped(error)
                if sent is None or (sent and not (repeatable or keyed)):
                    raise
                doubt = error if sent else doubt
                outage = outage or self._retries(patient=retries)
                # The server may have closed a pooled connection as the request set out.
                if not (pooled and dropped) and not await outage.wait(sent, dropped):
                    raise doubt or error from None
                pooled = None if dropped else self._servers.pool.take()

    @contextlib.asynccontextmanager
    async def exchange(self, stall_seconds: float | None) -> AsyncIterator[Exchange]:
        """For a repeatable request that streams either way."""
        connection = self._servers.pool.take() or await self._connect()
        connection.stall_seconds = stall_seconds
        try:
            yield Exchange(connection)
        except Broken as error:
            raise self._lost(connection, error, repeatable=True) from None
        finally:
            self._release(connection)

    async def websocket(self, route: str) -> WebSocket:
        """Needs an event loop, and belongs to it."""
        # aiohttp takes far longer to import than the rest, and most programs never come here.
        from .websocket import WebSocket

        async def attempt() -> WebSocket:
            try:
                socket = await self._servers.reach(functools.partial(WebSocket.open, route))
            except Outage as outage:
                self._has_connected = True
                raise cut_off(str(outage), was_sent=outage.was_sent, retryable=True) from None
            self._has_connected = True
            return socket

        return await self.retrying(attempt)

    async def undo(self, route: str) -> None:
        """Deletes what a cancelled call began. A failure must not hide the cancellation."""

        async def delete(retries: bool) -> None:
            try:
                await self.fetch(
                    "DELETE", route, repeatable=True, retries=retries, stall_seconds=_UNDO_SECONDS
                )
            except PlatformFault as error:
                if not retries and was_sent(error) is not None and self.patience():
                    # The cancellation does not wait for a server that is away.
                    threading.Thread(
                        target=lambda: run_blocking(delete(True)), name="libdsec", daemon=True
                    ).start()
            except DSecError:
                pass

        await to_the_end(delete(False))

    def _retries(self, patient: bool = True) -> Retries:
        others = max(len(self._servers.endpoints) - 1, 0)
        return Retries(self.patience() if patient else 0, others)

    async def _connect(self) -> Connection:
        connection = await self._servers.reach(connect)
        self._has_connected = True
        return connection

    def _release(self, connection: Connection) -> None:
        servers = self._servers
        if connection.answered:
            self._has_answered = True
        # `in` tries identity first, which is far cheaper than ==.
        if self._pooling and connection.endpoint in (servers.current,):
            servers.pool.give_back(connection)
        else:
            connection.close()

    def _lost(self, connection: Connection, error: Broken, repeatable: bool) -> PlatformFault:
        doubt = "" if repeatable else "; the call may have taken effect"
        if isinstance(error, Outage):
            if not error.was_sent:
                return cut_off(str(error), was_sent=False, retryable=True)
            return cut_off(f"{error}{doubt}", was_sent=True, retryable=repeatable)
        self._servers.move_on(connection.endpoint)
        suspect = connection.may_have_met_tls and not self._has_answered
        hint = " (if it serves TLS, use https://)" if suspect else ""
        message = f"lost the connection to {connection.endpoint.url}: {error}{hint}{doubt}"
        if isinstance(error, Dropped):
            return cut_off(message, was_sent=True, retryable=repeatable, dropped=True)
        return PlatformFault(message, retryable=repeatable)

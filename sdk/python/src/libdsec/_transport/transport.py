"""Requests to one server, with every failure turned into one of the SDK's errors."""

from __future__ import annotations

import contextlib
import errno
import io
import json
import math
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

from .._errors import DSecError, PlatformFault, QuotaExceeded, error_from, over_max_bytes
from .._waiting import run_blocking, to_the_end
from . import sockets
from .connection import Broken, Connection, Dropped
from .endpoint import Endpoint, Settings
from .pool import Pool
from .retries import Retries, cut_off, retrying, was_sent

if TYPE_CHECKING:
    from .websocket import WebSocket

T = TypeVar("T")

DEFAULT_RETRY_SECONDS = 60.0
_JSON = "application/json"
_RAW = "application/octet-stream"
_JOIN_BYTES = 64 << 10  # Up to this, copying a body is cheaper than a second send.
_UNDO_SECONDS = 10.0
_ACCEPT_TRAILERS = "TE: trailers\r\nConnection: TE"


class Transport:
    """Bound to no thread, event loop or process."""

    def __init__(
        self,
        url: str | None,
        token: str | None,
        retry_seconds: float = DEFAULT_RETRY_SECONDS,
        project: str | None = None,
    ) -> None:
        self._retry_seconds = retry_seconds
        self._has_connected = False
        self._settings = Settings.gather(url, token, project)
        self._endpoint: Endpoint | None = None
        self._pool = Pool()
        self._pooling = True

    def __getstate__(self) -> tuple[Any, ...]:
        # The endpoint goes too: whoever unpickles this may be unable to read the state directory.
        with contextlib.suppress(DSecError):
            self.endpoint()
        return self._settings, self._endpoint, self._retry_seconds, self._has_connected

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._settings, self._endpoint, *more = state
        self._retry_seconds, self._has_connected = more or (DEFAULT_RETRY_SECONDS, False)
        self._pool = Pool()
        self._pooling = True

    def endpoint(self) -> Endpoint:
        endpoint = self._endpoint = self._endpoint or self._settings.locate()
        if endpoint is None:
            raise PlatformFault(
                f"found no server in {self._settings.state_dir}: start one with `dsec serve`, "
                "or set DSEC_URL and DSEC_TOKEN",
                retryable=True,
            )
        return endpoint

    def patience(self) -> float:
        """For how long to try again. A server that was never there is a mistake, not an outage."""
        waits = self._has_connected or math.isinf(self._retry_seconds)
        return self._retry_seconds if waits else 0

    async def retrying(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """For an attempt that is safe to repeat, and that does not try again by itself."""
        return await retrying(attempt, self.patience)

    def open(self) -> None:
        self._pooling = True

    def close(self) -> None:
        """Calls still work, but keep no connection."""
        self._pooling = False
        self._pool.clear()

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
    ) -> Any:
        """Sends JSON and returns the reply's."""
        reply = await self.fetch(
            method,
            route,
            body,
            kind=_JSON,
            repeatable=repeatable,
            keyed=keyed,
            retries=retries,
            stall_seconds=stall_seconds,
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
        kind: str = _RAW,
        repeatable: bool = False,
        keyed: bool = False,
        retries: bool = True,
        stall_seconds: float | None = None,
        max_bytes: int | None = None,
    ) -> bytes:
        """`repeatable` says that doing it twice is the same as once. A GET always is.

        `keyed` says that the body has a key which the SDK made up. So the SDK may send it again,
        and its user may not.
        """
        repeatable = repeatable or method == "GET"
        pooled = self._pool.take()
        outage: Retries | None = None
        doubt: PlatformFault | None = None
        while True:
            try:
                connection = pooled or await self._connect()
                connection.stall_seconds = stall_seconds
                try:
                    exchange = Exchange(connection, self.endpoint())
                    await exchange.request(method, route, body, kind)
                    return await exchange.read_all(max_bytes)
                except Broken as broken:
                    raise self._lost(broken, repeatable) from None
                finally:
                    self._release(connection)
            except PlatformFault as error:
                sent = was_sent(error)
                if sent is None or (sent and not (repeatable or keyed)):
                    raise
                doubt = error if sent else doubt
                outage = outage or Retries(self.patience() if retries else 0)
                # The server may have closed a pooled connection as the request set out.
                if not pooled and not await outage.wait(sent):
                    raise doubt or error from None
                pooled = None

    @contextlib.asynccontextmanager
    async def exchange(self, stall_seconds: float | None) -> AsyncIterator[Exchange]:
        """For a repeatable request that streams either way."""
        connection = self._pool.take() or await self._connect()
        connection.stall_seconds = stall_seconds
        try:
            yield Exchange(connection, self.endpoint())
        except Broken as error:
            raise self._lost(error, repeatable=True) from None
        finally:
            self._release(connection)

    async def websocket(self, route: str) -> WebSocket:
        """Needs an event loop, and belongs to it."""
        # aiohttp takes far longer to import than the rest, and most programs never come here.
        from .websocket import WebSocket

        return await WebSocket.open(self.endpoint(), route)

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

    async def _connect(self) -> Connection:
        endpoint = self.endpoint()
        try:
            connection = Connection(await sockets.connect(endpoint.address))
        except OSError as error:
            if error.errno == errno.EMFILE:
                message = "this process has no descriptor left: raise its hard RLIMIT_NOFILE"
                raise QuotaExceeded(message, retryable=True) from None
            # A local server may have come back at another address.
            with contextlib.suppress(DSecError):
                self._endpoint = self._settings.locate() or endpoint
            if self._endpoint != endpoint:
                return await self._connect()
            message = f"cannot reach the server at {endpoint.url}: {error.strerror or error}"
            raise cut_off(message, was_sent=False, retryable=True) from None
        self._has_connected = True
        return connection

    def _release(self, connection: Connection) -> None:
        if self._pooling:
            self._pool.give_back(connection)
        else:
            connection.close()

    def _lost(self, error: Broken, repeatable: bool) -> PlatformFault:
        doubt = "" if repeatable else "; the call may have taken effect"
        message = f"lost the connection to {self.endpoint().url}: {error}{doubt}"
        if isinstance(error, Dropped):
            return cut_off(message, was_sent=True, retryable=repeatable)
        return PlatformFault(message, retryable=repeatable)


class Exchange:
    """One request and its reply: `request`, or `begin`, `write` and `finish`; then `read`."""

    def __init__(self, connection: Connection, endpoint: Endpoint) -> None:
        self._connection = connection
        self._endpoint = endpoint

    async def request(self, method: str, route: str, body: bytes = b"", kind: str = _JSON) -> None:
        framing = _ACCEPT_TRAILERS if method == "GET" else f"Content-Length: {len(body)}"
        head = self._head(method, route, kind, framing)
        if len(body) <= _JOIN_BYTES:
            await self._send(head + body)
        else:
            await self._send(head)
            await self._send(body)
        await self._await_success()

    async def begin(self, method: str, route: str) -> None:
        await self._send(self._head(method, route, _RAW, "Transfer-Encoding: chunked"))

    async def write(self, data: bytes | memoryview) -> None:
        if data:
            await self._send(b"%x\r\n" % len(data))
            await self._send(data)
            await self._send(b"\r\n")

    async def finish(self) -> None:
        await self._send(b"0\r\n\r\n")
        await self._await_success()

    async def read(self) -> bytes:
        """Empty only once the whole reply has arrived."""
        data = await self._connection.read_some()
        if not data and self._connection.error_trailer:
            raise refusal_from(200, self._connection.error_trailer)
        return data

    async def read_all(self, max_bytes: int | None) -> bytes:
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
        return (
            f"{method} {route} HTTP/1.1\r\nHost: {self._endpoint.authority}\r\n"
            f"Authorization: Bearer {self._endpoint.token}\r\n"
            f"Content-Type: {kind}\r\n{framing}\r\n\r\n"
        ).encode()

    async def _send(self, data: bytes | memoryview) -> None:
        try:
            await self._connection.send(data)
        except Dropped:
            # A server that refuses a body says why before it hangs up.
            await self._await_success()
            raise

    async def _await_success(self) -> None:
        status = await self._connection.read_head()
        if not 200 <= status < 300:
            raise refusal_from(status, await self._connection.read_all())


def refusal_from(status: int, body: bytes) -> DSecError:
    try:
        return error_from(json.loads(body)["error"])
    except (ValueError, KeyError, TypeError):
        return PlatformFault(f"got HTTP {status}, and not from DSec: {body[:200]!r}")

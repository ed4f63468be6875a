"""WebSockets, each with an aiohttp session of its own that ends with it."""

from __future__ import annotations

import asyncio
import os
from types import SimpleNamespace

import aiohttp
import yarl

from .._errors import PlatformFault
from .endpoint import Endpoint
from .exchange import refusal_from
from .servers import Unreachable
from .sockets import abandon_on_fork, connect_seconds, keep_room_above, probe_often

_FAILURES = (aiohttp.ClientError, OSError, asyncio.TimeoutError)


async def _raise_refusal(
    _session: aiohttp.ClientSession, _context: SimpleNamespace, end: aiohttp.TraceRequestEndParams
) -> None:
    """aiohttp would drop the body of a refused upgrade, which says why."""
    if end.response.status != 101:
        raise refusal_from(end.response.status, await end.response.read())


class WebSocket:
    def __init__(
        self, session: aiohttp.ClientSession, socket: aiohttp.ClientWebSocketResponse[bool]
    ) -> None:
        self._session = session
        self._socket = socket
        self._raw = socket.get_extra_info("socket")
        if self._raw is not None:
            keep_room_above(self._raw.fileno())
            abandon_on_fork(self)

    @staticmethod
    async def open(route: str, endpoint: Endpoint, has_others: bool) -> WebSocket:
        """Raises Unreachable, Outage or the server's refusal."""
        connector: aiohttp.BaseConnector | None = None
        if isinstance(endpoint.address, str):
            connector = aiohttp.UnixConnector(endpoint.address)
        elif endpoint.tls:
            from .tls import context_for

            connector = aiohttp.TCPConnector(ssl=context_for(endpoint.ca_pem))
        scheme = "https" if endpoint.tls else "http"
        trace = aiohttp.TraceConfig()
        trace.on_request_end.append(_raise_refusal)
        session = aiohttp.ClientSession(
            connector=connector,
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=connect_seconds(has_others)),
            trace_configs=[trace],
        )
        try:
            socket = await session.ws_connect(
                yarl.URL(f"{scheme}://{endpoint.authority}{route}", encoded=True),
                headers={"Authorization": f"Bearer {endpoint.token}"},
                max_msg_size=0,
            )
        except BaseException as error:
            await session.close()
            if isinstance(error, _FAILURES):
                message = f"cannot open a stream from {endpoint.url}: {error}"
                raise Unreachable(endpoint, message, error.__cause__) from None
            raise
        opened = WebSocket(session, socket)
        if has_others and opened._raw is not None:
            probe_often(opened._raw)
        return opened

    async def receive(self) -> bytes | str | None:
        """None when the connection has ended, in whatever way."""
        message = await self._socket.receive()
        if message.type in (aiohttp.WSMsgType.BINARY, aiohttp.WSMsgType.TEXT):
            data: bytes | str = message.data
            return data
        return None

    async def send(self, data: bytes) -> None:
        try:
            await self._socket.send_bytes(data)
        except _FAILURES as error:
            raise PlatformFault(f"the stream has ended: {error}") from None

    async def close(self) -> None:
        try:
            await self._socket.close()
        finally:
            await self._session.close()

    def abandon(self) -> None:
        # The parent's event loop still holds the number, so it must not come free.
        if self._raw.fileno() >= 0:
            with open(os.devnull, "rb") as nothing:
                os.dup2(nothing.fileno(), self._raw.fileno(), inheritable=False)

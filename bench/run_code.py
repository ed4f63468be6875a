"""A client of /run_code that opens a connection for each call, as verl does, and costs little."""

import asyncio
import json
import socket
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import urlsplit

Reply = dict[str, Any]


class RunCode:
    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self._address = parts.hostname, parts.port
        self._head = f"POST {parts.path} HTTP/1.1\r\nHost: {parts.netloc}\r\nConnection: close\r\n"

    def _encode(self, request: dict[str, Any]) -> bytes:
        body = json.dumps({"language": "python", "memory_limit_MB": 1024, **request})
        return f"{self._head}Content-Length: {len(body)}\r\n\r\n{body}".encode()

    @staticmethod
    def _decode(received: bytes) -> Reply:
        head, _, body = received.partition(b"\r\n\r\n")
        return {"http_status": int(head.split()[1]), **json.loads(body)}

    def call(self, request: dict[str, Any]) -> Reply:
        with socket.socket() as connection:
            connection.connect(self._address)
            connection.sendall(self._encode(request))
            return self._decode(b"".join(iter(lambda: connection.recv(65536), b"")))

    async def call_all(
        self,
        requests: Iterable[dict[str, Any]],
        clients: int,
        on_reply: Callable[[dict[str, Any], Reply], None],
    ) -> None:
        loop, unsent = asyncio.get_running_loop(), iter(requests)

        async def client() -> None:
            for request in unsent:
                with socket.socket() as connection:
                    connection.connect(self._address)  # On loopback it does not wait.
                    connection.setblocking(False)
                    await loop.sock_sendall(connection, self._encode(request))
                    received = b""
                    while more := await loop.sock_recv(connection, 65536):
                        received += more
                on_reply(request, self._decode(received))

        await asyncio.gather(*(client() for _ in range(clients)))


def stdout_of(reply: Reply) -> str | None:
    """None unless it succeeded."""
    return reply["run_result"]["stdout"] if reply.get("status") == "Success" else None

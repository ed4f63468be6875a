"""A server that misbehaves as a test tells it to, for what a real one never does."""

import contextlib
import json
import socket
import socketserver
import threading
from dataclasses import dataclass

import libdsec
import libdsec.sync

SANDBOX = {
    "id": "abc",
    "node": "n",
    "backend": "container",
    "state": "running",
    "end_reason": None,
    "created_at": 0,
    "ended_at": None,
    "image_digests": [],
    "spec": {},
    "warnings": [],
}
RESULT = {
    "outcome": "exited",
    "exit_code": 0,
    "signal": None,
    "stdout": "",
    "stderr": "",
    "stdout_size": 0,
    "stderr_size": 0,
    "truncated": False,
    "shell_ended": False,
    "wall_seconds": 0,
    "cpu_seconds": 0,
    "stalled_seconds": 0,
}


def json_reply(value, status=200):
    body = json.dumps(value).encode()
    return b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body)


def chunked_reply(body, finished=True):
    head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    pieces = (body[start : start + 700] for start in range(0, len(body), 700))
    chunks = b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces)
    return head + chunks + (b"0\r\n\r\n" if finished else b"")


@dataclass
class HangUp:
    """Sends this much, and closes the connection."""

    after: bytes = b""


@dataclass
class Request:
    method: str
    target: str
    body: bytes


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.connections.append(self.request)
        with contextlib.suppress(OSError):
            while (line := self.rfile.readline()) and self.answer(*line.decode().split()[:2]):
                pass

    def answer(self, method, target):
        length = 0
        while header := self.rfile.readline().strip():
            if header.lower().startswith(b"content-length:"):
                length = int(header.split(b":")[1])
        request = Request(method, target, self.rfile.read(length))
        if (method, target) == ("GET", "/v1/sandboxes/abc"):
            reply = json_reply(SANDBOX)
        else:
            self.server.requests.append(request)
            reply = self.server.replies.pop(0)
        self.wfile.write(reply.after if isinstance(reply, HangUp) else reply)
        return not isinstance(reply, HangUp)


class MockServer(socketserver.ThreadingTCPServer):
    """Knows the sandbox "abc". Any other request is recorded, and gets the next of `replies`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.replies = []
        self.requests = []
        self.connections = []
        threading.Thread(target=self.serve_forever, args=(0.005,)).start()

    def client(self):
        return libdsec.DSecClient(self.url, "token")

    def sync_sandbox(self):
        return libdsec.sync.DSecClient(self.url, "token").attach("abc")

    def drop_connections(self):
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.shutdown()
        self.drop_connections()
        self.server_close()

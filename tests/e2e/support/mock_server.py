"""A server that misbehaves as a test tells it to, for what a real one never does."""

import base64
import contextlib
import hashlib
import http.client
import json
import os
import socket
import socketserver
import ssl
import subprocess
import threading
from dataclasses import dataclass, field

import libdsec
import libdsec.sync
from support.server import BINARY, SANITIZER_REPORT
from support.waiting import PATIENCE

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
# As the first release gave it.
IMAGE = {
    "name": "made:latest",
    "digest": "sha256:00",
    "created_at": 0,
    "size": 1,
    "config": {"env": {}, "workdir": "", "user": "", "entrypoint": [], "cmd": [], "labels": {}},
    "layers": [{"digest": "sha256:11", "diff_id": "", "size": 1, "stored_size": 1}],
}
SILENCE = b""


def batch_reply(*indexes, finished=0, total=3, **fields):
    """With a report of success for each of `indexes`."""
    sizes = {"download_size": 0, "stored_size": 0}
    outcome = {"status": "imported", "digest": "sha256:00", "error": None, **sizes}
    return json_reply(
        {
            "id": "b1",
            "created_at": 0,
            "dry_run": False,
            "done": finished == total,
            "cancelled": False,
            "total": total,
            "finished": finished,
            "failed": 0,
            "reports": [{"index": i, "source": "s", "name": f"n{i}", **outcome} for i in indexes],
            **sizes,
            **fields,
        }
    )


def lines_reply(*values):
    return chunked_reply(b"".join(json.dumps(value).encode() + b"\n" for value in values))


def json_reply(value, status=200):
    body = json.dumps(value).encode()
    return b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body)


def chunked_reply(body, finished=True):
    head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    pieces = (body[start : start + 700] for start in range(0, len(body), 700))
    chunks = b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces)
    return head + chunks + (b"0\r\n\r\n" if finished else b"")


def outage_reply(was_sent):
    """What an API server says when it cannot reach a node."""
    error = {"code": "platform_fault", "message": "node n is away", "cause": "platform"}
    error |= {"retryable": not was_sent, "reason": None}
    return json_reply({"error": error, "outage": {"was_sent": was_sent}}, 502)


def websocket_reply(*messages):
    """Accepts the upgrade, sends these short messages, and closes the WebSocket."""

    def reply(request):
        key = request.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest())
        sent = b"HTTP/1.1 101 X\r\nUpgrade: websocket\r\nConnection: upgrade\r\n"
        sent += b"Sec-WebSocket-Accept: %s\r\n\r\n" % accept
        for message in messages:
            kind, data = (0x81, message.encode()) if isinstance(message, str) else (0x82, message)
            sent += bytes([kind, len(data)]) + data
        return sent + b"\x88\0"

    return reply


@dataclass
class HangUp:
    """Sends this much, and closes the connection. If `early`, the request's body stays unread."""

    after: bytes = b""
    early: bool = False


@dataclass
class Request:
    method: str
    target: str
    body: bytes
    headers: http.client.HTTPMessage = field(compare=False, repr=False)


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.connections.append(self.request)
        with contextlib.suppress(OSError, ValueError):
            if self.server.tls:
                self.request.do_handshake()
            while (line := self.rfile.readline()) and self.answer(*line.decode().split()[:2]):
                pass

    def answer(self, method, target):
        headers = http.client.parse_headers(self.rfile)
        early = self.server.replies[:1] and getattr(self.server.replies[0], "early", False)
        request = Request(method, target, b"" if early else self.read_body(headers), headers)
        if (method, target) == ("GET", "/v1/sandboxes/abc"):
            reply = json_reply(SANDBOX)
        else:
            with self.server.turn:  # A request that a test has seen keeps its place.
                self.server.requests.append(request)
                reply = self.server.replies.pop(0)
            reply = reply(request) if callable(reply) else reply
        self.wfile.write(reply.after if isinstance(reply, HangUp) else reply)
        return not isinstance(reply, HangUp)

    def read_body(self, headers):
        if "Transfer-Encoding" not in headers:
            return self.rfile.read(int(headers.get("Content-Length", 0)))
        body = bytearray()
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return bytes(body)


class MockServer(socketserver.ThreadingTCPServer):
    """Knows the sandbox "abc". Any other request is recorded, and gets the next of `replies`.

    With `certificate`, a PEM file that has its key too, it serves TLS, and sends no close_notify.
    """

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.tls = certificate and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if self.tls:
            self.tls.load_cert_chain(certificate)
        self.url = f"{'https' if self.tls else 'http'}://127.0.0.1:{self.server_address[1]}"
        self.replies = []
        self.requests = []
        self.connections = []
        self.turn = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.005,)).start()

    def get_request(self):
        sock, peer = super().get_request()
        if self.tls:
            sock = self.tls.wrap_socket(sock, server_side=True, do_handshake_on_connect=False)
        return sock, peer

    def client(self, retry_seconds=0):
        return libdsec.DSecClient(self.url, "token", retry_seconds=retry_seconds)

    def sync_client(self, retry_seconds=0):
        return libdsec.sync.DSecClient(self.url, "token", retry_seconds=retry_seconds)

    def sync_sandbox(self, retry_seconds=0):
        return self.sync_client(retry_seconds).attach("abc")

    def start_cli(self, *arguments, **options):
        env = {**os.environ, "DSEC_URL": self.url, "DSEC_TOKEN": "token"}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen([BINARY, *arguments], **{"env": env, **pipes, **options})

    def cli(self, *arguments, input=b"", **options):
        """Runs `dsec` against this server, and gives its exit code, output and errors."""
        with self.start_cli(*arguments, **options) as process:
            output, errors = process.communicate(input, PATIENCE)
        assert not SANITIZER_REPORT.search(str(errors)), errors
        return process.returncode, (output or b"").decode(), errors.decode()

    def drop_connections(self):
        for connection in self.connections:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)  # Beneath any TLS.

    def close(self):
        self.shutdown()
        self.drop_connections()
        self.server_close()

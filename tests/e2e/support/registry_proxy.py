"""Stands before a registry on loopback, notes each request, and misbehaves on demand."""

import contextlib
import http.client
import http.server
import re
import socket
import threading
import time
from dataclasses import dataclass

from support.ports import lasting_address
from support.waiting import PATIENCE


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            # A client tries TLS first, and would wait for an answer to a line with no end.
            if self.connection.recv(1, socket.MSG_PEEK) != b"\x16":
                super().handle()

    def do_GET(self):
        self.server.answer(self)

    def do_POST(self):
        self.server.answer(self)

    def reply(self, status, headers=(), body=b"", cut_at=None):
        self.send_response(status)
        for name, value in {**dict(headers), "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[:cut_at])
        if cut_at is not None:
            self.close_connection = True

    def log_message(self, *_):
        pass


class LoopbackServer(http.server.ThreadingHTTPServer):
    """Serves from the start. A subclass has `answer(handler)`."""

    request_queue_size = 128

    def __init__(self):
        # Never an earlier one's port: a server remembers hosts, and names images after them.
        self.host = lasting_address()
        super().__init__(("127.0.0.1", int(self.host.split(":")[1])), Handler)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


@dataclass
class Seen:
    path: str
    headers: dict
    time: float


class Proxy(LoopbackServer):
    def __init__(self, registry):
        self._upstream = registry.host
        self._lock = threading.Lock()
        self._rules = []
        self._seen = []
        super().__init__()

    def on(self, pattern, action, times=1):
        """`action(handler)` answers the next requests whose paths match; `times=None` is all."""
        with self._lock:
            self._rules.append([re.compile(pattern), action, times])

    def reset(self):
        with self._lock:
            self._rules.clear()
            self._seen.clear()

    def seen(self, pattern=""):
        with self._lock:
            return [request for request in self._seen if re.search(pattern, request.path)]

    def answer(self, handler):
        action = forward
        with self._lock:
            self._seen.append(Seen(handler.path, dict(handler.headers), time.monotonic()))
            for rule in self._rules:
                if rule[2] != 0 and rule[0].search(handler.path):
                    action = rule[1]
                    rule[2] = rule[2] and rule[2] - 1
                    break
        action(handler)

    def ask_registry(self, handler, **changed_headers):
        """Gives the status, headers and body. A header of None is left out."""
        headers = {k: v for k, v in {**handler.headers, **changed_headers}.items() if v}
        with contextlib.closing(http.client.HTTPConnection(self._upstream)) as connection:
            connection.request("GET", handler.path, headers=headers)
            response = connection.getresponse()
            return response.status, response.getheaders(), response.read()


def forward(handler):
    handler.reply(*handler.server.ask_registry(handler))


def answer(status, body=b"", **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda handler: handler.reply(status, named, body)


def cut_after(size):
    return lambda handler: handler.reply(*handler.server.ask_registry(handler), cut_at=size)


def with_headers(**changed):
    return lambda handler: handler.reply(*handler.server.ask_registry(handler, **changed))


def corrupt(handler):
    status, headers, body = handler.server.ask_registry(handler)
    damaged = bytearray(body)
    damaged[len(damaged) // 2] ^= 1
    handler.reply(status, headers, damaged)


def redirect_to(origin, query=""):
    return lambda handler: handler.reply(307, {"Location": origin + handler.path + query})


def hold_until(event):
    def hold(handler):
        event.wait(PATIENCE)
        forward(handler)

    return hold

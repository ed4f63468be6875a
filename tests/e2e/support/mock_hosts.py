"""Small DNS, web and proxy servers. Each runs in the namespace of the thread that makes it."""

import contextlib
import http.server
import select
import socket
import socketserver
import struct
import threading
from urllib.parse import urlsplit


class Running:
    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 128

    def start(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Connections are cut on purpose."""


class Dns(Running, socketserver.UDPServer):
    """`records` maps a name to its addresses, or to None for SERVFAIL."""

    def __init__(self, address, records):
        super().__init__((address, 53), None)
        self.records = records
        self.asked = []

    def finish_request(self, request, client):
        packet, at, labels = request[0], 12, []
        while length := packet[at]:
            labels.append(packet[at + 1 : at + 1 + length].decode())
            at += 1 + length
        name, kind = ".".join(labels).lower(), packet[at + 2]
        self.asked.append(name)
        found = self.records.get(name, ())
        family = socket.AF_INET if kind == 1 else socket.AF_INET6
        data = [socket.inet_pton(family, a) for a in found or () if (":" in a) == (kind != 1)]
        code = 2 if found is None else 0 if found else 3
        answers = [struct.pack("!HHHIH", 0xC00C, kind, 1, 0, len(d)) + d for d in data]
        head = packet[:2] + struct.pack("!HHHHH", 0x8180 | code, 1, len(answers), 0, 0)
        self.socket.sendto(head + packet[12 : at + 5] + b"".join(answers), client)


class WebHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def read_body(self):
        if not self.headers["Transfer-Encoding"]:
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def answer(self):
        self.body = self.read_body()
        host = (self.headers["Host"] or "").partition(":")[0]
        path = urlsplit(self.path).path
        self.server.site.requests.append((host, path, self.headers))
        pages = self.server.site.pages
        page = pages.get((host, path), pages.get(("*", path), (404, {}, b"no such page")))
        if callable(page) and (page := page(self)) is None:
            return
        status, headers, body = page if isinstance(page, tuple) else (200, {}, page)
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = answer

    def log_message(self, *arguments):
        pass


class Site:
    """What some web servers serve. A page is bytes, (status, headers, bytes), or a function of the
    request. It is found by (host, path), where the host may be "*"."""

    def __init__(self):
        self.pages = {}
        self.requests = []

    def hosts_asked(self):
        return {host for host, _, _ in self.requests}


class Web(Running, socketserver.ThreadingTCPServer):
    def __init__(self, address, site, tls=None):
        super().__init__(address, WebHandler)
        self.site, self.tls = site, tls

    def finish_request(self, request, client):
        with self.tls.wrap_socket(request, server_side=True) if self.tls else request as stream:
            super().finish_request(stream, client)


class Echo(Running, socketserver.ThreadingTCPServer):
    """It speaks first, as SSH does."""

    def __init__(self, address):
        super().__init__(address, None)

    def finish_request(self, request, client):
        request.sendall(f"hello from {request.getsockname()[0]}\n".encode())
        while data := request.recv(65536):
            request.sendall(data)


class Proxy(Running, socketserver.ThreadingTCPServer):
    """It has names of its own, and tunnels only to 443."""

    def __init__(self, address, records, authorization):
        super().__init__(address, None)
        self.records, self.authorization = records, authorization
        self.asked = []

    def finish_request(self, request, client):
        head = b""
        while not head.endswith(b"\r\n\r\n") and (byte := request.recv(1)):
            head += byte
        method, target, _ = head.decode().split(" ", 2)
        self.asked.append(f"{method} {target}")
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        if f"Proxy-Authorization: {self.authorization}\r\n" not in head.decode():
            return request.sendall(b"HTTP/1.1 407 Who are you\r\nContent-Length: 0\r\n\r\n")
        if url.hostname not in self.records or (method == "CONNECT" and url.port != 443):
            return request.sendall(b"HTTP/1.1 403 Not there\r\nContent-Length: 0\r\n\r\n")
        with socket.create_connection((self.records[url.hostname][0], url.port or 80)) as upstream:
            if method == "CONNECT":
                request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                upstream.sendall(head)
            other = {request: upstream, upstream: request}
            with contextlib.suppress(OSError):
                while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

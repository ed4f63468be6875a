"""A TCP proxy on loopback that counts what passes, and misbehaves when told to."""

import contextlib
import socket
import struct
import threading


class FlakyLink:
    """Clients connect to `port`, and reach `target_port`.

    `sent` counts bytes to the target and `received` those from it. `requests` holds the first line
    of each HTTP request, and `held` those of the ones that a stall is keeping back.
    """

    METHODS = (b"GET /", b"HEAD /", b"PUT /", b"POST /", b"DELETE /")

    def __init__(self, target_port):
        self.sent = self.received = self.connections = 0
        self.requests, self.held = [], []
        self._target_port = target_port
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.port = self._listener.getsockname()[1]
        self._changed = threading.Condition()
        self._mode = "pass"
        self._stall_at = None
        self._sockets = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def heal(self):
        self._set("pass")

    def stall(self, after_sent=0):
        """Holds every byte until `heal`, once `after_sent` more have gone to the target."""
        with self._changed:
            self._stall_at = self.sent + after_sent

    @property
    def stalled(self):
        return self._stall_at is not None and self.sent >= self._stall_at

    def refuse(self):
        """Cuts every connection, and resets each new one."""
        self._set("refuse")
        self.cut()

    def corrupt(self):
        """Damages the bodies of replies to range requests, and leaves their headers whole."""
        self._set("corrupt")

    def cut(self):
        """Ends the connections that are open now."""
        with self._changed:
            for each in self._sockets:
                with contextlib.suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.refuse()

    def _set(self, mode):
        with self._changed:
            self._mode, self._stall_at, self.held = mode, None, []
            self._changed.notify_all()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        with contextlib.suppress(OSError), client, socket.socket() as target:
            target.connect(("127.0.0.1", self._target_port))
            with self._changed:
                self.connections += 1
                if self._mode == "refuse":
                    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                    return
                self._sockets |= {client, target}
            upward = threading.Thread(target=self._pump, args=(client, target, True), daemon=True)
            upward.start()
            self._pump(target, client, False)
            upward.join()
            with self._changed:
                self._sockets -= {client, target}

    def _pump(self, source, sink, upward):
        in_range = False
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 18):
                with self._changed:
                    if self.stalled and upward:
                        self.held += self._request_in(data)
                    self._changed.wait_for(lambda: not self.stalled)
                    self._count(data, upward)
                body = 0
                if not upward and data.startswith(b"HTTP/1."):
                    in_range, body = data[9:12] == b"206", data.find(b"\r\n\r\n") + 4
                if in_range and self._mode == "corrupt":
                    data = data[:body] + data[body:].translate(FLIPPED)
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def _count(self, data, upward):
        if not upward:
            self.received += len(data)
            return
        self.sent += len(data)
        self.requests += self._request_in(data)

    def _request_in(self, data):
        if not data.startswith(self.METHODS):
            return []
        return [data.partition(b"\r\n")[0].decode(errors="replace")]


FLIPPED = bytes(byte ^ 1 for byte in range(256))

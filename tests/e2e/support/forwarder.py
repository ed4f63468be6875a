"""Carries TCP from one network namespace into another, so that neither needs a route."""

import contextlib
import socket
import threading


def _here(function, *arguments):
    return function(*arguments)


class Forwarder:
    """`near` and `far` are the `call` of a Namespace. By default each is this one."""

    def __init__(self, address, target, *, near=_here, far=_here):
        self._listener = near(lambda: socket.create_server(address, backlog=1024))
        self._target, self._far = target, far
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._carry, args=[client], daemon=True).start()

    def _carry(self, client):
        # RuntimeError: the far namespace has been closed.
        with contextlib.suppress(OSError, RuntimeError), client, self._far(socket.socket) as server:
            server.connect(self._target)
            back = threading.Thread(target=_pump, args=[server, client], daemon=True)
            back.start()
            _pump(client, server)
            back.join()


def _pump(source, sink):
    how = socket.SHUT_RDWR
    with contextlib.suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 18):
            sink.sendall(data)
        how = socket.SHUT_WR
    with contextlib.suppress(OSError):
        sink.shutdown(how)

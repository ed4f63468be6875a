"""Ports on loopback for servers that cannot pick their own."""

import socket

_kept = []


def reserve_port():
    """While the socket is open, only a server that asks for its port by number gets it."""
    held = socket.socket()
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind(("127.0.0.1", 0))
    return held


def lasting_address():
    """HOST:PORT, reserved until this process ends, so a server can also restart there."""
    _kept.append(reserve_port())
    return f"127.0.0.1:{_kept[-1].getsockname()[1]}"

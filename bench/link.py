"""Two new network namespaces, near and far, and a link of 1 Gbit/s and 2 ms between them."""

import contextlib
import ctypes
import fcntl
import os
import socket
import statistics
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

BITS_PER_SECOND = 10**9
ROUND_TRIP = 0.002
NEAR, FAR = "10.0.0.1", "10.0.0.2"

_CLONE_NEWNET = 0x40000000
_TUNSETIFF, _TUNSETOFFLOAD = 0x400454CA, 0x400454D0
_IFF_TUN, _IFF_NO_PI, _IFF_VNET_HDR = 0x1, 0x1000, 0x4000
_TUN_F_CSUM, _TUN_F_TSO4 = 0x1, 0x2
_DEVICE = "wire"

_libc = ctypes.CDLL(None, use_errno=True)


def _check(status: int) -> None:
    if status != 0:
        raise OSError(ctypes.get_errno(), "cannot change the network namespace")


@contextlib.contextmanager
def _open(path: str, flags: int = os.O_RDONLY) -> Iterator[int]:
    descriptor = os.open(path, flags)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def entering(namespace: int | None) -> Iterator[None]:
    """Moves this thread, and so what it starts, to a network namespace. None is a new one."""
    with _open("/proc/thread-self/ns/net") as before:
        if namespace is None:
            _check(_libc.unshare(_CLONE_NEWNET))
        else:
            _check(_libc.setns(namespace, _CLONE_NEWNET))
        try:
            yield
        finally:
            _check(_libc.setns(before, _CLONE_NEWNET))


@contextlib.contextmanager
def _device(address: str, peer: str) -> Iterator[int]:
    with _open("/dev/net/tun", os.O_RDWR) as tun:
        flags = _IFF_TUN | _IFF_NO_PI | _IFF_VNET_HDR
        fcntl.ioctl(tun, _TUNSETIFF, struct.pack("16sH22x", _DEVICE.encode(), flags))
        # Like a network card, it takes 64 KiB at a time, which keeps the wire's cost in CPU small.
        fcntl.ioctl(tun, _TUNSETOFFLOAD, _TUN_F_CSUM | _TUN_F_TSO4)
        for command in (
            "ip link set lo up",
            f"ip address add {address} peer {peer} dev {_DEVICE}",
            f"ip link set {_DEVICE} up",
            # So that the queue forms where the sender's TCP feels it, and not in the wire.
            f"tc qdisc add dev {_DEVICE} root tbf rate {BITS_PER_SECOND} burst 128kb limit 32mb",
        ):
            subprocess.run(command.split(), check=True)
        yield tun


def _answer(listener: socket.socket) -> None:
    """Sends as many bytes as each request asks for."""
    with listener.accept()[0] as connection:
        while request := connection.recv(8, socket.MSG_WAITALL):
            connection.sendall(bytes(int.from_bytes(request, "big")))


def _seconds_to_get(connection: socket.socket, size: int) -> float:
    buffer = bytearray(size)
    start = time.perf_counter()
    connection.sendall(size.to_bytes(8, "big"))
    if connection.recv_into(buffer, size, socket.MSG_WAITALL) != size:
        raise RuntimeError("the link cut a connection")
    return time.perf_counter() - start


@dataclass(frozen=True)
class Link:
    _far: int
    wire_pid: int

    def far_side(self) -> contextlib.AbstractContextManager[None]:
        return entering(self._far)

    def received(self) -> int:
        """The bytes that have reached the near side, with the headers of HTTP."""
        table = Path("/proc/thread-self/net/dev").read_text()
        return int(table.partition(f"{_DEVICE}:")[2].split()[0])

    def probe(self) -> str:
        """The rate and the round trip that one TCP connection gets."""
        with self.far_side():
            listener = socket.create_server((FAR, 0))
        threading.Thread(target=_answer, args=[listener], daemon=True).start()
        with listener, socket.create_connection(listener.getsockname()) as connection:
            trip = statistics.median(_seconds_to_get(connection, 1) for _ in range(50))
            size = 32 * 10**6
            rate = size * 8 / min(_seconds_to_get(connection, size) for _ in range(3))
        found = f"{rate / 1e6:.0f} Mbit/s of payload, {trip * 1000:.2f} ms round trip"
        if not (0.85 < rate / BITS_PER_SECOND <= 1 and 1 <= trip / ROUND_TRIP < 1.25):
            return f"{found}, **which is not what it should be**"
        return found


@contextlib.contextmanager
def near_side_of_link() -> Iterator[Link]:
    """This thread, and whatever it starts, is on the near side until the end."""
    with contextlib.ExitStack() as stack:
        with entering(None):
            far = stack.enter_context(_open("/proc/thread-self/ns/net"))
            ends = [stack.enter_context(_device(FAR, NEAR))]
        stack.enter_context(entering(None))
        ends.append(stack.enter_context(_device(NEAR, FAR)))
        arguments = map(str, (*ends, BITS_PER_SECOND, ROUND_TRIP / 2))
        wire = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("wire.py"), *arguments],
            stdin=subprocess.PIPE,
            pass_fds=ends,
            start_new_session=True,
        )
        stack.enter_context(wire)
        yield Link(far, wire.pid)

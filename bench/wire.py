"""usage: wire.py FD FD BITS_PER_SECOND SECONDS

Carries packets between two TUN devices, each way at that rate and with that delay. It stands in for
netem, which many kernels lack. TCP is the kernel's own, so handshakes and slow start are real.
"""

import os
import select
import sys
import time
from collections import deque

LARGEST_PACKET = 1 << 17


class Direction:
    def __init__(self, source: int, sink: int, bits_per_second: float, delay: float) -> None:
        self.source, self._sink = source, sink
        self._seconds_per_byte, self._delay = 8 / bits_per_second, delay
        self._busy_until = 0.0
        self.in_flight: deque[tuple[float, bytes]] = deque()

    def send(self) -> None:
        packet = os.read(self.source, LARGEST_PACKET)
        start = max(self._busy_until, time.monotonic())
        self._busy_until = start + len(packet) * self._seconds_per_byte
        self.in_flight.append((self._busy_until + self._delay, packet))

    def deliver(self) -> None:
        while self.in_flight and self.in_flight[0][0] <= time.monotonic():
            os.write(self._sink, self.in_flight.popleft()[1])


def carry(one: int, other: int, bits_per_second: float, delay: float) -> None:
    ways = {
        one: Direction(one, other, bits_per_second, delay),
        other: Direction(other, one, bits_per_second, delay),
    }
    while True:
        arrivals = [way.in_flight[0][0] for way in ways.values() if way.in_flight]
        patience = max(0, min(arrivals) - time.monotonic()) if arrivals else None
        # Unlike poll and epoll, select takes its timeout in microseconds.
        readable, _, _ = select.select([*ways, sys.stdin.fileno()], [], [], patience)
        if sys.stdin.fileno() in readable:  # The benchmark has gone.
            return
        for source in readable:
            ways[source].send()
        for way in ways.values():
            way.deliver()


if __name__ == "__main__":
    try:  # A wire does not wait for a free core.
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    except PermissionError:
        os.setpriority(os.PRIO_PROCESS, 0, -20)
    carry(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]), float(sys.argv[4]))

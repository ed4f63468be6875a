"""Network namespaces of the tests' own. None has a route to anything but another of them."""

import ctypes
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

CLONE_NEWNET = 0x40000000


def _unshare():
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "cannot make a network namespace")


class Namespace:
    """It is held by one thread. The sockets, threads and processes made there are inside it."""

    def __init__(self):
        self._thread = ThreadPoolExecutor(1, initializer=_unshare)
        self._fd = self.call(os.open, "/proc/thread-self/ns/net", os.O_RDONLY)
        self.path = f"/proc/{os.getpid()}/fd/{self._fd}"
        self.launcher = ["nsenter", f"--net={self.path}"]
        self.ip("link set lo up")

    def call(self, function, *arguments, **options):
        return self._thread.submit(function, *arguments, **options).result()

    def ip(self, *commands):
        script = "\n".join(commands) + "\n"
        self.call(subprocess.run, ["ip", "-batch", "-"], input=script, text=True, check=True)

    def close(self):
        self._thread.shutdown()
        os.close(self._fd)

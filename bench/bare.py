"""What trainers fall back on: `subprocess.run` in the image's files, with no sandbox."""

import concurrent.futures
import contextlib
import multiprocessing
import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

ENV = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/root"}

# Input, and the right output.
Case = tuple[str, str]


def run_cases(argv: Sequence[str], cases: Sequence[Case]) -> list[float]:
    """The seconds that each took."""
    seconds = []
    for given, expected in cases:
        start = time.perf_counter()
        done = subprocess.run(argv, input=given.encode(), capture_output=True, env=ENV, check=True)
        seconds.append(time.perf_counter() - start)
        if done.stdout.split() != expected.encode().split():
            raise RuntimeError(f"{argv[0]} printed {done.stdout!r}")
    return seconds


def in_bubblewrap(root: Path, argv: Sequence[str]) -> list[str]:
    mounts = ["--ro-bind", str(root), "/", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    return ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", *mounts, *argv]


def _enter(root: Path) -> None:
    os.chroot(root)
    os.chdir("/")


class Pool:
    """Worker processes whose root is the image, so they start its programs and libraries."""

    def __init__(self, workers: concurrent.futures.Executor, size: int) -> None:
        self._workers = workers
        self._size = size

    def in_turn(self, argv: Sequence[str], cases: Sequence[Case]) -> list[float]:
        return self._workers.submit(run_cases, argv, cases).result()

    def at_once(self, argv: Sequence[str], cases: Sequence[Case]) -> None:
        shares = [cases[first :: self._size] for first in range(self._size)]
        list(self._workers.map(run_cases, [argv] * self._size, shares))


@contextlib.contextmanager
def pool_in(root: Path) -> Iterator[Pool]:
    size = 2 * len(os.sched_getaffinity(0))
    context = multiprocessing.get_context("fork")
    with concurrent.futures.ProcessPoolExecutor(size, context, _enter, (root,)) as workers:
        yield Pool(workers, size)

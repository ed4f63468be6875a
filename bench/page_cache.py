"""Empties and reads the page cache of given files. The host's other pages are left alone.

Run as a program, in a sandbox or a container, it evicts the files under its arguments.
"""

import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path


def files_under(roots: Iterable[Path]) -> list[Path]:
    """Each regular file once, however many names it has."""
    paths = (path for root in roots for path in (root, *root.rglob("*")))
    regular = (path for path in paths if not path.is_symlink() and path.is_file())
    return list({path.stat()[1:3]: path for path in regular}.values())


def evict(files: Iterable[Path]) -> None:
    """Dirty and mapped pages stay."""
    for path in files:
        with path.open("rb", buffering=0) as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def resident_bytes(files: list[Path]) -> dict[Path, int]:
    command = ["xargs", "-0", "fincore", "--bytes", "--noheadings", "--output=RES"]
    names = b"\0".join(map(bytes, files))
    sizes = subprocess.check_output(command, input=names).split()
    return dict(zip(files, map(int, sizes), strict=True))


if __name__ == "__main__":
    evict(files_under(map(Path, sys.argv[1:])))

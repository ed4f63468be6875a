"""The images that pages assume. They are made once, and each page's server gets links to them."""

import contextlib
import functools
import os
import shutil

import pytest

from support.image_archives import file, tar_of
from support.leaky import shell
from support.server import IMAGES, Server

# What would fetch from outside, or is the reader's own, only notes its call in /calls.
STAND_INS = """
for name in apt-get make pip pytest; do
    printf '#!/bin/sh\\necho %s "$@" >>/calls\\n' $name >/usr/local/bin/$name
    chmod +x /usr/local/bin/$name
done
"""
# A repository with a bug in calc.py, whose history gives the fix away.
TASK = "project /repo; rewind; git branch task-17; mkdir -p tests /opt/expected; touch tests/old.py"


class Stock:
    """It has stock/busybox, stock/debian, and stock/task, which is that with the above."""

    def __init__(self, server):
        with server.sync_client() as client:
            for name in ("busybox", "debian"):
                client.images.tag(server.image(name), f"stock/{name}")
                client.images.remove(name)
            with client.run_container("stock/debian") as sandbox:
                shell(sandbox, STAND_INS + TASK)
                sandbox.pack_diff("stock/task")
        server.down()
        self._state_dir = server.state_dir

    def copy_to(self, state_dir):
        """A store never writes to a file that has its name, and neither does a sealed cache."""
        link = functools.partial(shutil.copytree, copy_function=os.link)
        for part in (
            "cache",
            *(f"store/{each}" for each in ("objects", "layers", "index", "names")),
        ):
            link(self._state_dir / part, state_dir / part)


@pytest.fixture(scope="module")
def stock():
    with contextlib.closing(Server()) as server:
        yield Stock(server.start())


def without_packages(*programs):
    """The layers of a base for Dockerfiles that install packages: BusyBox, and stand-ins."""
    script = b'#!/bin/sh\necho "${0##*/}" "$@" >>/calls\n'
    added = [file(f"usr/bin/{name}", script, mode=0o755) for name in ("apt-get", *programs)]
    return [(IMAGES / "busybox.tar").read_bytes(), tar_of(added)]

"""A machine's cgroups, beneath the test's own, and containers that come and go in them."""

import contextlib
import json
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from support import container
from support.deployment import programs, server_files
from support.footprint import members, read_text
from support.server import BINARY
from support.waiting import wait_until


def own_cgroups():
    """Maps the mount point of every hierarchy to this process's cgroup there."""
    rows = [line.split(":", 2) for line in read_text("/proc/self/cgroup").splitlines()]
    found = {}
    for _, point, kind, options, *_ in map(str.split, read_text("/proc/mounts").splitlines()):
        for _, names, path in rows if point.startswith("/sys/fs/cgroup") else ():
            is_v1 = kind == "cgroup" and set(names.split(",")) <= set(options.split(","))
            if is_v1 or (kind == "cgroup2" and not names):
                found[Path(point)] = Path(point + path)
    return found


def make_cgroup(path):
    if not path.exists():
        make_cgroup(path.parent)
        path.mkdir()
        # On v1 it can hold no process without them.
        for name in ("cpuset.cpus", "cpuset.mems") if (path / "tasks").exists() else ():
            if (path / name).exists():
                (path / name).write_text((path.parent / name).read_text())
    return path


def destroy_cgroups(tops):
    """Kills every process beneath them, and removes them."""

    def are_gone():
        for cgroup in [Path(each) for top in tops for each, _, _ in os.walk(top, topdown=False)]:
            for pid in members(cgroup):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            with contextlib.suppress(OSError):
                cgroup.rmdir()
        return not any(top.exists() for top in tops)

    wait_until(are_gone, "the cgroups to go")


class Machine:
    """Its containers see `roots` as the tops of the hierarchies, but at their real paths."""

    def __init__(self, beside):
        """`beside` are another server's cgroups, whose parents can hand controllers down."""
        self.folder = Path(tempfile.mkdtemp(prefix="dsec-machine-", dir="/var/tmp"))
        self.roots = []
        for mount, own in own_cgroups().items():
            parent = next((root.parent for root in beside if mount in root.parents), own)
            self.roots.append(make_cgroup(parent / self.folder.name))

    def cgroups(self, path):
        return [make_cgroup(root / path.lstrip("/")) for root in self.roots]

    def close(self):
        destroy_cgroups(self.roots)
        shutil.rmtree(self.folder)


class Container:
    """It runs one command, on an image of its own that has only what the server needs."""

    def __init__(self, machine, cgroup, binds, env):
        self.folder = Path(tempfile.mkdtemp(dir=machine.folder))
        self.cgroups = machine.cgroups(cgroup)
        image = self.folder / "image"
        (image / "usr/bin").mkdir(parents=True)
        (image / "bin").symlink_to("usr/bin")
        files = server_files() | programs("chmod", "cp", "mv")
        for file in (BINARY, "/etc/mke2fs.conf", "/etc/ssl/certs/ca-certificates.crt", *files):
            copy = image / Path(file).relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
        # The pod's view of the host's cgroups ends at the machine's.
        binds = [
            p for path in binds for p in (machine.roots if path == "/sys/fs/cgroup" else [path])
        ]
        plan = {"cgroups": self.cgroups, "folder": self.folder, "binds": binds, "env": env}
        self.launcher = [sys.executable, "-I", container.__file__, json.dumps(plan, default=str)]

    def destroy(self):
        """Ends its processes, and removes its cgroups, its files and its image."""
        destroy_cgroups(self.cgroups)
        shutil.rmtree(self.folder)

"""Runs a peer where it cannot change the host, and removes all that it started.

The peer gets mount, network and cgroup namespaces, and a /run, of its own. Its cgroup hierarchies
are rooted beneath this process's cgroups, so whatever cgroups it makes are made there.
"""

import contextlib
import itertools
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

_numbers = itertools.count()


@dataclass(frozen=True)
class Hierarchy:
    mount: Path
    cgroup: Path  # Ours to fill and to remove.
    is_v2: bool


def _hierarchies(name: str) -> Iterator[Hierarchy]:
    memberships = [row.split(":", 2) for row in Path("/proc/self/cgroup").read_text().splitlines()]
    for row in Path("/proc/self/mounts").read_text().splitlines():
        _, mount, kind, options, *_ = row.split()
        for _, controllers, own in memberships:
            is_v2 = kind == "cgroup2" and not controllers
            if is_v2 or (kind == "cgroup" and controllers.split(",")[0] in options.split(",")):
                yield Hierarchy(Path(mount), Path(mount + own, name), is_v2)


class Enclosure(contextlib.AbstractContextManager["Enclosure"]):
    def __init__(
        self, name: str, *, hide_hybrid_v2: bool = False, own_network: bool = True
    ) -> None:
        self._hierarchies = list(_hierarchies(f"dsec-bench-{name}-{os.getpid()}-{next(_numbers)}"))
        self._namespaces = "--mount --cgroup --net" if own_network else "--mount --cgroup"
        self._hide_v2 = hide_hybrid_v2 and not all(each.is_v2 for each in self._hierarchies)
        self._process: subprocess.Popen[str] | None = None

    def start(
        self, script: str, log: IO[str] | None = None, env: dict[str, str] | None = None
    ) -> subprocess.Popen[str]:
        """Runs a shell script inside, once. Without `log`, its input and output are pipes."""
        outside = ["set -e"]
        inside = ["set -e", "mount -t tmpfs tmpfs /run", "mkdir /run/moved", "ip link set lo up"]
        for each in self._hierarchies:
            each.cgroup.mkdir()
            if not each.is_v2 and (each.cgroup / "cpuset.cpus").exists():
                for file in ("cpuset.cpus", "cpuset.mems"):
                    (each.cgroup / file).write_text((each.cgroup.parent / file).read_text())
            cgroup, mount = shlex.quote(str(each.cgroup)), shlex.quote(str(each.mount))
            outside.append(f"echo $$ >{cgroup}/cgroup.procs")
            inside.append(f"mount --bind {cgroup} /run/moved; umount --lazy {mount}")
            inside.append(f"mount --move /run/moved {mount}")
            if each.is_v2:  # It hands controllers down only from a cgroup without processes.
                inside.append(f"mkdir {mount}/peer; echo $$ >{mount}/peer/cgroup.procs")
            if each.is_v2 and self._hide_v2:
                inside.append(f"umount {mount}")
        enter = f"exec unshare {self._namespaces} --propagation private sh -c "
        outside.append(enter + shlex.quote("\n".join([*inside, script])))
        self._process = subprocess.Popen(
            ["sh", "-c", "\n".join(outside)],
            stdin=subprocess.DEVNULL if log else subprocess.PIPE,
            stdout=log or subprocess.PIPE,
            stderr=log,
            env=env,
            text=True,
            start_new_session=True,
        )
        return self._process

    def __exit__(self, *_: object) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
        deadline = time.monotonic() + 60
        while cgroups := self._cgroups_deepest_first():
            if time.monotonic() > deadline:
                raise TimeoutError(f"cannot remove the cgroup {cgroups[0]}")
            for cgroup in cgroups:
                with contextlib.suppress(OSError):  # Tried again until it is empty.
                    for pid in (cgroup / "cgroup.procs").read_text().split():
                        os.kill(int(pid), signal.SIGKILL)
                    cgroup.rmdir()
            time.sleep(0.05)

    def _cgroups_deepest_first(self) -> list[Path]:
        walks = (os.walk(each.cgroup, topdown=False) for each in self._hierarchies)
        return [Path(folder) for walk in walks for folder, _, _ in walk]

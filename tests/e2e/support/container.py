"""What a container runtime does for a privileged pod with the host's pids and network.

As a program it takes a plan in JSON, sets that up, and executes its further arguments.
"""

import ctypes
import json
import os
import socket
import sys
from pathlib import Path

CLONE_NEWNS, CLONE_NEWUTS, CLONE_NEWIPC = 0x20000, 0x4000000, 0x8000000
MS_BIND, MS_REC, MS_PRIVATE, MNT_DETACH = 0x1000, 0x4000, 0x40000, 2


def system(name, *arguments):
    arguments = [os.fsencode(a) if isinstance(a, str | Path) else a for a in arguments]
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), f"{name}{arguments}")


def enter(cgroups, folder, binds, env):
    for cgroup in cgroups:
        Path(cgroup, "cgroup.procs").write_text("0")
    # containerd gives a privileged container no cgroup namespace.
    system("unshare", CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC)
    system("mount", None, "/", None, MS_REC | MS_PRIVATE, None)
    socket.sethostname(Path(folder).name)
    os.chdir(folder)
    for name in ("upper", "work", "root"):
        os.mkdir(name)
    system("mount", "overlay", "root", "overlay", 0, "lowerdir=image,upperdir=upper,workdir=work")
    for kind, path in (("proc", "/proc"), ("sysfs", "/sys"), ("tmpfs", "/sys/fs/cgroup")):
        os.makedirs(f"root{path}", exist_ok=True)
        system("mount", kind, f"root{path}", kind, 0, None)
    for path in binds:
        os.makedirs(f"root{path}", exist_ok=True)
        system("mount", path, f"root{path}", None, MS_BIND | MS_REC, None)
    os.chdir("root")
    system("pivot_root", ".", ".")
    system("umount2", ".", MNT_DETACH)
    os.chdir("/")
    os.execve(sys.argv[2], sys.argv[2:], env)


if __name__ == "__main__":
    enter(**json.loads(sys.argv[1]))

"""Looks at snapshots from the host, and compares the disks of sandboxes."""

import asyncio
import json
import os
import signal

from support.footprint import process_state, read_text
from support.waiting import eventually, wait_until

# Enough for a snapshot to be caught in the act.
BALLAST = "dd if=/dev/zero bs=1M count=48 | tr '\\0' x >/ballast"

DESCRIBE = """
import hashlib, json, os, stat, sys
found, first_names = {}, {}
def visit(path):
    s = os.lstat(path)
    xattrs = {n: os.getxattr(path, n, follow_symlinks=False).hex()
              for n in os.listxattr(path, follow_symlinks=False)}
    entry = found[path] = dict(mode=oct(s.st_mode), owner=[s.st_uid, s.st_gid],
                               mtime=s.st_mtime_ns, xattrs=xattrs)
    if stat.S_ISDIR(s.st_mode):
        for name in sorted(os.listdir(path)):
            visit(os.path.join(path, name))
        return
    entry.update(size=s.st_size, same_as=first_names.setdefault(s.st_ino, path))
    if stat.S_ISLNK(s.st_mode):
        entry["target"] = os.readlink(path)
    elif stat.S_ISREG(s.st_mode) and s.st_size < 1 << 26:
        entry["sha256"] = hashlib.sha256(open(path, "rb").read()).hexdigest()
for root in sys.argv[1:]:
    visit(root)
print(json.dumps(found))
"""


async def sh(sandbox, script):
    return (await sandbox.exec(["sh", "-ec", script], check=True)).stdout


async def names_under(sandbox, *roots):
    return sorted((await sandbox.exec(["find", *roots], check=True)).stdout.splitlines())


async def describe(sandbox, *roots):
    """All that Python can tell of each file beneath the roots."""
    return json.loads((await sandbox.exec(["python3", "-c", DESCRIBE, *roots], check=True)).stdout)


def private_layers(server):
    return {path.stem for path in (server.state_dir / "snapshots").iterdir()}


async def until_private_layers(server, count):
    await eventually(lambda: len(private_layers(server)) == count, f"{count} private layers")


def has_frozen_sandbox(server):
    controls = server.footprint.roots[0].glob("*/cgroup.freeze")
    return any(read_text(control).startswith("1") for control in controls)


async def stop_server_while_frozen(server, call):
    """Repeats `call()` until SIGSTOP catches the server in a snapshot, and returns that task."""

    def has_stopped():
        return all(process_state(t) in ("T", "") for t in os.listdir(f"/proc/{server.pid}/task"))

    for _ in range(50):
        task = asyncio.create_task(call())
        while not task.done():
            if has_frozen_sandbox(server):
                os.kill(server.pid, signal.SIGSTOP)
                wait_until(has_stopped, "the server to stop")
                if has_frozen_sandbox(server):
                    return task
                os.kill(server.pid, signal.SIGCONT)
            await asyncio.sleep(0.001)
        for fork in task.result():
            await fork.stop()
    raise AssertionError("no snapshot was seen to freeze its sandbox")

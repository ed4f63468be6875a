"""Fills the disk under a server. It mounts one, so it is run in a mount namespace of its own."""

import contextlib
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from libdsec import Overloaded
from support.server import Server
from support.waiting import wait_until

BIG_RESULT = "echo ran >>/dev/shm/runs; cat /dev/shm/gate; head -c 100000 /dev/zero"


def fill(path, leaving):
    disk = os.statvfs(path.parent)
    with path.open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, disk.f_bfree * disk.f_frsize - leaving)


def check(server):
    client, image = server.sync_client(), server.image("small")
    sandbox = client.run_container(image)
    sandbox.run_shell(
        "mkfifo /dev/shm/gate; head -c1 /dev/zero; cat /dev/null; echo kept >/file; sync"
    )
    gatekeeper = sandbox.spawn(["sh", "-c", "exec 3>/dev/shm/gate; read never"], open_stdin=True)
    # The command ends when its gatekeeper does, and the pool waits for it even after a failure.
    with ThreadPoolExecutor() as pool, contextlib.ExitStack() as stack:
        stack.callback(gatekeeper.kill)
        running = pool.submit(sandbox.run_shell, BIG_RESULT, key="big")
        wait_until(
            lambda: "runs" in [each.name for each in sandbox.list_dir("/dev/shm")], "the start"
        )

        fill(server.state_dir / "nearly", leaving=4 << 20)
        # An earlier look may have seen the disk only partly filled.
        wait_until(lambda: re.match("disk: [0-4] ", str(client.status().short_of)), "a look")
        for new_work in (
            lambda: client.run_container(image, timeout=0.1),
            lambda: sandbox.exec(["true"]),
            lambda: sandbox.write_file("/new", ""),
        ):
            with pytest.raises(Overloaded, match="disk"):
                new_work()

        fill(server.state_dir / "wholly", leaving=0)
    result = running.result()
    assert sandbox.run_shell(BIG_RESULT, key="big") == result
    assert result.ok and result.stdout_size == 100000
    assert "ended unrecorded" in server.log

    for name in ("nearly", "wholly"):
        (server.state_dir / name).unlink()
    wait_until(lambda: not client.status().short_of, "the node to recover")
    server.restart()
    assert sandbox.run_shell(BIG_RESULT, key="big") == result
    assert sandbox.run_shell("cat /dev/shm/runs /file").stdout == "ran\nkept\n"
    assert [step.result for step in sandbox.trajectory() if step.key == "big"] == [result]


if __name__ == "__main__":
    with contextlib.closing(Server()) as own:
        own.state_dir.mkdir()
        subprocess.run(
            ["mount", "-t", "tmpfs", "-o", "size=1g", "state", own.state_dir], check=True
        )
        try:
            check(own.start())
        finally:
            print(own.log)
            own.cli("down", "--state-dir", own.state_dir)
            subprocess.run(["umount", "--lazy", own.state_dir], check=True)

"""Fills the disk under a server. It mounts one, so it is run in a mount namespace of its own."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from libdsec import Overloaded, PlatformFault, SandboxGone
from support.footprint import members, read_text
from support.server import Server
from support.waiting import PATIENCE, wait_until

BIG_RESULT = "echo ran >>/dev/shm/runs; cat /dev/shm/gate; head -c 100000 /dev/zero"
LEAVE_A_LONG_LOG = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.executescript("PRAGMA wal_autocheckpoint = 0; PRAGMA synchronous = OFF")
database.execute("INSERT INTO entries VALUES (CAST('padding' AS BLOB), zeroblob(100000000))")
os._exit(0)
"""


def fill(path, leaving):
    # It may fail after it has taken the last block.
    with path.open("wb") as file, contextlib.suppress(OSError):
        os.fsync(file.fileno())  # Blocks that were freed come back with the journal's commit.
        disk = os.statvfs(path.parent)
        os.posix_fallocate(file.fileno(), 0, disk.f_bavail * disk.f_frsize - leaving)


def check_with_no_spare_room(server):
    client, image = server.sync_client(), server.image("small")
    sandbox = client.run_container(image)
    sandbox.run_shell("mkfifo /dev/shm/gate; head -c1 /dev/zero; cat /dev/null; echo kept >/file")
    gatekeeper = sandbox.spawn(["sh", "-c", "exec 3>/dev/shm/gate; read never"], open_stdin=True)
    # The command ends when its gatekeeper does, and the pool waits for it even after a failure.
    with ThreadPoolExecutor() as pool, contextlib.ExitStack() as stack:
        stack.callback(gatekeeper.kill)
        running = pool.submit(sandbox.run_shell, BIG_RESULT, key="big")
        wait_until(
            lambda: "runs" in [each.name for each in sandbox.list_dir("/dev/shm")], "the start"
        )

        server.footprint.write_out_disks()  # Or a writeback could find something to lose.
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

        (server.state_dir / "spare").unlink()
        fill(server.state_dir / "wholly", leaving=0)
        server.footprint.write_out_disks()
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


def check_a_prepared_cell(server):
    client, image, state = server.sync_client(), server.image("small"), server.state_dir
    (keeper,) = members(server.footprint.roots[0] / "keeper")
    wait_until(lambda: [*Path(f"/proc/{keeper}/root").glob("disks/*/rw/upper")], "its disk")
    fill(state / "filler", leaving=0)
    wait_until((state / "out-of-disk").exists, "a look")
    server.footprint.write_out_disks()
    (state / "filler").unlink()
    wait_until(lambda: not (state / "out-of-disk").exists(), "the node to recover")
    with client.run_container(image) as sandbox:
        sandbox.write_file("/file", "kept")
        sandbox.pause()
        assert sandbox.read_file("/file") == b"kept"
        numbers = server.footprint.loop_devices()
        names = (Path("/sys/dev/block", number).resolve().name for number in numbers)
        assert {read_text(f"/sys/fs/ext4/{name}/errors_count") for name in names} <= {"0\n", ""}


def check_with_no_inodes(server):
    client, folder = server.sync_client(), server.state_dir / "empty files"
    folder.mkdir()
    for number in range(os.statvfs(folder).f_ffree - 10):
        (folder / str(number)).touch()
    wait_until(lambda: str(client.status().short_of).startswith("disk"), "a look")
    shutil.rmtree(folder)
    wait_until(lambda: not client.status().short_of, "the node to recover")


def check_a_console(server):
    client = server.sync_client()
    with client.run_fullvm(server.disk("grub"), record_trajectory=False) as machine:
        machine.expect_console("grub> ")
        fill(server.state_dir / "filler", leaving=0)
        machine.write_console(f"x={'a' * 9}; {'x=$x$x$x$x; ' * 5}echo $x; echo end$?\n")
        assert machine.expect_console("end0", timeout=PATIENCE).text.count("a") > 9 * 4**5
        machine.set_network({"pypi": True})  # Its variables are kept in a file.
        (server.state_dir / "filler").unlink()
    wait_until(lambda: not client.status().short_of, "the node to recover")


def check_a_start_that_fails(server):
    client, state = server.sync_client(), server.state_dir
    script = "until test -e /dev/shm/go; do sleep 0.01; done; exit 1"
    spec = {"entrypoint": ["sh", "-c", script], "ready_command": "touch /dev/shm/asked; false"}

    def its_shm():
        roots = (Path(f"/proc/{guest}/root/dev/shm") for guest in server.footprint.guests())
        return next((root for root in roots if (root / "asked").exists()), None)

    with ThreadPoolExecutor() as pool:
        starting = pool.submit(client.run_container, server.image("small"), PATIENCE, **spec)
        shm = wait_until(its_shm, "its ready check")
        fill(state / "filler", leaving=0)
        wait_until((state / "out-of-disk").exists, "a look")
        (shm / "go").touch()
        with pytest.raises(Overloaded, match="out of disk or pids as the sandbox started"):
            starting.result()
    (state / "filler").unlink()
    wait_until(lambda: not client.status().short_of, "the node to recover")


def on_signal(sandbox, script):
    waiting = f"trap '{script}; exit 0' TERM; : >/dev/shm/ready; sleep 900 & wait"
    process = sandbox.spawn(["sh", "-c", waiting])
    sandbox.run_shell("until test -e /dev/shm/ready; do sleep 0.01; done")
    return process


def check_across_restarts(server):
    client, image = server.sync_client(retry_seconds=60), server.image("small")
    state = server.state_dir
    ended, paused, damaged = client.run_many(image, 3)
    failing = ended.spawn(["sleep", "900"])
    talker, writer = on_signal(ended, "seq 20000"), on_signal(damaged, "seq 999999 >/lost")
    for sandbox in (ended, paused, damaged):
        sandbox.pause()  # Or a writeback could find something to lose in each.
        sandbox.resume()
    fillers, spare_bytes = [], (state / "spare").stat().st_size

    def take_all_that_is_free():
        fillers.append(state / f"filler-{len(fillers)}")
        fill(fillers[-1], leaving=0)

    def restart(number):
        server.kill(number)
        take_all_that_is_free()
        server.start()
        take_all_that_is_free()

    take_all_that_is_free()
    wait_until((state / "out-of-disk").exists, "a look")
    failing.kill()
    wait_until(lambda: not failing.info().running, "its end")
    restart(signal.SIGKILL)
    with pytest.raises(PlatformFault, match="out of disk"):
        failing.wait()

    talker.signal()
    result = talker.wait()
    assert result.ok and ended.trajectory()[-1].result == result
    take_all_that_is_free()
    assert "disk is nearly full" in paused.pause().warnings[0]
    writer.signal()
    with contextlib.suppress(SandboxGone):
        writer.wait()
    server.footprint.write_out_disks()
    assert wait_until(lambda: damaged.info().end_reason, "an eviction") == "evicted"
    wait_until(lambda: damaged.info().state == "removed", "its removal")
    take_all_that_is_free()
    ended.stop()
    restart(signal.SIGTERM)
    assert ended.info().end_reason == "stopped"

    for filler in fillers:
        filler.unlink()
    wait_until(lambda: not client.status().short_of, "the node to recover")
    assert paused.exec(["true"]).ok
    with pytest.raises(SandboxGone, match="lost its writes") as raised:
        damaged.exec(["cat", "/lost"])
    assert raised.value.cause == "platform"
    wait_until(lambda: (state / "spare").stat().st_size == spare_bytes, "the spare room to be back")
    wait_until(lambda: not (state / "out-of-disk").exists(), "the shortage to be saved")
    paused.stop()


def check_a_start_with_a_long_log(server):
    """SQLite reads all of the log first, and meanwhile whatever was free is taken again."""
    state, started = server.state_dir, threading.Event()
    server.kill()
    subprocess.run([sys.executable, "-c", LEAVE_A_LONG_LOG, state / "metadata.db"], check=True)

    def keep_it_full():
        with (state / "filler").open("wb", buffering=0) as file:
            while not started.wait(0.005):
                with contextlib.suppress(OSError):
                    os.posix_fallocate(file.fileno(), os.fstat(file.fileno()).st_size, 1 << 30)

    with ThreadPoolExecutor() as pool, contextlib.ExitStack() as stack:
        stack.callback(started.set)
        pool.submit(keep_it_full)
        wait_until(lambda: shutil.disk_usage(state).free == 0, "a full disk")
        server.start()
    (state / "filler").unlink()
    wait_until(lambda: not server.sync_client().status().short_of, "the node to recover")


@contextlib.contextmanager
def server_on_a_small_disk(**config):
    with contextlib.closing(Server(**config)) as server:
        state = server.state_dir
        state.mkdir()
        # On ext4, which calls some blocks free that no file can have.
        with (server.folder / "disk").open("wb") as disk:
            disk.truncate(2 << 30)  # A machine needs 512 MiB beside a sanitized run's image.
        subprocess.run(["mke2fs", "-qFt", "ext4", "-m0", "-N4096", disk.name], check=True)
        subprocess.run(["mount", "-o", "loop,noinit_itable", disk.name, state], check=True)
        try:
            yield server.start()
        finally:
            print(server.log)
            server.cli("down", "--state-dir", state)
            subprocess.run(["umount", "--lazy", state], check=True)


if __name__ == "__main__":
    with server_on_a_small_disk(prepared_sandboxes=1) as own:
        check_a_prepared_cell(own)
        check_across_restarts(own)
        check_a_start_that_fails(own)
        check_a_start_with_a_long_log(own)
        check_with_no_spare_room(own)
        check_with_no_inodes(own)
        check_a_console(own)

"""What a full disk does to kept disks and to machines. It is run as full_disk.py is."""

import contextlib
import sys
from pathlib import Path

import pytest

from libdsec import PlatformFault, SandboxGone
from support.footprint import members
from support.full_disk import fill, on_signal, server_on_a_small_disk
from support.machines import PROMPT, booted
from support.waiting import PATIENCE, wait_until


@contextlib.contextmanager
def full_disk(server):
    state = server.state_dir
    fill(state / "filler", leaving=0)
    wait_until((state / "out-of-disk").exists, "a look")
    yield
    (state / "filler").unlink()
    wait_until(lambda: not (state / "out-of-disk").exists(), "the node to recover")


def stopped_with_a_file(sandbox, name):
    sandbox.write_file(f"/{name}", name)
    sandbox.stop(keep_for=900)
    return sandbox


def lose_writes_to(server, name):
    """The kernel may write a sandbox's own pages out before the disk is full, so this adds some."""
    (keeper,) = members(server.footprint.roots[0] / "keeper")
    (path,) = Path(f"/proc/{keeper}/root").glob(f"disks/*/rw/upper/{name}")
    with path.open("ab") as file:
        file.write(b"x" * (32 << 20))
    server.footprint.write_out_disks()


def assert_its_disk_is_refused(sandbox):
    for read in (sandbox.changes, sandbox.fork, lambda: sandbox.grade("true")):
        with pytest.raises(PlatformFault, match="lost its writes") as raised:
            read()
        assert raised.value.cause == "platform"


def check_kept_containers(server):
    client, image = server.sync_client(retry_seconds=60), server.image("small")
    sound = stopped_with_a_file(client.run_container(image), "sound")
    damaged = stopped_with_a_file(client.run_container(image), "damaged")
    server.footprint.write_out_disks()
    with full_disk(server):
        lose_writes_to(server, "damaged")
    assert_its_disk_is_refused(damaged)
    server.restart()
    assert_its_disk_is_refused(damaged)
    assert sound.fork()[0].read_file("/sound") == b"sound"


def check_microvms(server):
    client, image = server.sync_client(), server.image("small")
    kept = stopped_with_a_file(client.run_microvm(image, memory_limit_mb=128), "damaged")
    running = client.run_microvm(image, memory_limit_mb=128)
    writer = on_signal(running, "head -c 8000000 /dev/zero >/lost; sync")
    server.footprint.write_out_disks()
    with full_disk(server):
        lose_writes_to(server, "damaged")
        # Its kernel may write something out even before the signal.
        with contextlib.suppress(SandboxGone):
            writer.signal()
            writer.wait()
        assert wait_until(lambda: running.info().end_reason, "an eviction") == "evicted"
    with pytest.raises(SandboxGone, match="lost its writes") as raised:
        running.exec(["cat", "/lost"])
    assert raised.value.cause == "platform"
    assert_its_disk_is_refused(kept)


def check_a_full_vm(server):
    machine = server.sync_client().run_fullvm(server.disk("grub"), record_trajectory=False)
    booted(machine)
    start = machine.read_console().end
    with full_disk(server):
        machine.write_console("note=held; save_env note\n")
        wait_until(lambda: "waits, since its disk has failed" in server.log, "a failed write")
    machine.expect_console(f"\n\r{PROMPT}", after=start, timeout=PATIENCE)
    machine.stop(keep_for=900)
    assert booted(machine.fork()[0]) == ("pc", "held")


if __name__ == "__main__":
    with server_on_a_small_disk() as own:
        globals()[sys.argv[1]](own)

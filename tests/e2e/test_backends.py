"""What holds for containers and microVMs alike. Each new shape of microVM costs a boot."""

# ruff: noqa: F401, F811

import asyncio
import contextlib
import os

import pytest

from libdsec import (
    DSecContainerRunArgs,
    DSecError,
    DSecMicroVMRunArgs,
    InvalidRequest,
    NotFound,
    SandboxGone,
)
from support.cold_node import MIB, cached_chunks, sums_in
from support.grading import kinds
from support.inside import read_until, sleepers
from support.internet import GPU_1, OTHER, internet, noted, online, online_server, probe
from support.snapshots import describe, sh

ARGS = {"container": DSecContainerRunArgs, "microvm": DSecMicroVMRunArgs}
slow = pytest.mark.slow
UNCOVER = """perl -e '$path = "/var/log"; exit(syscall(166, $path, 2) != 0)'"""  # umount2


@pytest.fixture(params=["container", pytest.param("microvm", marks=pytest.mark.microvm)])
def backend(request):
    return request.param


@pytest.fixture
def start(client, debian, backend):
    return lambda image=debian, **fields: client.run_container(ARGS[backend](image, **fields))


async def test_commands_shells_and_terminals(start, backend):
    box = await start(env={"A": "1"}, workdir="/srv")
    assert (await box.info()).backend == backend
    result = await box.exec(["sh", "-c", "cat; echo $A $PWD $(id -u) >&2; exit 3"], stdin="in")
    assert (result.exit_code, result.stdout, result.stderr) == (3, "in", "1 /srv 0\n")
    assert (await box.exec(["sh", "-c", "kill -SEGV $$"])).signal == 11
    assert (await box.exec(["id", "-u"], user="nobody")).stdout == "65534\n"

    await box.run_shell("cd /etc; kept=yes")
    late = await box.run_shell("echo early; sleep 300 & sleep 300", timeout=2)
    assert (late.outcome, late.stdout) == ("timed_out", "early\n")
    assert (await box.run_shell("echo $kept $(<hostname)")).stdout == "yes sandbox\n"
    assert await sleepers(box, 300) == 0

    terminal = await box.terminal(["sh"], rows=30, cols=100)
    async with contextlib.aclosing(terminal.output()) as chunks:
        await terminal.write("stty size; exit 6\n")
        await read_until(chunks, b"30 100\r\n")
    assert (await terminal.wait()).exit_code == 6
    steps = [step.kind for step in await box.trajectory()]
    assert steps[:7] == ["run"] * 7 and "spawn" in steps


async def test_files_and_ports(start, tmp_path):
    box = await start()
    data = os.urandom(3 << 20)
    await asyncio.gather(*(box.write_file(f"/new/{n}", data[n:]) for n in range(3)))
    assert await box.read_file("/new/1") == data[1:]
    await box.download("/new", tmp_path / "out")
    assert (tmp_path / "out/2").read_bytes() == data[2:]
    with pytest.raises(NotFound):
        await box.read_file("/absent")

    echo = """use IO::Socket::INET; $| = 1;
        $peer = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1:7000");
        print "up"; $peer = $peer->accept; local $/; print $peer scalar(<$peer>), "bye" """
    process = await box.spawn(["perl", "-e", echo])
    async with contextlib.aclosing(process.output()) as chunks:
        await read_until(chunks, b"up")
    async with await box.connect(7000) as connection:
        await connection.write(data[: 1 << 20])
        await connection.close_write()
        heard = b""
        while piece := await connection.read():
            heard += piece
    assert heard == data[: 1 << 20] + b"bye"


async def test_limits_and_protected_paths(start):
    guards = {"/etc/apt": "read_only", "/var/log": "hidden"}
    box = await start(memory_limit_mb=32, pids_limit=8, disk_limit_mb=16, protected_paths=guards)
    for script in (
        "touch /etc/apt/new",
        UNCOVER,
        "cat /var/log/dpkg.log",
        "mknod /d b 259 0",
    ):
        assert not (await box.exec(["sh", "-c", script])).ok, script
    await sh(box, "echo 1 >/etc/fine; chown 7:8 /etc/fine")
    assert kinds(await box.changes()) == {"/etc/fine": "added"}

    assert (await box.exec(["tail", "/dev/zero"])).outcome == "out_of_memory"
    assert "No space" in (await box.exec(["sh", "-c", "cat /dev/zero >/full"])).stderr
    await box.exec(["sh", "-c", "for i in 1 2 3 4 5 6 7 8 9; do sleep 300 & done"])
    assert [event.kind for event in await box.events()] == [
        "memory_limit",
        "disk_limit",
        "pids_limit",
    ]
    assert 8 << 20 < (await box.info()).usage.disk_bytes <= 16 << 20


@slow
async def test_a_path_that_cannot_be_protected_is_the_callers_fault(start):
    with pytest.raises(InvalidRequest, match="protected_paths"):
        await start(protected_paths=["/etc/passwd/within"])


CHANGE = """
    mkdir -p /new/deep; cd /new; echo text >plain; ln plain deep/twin; ln -s /nowhere link
    mkfifo pipe
    truncate -s 1G sparse; echo end >>sparse; echo x >own; chown 1000:2000 own; chmod 4750 own
    rm /etc/issue; rm -r /usr/share/doc/git; mv /etc/apt /etc/moved; echo more >>/etc/shells
"""


async def test_changes_and_pack_diff(client, start, backend):
    box = await start()
    await sh(box, CHANGE)
    changed = kinds(await box.changes(include=["/etc/*", "/new/*"]))
    wanted = {"/etc/issue": "deleted", "/etc/shells": "changed", "/etc/moved": "added"}
    assert changed.items() >= (wanted | {"/new/deep/twin": "added", "/etc/apt": "deleted"}).items()

    await box.pack_diff(f"packed-by-{backend}")
    copy = await client.run_container(f"packed-by-{backend}")
    roots = "/new", "/etc/moved", "/etc/shells"
    assert await describe(copy, *roots) == await describe(box, *roots)
    await sh(copy, "test ! -e /etc/issue -a ! -e /etc/apt -a ! -e /usr/share/doc/git")


async def test_grade_after_a_pause_and_a_stop(start):
    box = await start(workdir="/app")
    await sh(box, "mkdir tests; echo old | tee main tests/check")
    await box.set_baseline()
    await sh(box, "echo new | tee main tests/check /elsewhere")
    script = "cat main tests/check /elsewhere; cat /proc/1/environ; echo $?"
    await box.pause()
    await box.stop(keep_for=300)
    graded = await box.grade(script, exclude="/app/tests/*")
    assert graded.result.stdout == "new\nold\n1\n"


def test_network_rules_hold_across_a_pause(online, backend):
    image = online.server.image("debian")
    box = online.client.run_container(ARGS[backend](image, network_rules={"docs": True}))
    script = f'get("docs.test"); get("code.test"); get("{OTHER}")'
    assert probe(box, script) == ["page of docs.test", "no name", "ECONNREFUSED"]
    assert noted(box, "lookup_denied") == ["code.test"]
    box.pause()
    box.set_network({"docs": False, "model": True})
    script = 'get("docs.test"); greeting("model.dsec.internal")'
    assert probe(box, script) == ["no name", f"hello from {GPU_1}"]


async def test_layers_are_fetched_as_they_are_read_and_a_failure_is_the_platforms(node, backend):
    data = node.publish(read=MIB, spare=8 * MIB, lost=8 * MIB)
    async with node.client() as client:
        box = await client.run_container(ARGS[backend](node.image("small"), workspace=data.name))
        await box.pause()
        assert await sums_in(box, "read") == data.sums("read")
        assert len(cached_chunks(node, data.layer)) < 34  # of 68
        node.reconfigure(store_timeout=1)  # Only now, since the reads above must not time out.
        node.link.refuse()
        with pytest.raises(DSecError) as failed:
            await sums_in(box, "lost")
        assert failed.value.cause == "platform"


async def test_a_new_server_adopts_the_running_and_the_paused(make_server, backend):
    server = make_server()
    async with server.client(retry_seconds=60) as client:
        running, paused = await client.run_many(ARGS[backend](server.image("small")), 2)
        for box in running, paused:
            await box.run_shell(f"kept={box.id}; mkfifo /go")
        waiter = await running.spawn(["sh", "-c", "cat /go; echo done"])
        await paused.pause()
        server.restart()

        await running.run_shell("echo on >/go")
        assert (await waiter.wait()).stdout == "on\ndone\n"
        assert (await paused.info()).state == "paused"
        for box in running, paused:
            assert (await box.run_shell("echo $kept")).stdout == f"{box.id}\n"
        await running.stop()
        with pytest.raises(SandboxGone):
            await running.exec(["true"])

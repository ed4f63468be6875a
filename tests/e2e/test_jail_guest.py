"""The guest is out of reach of the sandbox, and the node does not trust the guest."""

import contextlib
import socket
import struct
import threading
from pathlib import Path

import pytest

from libdsec import DSecError, PlatformFault, SandboxGone
from support.server import SANITIZED
from support.waiting import wait_until, widening


async def assert_it_answers(box):
    assert (await box.exec(["echo", "ok"])).stdout == "ok\n"
    assert (await box.run_shell("echo ok")).stdout == "ok\n"
    assert (await box.stat("/")).kind == "directory"


@pytest.mark.core
async def test_root_cannot_signal_or_inspect_it(sandbox):
    # PID 1 gets a signal that it has a handler for, and ASan installs one.
    script = f"""
        for signal in KILL STOP TERM PIPE {"" if SANITIZED else "SEGV"}; do kill -$signal 1; done
        for file in mem environ exe fd/0 fd/3 root/etc/hosts; do
            true </proc/1/$file && echo read $file
        done
        ls /proc/1/fd/ && echo listed
        echo 1000 >/proc/1/oom_score_adj && echo adjusted
        renice -n 19 -p 1 >&2 && echo reniced
    """
    assert (await sandbox.exec(["sh", "-c", script])).stdout == ""
    await sandbox.exec(["sh", "-c", "kill -9 -1"])
    await assert_it_answers(sandbox)


async def test_root_cannot_trace_limit_or_slow_it(client, tools):
    box = await client.run_container(tools)
    for attack in (
        "strace -p 1",
        "prlimit --pid 1 --nofile=3",
        "chrt --idle --pid 0 1",
        "taskset -p 1 1",
        "ionice -c 3 -p 1",
        "setpriv --rgid 0 --egid 1 --clear-groups prlimit --pid 1 --nofile=3",
    ):
        result = await box.exec(attack.split(), timeout=30)
        assert "not permitted" in result.stderr, attack
    await assert_it_answers(box)


async def test_it_holds_no_port_and_commands_get_none_of_its_descriptors(debian_sandbox):
    sockets = "tail -qn+2 /proc/net/tcp /proc/net/udp /proc/net/unix"
    listed = (await debian_sandbox.exec(sockets.split())).stdout.splitlines()
    # Only the gateway's two, at 198.18.0.2:1.
    assert [row.split()[1] for row in listed] == 2 * ["020012C6:0001"]
    # The fourth is the listing's own.
    assert (await debian_sandbox.exec(["ls", "/proc/self/fd"])).stdout.split() == list("0123")
    listed = await debian_sandbox.run_shell("ls /proc/self/fd")
    assert listed.stdout.split() == list("0123")


@pytest.mark.core
async def test_it_follows_no_link_through_its_own_descriptors(sandbox):
    for fd in range(3, 9):
        await sandbox.run_shell(f"ln -sfn /proc/self/fd/{fd} /planted", check=True)
        for call in (
            sandbox.list_dir("/planted/.."),
            sandbox.write_file("/planted/cgroup.kill", b"1"),
            sandbox.exec(["ls"], cwd="/planted"),
        ):
            with pytest.raises(DSecError) as caught:
                await call
            assert caught.value.cause == "caller"
        assert (await sandbox.exec(["/planted/../../../../../../bin/true"])).exit_code == 127
    assert (await sandbox.exec(["/proc/self/exe"])).exit_code == 126


async def test_a_process_that_asks_it_to_trace_runs_on(debian_sandbox):
    script = "import ctypes, os; ctypes.CDLL(None).ptrace(0, 0, 0, 0); os.execlp('echo', 'x', 'on')"
    assert (await debian_sandbox.exec(["python3", "-c", script], timeout=60)).stdout == "on\n"


async def test_a_sandbox_that_stops_every_new_process_cannot_hold_it(sandbox):
    stopper = await sandbox.spawn(["sh", "-c", "while :; do kill -STOP -1; done"])
    for _ in range(10):
        assert (await sandbox.exec(["sleep", "5"], timeout=0.05)).outcome == "timed_out"
    await stopper.kill()
    await assert_it_answers(sandbox)


@pytest.mark.core
async def test_it_answers_after_everything_is_deleted(sandbox):
    await sandbox.run_shell("rm -rf /* 2>/dev/null")
    await sandbox.write_file("/note", b"still here")
    assert await sandbox.read_file("/note") == b"still here"
    assert (await sandbox.run_shell("echo builtins work")).stdout == "builtins work\n"
    assert (await sandbox.exec(["ls"])).exit_code == 127


def frame(kind, payload=b"", version=1, number=0, length=None):
    size = len(payload) if length is None else length
    return struct.pack("<BBHI", version, kind, number, size) + payload


@contextlib.contextmanager
def impostor(path, reply):
    """Takes the place of a guest's socket, and gives `reply` to each call."""
    path.unlink()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()

        def answer():
            while True:
                try:
                    connection, _ = listener.accept()
                except OSError:
                    return
                with connection, contextlib.suppress(OSError):
                    connection.recv(65536)
                    connection.sendall(reply)

        thread = threading.Thread(target=answer)
        thread.start()
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()


@pytest.mark.parametrize(
    "reply",
    [
        frame(1, version=9),
        frame(1, number=7),
        frame(1, length=2**32 - 1),
        frame(200),
        frame(1, b"\xff\xff\xff\xffnot a record"),
        frame(2, b"\x04\0\0\0code\x0c\0\0\0sandbox_gone"),
    ],
    ids=["version", "order", "length", "type", "payload", "forged-end"],
)
async def test_a_malformed_frame_ends_that_sandbox_alone(client, small, server, reply):
    victim = await client.run_container(small)
    (path,) = (server.state_dir / "sockets").iterdir()
    bystander = await client.run_container(small)
    with impostor(path, reply), pytest.raises(SandboxGone) as caught:
        await victim.exec(["true"])
    assert (caught.value.reason, caught.value.cause) == ("wrecked", "sandbox")
    assert (await victim.info()).state == "removed"
    await assert_it_answers(bystander)


async def test_a_killed_transfer_is_the_sandboxs_doing(sandbox):
    await sandbox.spawn(["sh", "-c", "while :; do kill -9 -1; done"])
    with pytest.raises(PlatformFault) as caught:
        for _ in range(100):
            await sandbox.write_file("/big", bytes(32 << 20))
    assert caught.value.cause == "sandbox"


@pytest.mark.parametrize("call", ["exec", "run_shell"])
async def test_a_tracer_cannot_hold_off_a_timeout(debian_sandbox, call):
    seize_and_sleep = """
import ctypes, os, time
while not os.path.exists("/pid"):
    time.sleep(0.01)
print(ctypes.CDLL(None).ptrace(0x4206, int(open("/pid").read()), 0, 0), flush=True)
time.sleep(300)
"""
    script = "echo $$ >/draft; mv /draft /pid; sleep 300"
    command = ["sh", "-c", script] if call == "exec" else script
    for timeout in widening(0.4, "the tracer to seize the command"):
        tracer = await debian_sandbox.spawn(["python3", "-Sc", seize_and_sleep])
        result = await getattr(debian_sandbox, call)(command, timeout=timeout)
        assert result.outcome == "timed_out"
        await tracer.kill()
        if (await tracer.wait()).stdout == "0\n":
            break
        await debian_sandbox.exec(["rm", "-f", "/pid"], check=True)
    await assert_it_answers(debian_sandbox)


async def test_a_sabotaged_workdir_is_not_a_platform_fault(client, small):
    box = await client.run_container(small, workdir="/app")
    await box.exec(["sh", "-c", "rmdir /app; ln -s /proc/self/fd /app"], check=True)
    with pytest.raises(DSecError) as caught:
        await box.exec(["true"])
    assert caught.value.cause == "sandbox"


async def test_swapping_a_scripts_pipes_does_not_crash_it(debian_sandbox):
    swap = """
import os, sys
os.chdir(f"/proc/{sys.argv[1]}/fd/29")
print(flush=True)
while True:
    for name in os.listdir():
        open("decoy", "w").close()
        os.rename("decoy", name)
"""
    shell = (await debian_sandbox.run_shell("echo $$")).stdout.strip()
    swapper = await debian_sandbox.spawn(["python3", "-c", swap, shell])
    async for chunk in swapper.output():
        assert chunk.data == b"\n"
        break
    for _ in range(200):
        try:
            await debian_sandbox.run_shell("true", timeout=0.2)
        except PlatformFault as fault:
            assert fault.cause == "sandbox"
    await swapper.kill()
    await assert_it_answers(debian_sandbox)


@pytest.mark.release_only
async def test_no_two_guests_have_the_same_addresses(server, client, small):
    await client.run_many(small, 3)
    first_lines = {
        Path(f"/proc/{pid}/maps").read_text().splitlines()[0] for pid in server.footprint.guests()
    }
    assert len(first_lines) == 3


@pytest.mark.release_only
def test_an_idle_guest_gives_back_the_stack_that_output_passed_through(server, small):
    sandbox = server.sync_client().run_container(small)
    (pid,) = server.footprint.guests()

    def stack_kib():
        stack = Path(f"/proc/{pid}/smaps").read_text().partition("[stack]")[2]
        return int(stack.partition("Anonymous:")[2].split()[0])

    busy = sandbox.spawn(["dd", "if=/dev/zero", "bs=65536"])
    wait_until(lambda: stack_kib() > 48, "a large read")
    busy.kill()
    sandbox.exec(["true"])
    wait_until(lambda: stack_kib() <= 24, "the guest to shrink")
    assert sandbox.exec(["echo", "well"]).stdout == "well\n"

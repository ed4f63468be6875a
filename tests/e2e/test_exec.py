"""Programs: their arguments, surroundings, endings and output."""

import asyncio
import contextlib
import os

import pytest

from libdsec import CommandFailed, InvalidRequest, NotFound
from support.footprint import peak_resident_bytes, reset_peak_resident_bytes

MIB = 1 << 20


@pytest.mark.core
async def test_a_result(sandbox):
    result = await sandbox.exec(["sh", "-c", "echo out; echo error >&2; sleep 0.1; exit 3"])
    assert (result.outcome, result.exit_code, result.ok) == ("exited", 3, False)
    assert (result.stdout, result.stderr, result.truncated) == ("out\n", "error\n", False)
    assert (result.stdout_size, result.stderr_size) == (4, 6)
    assert result.wall_seconds >= 0.1
    assert result.stalled_seconds >= 0


@pytest.mark.core
@pytest.mark.foreign_libc
async def test_an_image_needs_no_python_bash_or_libc(client, busybox):
    sandbox = await client.run_container(busybox)
    assert (await sandbox.exec(["true"])).ok
    assert not (await sandbox.run_shell("command -v bash || command -v python3")).ok


async def test_arguments_arrive_as_they_are(sandbox):
    arguments = ["", "a b", "$HOME", "*", "'\"\\", "line\nbreak", "é😀", "x" * 100_000]
    result = await sandbox.exec(["printf", "%s\\0", *arguments])
    assert result.stdout.split("\0")[:-1] == arguments


@pytest.mark.core
async def test_a_signal_is_not_an_exit_code(sandbox):
    killed = await sandbox.exec(["sh", "-c", "kill -9 $$"])
    assert (killed.outcome, killed.exit_code, killed.signal) == ("signaled", 137, 9)
    exited = await sandbox.exec(["sh", "-c", "exit 137"])
    assert (exited.outcome, exited.exit_code, exited.signal) == ("exited", 137, None)


async def test_a_program_that_cannot_start(sandbox):
    missing = await sandbox.exec(["nosuchtool"])
    assert missing.exit_code == 127 and "nosuchtool" in missing.stderr
    await sandbox.write_file("/plain", "text")
    assert (await sandbox.exec(["/plain"])).exit_code == 126
    with pytest.raises(NotFound, match="/nowhere"):
        await sandbox.exec(["true"], cwd="/nowhere")
    with pytest.raises(InvalidRequest, match="nosuchuser"):
        await sandbox.exec(["true"], user="nosuchuser")


async def test_check(sandbox):
    assert (await sandbox.exec(["true"], check=True)).ok
    with pytest.raises(CommandFailed, match=r"exited with 2.*why") as caught:
        await sandbox.exec(["sh", "-c", "echo why >&2; exit 2"], check=True)
    assert (caught.value.cause, caught.value.result.exit_code) == ("sandbox", 2)
    with pytest.raises(CommandFailed, match="timed out"):
        await sandbox.run_shell("sleep 99", timeout=0.1, check=True)


async def test_env_is_merged_over_the_sandboxes(client, small):
    sandbox = await client.run_container(small, env={"A": "0", "B": "2"})
    result = await sandbox.exec(["env"], env={"A": "1"})
    env = dict(line.split("=", 1) for line in result.stdout.splitlines())
    assert (env["A"], env["B"], env["HOME"]) == ("1", "2", "/root")
    assert "/bin" in env["PATH"].split(":")
    assert (await sandbox.run_shell("echo $A$B")).stdout == "02\n"


@pytest.mark.core
async def test_directory_and_user(client, small):
    sandbox = await client.run_container(small, workdir="/tmp", init_user="1234:99")
    where = ["sh", "-c", "echo $(pwd) $(id -u) $(id -g)"]
    assert (await sandbox.exec(where)).stdout == "/tmp 1234 99\n"
    assert (await sandbox.run_shell(where[2])).stdout == "/tmp 1234 99\n"
    assert (await sandbox.exec(where, cwd="/etc", user="root")).stdout == "/etc 0 0\n"


@pytest.mark.core
async def test_stdin(sandbox):
    assert (await sandbox.exec(["cat"])).ok
    data = os.urandom(MIB)
    assert (await sandbox.exec(["cat"], stdin=data)).stdout_bytes == data
    assert (await sandbox.exec(["true"], stdin=data)).ok


async def test_merged_output_keeps_its_order(sandbox):
    script = "echo 1; echo 2 >&2; echo 3"
    for result in (
        await sandbox.exec(["sh", "-c", script], merge_stderr=True),
        await sandbox.run_shell(script, merge_stderr=True),
    ):
        assert (result.stdout, result.stderr) == ("1\n2\n3\n", "")


async def test_output_that_is_not_text(sandbox):
    result = await sandbox.run_shell(r"printf '\377\376\0a'")
    assert (result.stdout_bytes, result.stdout) == (b"\xff\xfe\0a", "\ufffd\ufffd\0a")


async def test_truncation_is_flagged_and_keeps_both_ends(sandbox):
    whole = await sandbox.exec(["printf", "0123456789"], max_output_bytes=10)
    assert (whole.stdout, whole.truncated) == ("0123456789", False)
    cut = await sandbox.exec(["printf", "01234x56789"], max_output_bytes=10)
    assert (cut.stdout, cut.truncated, cut.stdout_size) == ("0123456789", True, 11)


async def test_every_byte_of_a_program_that_prints_and_exits(debian_sandbox):
    program = "import sys; print('x' * 2000000); print('y' * 1000000, file=sys.stderr)"
    for result in (
        await debian_sandbox.exec(["python3", "-c", program]),
        await debian_sandbox.run_shell(f'python3 -c "{program}"'),
    ):
        assert (result.stdout_size, result.truncated) == (2_000_001, False)
        assert result.stdout == "x" * 2_000_000 + "\n"
        assert result.stderr == "y" * 1_000_000 + "\n"


async def test_a_flood_is_capped_and_memory_and_disk_stay_flat(server, debian_sandbox):
    async def disk_bytes():
        inside = await debian_sandbox.run_shell("df -B1 --output=used / | tail -1", check=True)
        outside = 0
        for folder, _, names in os.walk(server.state_dir):
            for name in (".", *names):
                with contextlib.suppress(FileNotFoundError):  # The server tidies up meanwhile.
                    outside += os.lstat(f"{folder}/{name}").st_blocks * 512
        return int(inside.stdout) + outside

    disk_before = await disk_bytes()
    holders = [server.pid, *server.footprint.guests()]
    for pid in holders:
        reset_peak_resident_bytes(pid)
    before = sum(map(peak_resident_bytes, holders))
    result = await debian_sandbox.run_shell(f"yes | head -c {512 * MIB}")
    assert (result.truncated, result.stdout_size) == (True, 512 * MIB)
    assert len(result.stdout_bytes) <= 4 * MIB
    assert sum(map(peak_resident_bytes, holders)) - before < 128 * MIB
    assert await disk_bytes() - disk_before < 16 * MIB


async def test_128_programs_at_once(debian_sandbox):
    calls = (debian_sandbox.exec(["python3", "-S", "-c", f"print({n})"]) for n in range(128))
    results = await asyncio.gather(*calls)
    assert [result.stdout for result in results] == [f"{n}\n" for n in range(128)]


@pytest.mark.core
async def test_cpu_time_includes_children(sandbox):
    spin = (
        "while [ $(cut -d' ' -f14 /proc/$$/stat) -lt 10 ]; do for i in $(seq 999); do :; done; done"
    )
    result = await sandbox.exec(["sh", "-c", 'sh -c "$0"; true', spin])
    assert result.ok and result.cpu_seconds >= 0.09


async def test_a_key_runs_a_command_once(sandbox):
    script = "echo ran >>/runs; sleep 0.2; cat /runs"
    together = await asyncio.gather(*(sandbox.run_shell(script, key="a") for _ in range(3)))
    later = await sandbox.run_shell(script, key="a")
    assert [result.stdout for result in (*together, later)] == ["ran\n"] * 4
    assert (await sandbox.run_shell(script, key="b")).stdout == "ran\nran\n"


@pytest.mark.release_only
async def test_30_seconds_of_silence_cut_no_kind_of_call_short(sandbox):
    script = "sleep 30; echo done"
    process = await sandbox.spawn(["sh", "-c", script])

    async def follow():
        return [chunk.data async for chunk in process.output()]

    calls = sandbox.exec(["sh", "-c", script]), sandbox.run_shell(script), process.wait()
    chunks, *results = await asyncio.gather(follow(), *calls)
    assert chunks == [b"done\n"]
    assert [result.stdout for result in results] == ["done\n"] * 3

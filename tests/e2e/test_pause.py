"""A paused sandbox stands still with all of its clocks, until any call on it."""

import asyncio
import itertools
import random

import pytest

from libdsec import NotFound, SandboxGone
from support.inside import until_sleepers
from support.waiting import eventually

# /proc/uptime is the host's, so a gap between two lines is time in which the loop did not run.
TICKER = ["sh", "-c", "while :; do cut -d' ' -f1 /proc/uptime >>/ticks; sleep 0.05; done"]


async def state(sandbox):
    return (await sandbox.info()).state


async def start_ticking(sandbox):
    await sandbox.write_file("/ticks", "")
    await sandbox.spawn(TICKER)
    await eventually(lambda: sandbox.read_file("/ticks"), "the first tick")


async def longest_gap(sandbox):
    """Once it has ticked again."""
    seen = len(await sandbox.read_file("/ticks"))

    async def more():
        text = await sandbox.read_file("/ticks")
        return text if text[seen:].count(b"\n") >= 2 else None

    ticks = [float(line) for line in (await eventually(more, "more ticks")).split()]
    return max(later - earlier for earlier, later in itertools.pairwise(ticks))


async def until_ended(sandbox):
    async def reason():
        return (await sandbox.info()).end_reason

    return await eventually(reason, "the sandbox to end")


@pytest.mark.core
async def test_processes_stand_still_and_then_go_on(client, sandbox):
    await sandbox.run_shell("kept=yes")
    await start_ticking(sandbox)
    await sandbox.pause()
    await sandbox.pause()
    await asyncio.sleep(2)
    await sandbox.events()
    assert await client.list(state="paused") == [sandbox]

    await sandbox.resume()
    await sandbox.resume()
    assert await state(sandbox) == "running"
    assert await longest_gap(sandbox) >= 2
    assert (await sandbox.run_shell("echo $kept")).stdout == "yes\n"


async def test_every_call_that_needs_the_sandbox_resumes_it(sandbox, tmp_path):
    process = await sandbox.spawn(["cat"], open_stdin=True)
    calls = {
        "exec": lambda: sandbox.exec(["true"], check=True),
        "run_shell": lambda: sandbox.run_shell("true", check=True),
        "write_file": lambda: sandbox.write_file("/file", "text"),
        "read_file": lambda: sandbox.read_file("/file"),
        "download": lambda: sandbox.download("/file", tmp_path / "file"),
        "list_dir": lambda: sandbox.list_dir("/"),
        "write": lambda: process.write("input"),
        "kill": process.kill,
        "set_network": lambda: sandbox.set_network({}),
        "set_baseline": sandbox.set_baseline,
        "changes": sandbox.changes,
        "grade": lambda: sandbox.grade("true"),
        "fork": sandbox.fork,
    }
    for name, call in calls.items():
        await sandbox.pause()
        assert await state(sandbox) == "paused", name
        await call()
        assert await state(sandbox) == "running", name


async def test_a_commands_timeout_does_not_run_and_then_does(sandbox):
    running = asyncio.ensure_future(sandbox.exec(["sleep", "900"], timeout=2))
    await until_sleepers(sandbox, 900, 1)
    await sandbox.pause()
    await asyncio.sleep(2.2)
    assert not running.done()
    await sandbox.resume()
    result = await running
    assert result.outcome == "timed_out"
    assert result.stalled_seconds >= 2.2


async def test_a_command_under_way_gives_its_result_after_the_resume(sandbox):
    script = "sleep 900; echo done"
    running = asyncio.ensure_future(sandbox.exec(["sh", "-c", script], timeout=2))
    await until_sleepers(sandbox, 900, 1)
    await sandbox.pause()
    await asyncio.sleep(2.2)
    wake = "for p in /proc/[0-9]*; do [ $(cat $p/comm) != sleep ] || kill ${p#/proc/}; done"
    await sandbox.exec(["sh", "-c", wake])
    result = await running
    assert (result.exit_code, result.stdout) == (0, "done\n")


async def test_the_idle_time_and_the_lifetime_do_not_run_and_then_do(client, small):
    boxes = {}
    for reason, limit in {"idle": "ttl_running_stop", "lifetime": "max_lifetime"}.items():
        boxes[reason] = await client.run_container(small, **{limit: 2})
        await boxes[reason].pause()
    await asyncio.sleep(2.2)
    for box in boxes.values():
        assert (await box.exec(["echo", "alive"])).stdout == "alive\n"
    for reason, box in boxes.items():
        assert await until_ended(box) == reason


async def test_a_paused_sandbox_can_be_stopped_and_its_kept_disk_graded(sandbox):
    await start_ticking(sandbox)
    await sandbox.write_file("/answer", "42")
    await sandbox.pause()
    await sandbox.stop(keep_for=60)
    assert await state(sandbox) == "stopped"
    assert (await sandbox.grade("cat /answer")).result.stdout == "42"
    for call in (sandbox.pause, sandbox.resume):
        with pytest.raises(SandboxGone):
            await call()


async def test_an_unknown_sandbox_is_not_found(client, sandbox):
    unknown = type(sandbox)(sandbox._transport, "0" * 32)
    for call in (unknown.pause, unknown.resume):
        with pytest.raises(NotFound):
            await call()


async def test_pauses_race_with_commands_snapshots_and_each_other(sandbox):
    chance = random.Random(5)

    async def repeat(call):
        for _ in range(25):
            await asyncio.sleep(chance.random() / 20)
            await call()

    async def count():
        await sandbox.exec(["sh", "-c", "echo >>/count"], check=True)

    racers = asyncio.gather(*map(repeat, [sandbox.pause, sandbox.pause, count, sandbox.changes]))
    # A pause may catch the last command, which then waits.
    while not (await asyncio.wait([racers], timeout=0.2))[0]:
        await sandbox.resume()
    await racers
    assert await sandbox.read_file("/count") == b"\n" * 25


async def test_the_next_server_adopts_it_paused(make_server):
    server = make_server()
    sandbox = await server.client().run_container(server.image("small"))
    await start_ticking(sandbox)
    process = await sandbox.spawn(["sleep", "900"], timeout=2)
    await sandbox.pause()

    server.restart()
    await asyncio.sleep(2.2)
    assert await state(sandbox) == "paused"
    assert (await process.info()).running
    assert await longest_gap(sandbox) >= 2.2
    assert (await process.wait()).outcome == "timed_out"


async def test_time_spent_paused_is_remembered_across_restarts(make_server):
    server = make_server()
    sandbox = await server.client().run_container(server.image("small"), max_lifetime=2.5)
    await sandbox.pause()
    server.restart()
    await asyncio.sleep(2.5)
    await sandbox.resume()
    await sandbox.pause()  # Or a slow restart would use up the lifetime.
    server.restart()
    assert (await sandbox.exec(["echo", "alive"])).stdout == "alive\n"
    assert await until_ended(sandbox) == "lifetime"


def test_the_command_line_pauses_and_resumes_a_job(cli, sync_client, small):
    first, second, kept = (sync_client.run_container(small, job="nap") for _ in range(3))
    other = sync_client.run_container(small)
    kept.stop(keep_for=60)

    assert cli("pause", "--job", "nap").stdout.split() == [first.id, second.id]
    assert cli("ps", "--state", "paused", "-q").stdout.split() == [first.id, second.id]
    assert cli("resume", first.id[:12]).stdout.split() == [first.id]
    assert [box.info().state for box in (first, second, other)] == ["running", "paused", "running"]

    failed = cli("resume", kept.id, second.id, check=False)
    assert (failed.returncode, failed.stdout.split()) == (125, [second.id])
    assert "is gone" in failed.stderr
    assert "pause takes either" in cli("pause", check=False).stderr

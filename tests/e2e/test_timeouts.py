"""A timeout ends the command's whole tree, and nothing else."""

import asyncio

import pytest

from support.inside import sleepers, until_sleepers
from support.waiting import widening

TREE = """
    sleep 300 &
    setsid sleep 300 &
    (sh -c 'trap "" TERM INT HUP; setsid sleep 300 >/dev/null 2>&1 &' &)
    echo started
    sleep 300
"""


async def warm(sandbox):
    """The shell's own start would otherwise race with a short timeout."""
    await sandbox.run_shell("cd /tmp; kept=yes; greet() { echo hi; }")


async def assert_state_is_kept(sandbox):
    result = await sandbox.run_shell("pwd; echo $kept; greet")
    assert (result.stdout, result.stderr, result.exit_code) == ("/tmp\nyes\nhi\n", "", 0)


@pytest.mark.core
@pytest.mark.parametrize("call", ["exec", "run_shell"])
async def test_the_tree_is_gone_and_the_output_so_far_is_returned(sandbox, call):
    await warm(sandbox)
    command = ["sh", "-c", TREE] if call == "exec" else TREE
    for timeout in widening(0.4, "the tree to start"):
        result = await getattr(sandbox, call)(command, timeout=timeout)
        assert (result.outcome, result.exit_code, result.ok) == ("timed_out", None, False)
        if result.stdout:
            break
    assert result.stdout == "started\n"
    assert await sleepers(sandbox, 300) == 0


@pytest.mark.parametrize(
    "script",
    [
        "sleep 300; touch /after",
        "sleep 300 || touch /after\ntouch /after",
        "while :; do :; done; touch /after",
        "while :; do sleep 300; done; touch /after",
        "f() { for i in 1 2; do sleep 300; done; touch /after; }; f; touch /after",
        "x=$(sleep 300 | cat); touch /after",
        "sleep 300 & wait; touch /after",
        "mkfifo pipe; read line <pipe; touch /after",
    ],
)
async def test_the_rest_does_not_run_and_the_shell_keeps_its_state(either_shell, script):
    await warm(either_shell)
    result = await either_shell.run_shell(script, timeout=0.2)
    assert (result.outcome, result.shell_ended) == ("timed_out", False)
    assert await sleepers(either_shell, 300) == 0
    await assert_state_is_kept(either_shell)
    assert not (await either_shell.exec(["test", "-e", "/after"])).ok


async def test_a_shell_that_had_yet_to_wake_runs_nothing_and_keeps_its_state(either_shell):
    await warm(either_shell)
    pid = (await either_shell.run_shell("echo $$")).stdout.strip()
    halt = f"kill -STOP {pid}; until grep -q stopped /proc/{pid}/status; do sleep 0.01; done"
    await either_shell.exec(["sh", "-c", halt], check=True)
    result = await either_shell.run_shell(": >/after; sleep 300", timeout=0.1)
    assert (result.outcome, result.shell_ended) == ("timed_out", False)
    await assert_state_is_kept(either_shell)
    assert not (await either_shell.exec(["test", "-e", "/after"])).ok


async def test_a_shell_that_will_not_be_interrupted_is_replaced(either_shell):
    script = "for n in $(seq 64); do trap '' $n; done 2>/dev/null; while :; do :; done"
    assert (await either_shell.run_shell(script, timeout=0.3)).outcome == "timed_out"
    assert (await either_shell.run_shell("echo ok")).stdout == "ok\n"


async def test_earlier_jobs_and_other_commands_survive(either_shell):
    await warm(either_shell)
    await either_shell.run_shell("sleep 400 & (setsid sleep 400 &)")
    await either_shell.exec(["sh", "-c", "sleep 400 >/dev/null 2>&1 &"])
    await either_shell.spawn(["sleep", "400"])
    await until_sleepers(either_shell, 400, 4)
    for _ in range(2):
        assert (await either_shell.run_shell("sleep 300", timeout=0.1)).outcome == "timed_out"
        assert (await either_shell.exec(["sleep", "300"], timeout=0.1)).outcome == "timed_out"
    assert await sleepers(either_shell, 400) == 4
    await assert_state_is_kept(either_shell)


@pytest.mark.core
async def test_a_program_that_forks_without_pause(sandbox):
    script = "while :; do (sleep 300 &); done 2>/dev/null"
    assert (await sandbox.exec(["sh", "-c", script], timeout=0.3)).outcome == "timed_out"
    assert await sleepers(sandbox, 300) == 0


async def test_endless_output(sandbox):
    for timeout in widening(0.4, "it to write"):
        result = await sandbox.exec(["yes"], timeout=timeout, max_output_bytes=1000)
        if result.stdout:
            break
    assert (result.outcome, result.truncated, len(result.stdout)) == ("timed_out", True, 1000)


async def test_the_clock_starts_when_the_script_does(sandbox):
    first = asyncio.create_task(sandbox.run_shell(": >/began; sleep 2"))
    await sandbox.exec(["sh", "-c", "until test -e /began; do sleep 0.02; done"], check=True)
    assert (await sandbox.run_shell("sleep 2", timeout=3.5)).ok
    assert (await first).ok


async def test_a_spawned_process_times_out(sandbox):
    process = await sandbox.spawn(["sleep", "300"], timeout=0.1)
    assert (await process.wait()).outcome == "timed_out"
    info = await process.info()
    assert (info.outcome, info.exit_code) == ("timed_out", None)

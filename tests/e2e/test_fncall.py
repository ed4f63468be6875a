"""`run_fncall`: results, files, limits, and what is a fault of the platform."""

import asyncio
import os
import pickle
import signal
import threading

import pytest

import libdsec
from libdsec import DSecFnCallArgs
from support.footprint import read_text
from support.waiting import eventually, wait_until

PLACES = 2 * max(2, os.cpu_count())
SPIN = "while True: pass"
MARKED_SLEEP = ["sleep", "31337"]


def marked_sleepers(server):
    wanted = "\0".join([*MARKED_SLEEP, ""])
    return [p for p in server.footprint.processes() if read_text(f"/proc/{p}/cmdline") == wanted]


@pytest.mark.core
async def test_code_gets_its_input_and_gives_its_output_times_and_memory(client, debian):
    code = "import sys\nheld = bytearray(b'x') * (50 << 20)\nprint(input()[::-1])\nsys.exit('why')"
    result = await client.run_fncall(DSecFnCallArgs("python", code, stdin="abc\n"))
    run = result.run
    assert (result.compile, result.ok, result.files) == (None, False, {})
    assert (run.outcome, run.exit_code, run.stdout, run.stderr) == ("exited", 1, "cba\n", "why\n")
    assert 0 < run.cpu_seconds < 30 and run.wall_seconds > 0
    assert 50 << 20 < run.peak_memory_bytes < 90 << 20
    assert pickle.loads(pickle.dumps(result)) == result


@pytest.mark.foreign_libc
@pytest.mark.core
async def test_a_command_needs_nothing_of_its_image(client, busybox):
    async def run(command, **fields):
        return (await client.run_fncall(command=command, container_image=busybox, **fields)).run

    said = await run('echo "$A $HOME $PWD $(id -u) $(hostname)"; cat', env={"A": "b c"}, stdin="in")
    assert said.stdout == "b c /root /sandbox 0 sandbox\nin"
    assert (await run(["printf", "%s|", "", "{memory_mb}", "a b"])).stdout == "|{memory_mb}|a b|"
    missing = await run(["nosuchtool"])
    assert missing.exit_code == 127 and "'nosuchtool'" in missing.stderr
    killed = await run("kill -TERM $$")
    assert (killed.outcome, killed.signal, killed.exit_code) == ("signaled", 15, 143)
    with pytest.raises(libdsec.PlatformFault, match="lacks the toolchain of 'python'.*python3"):
        await client.run_fncall(code="print(1)", container_image=busybox)


async def test_files_go_in_and_come_out_as_bytes(client, debian):
    every_byte = bytes(range(256))
    result = await client.run_fncall(
        command="./tool; cp a/b/c /tmp/t; mv /tmp/t out; ln -s /new/dir/file link; "
        "ln -s /proc/1/exe starter; "
        "ln -s ../../../../../etc/hostname up; mkfifo fifo; stat -c %U:%a a a/b/c /new",
        files={"a/b/c": every_byte, "/new/dir/file": "é", "tool": "#!/bin/sh\necho ran"},
        fetch_files=["out", "link", "up", "starter", "fifo", "a", "absent", "/proc/self/environ"],
    )
    assert result.run.stdout.split() == ["ran", "root:755", "root:644", "root:755"]
    assert result.files == {"out": every_byte, "link": "é".encode(), "up": b"sandbox\n"}

    for path in ("/proc/sys/kernel/x", "/etc", "/etc/passwd/x"):
        with pytest.raises(libdsec.InvalidRequest, match=f"cannot place the file '{path}'"):
            await client.run_fncall(command="true", files={path: ""})
    with pytest.raises(libdsec.QuotaExceeded, match="fetch_files") as raised:
        await client.run_fncall(command="truncate -s 1T huge", fetch_files="huge")
    assert raised.value.cause == "sandbox"


async def test_output_is_whole_or_flagged(call):
    assert (await call("print('x' * 2_000_000)")).stdout == "x" * 2_000_000 + "\n"
    assert (await call(command=r"printf '\377\376' >/dev/stdout")).stdout_bytes == b"\xff\xfe"
    assert (
        await call(command="cat", stdin=b"\xff" * 3_000_000)
    ).stdout_bytes == b"\xff" * 3_000_000
    cut = await call("print('abcdefghi', end='')", max_output_bytes=8)
    assert (cut.stdout, cut.stdout_size, cut.truncated, cut.ok) == ("abcdfghi", 9, True, True)
    for timeout in (0.3, 3, 30):  # A busy machine spends it before the program has run.
        endless = await call(command=["yes"], run_timeout=timeout, max_output_bytes=1000)
        if endless.stdout_size:
            break
    assert (endless.outcome, len(endless.stdout), endless.truncated) == ("timed_out", 1000, True)


@pytest.mark.core
async def test_a_timeout_keeps_output_and_files_and_ends_every_process(client, debian, server):
    script = f"echo a; echo b >out; setsid {' '.join(MARKED_SLEEP)} & sleep 99"
    for timeout in (1, 5, 25):  # A busy machine spends it before the script has got that far.
        result = await client.run_fncall(command=script, run_timeout=timeout, fetch_files=["out"])
        if result.files.get("out"):
            break
    run = result.run
    assert (run.outcome, run.exit_code, run.stdout) == ("timed_out", None, "a\n")
    assert run.wall_seconds >= timeout and run.peak_memory_bytes > 0
    assert result.files == {"out": b"b\n"}
    assert not marked_sleepers(server)


async def test_what_a_call_leaves_running_ends_with_it(call, server):
    run = await call(command=f"setsid {' '.join(MARKED_SLEEP)} & echo done", run_timeout=100)
    assert (run.ok, run.stdout) == (True, "done\n")
    assert not marked_sleepers(server)


async def test_cpu_time_has_a_limit_of_its_own(call):
    spun = await call(SPIN, cpu_time_limit=0.2, run_timeout=100)
    assert spun.outcome == "timed_out" and 0.2 <= spun.cpu_seconds < 5
    assert (await call("import time; time.sleep(0.5)", cpu_time_limit=0.2)).ok


@pytest.mark.core
async def test_memory_hogs_and_fork_bombs_end_alone(call):
    hog = "held = []\nwhile True: held.append(bytearray(b'x') * (8 << 20))"
    for fields in ({"code": hog}, {"command": "exec cat /dev/zero >file"}):
        run = await call(**fields, memory_limit_mb=64, run_timeout=100)
        assert (run.outcome, run.exit_code) == ("out_of_memory", 137)
    bomb = "import os\nwhile True:\n  try: os.fork()\n  except OSError: pass"
    assert (await call(bomb, run_timeout=0.5, pids_limit=32)).outcome == "timed_out"
    counted = "import os, time\nfor n in range(99):\n  try: os.fork() or time.sleep(99)\n"
    counted += "  except OSError: break\nprint(n)"
    assert (await call(counted, pids_limit=8, run_timeout=100)).stdout == "7\n"
    assert (await call("held = bytearray(b'x') * (40 << 20)", memory_limit_mb=64)).ok


async def test_a_call_sees_its_own_limits(call):
    script = "nproc; getconf _NPROCESSORS_ONLN; ulimit -s; grep MemTotal /proc/meminfo"
    run = await call(command=script, memory_limit_mb=100, stack_limit_mb=64)
    assert run.stdout.split() == ["1", "1", "65536", "MemTotal:", "102400", "kB"]
    counts = "import os; print(os.cpu_count(), len(os.sched_getaffinity(0)))"
    assert (await call(counts)).stdout == "1 1\n"
    two = min(2, len(os.sched_getaffinity(0)))
    assert (await call(counts, cpu_cores_limit=2)).stdout == f"{two} {two}\n"


async def test_neither_the_queue_nor_busy_neighbours_take_a_calls_time(call):
    work = "import time\nwhile time.process_time() < 0.3: pass\nprint({})"
    # At once, each has half of a core at best. In the queue, the last waits far longer.
    count = 3 * PLACES
    runs = await asyncio.gather(*(call(work.format(n), run_timeout=0.55) for n in range(count)))
    assert [run.stdout for run in runs] == [f"{n}\n" for n in range(count)]
    assert max(run.stalled_seconds for run in runs) > 0.1


async def test_one_program_that_hangs_on_every_case_holds_nobody_up(call, server):
    hung = [
        asyncio.create_task(call(command=MARKED_SLEEP, run_timeout=1000)) for _ in range(3 * PLACES)
    ]
    await asyncio.to_thread(wait_until, lambda: len(marked_sleepers(server)) == PLACES // 2, "half")
    runs = await asyncio.gather(*(call("print(1)") for _ in range(20)))
    assert all(run.stdout == "1\n" for run in runs)

    for task in hung:
        task.cancel()
    await asyncio.gather(*hung, return_exceptions=True)
    wait_until(lambda: not marked_sleepers(server), "cancelled calls to be killed")


async def test_a_queue_timeout_counts_only_the_wait(call, server):
    run = await call(command=["sleep", "9"], run_timeout=0.5, queue_timeout=0.2)
    assert run.outcome == "timed_out"
    whole_node = asyncio.create_task(
        call(command=MARKED_SLEEP, cpu_cores_limit=PLACES, run_timeout=1000)
    )
    await asyncio.to_thread(wait_until, lambda: marked_sleepers(server), "the first call")
    with pytest.raises(libdsec.Overloaded) as raised:
        await call("", queue_timeout=0.2)
    assert (raised.value.cause, raised.value.retryable) == ("platform", True)
    whole_node.cancel()
    await asyncio.gather(whole_node, return_exceptions=True)


async def test_a_slot_that_the_host_kills_is_never_a_failed_run(call, server):
    def kill_starter_of(pid):
        """No other, since the next try may already have taken it."""
        starter = int(read_text(f"/proc/{pid}/stat").rpartition(")")[2].split()[1])
        assert read_text(f"/proc/{starter}/cmdline") == "dsec-starter\0"
        os.kill(starter, signal.SIGKILL)

    running = asyncio.create_task(call(command=MARKED_SLEEP, run_timeout=1000))
    killed = set()
    for _ in range(2):  # It is tried again once.
        (sleeper,) = await eventually(lambda: {*marked_sleepers(server)} - killed, "a try")
        killed.add(sleeper)
        kill_starter_of(sleeper)
    with pytest.raises(libdsec.PlatformFault, match="killed from the host") as raised:
        await running
    assert raised.value.retryable


def test_calls_end_with_their_server_and_the_sdk_makes_them_again(make_server):
    server = make_server()
    image = server.image("small")
    results = []
    with server.sync_client(retry_seconds=60) as client:

        def sleep():
            results.append(
                client.run_fncall(command=MARKED_SLEEP, container_image=image, run_timeout=100)
            )

        caller = threading.Thread(target=sleep)
        caller.start()
        (first,) = wait_until(lambda: marked_sleepers(server), "the call")
        server.kill()
        wait_until(lambda: first not in marked_sleepers(server), "the call to end")
        server.start()
        (second,) = wait_until(lambda: marked_sleepers(server), "the call to be made again")
        os.kill(second, signal.SIGTERM)
        caller.join()
    assert (results[0].run.outcome, results[0].run.signal) == ("signaled", signal.SIGTERM)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "either code or a command"),
        ({"command": "true", "language": "python"}, "either a language with code, or a command"),
        ({"code": "", "language": "cobol"}, "no language is called 'cobol'; there are .*python"),
        ({"code": "", "memory_limit": 1}, "did you mean memory_limit_mb"),
        ({"code": "", "memory_limit_mb": 1}, "memory_limit_mb must be from 8"),
        ({"code": "", "run_timeout": 0}, "run_timeout must be from"),
        ({"code": "", "timeout": 1}, "did you mean run_timeout"),
        ({"code": 5}, "code must be a str or bytes"),
        ({"code": "", "files": {"": ""}}, "a path in files is empty"),
        ({"code": "", "env": {"A=": ""}}, "env has the bad name"),
    ],
)
async def test_bad_arguments_are_named(client, fields, message):
    with pytest.raises(libdsec.InvalidRequest, match=message):
        await client.run_fncall(**fields)

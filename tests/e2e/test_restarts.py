"""The server is disposable: sandboxes outlive it, and `dsec down` ends everything."""

import asyncio
import contextlib
import os
import signal
from pathlib import Path

import pytest

from libdsec import DSecWarning, NotFound, PermissionDenied, PlatformFault, SandboxGone
from support.footprint import is_alive, kill_all
from support.inside import read_until, sleepers, until_sleepers
from support.waiting import eventually


@pytest.fixture
def own(make_server):
    return make_server()


async def create(server, **fields):
    return await server.client().run_container(server.image("small"), **fields)


@pytest.mark.core
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=lambda n: n.name)
async def test_the_next_server_adopts_sandboxes_with_their_shells(own, number):
    sandbox = await create(own, labels={"kept": "yes"})
    ended = await create(own)
    await ended.stop()
    await sandbox.run_shell("cd /tmp; kept=yes; echo data >file; sleep 900 &")
    process = await sandbox.spawn(["cat"], stdin="before ", open_stdin=True)

    assert own.kill(number) == (0 if number == signal.SIGTERM else -number)
    own.start()

    assert await own.client().list(labels={"kept": "yes"}) == [sandbox]
    assert (await sandbox.run_shell("echo $kept; cat file")).stdout == "yes\ndata\n"
    assert await sleepers(sandbox, 900) == 1
    await process.write("after")
    await process.close_stdin()
    assert (await process.wait()).stdout == "before after"
    with pytest.raises(SandboxGone, match="stopped"):
        await ended.exec(["true"])
    assert (await (await create(own)).exec(["true"])).ok
    own.stop_sandboxes()
    assert own.footprint.sandbox_remains() == set()


async def test_calls_under_way_are_faults_and_their_commands_carry_on(own):
    sandbox = await create(own)
    script = (
        "echo ran >>/runs; sleep 901 & until test -e /go; do sleep 0.02; done; cat /runs; exit 3"
    )
    keyed = asyncio.create_task(sandbox.exec(["sh", "-c", script], key="k"))
    plain = asyncio.create_task(sandbox.exec(["sleep", "901"]))
    chunks = (await sandbox.spawn(["sh", "-c", "echo up; sleep 901"])).output()
    await read_until(chunks, b"up")
    await until_sleepers(sandbox, 901, 3)

    own.kill()
    for call, retryable in ((keyed, True), (plain, False), (anext(chunks), True)):
        with pytest.raises(PlatformFault) as caught:
            await call
        assert caught.value.retryable == retryable
    own.start()

    assert await sleepers(sandbox, 901) == 3
    await sandbox.write_file("/go", "")
    result = await sandbox.exec(["sh", "-c", script], key="k")
    assert (result.exit_code, result.stdout) == (3, "ran\n")


async def test_a_creates_key_survives(own):
    first = await create(own, key="k")
    own.restart()
    assert await create(own, key="k") == first


async def test_deadlines_survive(own):
    idle = await create(own, ttl_running_stop=1)
    old = await create(own, max_lifetime=1)
    own.restart()
    await eventually(lambda: not own.footprint.cells(), "the deadlines to be kept")
    assert [(await sandbox.info()).end_reason for sandbox in (idle, old)] == ["idle", "lifetime"]


async def test_use_before_a_restart_still_counts(own):
    sandbox = await create(own, ttl_running_stop=2.5)
    await sandbox.exec(["sleep", "3"])
    own.restart()
    await asyncio.sleep(0.3)
    assert (await sandbox.exec(["true"])).ok


@pytest.mark.core
async def test_a_half_made_sandbox_is_cleaned_up(own):
    call = asyncio.create_task(create(own, ready_command="sleep 900"))
    await eventually(own.footprint.guests, "the sandbox to start")
    own.kill()
    with pytest.raises(PlatformFault):
        await call
    own.start()
    await eventually(lambda: not own.footprint.sandbox_remains(), "the clean-up")
    assert await own.client().list() == []


async def test_kills_in_the_middle_of_bursts_leave_only_working_sandboxes(own):
    image = own.image("small")

    async def churn(client):
        with contextlib.suppress(PlatformFault):
            while True:
                await (await client.run_container(image)).stop()

    for delay in (0.02, 0.07, 0.2):
        workers = asyncio.gather(*(churn(own.client()) for _ in range(8)))
        await asyncio.sleep(delay)
        own.kill()
        await workers
        own.start()
        for sandbox in await own.client().list(state="running"):
            assert (await sandbox.exec(["true"])).ok
    own.stop_sandboxes()
    await eventually(lambda: not own.footprint.sandbox_remains(), "the clean-up")


@pytest.mark.core
@pytest.mark.parametrize("how", ["down", "ctrl-c", "down with no server"])
async def test_down_ends_everything(make_server, how):
    server = make_server(prepared_sandboxes=2)
    sandbox = await create(server)
    await sandbox.spawn(["sleep", "900"])
    await (await create(server)).stop(keep_for=600)
    processes = server.footprint.processes()
    if how == "ctrl-c":
        server.kill(signal.SIGINT)
    else:
        if how == "down with no server":
            server.kill()
        server.down()
    server.assert_nothing_remains(processes)

    server.start()
    assert await server.client().list() == []
    with pytest.raises(SandboxGone):
        await sandbox.exec(["true"])
    assert (await (await create(server)).exec(["true"])).ok


def test_a_killed_servers_addresses_are_withdrawn(make_server, tmp_path):
    doors = {"docker": {"socket": str(tmp_path / "sock")}, "e2b": {"listen": ["127.0.0.1:0"]}}
    server = make_server(**doors)

    def announced():
        return {path.stem for path in server.state_dir.glob("*.url")}

    server.kill()
    assert announced() == {"server", "docker", "e2b"}
    del server.config["docker"]
    server.start()
    assert announced() == {"server", "e2b"}
    server.kill()
    server.down()
    assert announced() == set()


async def test_one_server_for_each_state_directory(server, sandbox):
    arguments = ("serve", "--state-dir", server.state_dir, "--listen", "127.0.0.1:0")
    second = server.cli(*arguments, check=False, timeout=60)
    assert second.returncode != 0 and str(server.state_dir) in second.stderr
    assert (server.state_dir / "server.url").read_text().strip() == server.url
    assert (await sandbox.exec(["true"])).ok


async def test_two_servers_do_not_disturb_each_other(server, client, sandbox, own):
    other = await create(own)
    assert await client.list() == [sandbox]
    with pytest.raises(NotFound):
        await client.attach(other.id)
    with pytest.raises(PermissionDenied):
        await type(client)(own.url, server.token).status()
    own.restart()
    own.down()
    assert (await sandbox.exec(["true"])).ok


async def kill_and_wait(pids):
    kill_all(pids)
    await eventually(lambda: not any(map(is_alive, pids)), "the processes to die")


async def test_sandboxes_that_end_while_no_server_runs_are_reported_lost(own):
    sandbox = await create(own)
    own.kill()
    await kill_and_wait(own.footprint.guests())
    own.start()
    with pytest.raises(SandboxGone) as caught:
        await sandbox.exec(["true"])
    assert (caught.value.reason, caught.value.cause) == ("node_lost", "platform")


async def test_the_helpers_are_replaced_if_they_are_killed(own):
    first = await create(own)
    await first.write_file("/kept", b"yes")
    await kill_and_wait(own.footprint.helpers())
    second = await create(own)
    own.restart()
    assert await first.read_file("/kept") == b"yes"
    for sandbox in (second, await create(own)):
        assert (await sandbox.exec(["true"])).ok


@pytest.mark.core
async def test_a_cgroup_parent_holds_everything_and_is_remembered(server, make_server):
    # Beneath wherever the default put the memory cgroups, so as to stay within our own limits.
    roots = server.footprint.roots
    memory = next(root for root in roots if any(root.glob("memory.stat")))
    mounts = [next(path for path in root.parents if path.is_mount()) for root in roots]
    parent = memory.parent.relative_to(mounts[roots.index(memory)]) / f"parent-{os.getpid()}"
    steps = [parent, *parent.parents]
    new = [mount / step for mount in mounts for step in steps if not (mount / step).exists()]
    try:
        # Its limit on pids counts. On v1 its children would inherit a disabled OOM killer.
        for mount in mounts:
            (mount / parent).mkdir(parents=True)
            for name, value in [("pids.max", "2000"), ("memory.oom_control", "1")]:
                if (mount / parent / name).exists():
                    (mount / parent / name).write_text(value)
        own = make_server(arguments=["--cgroup-parent", Path("/") / parent])
        with pytest.warns(DSecWarning, match="pids_limit was lowered to 500"):
            sandbox = await create(own, pids_limit=1000, memory_limit_mb=32)
        (pids,) = (path for root in own.footprint.roots for path in root.glob("pids.max"))
        assert int(pids.read_text()) == 2000 - 2000 // 16
        assert (await sandbox.exec(["tail", "/dev/zero"])).outcome == "out_of_memory"
        own.arguments = []
        own.restart()
        assert [root.parent for root in own.footprint.roots] == [m / parent for m in mounts]
        assert (await sandbox.exec(["true"])).ok
        own.down()
    finally:
        for path in filter(Path.exists, new):
            path.rmdir()

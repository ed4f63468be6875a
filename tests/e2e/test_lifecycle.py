"""Finding sandboxes, and the ways in which they end."""

import asyncio
import os
import signal
import time

import pytest

from libdsec import SandboxGone
from support.inside import until_sleepers
from support.waiting import eventually


async def until_state(sandbox, state):
    """Asking for its info does not count as using a sandbox."""

    async def reached():
        return (await sandbox.info()).state == state

    await eventually(reached, f"the sandbox to be {state}")


async def assert_gone(call, reason):
    with pytest.raises(SandboxGone) as caught:
        await call
    assert (caught.value.reason, caught.value.retryable) == (reason, False)
    return caught.value


async def test_info(client, sandbox, small):
    info, status = await sandbox.info(), await client.status()
    assert (info.id, info.state, info.backend) == (sandbox.id, "running", "container")
    assert (info.node, info.end_reason, info.ended_at) == (status.node, None, None)
    assert info.image_digests == [(await client.images.inspect(small)).digest]
    assert status.sandboxes == 1


async def test_listing(client, small):
    a = await client.run_container(small, job="one", labels={"task": "a=b & c", "try": "1"})
    b = await client.run_container(small, job="one", labels={"task": "b", "try": "1"})
    c = await client.run_container(small, job="two", labels={"try": ""})
    assert await client.list() == [a, b, c]
    assert await client.list(job="one") == [a, b]
    assert await client.list(labels={"try": "1", "task": "a=b & c"}) == [a]
    assert await client.list(labels={"try": ""}) == [c]
    assert await client.list(job="two", labels={"task": "b"}) == []
    await a.stop()
    assert await client.list(state="running") == [b, c]
    assert await client.list(job="one", state="removed") == [a]


@pytest.mark.core
async def test_stop_returns_when_all_is_gone(server, sandbox):
    running = asyncio.create_task(sandbox.run_shell("trap '' TERM; setsid sleep 900 & sleep 900"))
    await until_sleepers(sandbox, 900, 2)
    await asyncio.gather(sandbox.stop(), sandbox.stop())
    # Where layers need loop devices, those of an earlier test's image may be going just now.
    assert [each for each in server.footprint.sandbox_remains() if "/cache/" not in each] == []
    await assert_gone(running, "stopped")
    for call in (sandbox.exec(["true"]), sandbox.read_file("/x"), sandbox.processes()):
        await assert_gone(call, "stopped")
    await sandbox.stop()
    info = await sandbox.info()
    assert (info.state, info.end_reason) == ("removed", "stopped")
    assert info.ended_at >= info.created_at


async def test_keep_for_keeps_the_disk_alone_and_not_for_ever(server, client, small):
    brief, lasting = await client.run_many(small, 2)
    await lasting.stop(keep_for=600)
    await brief.stop(keep_for=0.3)
    await until_state(brief, "removed")
    assert await client.list(state="stopped") == [lasting]
    assert server.footprint.guests() == []
    await assert_gone(lasting.exec(["true"]), "stopped")
    await lasting.stop()
    assert (await lasting.info()).state == "removed"


async def test_what_counts_as_idle(client, small):
    async def command(sandbox):
        assert (await sandbox.exec(["sleep", "3"])).ok

    async def process(sandbox):
        await sandbox.spawn(["sleep", "4"])
        await asyncio.sleep(3)

    async def calls(sandbox):
        for _ in range(15):
            await sandbox.stat("/")
            await asyncio.sleep(0.2)

    async def outlives_its_ttl(use):
        sandbox = await client.run_container(small, ttl_running_stop=2, entrypoint=["sleep", "900"])
        await use(sandbox)
        await sandbox.run_shell("sleep 900 &")
        await sandbox.terminal()
        await until_state(sandbox, "removed")
        await assert_gone(sandbox.exec(["true"]), "idle")

    never = await client.run_container(small, ttl_running_stop=None)
    await asyncio.gather(*map(outlives_its_ttl, (command, process, calls)))
    assert (await never.info()).spec["ttl_running_stop"] is None
    assert await client.list() == [never]


async def test_a_call_at_the_idle_deadline_renews_or_finds_the_sandbox_gone(client, small):
    ttl = 1

    async def call_after(delay):
        sandbox = await client.run_container(small, ttl_running_stop=ttl)
        while True:
            await asyncio.sleep(delay)
            delay += 0.1
            called_at = time.time()
            try:
                assert (await sandbox.exec(["echo", "alive"])).stdout == "alive\n"
            except SandboxGone as error:
                assert error.reason == "idle"
                break
            renewals[sandbox] = called_at
        await until_state(sandbox, "removed")
        assert (await sandbox.info()).ended_at >= renewals.get(sandbox, 0) + ttl

    renewals = {}
    await asyncio.gather(*(call_after(ttl - 0.15 + step / 200) for step in range(20)))
    if not renewals:  # One hitch of the client makes all of those late.
        await call_after(ttl / 2)
    assert renewals


async def test_abandoned_sandboxes_are_reclaimed(server, small):
    async with server.client() as vanishing:
        await vanishing.run_many(small, 10, ttl_running_stop=0.5)
    await eventually(lambda: not server.footprint.cells(), "the sandboxes to be reclaimed")


@pytest.mark.core
async def test_the_lifetime_ends_a_busy_sandbox(client, small):
    sandbox = await client.run_container(small, max_lifetime=2)
    await assert_gone(sandbox.exec(["sleep", "900"]), "lifetime")
    await assert_gone(sandbox.exec(["true"]), "lifetime")
    await sandbox.stop()
    assert (await sandbox.info()).end_reason == "lifetime"


@pytest.mark.core
async def test_a_kill_from_the_host_is_the_platforms_fault(server, sandbox):
    running = asyncio.create_task(sandbox.exec(["sleep", "900"]))
    await until_sleepers(sandbox, 900, 1)
    os.kill(min(server.footprint.guests()), signal.SIGKILL)
    assert (await assert_gone(running, "evicted")).cause == "platform"


async def test_a_key_creates_once(client, small):
    groups = await asyncio.gather(*(client.run_many(small, 2, key="group") for _ in range(3)))
    assert groups == [await client.run_many(small, 2, key="group")] * 3
    assert set(await client.list()) == set(groups[0])


@pytest.mark.core
async def test_nothing_of_one_sandbox_reaches_the_next(make_server):
    server = make_server(prepared_sandboxes=2)
    client, image = server.client(), server.image("small")
    for _ in range(12):
        async with await client.run_container(image) as sandbox:
            found = await sandbox.run_shell("cat /mark /dev/shm/mark /proc/[0-9]*/comm")
            assert "secret" not in found.stdout and "sleep" not in found.stdout
            await sandbox.run_shell(
                "echo secret | tee /mark /dev/shm/mark; sleep 900 &", check=True
            )

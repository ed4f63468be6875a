"""Snapshots beside restarts, kills and stops."""

import asyncio
import contextlib
import os
import signal
import time

import pytest

from libdsec import PlatformFault, SandboxGone
from support.snapshots import (
    BALLAST,
    has_frozen_sandbox,
    private_layers,
    sh,
    stop_server_while_frozen,
    until_private_layers,
)


@pytest.fixture
def own(make_server):
    return make_server()


@pytest.fixture
async def parent(own):
    async with own.client() as client:
        yield await client.run_container(own.image("small"))


async def test_private_layers_last_as_long_as_their_sandboxes(own, parent):
    await sh(parent, "echo 1 >/one")
    child, kept = await parent.fork(2)
    await parent.stop()
    await kept.stop(keep_for=900)
    await sh(child, "echo 2 >/two")
    own.restart(signal.SIGTERM)

    (grandchild,) = await child.fork()
    await child.stop()
    own.restart(signal.SIGKILL)
    assert (await grandchild.info()).forked_from == child.id
    image = await grandchild.pack_diff("packed")
    async with own.client() as client:
        assert await sh(await client.run_container(image.name), "cat /one /two") == "1\n2\n"

    await grandchild.stop()
    await until_private_layers(own, 1)
    own.down()
    assert not (own.state_dir / "snapshots").exists()


@pytest.mark.core
async def test_the_next_server_thaws_and_frozen_time_is_not_the_commands(own, parent):
    await sh(parent, BALLAST)
    timeout, held = 1, 1.2
    process = spawned_at = None

    async def spawn_and_fork():
        nonlocal process, spawned_at
        spawned_at = time.monotonic()
        process = await parent.spawn(["sleep", "900"], timeout=timeout)
        return await parent.fork()

    while True:
        call = await stop_server_while_frozen(own, spawn_and_fork)
        was_running = time.monotonic() - spawned_at < timeout
        own.kill()
        with pytest.raises(PlatformFault):
            await call
        await asyncio.sleep(held)
        assert has_frozen_sandbox(own)
        assert private_layers(own)
        own.start()
        assert not has_frozen_sandbox(own)
        assert not private_layers(own)
        if was_running:
            break
        timeout *= 4

    result = await process.wait()
    assert result.outcome == "timed_out"
    assert result.stalled_seconds >= held
    assert result.wall_seconds >= timeout + held
    assert await sh((await parent.fork())[0], "wc -c </ballast") == f"{48 << 20}\n"


async def test_a_server_that_is_told_to_end_leaves_nothing_frozen(own, parent):
    await sh(parent, BALLAST)
    call = await stop_server_while_frozen(own, parent.fork)
    os.kill(own.pid, signal.SIGTERM)
    assert own.kill(signal.SIGCONT) == 0
    assert not has_frozen_sandbox(own)
    with contextlib.suppress(PlatformFault):
        await call
    own.start()
    assert await sh(parent, "echo alive") == "alive\n"


async def test_a_stop_during_a_snapshot_gives_whole_forks_or_none(own, parent):
    await sh(parent, BALLAST + "; for n in 1 2 3; do cp /ballast /ballast$n; done")
    await parent.spawn(["sleep", "900"])
    call = await stop_server_while_frozen(own, parent.fork)
    stop = asyncio.create_task(parent.stop())
    await asyncio.sleep(0.01)
    os.kill(own.pid, signal.SIGCONT)
    await stop
    forks = []
    with contextlib.suppress(SandboxGone):
        forks = await call
    for fork in forks:
        await sh(fork, "cmp /ballast /ballast3")
        await fork.stop()
    await until_private_layers(own, 0)

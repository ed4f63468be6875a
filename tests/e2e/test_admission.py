"""A burst past capacity waits, and then is refused."""

import asyncio

import pytest

from libdsec import DSecError, Overloaded
from support.limits.rig import capped
from support.waiting import eventually


@pytest.fixture
def small_server(make_server):
    return make_server(max_sandboxes=3, max_queued=2)


@pytest.fixture
async def node(small_server):
    async with small_server.client() as client:
        yield client, small_server.image("small")


async def until_queued(client, count):
    async def reached():
        return (await client.status()).queued == count

    await eventually(reached, f"{count} to be queued")


@pytest.mark.core
async def test_the_queue_is_bounded_and_served_in_order(small_server, node):
    client, image = node
    running = await client.run_many(image, 3)
    waiting = []
    for count in (1, 2):
        waiting.append(asyncio.create_task(client.run_container(image)))
        await until_queued(client, count)
    with capped(small_server.pid, holds=24), pytest.raises(Overloaded):
        await client.run_container(image, timeout=3600)

    await running[0].stop()
    assert (await (await waiting[0]).exec(["true"])).ok
    assert not waiting[1].done()
    await running[1].stop()
    await waiting[1]


async def test_a_wait_ends_at_its_timeout_or_its_cancellation(node):
    client, image = node
    running = await client.run_many(image, 3)
    with pytest.raises(Overloaded) as caught:
        await client.run_container(image, timeout=0.2)
    assert (caught.value.cause, caught.value.retryable) == ("platform", True)

    call = asyncio.create_task(client.run_container(image))
    await until_queued(client, 1)
    call.cancel()
    await until_queued(client, 0)
    await running[0].stop()
    assert (await client.status()).sandboxes == 2


async def test_run_many_gives_all_or_none(node):
    client, image = node
    first = await client.run_container(image)
    with pytest.raises(Overloaded):
        await client.run_many(image, 3, timeout=0.2)
    with pytest.raises(DSecError):
        await client.run_many(image, 4, timeout=3600)
    for timeout in (0.5, 2, 8, 32):  # A busy machine spends it before the check has run.
        with pytest.raises(DSecError) as failure:
            await client.run_many(image, 2, ready_command="false", timeout=timeout)
        if failure.value.cause != "platform":
            break
    failure.match("ready")
    assert await client.list() == [first]

    rest = await client.run_many(image, 2)
    assert set(await client.list()) == {first, *rest}
    assert len({(await sandbox.info()).image_digests[0] for sandbox in rest}) == 1

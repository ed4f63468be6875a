"""A store that is slow, down or corrupt."""

import asyncio
import contextlib
import json
import shutil

import pytest

from libdsec import PlatformFault
from support.cold_node import CHUNK, MIB, publish, sums_in, until_cached
from support.waiting import eventually

FAULTS = {"stall": "does not answer", "refuse": "cannot read layer", "corrupt": "damaged"}


@pytest.fixture
async def client(node):
    async with node.client() as opened:
        yield opened


async def until_readable(sandbox, data, *names):
    """Under load a sound store can miss the short timeout that these tests set."""

    async def is_right():
        with contextlib.suppress(PlatformFault):
            assert await sums_in(sandbox, *names) == data.sums(*names)
            return True

    await eventually(is_right, "reads to work again")


@pytest.mark.parametrize("fault", FAULTS)
async def test_every_kind_of_call_raises_and_reads_work_again_later(node, client, fault):
    # A layer each, so that no call raises for another's read.
    layers = [node.publish(a=CHUNK) for _ in range(4)]
    sandboxes = [await node.create(client, data) for data in layers]
    bystander = await client.run_container(node.image("small"))
    node.reconfigure(store_timeout=1)
    getattr(node.link, fault)()

    async def spawned(sandbox):
        return await (await sandbox.spawn(["cat", "/data/a"])).wait()

    *outcomes, unharmed = await asyncio.gather(
        sandboxes[0].exec(["cat", "/data/a"]),
        sandboxes[1].run_shell("cat /data/a >/dev/null 2>&1; true"),
        spawned(sandboxes[2]),
        sandboxes[3].read_file("/data/a"),
        bystander.exec(["sleep", "1.2"]),
        return_exceptions=True,
    )
    for outcome in outcomes:
        assert isinstance(outcome, PlatformFault) and FAULTS[fault] in str(outcome), outcome
    assert unharmed.ok and (await sandboxes[0].exec(["ls", "/data"])).ok

    node.link.heal()
    for sandbox, data in zip(sandboxes, layers, strict=True):
        await until_readable(sandbox, data, "a")


@pytest.mark.parametrize("fault", ["refuse", "corrupt"])
async def test_an_outage_shorter_than_the_timeout_is_only_a_stall(node, client, fault):
    data = node.publish(a=CHUNK)
    sandbox = await node.create(client, data)
    getattr(node.link, fault)()
    tries = node.link.connections + node.fetches()
    reading = asyncio.ensure_future(sandbox.exec(["md5sum", "/data/a"]))
    await eventually(lambda: node.link.connections + node.fetches() > tries + 2, "retries")
    node.link.heal()
    result = await reading
    assert result.stdout == data.sums("a") and result.stalled_seconds > 0


async def test_a_timeout_is_excused_only_if_much_of_its_time_was_stalled(node, client):
    data = node.publish(a=CHUNK, unread=4 * MIB)
    reader, neighbour = await node.create(client, data), await node.create(client, data)
    node.link.stall()
    # So that the stall covers all of the command's time, however late that begins to read.
    early = await neighbour.spawn(["cat", "/data/a"])
    await eventually(lambda: any("/objects/" in line for line in node.link.held), "the stall")
    late = await reader.spawn(["sh", "-c", "cat /data/a; sleep 900"], timeout=0.3)
    await asyncio.sleep(0.3)
    node.link.heal()
    with pytest.raises(PlatformFault, match="timed out, but the sandbox had to wait"):
        await late.wait()
    assert (await early.wait()).ok
    assert [process.outcome for process in await reader.processes()] == [None]

    # A failed try of a neighbour's read does not excuse an endless loop.
    endless = await neighbour.spawn(["sleep", "1000"], timeout=2)
    node.link.refuse()
    tries = node.link.connections
    reading = asyncio.ensure_future(reader.exec(["tail", "-c", "1", "/data/unread"]))
    await eventually(lambda: node.link.connections > tries, "a try")
    node.link.heal()
    assert (await reading).ok
    with contextlib.suppress(PlatformFault):  # Right only if a loaded host made the stall long.
        assert (await endless.wait()).outcome == "timed_out"
        return
    assert (await reading).stalled_seconds > 0.45


async def test_a_cached_image_starts_while_creates_of_others_wait_for_the_store(node, client):
    cached, absent = node.publish(a=CHUNK, unread=4 * MIB), [node.publish(a=1) for _ in range(33)]
    async with await node.create(client, cached) as sandbox:
        assert await sums_in(sandbox, "a") == cached.sums("a")
    await until_cached(node, cached.layer, [0])
    await client.images.list()  # So that the node knows their names.
    node.down()
    node.start()
    node.link.stall()
    waiting = [asyncio.ensure_future(node.create(client, data)) for data in absent]
    await asyncio.sleep(0.2)
    sandbox = await node.create(client, cached)
    assert await sums_in(sandbox, "a") == cached.sums("a")
    assert not any(create.done() for create in waiting)
    node.link.heal()
    await asyncio.gather(*waiting)


async def test_a_failure_is_remembered_for_the_next_server(node, client):
    data = node.publish(a=CHUNK)
    sandbox = await node.create(client, data)
    node.reconfigure(store_timeout=1)
    node.link.stall()
    process = await sandbox.spawn(["cat", "/data/a"])
    node.kill()
    await eventually(lambda: data.layer in node.layer_server_log, "the read to fail")
    node.link.heal()
    node.start()
    with pytest.raises(PlatformFault, match=data.layer):
        await process.wait()


async def test_a_create_fails_if_it_cannot_get_the_metadata(node, client):
    data = node.publish(a=CHUNK)
    node.link.corrupt()
    with pytest.raises(PlatformFault, match="importing the image again mends it"):
        await node.create(client, data)
    node.link.heal()
    assert await sums_in(await node.create(client, data), "a") == data.sums("a")


@pytest.mark.parametrize("mend", ["import", "another name"])
async def test_a_read_that_waits_on_damage_ends_well_once_it_is_mended(
    origin, make_server, tmp_path, mend
):
    store = origin.state_dir / "store"
    cold = make_server(store=str(store))
    base, data = origin.image("small"), publish(origin, a=CHUNK, b=MIB, c=CHUNK)
    manifest_path = store / "layers" / data.layer[7:]
    manifest = json.loads(manifest_path.read_text())
    stored = store / "objects" / manifest["data"]["object"][7:]
    shutil.copy(stored, tmp_path / "sound")
    with stored.open("r+b") as opened:
        opened.seek(1000)
        opened.write(b"rot")

    async with cold.client() as client, origin.client() as importer:
        sandbox = await client.run_container(base, workspace=data.name)
        reading = asyncio.ensure_future(sums_in(sandbox, "a"))
        await eventually((store / "damaged" / data.layer[7:]).exists, "the mark of damage")
        assert await sums_in(sandbox, "c") == data.sums("c")
        if mend == "import":
            await importer.images.import_source(data.tar, data.name)
        else:  # As by a node with another version of zstd.
            manifest["data"]["object"] = "sha256:" + "f" * 64
            shutil.copy(tmp_path / "sound", stored.with_name("f" * 64))
            manifest_path.write_text(json.dumps(manifest))
        assert await reading == data.sums("a")

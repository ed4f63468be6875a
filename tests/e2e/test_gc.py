"""Names and garbage collection, with two nodes on one store."""

import asyncio
import os
import random

import pytest

from libdsec import NotFound
from support.image_archives import file, tar_of
from support.store_files import contents, faults
from support.waiting import eventually


@pytest.fixture
async def nodes(make_server, tmp_path):
    """Each has a client, `api`, and `add(name, data)` imports a workspace with /w/f."""
    first, second = (make_server(store=str(tmp_path / "store")) for _ in range(2))

    def adder(client):
        async def add(name, data):
            source = tmp_path / f"{os.urandom(4).hex()}.tar"
            source.write_bytes(tar_of([file("f", data)]))
            return await client.images.import_source(source, name, path="/w")

        return add

    async with first.client() as first.api, second.client() as second.api:
        first.add, second.add = adder(first.api), adder(second.api)
        first.base = second.base = first.image("small")
        yield first, second


async def read(node, workspace):
    async with await node.api.run_container(node.base, workspace=workspace) as sandbox:
        return await sandbox.read_file("/w/f")


async def test_every_node_sees_a_name_come_move_and_go(nodes):
    first, second = nodes
    old = await first.add("kit", b"old")
    assert await read(second, old.digest) == b"old"
    assert await read(second, "kit") == b"old"

    await first.api.images.tag("kit", "kit:v1")
    await first.add("kit", b"new")
    assert await second.api.images.list() == await first.api.images.list()
    assert await read(second, "kit") == b"new"
    assert await read(second, "kit:v1") == b"old"
    shared = (await second.api.images.inspect("kit:v1")).layers[0]
    assert (shared.digest, shared.shared_count) == (old.layers[0].digest, 0)

    await second.api.images.remove("kit")
    await asyncio.sleep(1)  # For this long a node believes a name without asking.
    with pytest.raises(NotFound):
        await read(first, "kit")


async def test_gc_spares_what_a_sandbox_of_another_node_has_not_read_yet(nodes, tmp_path):
    first, second = nodes
    data = random.Random(1).randbytes(2 << 20)
    await first.add("used", data)
    await first.add("unused", b"garbage")
    sandbox = await second.api.run_container(second.base, workspace="used")
    node = (await sandbox.info()).node
    for name in ("used", "unused"):
        await first.api.images.remove(name)
    await eventually(lambda: len(list(tmp_path.glob(f"store/claims/{node}-*"))) == 2, "claims")

    second.kill()
    report = await first.api.images.gc()
    assert (report.layers_removed, list(report.holding_nodes)) == (1, [node])
    second.start()
    assert await sandbox.read_file("/w/f") == data

    await second.api.close()
    second.down()
    report = await first.api.images.gc()
    assert (report.layers_removed, list(report.holding_nodes)) == (1, [])
    assert report.bytes_freed > len(data)


async def test_imports_and_removals_beside_gc_lose_nothing(nodes, tmp_path):
    first, second = nodes
    versions = [random.Random(seed).randbytes(300_000) for seed in range(6)]
    for data in versions:
        await first.add("moving", data)
    collecting = asyncio.gather(first.api.images.gc(), second.api.images.gc())

    async def churn(node, seed):
        chance = random.Random(seed)
        while not collecting.done():
            data = chance.choice(versions[2:])
            await node.add(f"kept-{seed}", data)
            assert await read(node, f"kept-{seed}") == data
            await asyncio.sleep(0.1)

    await asyncio.gather(collecting, churn(first, 1), churn(second, 2))
    assert sum(report.layers_removed for report in collecting.result()) >= 2
    assert faults(contents(tmp_path / "store")) == []

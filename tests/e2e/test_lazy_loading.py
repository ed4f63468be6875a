"""What a node fetches for an image that it has never seen."""

import asyncio
import json
import subprocess

import pytest

from support.cold_node import (
    CHUNK,
    MIB,
    cached_chunks,
    partial_copy,
    publish,
    sums_in,
    whole_copy,
)
from support.footprint import descriptors
from support.image_archives import file, oci_layout, tar_of
from support.waiting import eventually


@pytest.fixture
async def client(node):
    async with node.client() as opened:
        yield opened


def resident_bytes(path):
    listing = ["fincore", "--bytes", "--json", "--output", "RES", path]
    return int(json.loads(subprocess.check_output(listing))["fincore"][0]["res"])


@pytest.mark.core
async def test_a_sandbox_runs_on_layers_that_are_only_in_the_store(make_server):
    server = make_server()
    base, data = server.image("small"), publish(server, read=CHUNK + 5, unread=4 * MIB)
    server.down()
    for folder in (server.state_dir / "cache").iterdir():
        (folder / "seal.json").unlink()
    async with server.start().client() as client:
        sandbox = await client.run_container(base, workspace=data.name)
        assert await sums_in(sandbox, "read") == data.sums("read")
        # Through a loop device, udev may look at both ends of the data.
        await eventually(lambda: {0, 1} <= cached_chunks(server, data.layer), "them to be kept")
        assert 8 not in cached_chunks(server, data.layer)
        assert await sandbox.read_file("/data/unread") == data.files["unread"]


async def test_a_create_fetches_only_metadata_and_lookups_fetch_nothing(node, client):
    data = node.publish(**{f"f{number}": 40_000 for number in range(100)})
    before = node.fetches()
    sandbox = await node.create(client, data)
    assert node.fetches() == before + 1
    found = await sandbox.run_shell(
        "find /data -type f -size +10k | wc -l; ls -lR /data >/dev/null"
    )
    assert found.stdout.strip() == "100"
    assert (await sandbox.stat("/data/f99")).size == 40_000
    assert node.fetches() == before + 1
    assert cached_chunks(node, data.layer) == set()

    result = await sandbox.exec(["md5sum", "/data/f50"])
    assert result.stdout == data.sums("f50")
    assert result.stalled_seconds > 0
    kept = await eventually(lambda: cached_chunks(node, data.layer), "the chunk to be kept")
    assert kept == {50 * 40_960 // CHUNK}


async def test_many_sandboxes_cause_one_fetch_with_read_ahead(node, client):
    data = node.publish(large=16 * MIB, unread=16 * MIB)
    received, fetches = node.link.received, node.fetches()
    sandboxes = await asyncio.gather(*(node.create(client, data) for _ in range(6)))
    assert node.fetches() == fetches + 1
    sums = await asyncio.gather(*(sums_in(sandbox, "large") for sandbox in sandboxes))
    assert sums == [data.sums("large")] * 6
    await eventually(lambda: 64 in cached_chunks(node, data.layer), "the read-ahead")
    # Chunks 64 to 95 are as far as it can reach.
    assert cached_chunks(node, data.layer) <= set(range(96))
    assert node.link.received - received < 24 * MIB + CHUNK
    assert node.fetches() - fetches < 64


async def test_a_layer_that_becomes_whole_is_mounted_directly_and_cached_once(node, client):
    data = node.publish(first=MIB, gap=4 * MIB)
    lazy = await node.create(client, data)
    assert await sums_in(lazy, "first") == data.sums("first")
    cached = partial_copy(node, data.layer) / "data"
    await eventually(lambda: resident_bytes(cached) == 0, "the cache's own pages to go")

    assert await sums_in(lazy, "gap") == data.sums("gap")
    await eventually(lambda: whole_copy(node, data.layer), "the layer to be whole")
    direct = await node.create(client, data)
    await lazy.stop()
    (layer_server,) = node.footprint.layer_servers()
    fetches = node.fetches()
    assert await sums_in(direct, "first", "gap") == data.sums("first", "gap")
    assert (resident_bytes(cached), node.fetches()) == (0, fetches)
    await direct.stop()
    node.restart()  # A server holds an image for some seconds after its last use.
    await eventually(
        lambda: str(cached) not in {target for _, target in descriptors(layer_server)},
        "the mount through FUSE to go",
    )


async def test_what_an_image_read_at_its_start_is_prefetched_on_another_node(
    node, client, s3, make_server
):
    data = node.publish(a=2 * MIB, used=2 * CHUNK, b=2 * MIB)
    assert await sums_in(await node.create(client, data), "used") == data.sums("used")
    profile = data.digest.removeprefix("sha256:")
    await eventually(lambda: profile in s3.sizes(f"{node.prefix}/profiles"), "the profile")

    other = make_server(store=s3.location(node.prefix), launcher=s3.launcher())
    async with other.client() as other_client:
        await node.create(other_client, data)
        await eventually(lambda: 8 in cached_chunks(other, data.layer), "the prefetch")
        assert cached_chunks(other, data.layer) <= {8, 9}


async def test_a_profile_leaves_out_layers_that_were_already_in_use(origin, make_server, tmp_path):
    base, shared = origin.image("small"), publish(origin, a=CHUNK, unread=4 * MIB)
    own = tar_of([file("data/b", b"own")])
    oci_layout(tmp_path / "oci", [shared.tar, own])
    with origin.sync_client() as importer:
        info = importer.images.import_source(f"oci:{tmp_path}/oci", shared.name + "-more")
    assert info.layers[0].digest == shared.layer

    cold = make_server(store=str(origin.state_dir / "store"))
    async with cold.client() as client:
        neighbour = await client.run_container(base, workspace=shared.name)
        sandbox = await client.run_container(base, workspace=info.name)
        assert await sums_in(neighbour, "a") == shared.sums("a")
        assert await sandbox.read_file("/data/b") == b"own"
        profile = origin.state_dir / "store/profiles" / info.digest[7:]
        await eventually(profile.exists, "the profile")
        assert shared.layer not in json.loads(profile.read_text())["layers"]


async def test_a_profile_is_only_a_hint(origin, make_server):
    base, odd, torn = origin.image("small"), publish(origin, a=2 * MIB), publish(origin, a=CHUNK)
    chunks = [[0, -1], [0, 1 << 60], [7, 0], [1, 0], [0], [0, 5]]
    profiles = origin.state_dir / "store/profiles"
    profiles.mkdir(exist_ok=True)
    (profiles / odd.digest[7:]).write_text(
        json.dumps({"layers": [odd.layer, ""], "chunks": chunks})
    )
    (profiles / torn.digest[7:]).write_text('{"layers": [')

    cold = make_server(store=str(origin.state_dir / "store"))
    async with cold.client() as client:
        await client.run_container(base, workspace=odd.name)
        await eventually(lambda: cached_chunks(cold, odd.layer) == {5}, "the one sound hint")
        sandbox = await client.run_container(base, workspace=torn.name)
        assert await sums_in(sandbox, "a") == torn.sums("a")


async def test_without_fuse_whole_layers_are_fetched(origin, make_server):
    base, data = origin.image("small"), publish(origin, a=MIB)
    # A device on a mount that forbids devices cannot be opened.
    script = 'mount --bind -o nodev /dev/fuse /dev/fuse && exec "$@"'
    launcher = ["unshare", "--mount", "sh", "-c", script, "sh"]
    cold = make_server(store=str(origin.state_dir / "store"), launcher=launcher)
    async with cold.client() as client:
        sandbox = await client.run_container(base, workspace=data.name)
        await eventually(lambda: whole_copy(cold, data.layer), "the layer to be whole")
        assert await sums_in(sandbox, "a") == data.sums("a")
    assert cold.footprint.layer_servers() == []

    doctor = subprocess.check_output([*launcher, f"/proc/{cold.pid}/exe", "doctor", "--json"])
    fuse = next(finding for finding in json.loads(doctor) if finding["check"] == "fuse")
    assert fuse["status"] == "warning" and "fetches the whole" in fuse["detail"]

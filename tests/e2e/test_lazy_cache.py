"""The cache's limit, and what becomes of it when its processes end."""

import asyncio
import contextlib
import os

import pytest

from libdsec import PlatformFault, SandboxGone
from support.cold_node import (
    CHUNK,
    MIB,
    cached_chunks,
    partial_copy,
    publish,
    sums_in,
    until_cached,
    whole_copy,
)
from support.footprint import anonymous_bytes, descriptors, kill_all, paths_under
from support.waiting import eventually


@pytest.fixture
async def client(node):
    async with node.client() as opened:
        yield opened


def cache_bytes(server):
    total = 0
    for path in paths_under(server.state_dir, "cache/*/*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_blocks * 512
    return total


def holds_removed_files(server):
    (layer_server,) = server.footprint.layer_servers()
    return any(target.endswith("/data (deleted)") for _, target in descriptors(layer_server))


def overwrite(path, offset):
    with path.open("r+b") as opened:
        opened.seek(offset)
        opened.write(b"torn" * 1024)


def forget_pages(server, name):
    """So that the next read goes to the layer server again."""
    (guest,) = server.footprint.guests()
    with open(f"/proc/{guest}/root/data/{name}", "rb") as opened:
        os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


async def test_the_least_recently_used_go_and_contents_stay_right(origin, make_server):
    base = origin.image("small")
    idle, busy = publish(origin, a=MIB, unread=MIB), publish(origin, a=4 * MIB, b=24 * MIB)
    cold = make_server(store=str(origin.state_dir / "store"), cache_limit_mb=12)
    async with cold.client() as client:
        async with await client.run_container(base, workspace=idle.name) as sandbox:
            assert await sums_in(sandbox, "a") == idle.sums("a")
        cold.restart()  # A server holds an image for some seconds after its last use.
        sandbox = await client.run_container(base, workspace=busy.name)
        assert await sums_in(sandbox, "a", "b") == busy.sums("a", "b")
        assert 8 * MIB < cache_bytes(cold) <= 12 * MIB + 8 * CHUNK  # Writers can overlap.
        assert 0 not in cached_chunks(cold, busy.layer)
        await eventually(lambda: not partial_copy(cold, idle.layer), "the idle layer to go")
        await eventually(lambda: not holds_removed_files(cold), "its mount to go")

        forget_pages(cold, "a")
        assert await sums_in(sandbox, "a") == busy.sums("a")
        await until_cached(cold, busy.layer, [0])
        again = await client.run_container(base, workspace=idle.name)
        assert await sums_in(again, "a") == idle.sums("a")


async def test_reads_succeed_when_nothing_can_be_cached(node, client):
    data = node.publish(a=3 * MIB)
    sandbox = await node.create(client, data)
    node.reconfigure(cache_limit_mb=1)  # The base, which is whole and in use, is larger.
    assert await sums_in(sandbox, "a") == data.sums("a")
    assert cached_chunks(node, data.layer) == set()
    # Before the base is released, or it would go too.
    del node.config["cache_limit_mb"]
    node.restart()


@pytest.mark.release_only  # The sanitizers have allocators of their own.
async def test_the_layer_server_gives_back_the_memory_of_a_burst(origin, make_server):
    data = publish(origin, **{f"part{number}": 2 * MIB for number in range(12)})
    cold = make_server(store=str(origin.state_dir / "store"))
    async with cold.client() as client:
        sandbox = await client.run_container(cold.image("small"), workspace=data.name)
        cold.config["cache_limit_mb"] = 1  # The base is larger, so chunks can stay only in memory.
        cold.restart()
        (layer_server,) = cold.footprint.layer_servers()
        before = anonymous_bytes(layer_server)
        sums = await asyncio.gather(*(sums_in(sandbox, name) for name in data.files))
        assert "".join(sums) == data.sums(*data.files)
        assert cached_chunks(cold, data.layer) == set()
        await eventually(lambda: anonymous_bytes(layer_server) < before + 6 * MIB, "less memory")


async def test_a_disk_that_is_nearly_full_limits_the_cache(origin, make_server):
    base, data = origin.image("small"), publish(origin, a=24 * MIB)
    cold = make_server(store=str(origin.state_dir / "store"))
    cold.down()
    script = 'mount -t tmpfs -o size=332m cache "$0" && exec "$@"'  # 320 MiB are left free.
    cold.launcher = ["unshare", "--mount", "sh", "-c", script, cold.state_dir / "cache"]
    async with cold.start().client() as client:
        sandbox = await client.run_container(base, workspace=data.name)
        assert await sums_in(sandbox, "a") == data.sums("a")
    disk = os.statvfs(f"/proc/{cold.pid}/root{cold.state_dir}/cache")
    assert 9 * MIB < (disk.f_blocks - disk.f_bfree) * disk.f_frsize < 16 * MIB


async def test_reads_go_on_while_no_server_runs(node, client):
    data = node.publish(a=MIB, b=MIB, unread=4 * MIB)
    sandbox = await node.create(client, data)
    (guest,), layer_servers = node.footprint.guests(), node.footprint.layer_servers()
    node.kill()
    with open(f"/proc/{guest}/root/data/a", "rb") as opened:
        assert opened.read() == data.files["a"]
    node.start()
    assert node.footprint.layer_servers() == layer_servers
    assert await sums_in(sandbox, "b") == data.sums("b")
    assert await sums_in(await node.create(client, data), "a") == data.sums("a")


async def test_an_adopted_sandbox_holds_its_mounts(node, client):
    def mounted():
        return {mount for mount in node.footprint.keeper_mounts() if "/layers/" in mount[1]}

    await client.run_container(node.image("small"))
    layers, sandboxes, mounts = [node.publish(a=CHUNK) for _ in range(2)], [], []
    for data in layers:
        before = mounted()
        sandboxes.append(await node.create(client, data))
        mounts.extend(mounted() - before)
    node.restart()
    # Once a layer is whole, its mount through FUSE stays only while it is held.
    for sandbox, data in zip(sandboxes, layers, strict=True):
        assert await sums_in(sandbox, "a") == data.sums("a")
    await eventually(lambda: all(whole_copy(node, data.layer) for data in layers), "whole copies")
    await sandboxes[1].stop()
    await eventually(lambda: mounts[1] not in mounted(), "the idle mount to go")
    assert mounts[0] in mounted()


async def test_a_copy_that_has_lost_its_manifest_is_not_taken_for_whole(node, client):
    data = node.publish(a=CHUNK, unread=4 * MIB)
    first = await node.create(client, data)
    next(partial_copy(node, data.layer).glob("manifest-*")).unlink()
    assert await sums_in(await node.create(client, data), "a") == data.sums("a")
    assert await sums_in(first, "a") == data.sums("a")


async def test_the_cache_outlasts_a_restart(node, client):
    data = node.publish(a=2 * CHUNK, unread=4 * MIB)
    assert await sums_in(await node.create(client, data), "a") == data.sums("a")
    await until_cached(node, data.layer, [0, 1])
    node.down()
    node.start()
    fetches = node.fetches()
    assert await sums_in(await node.create(client, data), "a") == data.sums("a")
    assert node.fetches() == fetches


@pytest.mark.core
async def test_a_cache_file_that_reads_short_gives_no_zeros(origin, make_server):
    """As a failing disk does, in the midst of a large read."""
    data = publish(origin, unread=4 * MIB, a=4 * CHUNK)
    node = make_server(store=str(origin.state_dir / "store"))
    async with node.client() as client:
        sandbox = await client.run_container(origin.image("small"), workspace=data.name)
        assert await sums_in(sandbox, "a") == data.sums("a")
        await until_cached(node, data.layer, range(16, 20))
        for length in 20 * CHUNK, 19 * CHUNK + 12_288:
            os.truncate(partial_copy(node, data.layer) / "data", length)
            forget_pages(node, "a")
            assert await sums_in(sandbox, "a") == data.sums("a")


async def test_after_a_crash_nothing_is_believed_unchecked(node, client):
    torn_data, torn_metadata = (node.publish(a=2 * CHUNK, unread=4 * MIB) for _ in range(2))
    torn_whole = node.publish(a=2 * CHUNK)
    for data in (torn_data, torn_metadata, torn_whole):
        async with await node.create(client, data) as sandbox:
            assert await sums_in(sandbox, "a") == data.sums("a")
    await until_cached(node, torn_data.layer, [0, 1])
    whole = await eventually(lambda: whole_copy(node, torn_whole.layer), "a whole copy")
    node.kill()
    kill_all(node.footprint.processes())
    await eventually(lambda: not node.footprint.processes(), "every process to die")
    overwrite(partial_copy(node, torn_data.layer) / "data", CHUNK)
    overwrite(partial_copy(node, torn_metadata.layer) / "metadata", 0)
    overwrite(whole / "data", 0)

    node.start()
    fetches = node.fetches()
    assert await sums_in(await node.create(client, torn_data), "a") == torn_data.sums("a")
    assert node.fetches() == fetches + 1
    for data in (torn_metadata, torn_whole):
        assert await sums_in(await node.create(client, data), "a") == data.sums("a")


@pytest.mark.parametrize("server_runs", [True, False])
async def test_a_killed_layer_server_takes_only_its_sandboxes_along(node, client, server_runs):
    data = node.publish(a=MIB, unread=4 * MIB)
    lazy = await node.create(client, data)
    # `direct` has a layer that is whole, but is still mounted through FUSE for another sandbox.
    completed = node.publish(a=CHUNK)
    assert await sums_in(await node.create(client, completed), "a") == completed.sums("a")
    await eventually(lambda: whole_copy(node, completed.layer), "the layer to be whole")
    direct = await node.create(client, completed)
    across = await direct.spawn(["sh", "-c", "until [ -e /go ]; do sleep 0.05; done; cat /data/a"])
    node.link.stall()
    reader = await lazy.spawn(["md5sum", "/data/a"])
    if not server_runs:
        node.kill()
    node.kill_layer_server()
    node.link.heal()
    if not server_runs:
        node.start()

    with pytest.raises((PlatformFault, SandboxGone)) as caught:
        await reader.wait()
    assert caught.value.cause == "platform"

    async def has_ended():
        return (await lazy.info()).end_reason

    await eventually(has_ended, "the sandbox to be ended")
    assert (await direct.exec(["touch", "/go"])).ok
    assert (await across.wait()).ok
    assert await sums_in(await node.create(client, data), "a") == data.sums("a")
    node.restart()  # It has other descriptors now, which the leak check would count.

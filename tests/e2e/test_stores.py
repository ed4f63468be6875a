"""Real servers on each kind of store."""

import asyncio
import functools
import hashlib
import random

import pytest

from libdsec import PlatformFault
from support.image_archives import file, tar_of
from support.seaweedfs import ACCESS_KEY, SECRET_KEY
from support.server import IMAGES, SMALL, Server
from support.waiting import eventually, wait_until

# More than one part of an upload, and beyond compression.
LARGE = random.Random(0).randbytes(17 << 20)


@pytest.fixture(params=["directory", "quirky_fs", "s3"])
def hosts(request, tmp_path):
    """The settings of two servers that share a store."""
    if request.param == "directory":
        return [{"store": str(tmp_path / "store")}] * 2
    rig = request.getfixturevalue(request.param)
    if request.param == "s3":
        return [{"store": rig.location(), "launcher": rig.launcher()}] * 2
    return [{"store": str(host / "store"), "store_settle_seconds": 0} for host in rig.hosts]


@pytest.fixture
def make_node(make_server):
    """`make_server`, with a leak check that lets a server keep its connections to the store."""
    made = []

    def make(**settings):
        made.append(make_server(**settings))
        return made[-1]

    def holds_only_sockets(server):
        return all("socket:" in leak for leak in server.leaks())

    yield make
    for server in made:
        if server.running:
            server.stop_sandboxes()
            wait_until(functools.partial(holds_only_sockets, server), "files to be closed")
            server.down()


def layer(folder, name, contents):
    (folder / name).write_bytes(tar_of([file(name, contents)]))
    return folder / name


async def checksum(client, name):
    sandbox = await client.run_container("base", workspace=name)
    return (await sandbox.run_shell(f"sha256sum /{name}")).stdout.split()[0]


@pytest.mark.release_only
async def test_servers_import_at_once_and_run_what_the_other_stored(hosts, make_node, tmp_path):
    contents = {"large": LARGE, "small": b"few bytes"}
    first, second = (make_node(**settings) for settings in hosts)
    async with first.client() as one, second.client() as other:
        imported = await asyncio.gather(
            one.images.import_source(IMAGES / f"{SMALL}.tar", "base"),
            other.images.import_source(IMAGES / f"{SMALL}.tar", "base"),
            one.images.import_source(layer(tmp_path, "large", contents["large"]), "large"),
            other.images.import_source(layer(tmp_path, "small", contents["small"]), "small"),
        )
        assert imported[0].digest == imported[1].digest
        for client, name in ((other, "large"), (one, "small")):
            assert await checksum(client, name) == hashlib.sha256(contents[name]).hexdigest()


async def test_a_node_that_never_saw_an_image_runs_it_and_shows_it_no_keys(s3, make_node):
    keys = s3.launcher(AWS_ACCESS_KEY_ID=ACCESS_KEY, AWS_SECRET_ACCESS_KEY=SECRET_KEY)
    settings = {"store": s3.location(), "launcher": keys}
    importer = make_node(**settings)
    name = importer.image("small")
    importer.down()
    newcomer = make_node(**settings)
    async with newcomer.client() as client:
        sandbox = await client.run_container(name)
        seen = await sandbox.run_shell("env; cat /proc/*/environ")
    assert "PATH=" in seen.stdout
    assert SECRET_KEY not in seen.stdout + importer.log + newcomer.log


async def test_a_killed_servers_upload_is_aborted_when_it_starts(s3, s3_link, make_node, tmp_path):
    server = make_node(store=s3.location("killed", port=s3_link.port), launcher=s3.launcher())
    async with server.client() as client:
        s3_link.stall(after_sent=1 << 20)
        source = layer(tmp_path, "large", LARGE)
        importing = asyncio.ensure_future(client.images.import_source(source, "large"))
        await eventually(lambda: s3_link.stalled, "the upload to be under way")
        server.kill()
        importing.cancel()
        await asyncio.gather(importing, return_exceptions=True)
    s3_link.refuse()
    s3_link.heal()
    assert s3.sizes(".uploads") and s3.sizes("killed/tmp")
    server.start()
    assert not s3.sizes(".uploads") and not s3.sizes("killed/tmp")
    assert max(s3.sizes("killed/objects").values(), default=0) < len(LARGE)


async def test_a_server_starts_while_its_store_is_down(s3, s3_link, make_node, tmp_path):
    server = make_node(store=s3.location(port=s3_link.port), launcher=s3.launcher())
    source = layer(tmp_path, "late", b"late")
    async with server.client() as client:
        sandbox = await client.run_container(server.image("small"))
        s3_link.refuse()
        server.restart()
        assert "the store is down" in server.log
        assert (await sandbox.run_shell("echo adopted")).stdout == "adopted\n"
        with pytest.raises(PlatformFault, match=f"127.0.0.1:{s3_link.port}"):
            await client.images.import_source(source, "late")
        s3_link.heal()
        await client.images.import_source(source, "late")


async def test_a_server_starts_while_its_store_hangs(quirky_fs, make_node):
    server = make_node(store=str(quirky_fs.hosts[0] / "hung"), store_settle_seconds=0)
    async with server.client() as client:
        sandbox = await client.run_container(server.image("small"))
        server.kill()
        with quirky_fs.hanging():
            server.start()
            assert "the store is down" in server.log
            assert (await sandbox.run_shell("echo adopted")).stdout == "adopted\n"
            await client.run_container(server.image("small"))


WRONG = {
    "secret key does not belong": {
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": "shh!",
    },
    "does not know the access key": {"AWS_ACCESS_KEY_ID": "who", "AWS_SECRET_ACCESS_KEY": "shh!"},
    "no keys in the profile 'other'": {"AWS_PROFILE": "other"},
    "no credentials for S3": {"AWS_SHARED_CREDENTIALS_FILE": "/nonexistent"},
}


def refusal(**settings):
    server = Server(**settings)
    try:
        with pytest.raises(AssertionError, match="the server exited with 1"):
            server.start()
        return server.log
    finally:
        server.close()


@pytest.mark.parametrize("cause", WRONG)
def test_wrong_keys_stop_the_start(s3, cause):
    log = refusal(store=s3.location(), launcher=s3.launcher(**WRONG[cause]))
    assert cause in log
    assert "shh!" not in log


def test_a_wrong_location_stops_the_start(s3):
    missing = s3.location(bucket="missing")
    assert "there is no bucket 'missing'" in refusal(store=missing, launcher=s3.launcher())
    assert "a directory or s3://" in refusal(store="gs://bucket")

"""A node that has never seen the layers which another node puts in their store."""

import contextlib
import hashlib
import json
import os
import random
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.flaky_link import FlakyLink
from support.image_archives import file, tar_of
from support.server import Server
from support.waiting import eventually

CHUNK = 256 << 10
MIB = 1 << 20


@dataclass
class Workspace:
    """One layer of files that do not compress, in /data. Its data is their contents, in order."""

    name: str
    digest: str
    layer: str
    files: dict
    tar: Path

    def sums(self, *names):
        """What `md5sum` prints for them."""
        return "".join(f"{hashlib.md5(self.files[n]).hexdigest()}  /data/{n}\n" for n in names)


def publish(server, **sizes):
    name = f"data-{uuid.uuid4().hex}"
    files = {path: random.Random(name + path).randbytes(size) for path, size in sizes.items()}
    tar = server.folder / f"{name}.tar"
    tar.write_bytes(tar_of([file(f"data/{path}", contents) for path, contents in files.items()]))
    with server.sync_client() as client:
        info = client.images.import_source(tar, name)
    return Workspace(name, info.digest, info.layers[0].digest, files, tar)


async def sums_in(sandbox, *names):
    return (await sandbox.exec(["md5sum", *(f"/data/{name}" for name in names)])).stdout


def partial_copy(server, layer):
    """The folder of a layer that is partly cached, or None."""
    manifests = server.state_dir.glob(f"cache/*/manifest-{layer.removeprefix('sha256:')}")
    return next((manifest.parent for manifest in manifests), None)


def whole_copy(server, layer):
    for seal in server.state_dir.glob("cache/*/seal.json"):
        with contextlib.suppress(OSError, ValueError):
            if json.loads(seal.read_text())["layer"] == layer and not partial_copy(server, layer):
                return seal.parent
    return None


def cached_chunks(server, layer):
    with (partial_copy(server, layer) / "data").open("rb") as data:
        chunks, offset = set(), 0
        with contextlib.suppress(OSError):  # Only holes are left.
            while True:
                chunk = os.lseek(data.fileno(), offset, os.SEEK_DATA) // CHUNK
                chunks.add(chunk)
                offset = (chunk + 1) * CHUNK
        return chunks


async def until_cached(server, layer, chunks):
    """A reader gets its bytes before the cache does."""
    await eventually(lambda: set(chunks) <= cached_chunks(server, layer), "chunks to be kept")


class ColdNode(Server):
    """Its base image is whole in its cache, so all that it fetches is for a workspace."""

    def __init__(self, s3, link, origin, prefix):
        super().__init__(store=s3.location(prefix, port=link.port), launcher=s3.launcher())
        self.link, self.origin, self.prefix = link, origin, prefix

    def publish(self, **sizes):
        return publish(self.origin, **sizes)

    def reconfigure(self, **settings):
        """Kills the server and starts another. The layer server stays."""
        self.config.update(settings)
        self.restart()

    async def create(self, client, workspace):
        return await client.run_container(self.image("small"), workspace=workspace.name)

    def fetches(self):
        return sum(line.startswith("GET") and "/objects/" in line for line in self.link.requests)


@pytest.fixture(scope="session")
def origin():
    """A server whose store, in its state directory, makes a cold node of any other."""
    with contextlib.closing(Server()) as server:
        yield server.start()


@pytest.fixture(scope="session")
def cold_nodes(s3):
    prefix = uuid.uuid4().hex
    with contextlib.ExitStack() as stack:
        link = stack.enter_context(contextlib.closing(FlakyLink(s3.port)))
        importer = Server(store=s3.location(prefix), launcher=s3.launcher())
        stack.enter_context(contextlib.closing(importer)).start()
        node = stack.enter_context(contextlib.closing(ColdNode(s3, link, importer, prefix)))
        node.start().image("small")
        yield node


@pytest.fixture
def node(cold_nodes):
    """Name it before anything that holds a connection to it."""
    config = dict(cold_nodes.config)
    logged = len(cold_nodes.log), len(cold_nodes.layer_server_log)
    yield cold_nodes
    print(cold_nodes.log[logged[0] :], cold_nodes.layer_server_log[logged[1] :], sep="", end="")
    cold_nodes.link.heal()
    if cold_nodes.config != config or not cold_nodes.running:
        cold_nodes.config = config
        cold_nodes.restart()
    cold_nodes.stop_sandboxes()
    cold_nodes.assert_no_leaks()

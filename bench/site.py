"""What the environment rows share: the link, the store, the registry, and a node on each side."""

import asyncio
import contextlib
import functools
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import libdsec
from bench import far_side, host
from bench.docker_peer import BASH, Docker, docker_daemon
from bench.inputs import TOOLCHAINS, Inputs, cached_inputs
from bench.lab import Lab
from bench.link import Link, near_side_of_link
from bench.server import Server, serving

TESTS = "python3 -m pytest -q -p no:cacheprovider --pyargs networkx.classes.tests.test_graph"


def in_registry(name: str) -> str:
    return f"{far_side.REGISTRY}/{name}:latest"


async def run(sandbox: libdsec.Sandbox, script: str) -> str:
    """Raises if the script fails, like `Docker.run`."""
    result = await sandbox.exec([*BASH, script], check=True)
    return result.stdout


@dataclass
class Site:
    lab: Lab
    inputs: Inputs
    link: Link
    store: far_side.Store
    _stack: contextlib.ExitStack
    _published: dict[str, libdsec.ImageInfo] = field(default_factory=dict)
    _tests_passed: set[str] = field(default_factory=set)

    @contextlib.contextmanager
    def cold_node(self) -> Iterator[Server]:
        """A server on the store with an empty state directory, once it has come to rest."""
        with (
            self.lab.folder() as folder,
            serving(self.lab.binary, folder, self.store.config, self.store.env) as server,
        ):
            time.sleep(0.5)
            os.sync()
            yield server

    @contextlib.contextmanager
    def cold_docker(self) -> Iterator[Docker]:
        with (
            self.lab.folder() as folder,
            docker_daemon(folder / "d", self.lab.docker_programs, far_side.REGISTRY) as docker,
        ):
            self.lab.facts["Docker"] = docker.describe()
            os.sync()
            yield docker

    @functools.cached_property
    def publisher(self) -> Server:
        """The node that imports everything, and so has every layer whole."""
        return self._stack.enter_context(self.cold_node())

    @functools.cached_property
    def docker(self) -> Docker:
        """A daemon that keeps what it pulls from row to row."""
        return self._stack.enter_context(self.cold_docker())

    async def publish(
        self, name: str = TOOLCHAINS, source: Path | None = None
    ) -> libdsec.ImageInfo:
        """Imports `source`, or else the image of that name, unless it is in the store."""
        if name not in self._published:
            origin = str(source or f"oci:{self.inputs.layout}:{name}")
            async with self.publisher.client() as client:
                self._published[name] = await client.images.import_source(origin, name)
        return self._published[name]

    async def publish_tasks(self) -> None:
        first, *others = self.inputs.tasks
        await self.publish(first)  # It brings the layers that they share.
        await asyncio.gather(*map(self.publish, others))

    def check_tests(self, output: str) -> None:
        """Every run of the suite, on either side, must pass the same number of tests."""
        summary = re.search(r"^(\d+) passed", output, re.MULTILINE)
        self._tests_passed.add(summary[1] if summary else "no")
        if summary is None or len(self._tests_passed) > 1:
            raise RuntimeError(f"the suite gave another result:\n{output}")
        self.lab.facts["tests in the suite"] = summary[1]


@contextlib.contextmanager
def open_site(lab: Lab, toolchains: Path, weed: Path, registry: Path) -> Iterator[Site]:
    inputs = cached_inputs(toolchains, lab.counts.inputs)
    for blob in (inputs.layout / "blobs/sha256").iterdir():
        blob.read_bytes()  # So that the registry serves from memory, as the store does.
    with contextlib.ExitStack() as stack:
        link = stack.enter_context(near_side_of_link())
        lab.facts["link"] = link.probe()
        lab.facts["the disk's read-ahead"] = f"{host.Disk(lab.scratch).read_ahead_kib()} KiB"
        folders = [stack.enter_context(lab.folder()) for _ in range(2)]
        stack.enter_context(far_side.registry(link, registry, folders[0], inputs.registry))
        store = stack.enter_context(far_side.seaweedfs(link, weed, folders[1]))
        yield Site(lab, inputs, link, store, stack)

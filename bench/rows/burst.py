"""One task in each of many distinct images, all at once."""

import asyncio
import contextlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from bench.corpus import CHECKSUMS
from bench.host import MB, Disk, cpu_seconds
from bench.report import Row, Series
from bench.server import Server
from bench.site import TESTS, Site, in_registry, run

TASK = f"cd /task; sha256sum --check --quiet {CHECKSUMS}; cd /; {TESTS}"


class Bursts:
    """Bursts of one kind."""

    def __init__(self, site: Site, kind: str) -> None:
        self._site = site
        self.time = Series(f"{len(site.inputs.tasks)} tasks at once, {kind}", "s")
        self.written = Series(f"Disk writes, {kind}", "MB")
        self.far_cpu = Series(f"CPU time of the store and the wire, {kind}", "s")

    def _far_cpu_seconds(self) -> float:
        return cpu_seconds(self._site.store.pid) + cpu_seconds(self._site.link.wire_pid)

    @contextlib.contextmanager
    def _measuring(self) -> Iterator[None]:
        disk = Disk(self._site.lab.scratch)
        os.sync()
        before, cpu_before = disk.bytes_written(), self._far_cpu_seconds()
        with self.time.timing():
            yield
        self.far_cpu.samples.append(self._far_cpu_seconds() - cpu_before)
        os.sync()
        self.written.samples.append((disk.bytes_written() - before) / MB)

    async def sample(self, node: Server) -> None:
        async with node.client() as client:

            async def task(name: str) -> None:
                self._site.check_tests(await run(await client.run_container(name), TASK))

            with self._measuring():
                await asyncio.gather(*map(task, self._site.inputs.tasks))
            await asyncio.gather(*(sandbox.stop() for sandbox in await client.list()))

    def sample_docker(self) -> None:
        names = [in_registry(name) for name in self._site.inputs.tasks]
        with self._site.cold_docker() as docker, ThreadPoolExecutor(len(names)) as threads:

            def task(name: str) -> None:
                docker.pull(name)
                self._site.check_tests(docker.run(name, TASK))

            with self._measuring():
                list(threads.map(task, names))


async def measure(site: Site) -> list[Row]:
    await site.publish_tasks()
    cold, cached = Bursts(site, "cold node"), Bursts(site, "fully cached")
    docker = Bursts(site, "Docker's cold pull")
    for _ in range(site.lab.counts.bursts):
        await cached.sample(site.publisher)
        site.store.forget_profiles()
        with site.cold_node() as node:
            await cold.sample(node)
    docker.sample_docker()
    return [
        Row(cold.time, cached.time, at_most=1.1),
        Row(cold.far_cpu, cached.far_cpu),
        Row(cold.time, docker.time),
        Row(cold.written, docker.written, at_most=0.25),
        Row(cold.written, cached.written),
    ]

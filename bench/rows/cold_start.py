"""From a node that has never seen the image to a test suite's result, and the bytes that takes."""

import asyncio
import contextlib
import os
import time

from bench.bytes_read import bytes_read
from bench.docker_peer import Docker
from bench.host import MB, allocated_bytes
from bench.inputs import TOOLCHAINS
from bench.report import Row, Series
from bench.server import Server
from bench.site import TESTS, Site, in_registry, run


class Starts:
    """Cold starts of one kind."""

    def __init__(self, site: Site, kind: str) -> None:
        self._site = site
        self.time = Series(f"Cold node to the suite's result, {kind}", "s")
        self.received = Series(f"Bytes on the link, metadata included, {kind}", "MB")
        self.fetched = Series(f"Data fetched, uncompressed, {kind}", "MB")

    async def sample(self) -> None:
        site = self._site
        with site.cold_node() as node:
            before = site.link.received()
            await _run_tests(site, node, self.time)
            await asyncio.sleep(1.5)  # Lets read-ahead end, and the profile take in the last reads.
            self.received.samples.append((site.link.received() - before) / MB)
            os.sync()
            self.fetched.samples.append(allocated_bytes(node.state.glob("cache/*/data")) / MB)
            await _wait_for_profile(site)


async def _run_tests(site: Site, node: Server, series: Series) -> None:
    async with node.client() as client:
        with series.timing():
            sandbox = await client.run_container(TOOLCHAINS)
            output = await run(sandbox, TESTS)
        site.check_tests(output)
        await sandbox.stop()


async def _wait_for_profile(site: Site) -> None:
    deadline = time.monotonic() + 90
    while not site.store.has_profiles():
        if time.monotonic() > deadline:
            raise RuntimeError("the node recorded no start profile")
        await asyncio.sleep(0.2)


def _pull_and_run(site: Site, docker: Docker, series: Series, pulled: Series) -> None:
    before = site.link.received()
    with series.timing():
        docker.pull(in_registry(TOOLCHAINS))
        output = docker.run(in_registry(TOOLCHAINS), TESTS)
    site.check_tests(output)
    pulled.samples.append((site.link.received() - before) / MB)


async def measure(site: Site) -> list[Row]:
    counts = site.lab.counts
    image = await site.publish()
    first = Starts(site, "no start profile")
    later = Starts(site, "with another node's profile")
    cached = Series("The same with every layer cached", "s")
    pull = Series(f"Docker's pull and run of {image.size / MB:,.0f} MB", "s")
    pulled = Series("Bytes on the link for Docker's pull", "MB")
    docker_cached = Series("Docker's run with the image pulled", "s")

    for left in reversed(range(counts.cold_starts)):
        site.store.forget_profiles()
        await first.sample()
        await later.sample()
        await _run_tests(site, site.publisher, cached)
        if left >= counts.docker_pulls:
            continue
        # The last daemon stays, for the other rows.
        with site.cold_docker() if left else contextlib.nullcontext(site.docker) as docker:
            _pull_and_run(site, docker, pull, pulled)
            os.sync()
            with docker_cached.timing():
                output = docker.run(in_registry(TOOLCHAINS), TESTS)
            site.check_tests(output)

    with site.lab.folder() as scratch:
        found = bytes_read(site.docker, in_registry(TOOLCHAINS), TESTS, scratch)
    read = Series("Bytes read", "MB", [found.touched / MB])
    from_disk = Series("Bytes read, with a disk's read-ahead", "MB", [found.with_read_ahead / MB])
    return [
        *(Row(each.time, pull, at_most=1 / 10) for each in (first, later)),
        Row(cached, docker_cached),
        *(Row(each.received, pulled, at_most=0.1) for each in (first, later)),
        *(Row(each, read, at_most=2.5) for each in (first.received, first.fetched, later.fetched)),
        Row(first.fetched, from_disk),
    ]

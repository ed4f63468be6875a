"""Sixteen copies of a sandbox that has changed, each to its first command's result."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

import libdsec
from bench.inputs import TOOLCHAINS
from bench.report import Row, Series
from bench.site import Site, in_registry, run

COPIES = 16
CHANGE = """mkdir /work; cd /work
head --bytes {}MB /dev/urandom | split --bytes 100kB --suffix-length 4
sha256sum x* >sums"""
# mkdir fails in a copy that sees another's writes.
FIRST_COMMAND = "cd /work; tail -1 sums | sha256sum --check; mkdir mine"
CHECK_ALL = "cd /work; sha256sum --check --quiet sums"


async def _fork(client: libdsec.DSecClient, change: str, series: Series) -> None:
    parent = await client.run_container(TOOLCHAINS)
    await run(parent, change)
    os.sync()
    with series.timing():
        copies = await parent.fork(COPIES)
        await asyncio.gather(*(run(copy, FIRST_COMMAND) for copy in copies))
    if len({copy.id for copy in copies}) != COPIES:
        raise RuntimeError(f"fork gave {len(copies)} copies")
    await run(copies[-1], CHECK_ALL)
    await asyncio.gather(*(each.stop() for each in (parent, *copies)))


def _commit_and_run(site: Site, change: str, series: Series) -> None:
    docker = site.docker
    parent = docker.run_and_exec(in_registry(TOOLCHAINS))
    docker.exec(parent, change)
    os.sync()
    with ThreadPoolExecutor(COPIES) as threads, series.timing():
        image = parent.commit().id
        list(threads.map(lambda _: docker.run(image, FIRST_COMMAND), range(COPIES)))
    parent.remove(force=True)


async def measure(site: Site) -> list[Row]:
    size = site.lab.counts.forked_mb
    ours = Series(f"`fork({COPIES})` with {size} MB changed", "ms")
    peer = Series(f"`docker commit` and {COPIES} runs", "ms")
    await site.publish()
    site.docker.pull(in_registry(TOOLCHAINS))
    async with site.publisher.client() as client:
        for _ in range(site.lab.counts.forks):
            await _fork(client, CHANGE.format(size), ours)
            _commit_and_run(site, CHANGE.format(size), peer)
    return [Row(ours, peer, at_most=1 / 10)]

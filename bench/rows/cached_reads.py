"""Reading files that the node has, beside overlay2."""

import os
import shlex
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

import libdsec
from bench import page_cache
from bench.host import MB, Disk
from bench.inputs import TOOLCHAINS
from bench.report import Row, Series
from bench.site import Site, in_registry, run

SMALL_FILES = "/usr/include /usr/lib/python3"
LARGEST_FILE = "find /usr -type f -printf '%s %p\\n' | sort -n | tail -1 | cut -d' ' -f2-"
SIZES = "find {} -type f -links 1 -printf '%s\\n'"
DIGEST = "find {} -type f -print0 | sort -z | xargs -0 cat | sha256sum"
# tar skips the reading when it writes to /dev/null.
READ = """start=$EPOCHREALTIME
tar --create --file /dev/zero --blocking-factor 256 --numeric-owner --absolute-names {}
echo $start $EPOCHREALTIME"""


@dataclass(frozen=True)
class Side:
    name: str
    run: Callable[[str], Awaitable[str]]
    backing: list[Path]  # Where the host may hold the same bytes a second time.

    async def evict(self, paths: str) -> None:
        await self.run(f"python3 -c {shlex.quote(Path(page_cache.__file__).read_text())} {paths}")
        page_cache.evict(page_cache.files_under(self.backing))

    async def read(self, paths: str, series: Series) -> None:
        start, end = map(float, (await self.run(READ.format(paths))).split())
        series.add_seconds(end - start)


def _our_side(name: str, sandbox: libdsec.Sandbox, state: Path) -> Side:
    return Side(name, lambda script: run(sandbox, script), [state / "cache"])


async def _compare(site: Site, sides: list[Side], paths: str) -> list[Row]:
    """The last side is the peer."""
    if len({await side.run(DIGEST.format(paths)) for side in sides}) != 1:
        raise RuntimeError(f"the sides differ on what {paths} holds")
    sizes = [int(size) for size in (await sides[-1].run(SIZES.format(paths))).split()]
    what = f"{len(sizes):,} file{'s' * (len(sizes) > 1)}, {sum(sizes) / MB:.0f} MB"
    warm = [Series(f"Read {what}, from memory, {side.name}", "ms") for side in sides]
    cold = [Series(f"Read {what}, from disk, {side.name}", "ms") for side in sides]
    disk = Disk(site.lab.scratch)
    os.sync()

    for _ in range(site.lab.counts.cold_reads):
        for side, series in zip(sides, cold, strict=True):
            await side.evict(paths)
            before = disk.bytes_read()
            await side.read(paths, series)
            if (got := disk.bytes_read() - before) < 0.9 * sum(sizes):
                raise RuntimeError(f"only {got:,} bytes came from the disk for: {series.name}")
    for _ in range(site.lab.counts.warm_reads):
        for side, series in zip(sides, warm, strict=True):
            await side.read(paths, series)
    return [Row(ours, each[-1], at_most=1.1) for each in (warm, cold) for ours in each[:-1]]


async def measure(site: Site) -> list[Row]:
    await site.publish()
    site.docker.pull(in_registry(TOOLCHAINS))
    container = site.docker.run_and_exec(in_registry(TOOLCHAINS))

    async def in_docker(script: str) -> str:
        return site.docker.exec(container, script)

    with site.cold_node() as node:
        async with site.publisher.client() as client, node.client() as other:
            whole, part = [await each.run_container(TOOLCHAINS) for each in (client, other)]
            sides = [
                _our_side("whole layers", whole, site.publisher.state),
                _our_side("partly cached layers", part, node.state),
                Side("overlay2", in_docker, []),
            ]
            largest = shlex.quote((await in_docker(LARGEST_FILE)).strip())
            rows = await _compare(site, sides, SMALL_FILES) + await _compare(site, sides, largest)
            await whole.stop()
    container.remove(force=True)
    return rows

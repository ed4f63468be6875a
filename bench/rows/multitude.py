"""Ten thousand idle sandboxes with directory disks, beside as many of the floor's."""

import asyncio
import http.client
import json

import libdsec
from bench.host import Memory
from bench.lab import IMAGE, Lab, create_and_exec, new_kind
from bench.report import Row, Series
from bench.rows.create import PAUSE, paced
from bench.server import Server, serving

FEW = 100
PAGE = 50
CLIENTS = 4
# For a new server to look at all that it has adopted.
SETTLE_SECONDS = 5


def _memory_each(before: Memory, count: int, what: str) -> Series:
    grown = Memory.settled().used - before.used
    return Series(f"Memory per idle {what}, at {count:,}", "MiB", [grown / count])


def _floor_memory(lab: Lab, count: int) -> Series:
    with lab.floor("directory") as floor:
        before = Memory.settled()
        for _ in range(count):
            floor.make()
        return _memory_each(before, count, "sandbox of the floor")


async def _creates(
    lab: Lab, client: libdsec.DSecClient, count: int, case: str
) -> tuple[Series, Series]:
    """The floor's are made among DSec's sandboxes too.

    Its own are forks of one process, and a kernel that samples their shared pages slows all else.
    """
    ours = Series(f"Create and `true` among {count:,}, {case}", "ms")
    floors = Series("The floor among them", "ms")
    with lab.floor("directory") as floor:
        for _ in range(lab.counts.creates // 2):
            await paced(client, ours, **new_kind())
            floors.add_seconds(floor.make())
            floor.remove()
            await asyncio.sleep(PAUSE)
    return ours, floors


async def _fill(client: libdsec.DSecClient, alive: list[libdsec.Sandbox], count: int) -> None:
    turns = iter(range(count - len(alive)))

    async def take_turns() -> None:
        for _ in turns:
            alive.append(await create_and_exec(client))

    await asyncio.gather(*(take_turns() for _ in range(CLIENTS)))


async def _execs(alive: list[libdsec.Sandbox], samples: int) -> Series:
    """In equally many sandboxes each time, so that the CPU's caches favour neither."""
    series = Series(f'`exec(["true"])` among {len(alive):,}', "ms")
    chosen = alive[:: len(alive) // FEW]
    for index in range(samples):
        with series.timing():
            await chosen[index % len(chosen)].exec(["true"], check=True)
    return series


def _pages(server: Server, alive: list[libdsec.Sandbox], samples: int) -> Series:
    series = Series(f"A page of {PAGE} of the list, among {len(alive):,}", "ms")
    starts = sorted(sandbox.id for sandbox in alive)[:-PAGE]
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
    for index in range(samples):
        route = f"/v1/sandboxes?limit={PAGE}&after={starts[index * len(starts) // samples]}"
        with series.timing():
            connection.request("GET", route, headers={"Authorization": f"Bearer {server.token}"})
            body = connection.getresponse().read()
        if len(json.loads(body)["items"]) != PAGE:
            raise RuntimeError(f"a page is not full: {body[:200]!r}")
    connection.close()
    return series


async def measure(lab: Lab) -> list[Row]:
    count, samples = lab.counts.multitude, lab.counts.execs
    floor_memory = _floor_memory(lab, count)

    config = f'disks = "directory"\nmax_sandboxes = {count + 1}'
    alive: list[libdsec.Sandbox] = []
    with lab.folder() as folder:
        with serving(lab.binary, folder, config) as server:
            server.import_image(lab.image, IMAGE)
        before = Memory.settled()
        with serving(lab.binary, folder, config) as server:
            async with server.client() as client:
                await _fill(client, alive, FEW)
                await asyncio.sleep(1)
                few_execs, few_pages = await _execs(alive, samples), _pages(server, alive, samples)
                await _fill(client, alive, count)
                memory = _memory_each(before, count, "sandbox")
                execs, pages = await _execs(alive, samples), _pages(server, alive, samples)
                prepared = await _creates(lab, client, count, "from a prepared cell")
                (folder / "dsec.toml").write_text(f"{config}\nprepared_sandboxes = 0")
                server.restart()
                await asyncio.sleep(SETTLE_SECONDS)
                unprepared = await _creates(lab, client, count, "`prepared_sandboxes = 0`")
                running = Series(
                    "Running at the end", "", [len(await client.list(state="running"))]
                )

    return [
        Row(running, at_least=count),
        Row(memory, floor_memory, at_most=1.15),
        Row(*prepared, at_most=1.5),
        Row(*unprepared, at_most=1.5),
        Row(execs, few_execs, at_most=1.5),
        Row(pages, few_pages, at_most=1.5),
    ]

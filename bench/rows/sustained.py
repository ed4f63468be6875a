"""Create, command and stop, from several clients, for far longer than the prepared pool lasts."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

from bench.lab import IMAGE, Lab, create_and_exec
from bench.report import Row, Series

CLIENTS = 8


def _rate(cycles: Series, start: float, what: str) -> Series:
    count = len(cycles.samples)
    name = f"Create, `true`, stop: {count:,} {what}, {CLIENTS} clients"
    return Series(name, "/s", [count / (time.perf_counter() - start)])


def _docker(lab: Lab) -> tuple[Series, Series]:
    cycles = Series("One such cycle in Docker", "ms")
    with lab.docker() as docker, ThreadPoolExecutor(CLIENTS) as clients:

        def cycle(_: int) -> None:
            with cycles.timing():
                docker.run_and_exec(IMAGE).remove(force=True)

        docker.run_and_exec(IMAGE).remove(force=True)
        start = time.perf_counter()
        list(clients.map(cycle, range(lab.counts.docker_cycles)))
        return _rate(cycles, start, "Docker containers"), cycles


async def _dsec(lab: Lab) -> tuple[Series, Series]:
    cycles = Series("One such cycle", "ms")
    turns = iter(range(lab.counts.cycles))
    with lab.dsec() as server:
        async with server.client() as client:

            async def take_turns() -> None:
                for _ in turns:
                    with cycles.timing():
                        await (await create_and_exec(client)).stop()

            await (await create_and_exec(client)).stop()
            start = time.perf_counter()
            await asyncio.gather(*(take_turns() for _ in range(CLIENTS)))
            return _rate(cycles, start, "sandboxes"), cycles


async def measure(lab: Lab) -> list[Row]:
    docker_rate, docker_cycles = _docker(lab)
    rate, cycles = await _dsec(lab)
    return [Row(rate, docker_rate, at_least=30), Row(cycles, docker_cycles)]

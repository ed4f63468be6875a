"""The host's memory over rollouts that mostly wait for their model."""

import asyncio
import random
import time

from bench.host import Memory
from bench.lab import Lab
from bench.report import Row, Series
from bench.rows.pause import SWAP_MB_EACH, start_holder, walk_heap
from libdsec import DSecClient

TURNS = 4
IDLE_RECLAIM_SECONDS = 2
SAMPLE_SECONDS = 0.1
TOOL = "grep -rl import /usr/lib/python3* | wc -l; python3 -m json.tool </dev/null; true"


async def _roll_out(client: DSecClient, seed: int, mean_wait: float) -> float:
    waits = random.Random(seed)
    await asyncio.sleep(waits.uniform(0, mean_wait))
    start = time.monotonic()
    async with await start_holder(client) as sandbox:
        answer = await walk_heap(sandbox)
        for turn in range(TURNS):
            await asyncio.sleep(waits.uniform(0.5, 1.5) * mean_wait)
            if (turn + seed) % 2:
                await sandbox.run_shell(TOOL, check=True)
            elif await walk_heap(sandbox) != answer:
                raise RuntimeError("a sandbox gave another answer after its reclaim")
    return time.monotonic() - start


def _total(memory: Memory) -> float:
    return memory.used + memory.page_cache


async def _measure_with(lab: Lab, idle_seconds: float, name: str) -> tuple[Series, Series]:
    count = lab.counts.rollouts
    with lab.dsec(
        f"swap_file_mb = {count * SWAP_MB_EACH}\nidle_reclaim_seconds = {idle_seconds}"
    ) as server:
        async with server.client() as client:
            empty = _total(Memory.settled())
            mix = asyncio.gather(
                *(_roll_out(client, seed, lab.counts.model_wait_seconds) for seed in range(count))
            )
            integral, sampled_at = 0.0, time.monotonic()
            while not mix.done():
                await asyncio.sleep(SAMPLE_SECONDS)
                seconds, sampled_at = time.monotonic() - sampled_at, time.monotonic()
                integral += (_total(Memory.read()) - empty) / 1024 * seconds
            walls = await mix
    return (
        Series(f"Memory over {count} rollouts, {name}", "GiB s", [integral]),
        Series(f"Their wall times added up, {name}", "s", [sum(walls)]),
    )


async def measure(lab: Lab) -> list[Row]:
    memory_off, wall_off = await _measure_with(lab, 0, "reclaim off")
    memory, wall = await _measure_with(lab, IDLE_RECLAIM_SECONDS, "idle reclaim")
    return [Row(memory, memory_off, at_most=0.5), Row(wall, wall_off, at_most=1.1)]

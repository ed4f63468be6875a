"""Commands in a node that is full of sandboxes, each with a shell."""

import asyncio
import time

from bench.lab import IMAGE, Lab
from bench.report import Row, Series
from libdsec import DSecClient, Sandbox

FEW = 100
BATCH = 200
PERIODS = 2
SETTLE_SECONDS = 3


async def _grow(client: DSecClient, sandboxes: list[Sandbox], count: int) -> None:
    while len(sandboxes) < count:
        for sandbox in await client.run_many(IMAGE, min(BATCH, count - len(sandboxes))):
            await sandbox.run_shell("true", check=True)
            sandboxes.append(sandbox)
    await asyncio.sleep(SETTLE_SECONDS)


async def _keep_busy(sandboxes: list[Sandbox], period: float) -> Series:
    """Commands start on time, however long earlier ones take."""
    series = Series(f'`exec(["true"])` among {len(sandboxes):,} sandboxes', "ms")
    start = time.monotonic()

    async def run(sandbox: Sandbox) -> None:
        with series.timing():
            await sandbox.exec(["true"], check=True)

    calls = []
    for turn, sandbox in enumerate(sandboxes * PERIODS):
        await asyncio.sleep(start + turn * period / len(sandboxes) - time.monotonic())
        calls.append(asyncio.create_task(run(sandbox)))
    for call in calls:
        await call
    return series


async def measure(lab: Lab) -> list[Row]:
    sandboxes: list[Sandbox] = []
    sides = []
    with lab.dsec() as server:
        async with server.client() as client:
            for count in (FEW, lab.counts.crowd):
                await _grow(client, sandboxes, count)
                sides.append(await _keep_busy(sandboxes, lab.counts.crowd_period_seconds))
    few, many = sides
    tails = [
        Series(f"Its p99 among {count:,}", "ms", [side.p99])
        for count, side in ((len(sandboxes), many), (FEW, few))
    ]
    return [Row(many, few), Row(tails[0], tails[1], at_most=3)]

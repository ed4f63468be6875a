"""A latency-sensitive step, and the server's own answers, while best-effort work fills the host."""

import asyncio
import os

from bench.lab import IMAGE, Lab
from bench.report import Row, Series

STEP = ["python3", "-c", "sum(i * i for i in range(500_000))"]
LOOPS_PER_CORE = 4
STEPS_IN_A_TURN = 10


async def measure(lab: Lab) -> list[Row]:
    load = "beside best-effort load"
    steps = {
        "alone": Series("Alone", "ms"),
        "loaded": Series(f"A latency-sensitive step, {load}", "ms"),
    }
    answers = {"alone": Series("Alone", "ms"), "loaded": Series(f"`info()`, {load}", "ms")}
    unfavoured = Series("The same step as best effort", "ms")
    with lab.dsec() as server:
        async with server.client() as client:
            favoured = await client.run_container(IMAGE, qos="latency_sensitive")
            ordinary = await client.run_container(IMAGE)
            count = LOOPS_PER_CORE * (os.cpu_count() or 1)
            for sandbox in await client.run_many(IMAGE, count, job="load"):
                await sandbox.spawn(["sh", "-c", "while :; do :; done"])
            job = client.job("load")
            for _ in range(max(lab.counts.creates // STEPS_IN_A_TURN, 1)):
                for side in steps:
                    await (job.pause() if side == "alone" else job.resume())
                    await asyncio.sleep(0.1)
                    await favoured.exec(STEP, check=True)
                    for _ in range(STEPS_IN_A_TURN):
                        with steps[side].timing():
                            await favoured.exec(STEP, check=True)
                        with answers[side].timing():
                            await favoured.info()
                with unfavoured.timing():
                    await ordinary.exec(STEP, check=True)
    return [
        Row(steps["loaded"], steps["alone"], at_most=1.1),
        Row(unfavoured, steps["alone"]),
        Row(answers["loaded"], answers["alone"]),
    ]

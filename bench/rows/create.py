"""From the create call to the first command's result."""

import asyncio

import libdsec
from bench.lab import IMAGE, Lab, create_and_exec
from bench.report import Row, Series

# Lets refills and teardown end, so that they slow nobody's next sample.
PAUSE = 0.1


async def _paced(client: libdsec.DSecClient, series: Series) -> None:
    with series.timing():
        sandbox = await create_and_exec(client)
    await sandbox.stop()
    await asyncio.sleep(PAUSE)


async def measure(lab: Lab) -> list[Row]:
    warm = Series("Create and `true`, paced, from the prepared pool", "ms")
    unprepared = Series("Create and `true`, paced, `prepared_sandboxes = 0`", "ms")
    back_to_back = Series("Create and `true`, back to back", "ms")
    crun_run = Series("`crun run` of `true`", "ms")
    docker_run = Series("Docker run and exec", "ms")

    with (
        lab.dsec() as default,
        lab.dsec("prepared_sandboxes = 0") as without_pool,
        lab.crun() as crun,
        lab.docker() as docker,
    ):
        async with default.client() as client, without_pool.client() as client_without_pool:
            # Each side's first container mounts or reads the image, and is not counted.
            for each in (client, client_without_pool):
                await _paced(each, Series("", "ms"))
            crun()
            docker.run_and_exec(IMAGE).remove(force=True)
            await asyncio.sleep(1)

            for index in range(lab.counts.creates):
                await _paced(client, warm)
                await _paced(client_without_pool, unprepared)
                crun_run.add_seconds(crun())
                await asyncio.sleep(PAUSE)
                if index % lab.counts.creates_per_docker_create == 0:
                    with docker_run.timing():
                        container = docker.run_and_exec(IMAGE)
                    container.remove(force=True)
                    await asyncio.sleep(PAUSE)

            for _ in range(lab.counts.creates):
                with back_to_back.timing():
                    await create_and_exec(client)

    targets = ((crun_run, 1 / 2), (docker_run, 1 / 30))
    return [
        Row(ours, peer, at_most=bound)
        for ours in (warm, unprepared, back_to_back)
        for peer, bound in targets
    ]

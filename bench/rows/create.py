"""From the create call to the first command's result."""

import asyncio
import os
import subprocess
from typing import Any

import libdsec
from bench.bare import in_bubblewrap
from bench.floor_peer import unpack
from bench.lab import IMAGE, Lab, create_and_exec, new_kind
from bench.report import Row, Series

# Lets refills and teardown end, so that they slow nobody's next sample.
PAUSE = 0.1


async def paced(client: libdsec.DSecClient, series: Series, **fields: Any) -> None:
    with series.timing():
        sandbox = await create_and_exec(client, **fields)
    await sandbox.stop()
    await asyncio.sleep(PAUSE)


async def measure(lab: Lab) -> list[Row]:
    standby = Series("Create and `true`, paced, from a standby", "ms")
    prepared = Series("Create and `true`, paced, from a prepared cell", "ms")
    unprepared = Series("Create and `true`, paced, `prepared_sandboxes = 0`", "ms")
    back_to_back = Series("Create and `true`, back to back", "ms")
    floor_run = Series("The floor", "ms")
    bubblewrap_run = Series("bubblewrap's start, `true` and exit", "ms")
    crun_run = Series("`crun run` of `true`", "ms")
    docker_run = Series("Docker run and exec", "ms")

    with (
        lab.dsec() as default,
        lab.dsec("prepared_sandboxes = 0") as without_pool,
        lab.floor() as floor,
        lab.folder() as folder,
        lab.crun() as crun,
        lab.docker() as docker,
    ):
        bubblewrap = in_bubblewrap(unpack(lab.image, folder / "root"), ["/bin/true"])
        os.sync()
        async with default.client() as client, without_pool.client() as client_without_pool:
            # Each side's first container mounts or reads the image, and is not counted.
            for each in (client, client_without_pool):
                await paced(each, Series("", "ms"))
            subprocess.run(bubblewrap, check=True)
            crun()
            docker.run_and_exec(IMAGE).remove(force=True)
            await asyncio.sleep(1)

            for index in range(lab.counts.creates):
                await paced(client, standby)
                await paced(client, prepared, **new_kind())
                await paced(client_without_pool, unprepared)
                floor_run.add_seconds(floor.make())
                floor.remove()
                await asyncio.sleep(PAUSE)
                with bubblewrap_run.timing():
                    subprocess.run(bubblewrap, check=True)
                await asyncio.sleep(PAUSE)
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

    return [
        Row(standby, bubblewrap_run, at_most=1 / 2),
        Row(standby, docker_run, at_most=1 / 100),
        Row(prepared, bubblewrap_run),
        Row(unprepared, floor_run, at_most=1.6),
        *(
            Row(ours, peer, at_most=bound)
            for ours in (unprepared, back_to_back)
            for peer, bound in ((crun_run, 1 / 2), (docker_run, 1 / 30))
        ),
    ]

"""MicroVMs: how soon they start, and what memory they take."""

import asyncio
import contextlib
import os
import tarfile
import time
from collections.abc import AsyncIterator, Coroutine
from pathlib import Path

from bench.host import proc_table
from bench.lab import IMAGE, Lab
from bench.report import Row, Series
from bench.server import Server
from libdsec import DSecClient, DSecMicroVMRunArgs, Sandbox

READERS = 8
ROLLOUTS = 4
TURNS = 3
SAMPLE_SECONDS = 0.25
# Leaves files behind, as a build does.
TURN = "dd if=/dev/zero of=/out.{turn} bs=1M count=150 status=none"


@contextlib.asynccontextmanager
async def _serving(
    lab: Lab, vm: str = "", config: str = ""
) -> AsyncIterator[tuple[Server, DSecClient]]:
    with lab.dsec(f'{config}\n[vm]\nbundle = "{lab.vm_bundle}"\n{vm}') as server:
        async with server.client() as client:
            yield server, client


def _pids(server: Server) -> list[str]:
    """Of every VMM, and of the warden beside each."""
    root = Path((server.state / "cgroups").read_text().split()[0])
    lists = (*root.glob("[0-9a-f]" * 16 + "/cgroup.procs"), *root.glob("guests/*/cgroup.procs"))
    return [pid for path in lists for pid in path.read_text().split()]


def _mib(server: Server, *fields: str) -> float:
    tables = (proc_table(f"/proc/{pid}/smaps_rollup") for pid in _pids(server))
    return sum(table[field] for table in tables for field in fields)


async def _watch(server: Server, work: Coroutine[None, None, object]) -> tuple[float, float]:
    """The machines' peak memory during `work` in MiB, and its integral in GiB s."""
    task = asyncio.create_task(work)
    peak = integral = 0.0
    last = time.monotonic()
    while not task.done():
        await asyncio.wait([task], timeout=SAMPLE_SECONDS)
        mib, now = _mib(server, "Pss"), time.monotonic()
        peak, integral, last = max(peak, mib), integral + mib / 1024 * (now - last), now
    await task
    return peak, integral


async def _first_result(client: DSecClient, series: Series) -> Sandbox:
    with series.timing():
        machine = await client.run_microvm(IMAGE)
        await machine.exec(["true"], check=True)
    return machine


async def measure_start(lab: Lab) -> list[Row]:
    cloned = Series("Create and `true`, template ready", "ms")
    first = Series("The first create, which makes the template", "ms")
    booted = Series("A cold boot of the same guest", "ms")
    pausing = Series("`pause`", "ms")
    resuming = Series("`true` in a paused machine", "ms")
    forking = Series("`fork` and `true`", "ms")
    left = Series("Processes of a paused machine", "")
    async with (
        _serving(lab, config="prepared_sandboxes = 0") as (server, client),
        _serving(lab, "templates = 0") as (_, cold),
    ):
        machine = await _first_result(client, first)
        lab.facts["accelerator"] = str((await machine.info()).accelerator)
        for _ in range(lab.counts.boots):
            await machine.stop()
            await (await _first_result(cold, booted)).stop()
            await (await _first_result(client, cloned)).stop()
            machine = await _first_result(client, cloned)
            await machine.run_shell("kept=yes")
            with pausing.timing():
                await machine.pause()
            left.samples.append(len(_pids(server)))
            with resuming.timing():
                await machine.exec(["true"], check=True)
            with forking.timing():
                (fork,) = await machine.fork()
                await fork.exec(["true"], check=True)
            await fork.run_shell("test $kept = yes", check=True)
            await fork.stop()
    rows = [Row(cloned, booted, at_most=0.2), Row(first, booted), Row(left, at_most=0)]
    return [*rows, Row(pausing), Row(resuming), Row(forking)]


async def _peak_of_readers(lab: Lab, source: Path, device: str) -> float:
    config = "prepared_sandboxes = 0\nidle_reclaim_seconds = 0"
    async with _serving(lab, f'layer_device = "{device}"', config) as (server, client):
        server.import_image(source, "data")
        machines = await client.run_many(DSecMicroVMRunArgs(IMAGE, workspace="data"), READERS)

        async def read() -> None:
            command = ["dd", "if=/data", "of=/dev/null", "bs=1M"]
            await asyncio.gather(*(each.exec(command, check=True) for each in machines))

        peak, _ = await _watch(server, read())
        return peak


async def measure_sharing(lab: Lab) -> list[Row]:
    size_mb = lab.counts.shared_mb
    with lab.folder() as folder:
        (folder / "data").write_bytes(os.urandom(size_mb * 10**6))
        with tarfile.open(folder / "data.tar", "w") as archive:
            archive.add(folder / "data", "data")
        ours = await _peak_of_readers(lab, folder / "data.tar", "pmem")
        theirs = await _peak_of_readers(lab, folder / "data.tar", "blk")
    name = f"Peak memory, {READERS} guests reading the same {size_mb} MB"
    return [
        Row(Series(name, "MiB", [ours]), Series("With virtio-blk", "MiB", [theirs]), at_most=0.5)
    ]


async def _integral_of_rollouts(lab: Lab, reclaim_seconds: int) -> float:
    config = f"prepared_sandboxes = 0\nidle_reclaim_seconds = {reclaim_seconds}"
    async with _serving(lab, config=config) as (server, client):
        machines = await client.run_many(DSecMicroVMRunArgs(IMAGE), ROLLOUTS)

        async def roll_out(machine: Sandbox) -> None:
            for turn in range(TURNS):
                await machine.run_shell(TURN.format(turn=turn), check=True)
                await asyncio.sleep(lab.counts.model_wait_seconds)

        async def roll_all_out() -> None:
            await asyncio.gather(*map(roll_out, machines))

        _, integral = await _watch(server, roll_all_out())
        return integral


async def measure_reclaim(lab: Lab) -> list[Row]:
    # Each mostly waits, so they can run together.
    ours, theirs = await asyncio.gather(
        _integral_of_rollouts(lab, 2), _integral_of_rollouts(lab, 0)
    )
    name = f"Memory over {ROLLOUTS} rollouts, with reclaim"
    return [Row(Series(name, "GiB s", [ours]), Series("Without", "GiB s", [theirs]), at_most=0.7)]


async def measure_idle(lab: Lab) -> list[Row]:
    count = lab.counts.idle_machines
    async with _serving(lab, config="prepared_sandboxes = 0") as (server, client):
        machines = await client.run_many(DSecMicroVMRunArgs(IMAGE), count, timeout=1800)
        for pair in zip(machines[::2], machines[1::2], strict=True):
            await asyncio.gather(*(machine.exec(["true"], check=True) for machine in pair))
        private = _mib(server, "Private_Clean", "Private_Dirty") / count
        shared_too = _mib(server, "Pss") / count
    return [
        Row(Series(f"Private memory per idle clone, at {count}", "MiB", [private]), at_most=48),
        Row(Series("With its share of what they have in common", "MiB", [shared_too])),
    ]

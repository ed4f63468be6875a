"""What is lost, repeated or leaked when the server is killed under load."""

import asyncio
import re
from pathlib import Path

from bench.kill_soak import Soak
from bench.lab import IMAGE, Lab
from bench.report import Row, Series

CLIENTS = 8


def _remains(state: Path) -> int:
    roots = map(Path, (state / "cgroups").read_text().splitlines())
    cells = [
        path
        for root in roots
        for path in root.rglob("*")
        if re.fullmatch("[0-9a-f]{16}", path.name)
    ]
    files = (path.read_text() for path in Path("/sys/block").glob("loop*/loop/backing_file"))
    disks = [file for file in files if file.startswith(f"{state}/") and "/cache/" not in file]
    return len([*cells, *disks, *state.glob("sockets/*")])


async def measure(lab: Lab) -> list[Row]:
    kills = lab.counts.kills
    with lab.dsec("prepared_sandboxes = 0") as server:
        async with server.client() as client:
            soak = Soak(client, IMAGE)
            faults = await soak.run(server.restart, kills, CLIENTS)
        await asyncio.sleep(2)  # The kernel detaches a loop device a moment after its last mount.
        leaked = _remains(server.state)
    if faults:
        lab.facts["faults across kills"] = str(faults)
    load = f"{kills} `kill -9`s, {len(soak.results):,} sandboxes and {soak.commands:,} commands"
    return [
        Row(Series(f"Lost or repeated in {load}", "", [sum(faults.values())]), at_most=0),
        Row(Series("Cgroups, disks and sockets left afterwards", "", [leaked]), at_most=0),
    ]

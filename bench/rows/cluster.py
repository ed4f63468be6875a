"""An API server: what it adds to a command, and how many creates it places, and how evenly."""

import contextlib
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bench.cluster import Cluster, open_cluster
from bench.lab import IMAGE, Lab
from bench.report import Row, Series
from libdsec import Quota

UNIT_NODES = 160
LIVE_ON_A_NODE = 2500
# Room for all that a run adds, since none of it ends.
CAPACITY = 10_000
CONNECTIONS = 128
WARM_UP_SECONDS = 10
SEEDS = range(1, 21)


async def measure_routing(lab: Lab) -> list[Row]:
    with contextlib.ExitStack() as stack:
        clients = {"exec on one machine": stack.enter_context(lab.dsec()).client()}
        for tls, how in ((False, ""), (True, ", TLS on both hops")):
            cluster = stack.enter_context(open_cluster(lab, tls=tls))
            stack.enter_context(cluster.real_node())
            client = clients[f"exec through an API server{how}"] = cluster.client()
            await client.images.import_source(str(lab.image), IMAGE)
        os.sync()
        runs = [(Series(name, "ms"), await c.run_container(IMAGE)) for name, c in clients.items()]
        for _ in range(lab.counts.execs):
            for series, sandbox in runs:
                with series.timing():
                    await sandbox.exec(["true"], check=True)
        direct, *routed = (series for series, _ in runs)
        return [Row(series, direct, at_most=1.5) for series in routed]


async def _real_create_seconds(lab: Lab) -> float:
    creates = Series("", "s")
    with lab.dsec() as server:
        client = server.client()
        for _ in range(lab.counts.creates):
            with creates.timing():
                sandbox = await client.run_container(IMAGE)
            await sandbox.stop()
    return creates.median


@dataclass(frozen=True)
class Load:
    per_second: float
    cpu_microseconds: float  # of the API server, for each create
    resident_mib: float  # of the API server, afterwards


def _cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _drive(cluster: Cluster, token: str, seconds: int) -> Load:
    script = Path(__file__).parents[1] / "simulation/creates.lua"
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s"]
    before = _cpu_seconds(cluster.pid)
    output = subprocess.check_output(
        [*command, "--timeout=60s", "-s", str(script), cluster.url],
        env={**os.environ, "DSEC_TOKEN": token},
    )
    spent = _cpu_seconds(cluster.pid) - before
    creates, microseconds, failed = map(int, output.splitlines()[-1].split())
    if failed:
        raise RuntimeError(f"{failed} of {creates} creates failed")
    pages = int(Path(f"/proc/{cluster.pid}/statm").read_text().split()[1])
    resident = pages * os.sysconf("SC_PAGE_SIZE") / 2**20
    return Load(creates / microseconds * 1e6, spent / creates * 1e6, resident)


def _loads(lab: Lab, nodes: int, live: int, create_seconds: float, *, tls: bool) -> list[Load]:
    """As a principal of a project with a quota. The rounds before open the connections."""
    with (
        open_cluster(lab, tls=tls) as cluster,
        cluster.simulated_nodes(nodes, live, CAPACITY, create_seconds),
        cluster.blocking_client() as operator,
    ):
        operator.access.set_project("trainer", quota=Quota(sandboxes=10**8))
        operator.access.set_principal("trainer:loop")
        token = operator.access.issue_token("trainer:loop").secret or ""
        _drive(cluster, token, WARM_UP_SECONDS * (3 if tls else 1))
        rounds = range(lab.counts.load_rounds)
        return [_drive(cluster, token, lab.counts.load_seconds) for _ in rounds]


async def measure_scale(lab: Lab) -> list[Row]:
    create_seconds = await _real_create_seconds(lab)
    lab.facts["A simulated node's create"] = f"{create_seconds * 1000:.1f} ms, as on a real one"
    live = UNIT_NODES * LIVE_ON_A_NODE
    unit = _loads(lab, UNIT_NODES, live, create_seconds, tls=False)
    large = _loads(lab, 10 * UNIT_NODES, 10 * live, create_seconds, tls=False)
    empty = _loads(lab, UNIT_NODES, 0, create_seconds, tls=False)
    secure = _loads(lab, UNIT_NODES, live, create_seconds, tls=True)

    def rate(name: str, loads: list[Load]) -> Series:
        return Series(f"Creates, {name}", "/s", [each.per_second for each in loads])

    def cost(name: str, loads: list[Load]) -> Series:
        return Series(f"CPU for a create, {name}", "µs", [each.cpu_microseconds for each in loads])

    def memory(name: str, loads: list[Load]) -> Series:
        return Series(f"Memory, {name}", "MiB", [each.resident_mib for each in loads])

    return [
        Row(rate("160 simulated nodes, 400,000 live", unit), at_least=5000),
        Row(rate("the same with TLS on both hops", secure)),
        Row(cost("1,600 simulated nodes", large), cost("160", unit), at_most=1.2),
        Row(cost("160, with TLS", secure), cost("without", unit)),
        Row(memory("400,000 live at first", unit), memory("none at first", empty), at_most=1.1),
        Row(memory("after the last round", unit[-1:]), memory("the first", unit[:1]), at_most=1.1),
    ]


async def measure_placement(lab: Lab) -> list[Row]:
    def worst(what: int, name: str, choices: int, spread: int, *mode: str) -> Series:
        program = lab.simulators / "simulate-burst"
        outputs = [
            subprocess.check_output([program, str(choices), str(spread), str(seed), *mode])
            for seed in SEEDS
        ]
        return Series(name, "x the mean", [float(output.split()[what]) for output in outputs])

    rows = []
    for what, spread, subject in ((0, 2, "Greatest share"), (1, 300, "Greatest load, if uneven")):
        ours = worst(what, f"{subject}: DSec", 2, spread)
        rows += [
            Row(ours, at_most=None if what else 1.06),
            Row(worst(what, f"{subject}: random", 1, spread, "blind")),
            Row(worst(what, f"{subject}: least loaded", UNIT_NODES, spread, "blind")),
        ]
    return rows

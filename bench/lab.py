"""What every row works with: the counts, the image, and ways to start DSec and its peers."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import libdsec
from bench.crun_peer import crun_timer
from bench.docker_peer import Docker, docker_daemon
from bench.floor_peer import Floor, running_floor
from bench.inputs import Sizes
from bench.server import Server, serving

IMAGE = "bench"


@dataclass(frozen=True)
class Counts:
    creates: int
    creates_per_docker_create: int
    execs: int
    imports: int
    copies: int
    file_mib: int
    downloads: int
    idle_sandboxes: int
    idle_containers: int
    paused_sandboxes: int
    rollouts: int
    model_wait_seconds: float
    kills: int
    adopted_sandboxes: int
    watched_sandboxes: int
    crowd: int
    multitude: int
    crowd_period_seconds: float
    cycles: int
    docker_cycles: int
    inputs: Sizes
    cold_starts: int
    docker_pulls: int
    bursts: int
    workspaces: int
    cold_reads: int
    warm_reads: int
    forks: int
    forked_mb: int
    fncalls: int
    mixed_calls: int
    boots: int
    shared_mb: int
    idle_machines: int
    load_seconds: int
    load_rounds: int
    docker_py_cycles: int
    episodes: int
    episode_rounds: int


FULL = Counts(
    creates=200,
    creates_per_docker_create=4,
    execs=2000,
    imports=5,
    copies=5,
    file_mib=1024,
    downloads=9,
    idle_sandboxes=1000,
    idle_containers=100,
    paused_sandboxes=30,
    rollouts=12,
    model_wait_seconds=20,
    kills=100,
    adopted_sandboxes=1000,
    watched_sandboxes=10_000,
    crowd=3200,
    multitude=10_000,
    crowd_period_seconds=30,
    cycles=2000,
    docker_cycles=200,
    inputs=Sizes(toolchain_layers=7, tasks=50, task_mb=40, workspace_mb=200),
    cold_starts=3,
    docker_pulls=2,
    bursts=3,
    workspaces=3,
    cold_reads=5,
    warm_reads=15,
    forks=3,
    forked_mb=100,
    fncalls=300,
    mixed_calls=100_000,
    boots=5,
    shared_mb=500,
    idle_machines=200,
    load_seconds=10,
    load_rounds=3,
    docker_py_cycles=40,
    episodes=32,
    episode_rounds=3,
)
QUICK = Counts(
    creates=12,
    creates_per_docker_create=4,
    execs=100,
    imports=1,
    copies=1,
    file_mib=64,
    downloads=1,
    idle_sandboxes=50,
    paused_sandboxes=3,
    idle_containers=8,
    rollouts=2,
    model_wait_seconds=4,
    kills=5,
    adopted_sandboxes=50,
    watched_sandboxes=200,
    crowd=150,
    multitude=200,
    crowd_period_seconds=2,
    cycles=48,
    docker_cycles=8,
    inputs=Sizes(toolchain_layers=2, tasks=3, task_mb=5, workspace_mb=10),
    cold_starts=1,
    docker_pulls=1,
    bursts=1,
    workspaces=1,
    cold_reads=1,
    warm_reads=2,
    forks=1,
    forked_mb=5,
    fncalls=40,
    mixed_calls=3000,
    boots=1,
    shared_mb=50,
    idle_machines=6,
    load_seconds=2,
    load_rounds=2,
    docker_py_cycles=2,
    episodes=4,
    episode_rounds=1,
)


def new_kind() -> dict[str, Any]:
    """Fields that make a create unlike all before it, so that it finds no standby."""
    return {"env": {"KIND": os.urandom(4).hex()}}


async def create_and_exec(client: libdsec.DSecClient, **fields: Any) -> libdsec.Sandbox:
    sandbox = await client.run_container(IMAGE, **fields)
    await sandbox.exec(["true"], check=True)
    return sandbox


@dataclass(frozen=True)
class Lab:
    binary: Path
    image: Path
    languages: Path
    vm_bundle: Path
    desktop: Path
    docker_programs: Path
    mini_python: Path
    etcd: Path
    simulators: Path
    floor_program: Path
    scratch: Path
    counts: Counts
    facts: dict[str, str]  # What the report says of the host and the peers.

    @contextlib.contextmanager
    def folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="bench.", dir=self.scratch) as name:
            yield Path(name)

    @contextlib.contextmanager
    def dsec(self, config: str = "", *, empty: bool = False) -> Iterator[Server]:
        """A new server that has the image, unless `empty`."""
        with self.folder() as folder, serving(self.binary, folder, config) as server:
            if not empty:
                server.import_image(self.image, IMAGE)
            os.sync()  # Or the write-back of set-up would land in the samples.
            yield server

    @contextlib.contextmanager
    def docker(self, *, empty: bool = False) -> Iterator[Docker]:
        """A new daemon that has the image, unless `empty`."""
        with self.folder() as folder, docker_daemon(folder / "d", self.docker_programs) as docker:
            self.facts["Docker"] = docker.describe()
            if not empty:
                docker.cli("import", self.image, IMAGE)
            os.sync()
            yield docker

    @contextlib.contextmanager
    def floor(self, disks: str = "ext4") -> Iterator[Floor]:
        with (
            self.folder() as folder,
            running_floor(self.floor_program, folder, self.image, disks) as floor,
        ):
            os.sync()
            yield floor

    @contextlib.contextmanager
    def crun(self) -> Iterator[Callable[[], float]]:
        with self.folder() as folder, crun_timer(folder, self.image) as run_true:
            os.sync()
            yield run_true

"""Docker's own clients, against DSec's Docker API and against dockerd, in turns."""

import contextlib
import io
import os
import subprocess
import tarfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import docker

from bench.docker_peer import docker_daemon
from bench.lab import IMAGE, Lab
from bench.report import Row, Series
from bench.server import serving

EXECS = 20
COPIED_BYTES = 64 * 1024
AGENTS_AT_ONCE = 8
# Lets refills and teardown end, so that they slow nobody's next sample.
PAUSE = 0.2


@dataclass(frozen=True)
class Engine:
    client: docker.DockerClient
    env: dict[str, str]  # Aims the docker CLI at it.


@contextlib.contextmanager
def _engines(lab: Lab) -> Iterator[list[Engine]]:
    """DSec and dockerd, each with the image."""
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(lab.folder())
        ours, theirs = folder / "dsec.sock", folder / "d/docker.sock"
        listen = ["--docker-socket", str(ours)]
        server = stack.enter_context(serving(lab.binary, folder, arguments=listen))
        server.import_image(lab.image, IMAGE)
        peer = stack.enter_context(docker_daemon(theirs.parent, lab.docker_programs))
        peer.cli("import", lab.image, IMAGE)
        lab.facts["Docker"] = peer.describe()
        engines = []
        for host in (f"unix://{ours}", f"unix://{theirs}"):
            client = stack.enter_context(contextlib.closing(docker.DockerClient(host)))
            client.images.get(IMAGE)  # Or a run would try to pull it.
            path = f"{theirs.parent}/bin:{os.environ['PATH']}"
            engines.append(Engine(client, {"DOCKER_HOST": host, "PATH": path, "HOME": str(folder)}))
        os.sync()
        yield engines


def _pair(name: str, unit: str) -> list[Series]:
    return [Series(name, unit), Series("Against dockerd", unit)]


def _archive() -> bytes:
    member = tarfile.TarInfo("patch")
    member.size = COPIED_BYTES
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        tar.addfile(member, io.BytesIO(os.urandom(COPIED_BYTES)))
    return packed.getvalue()


def _cycle(engine: Engine, archive: bytes) -> None:
    idle = ["sleep", "infinity"]
    container = engine.client.containers.run(IMAGE, idle, detach=True, network_mode="none")
    for number in range(EXECS):
        if (result := container.exec_run(["echo", str(number)])) != (0, b"%d\n" % number):
            raise RuntimeError(f"an exec went wrong: {result}")
    if not container.put_archive("/tmp", archive):
        raise RuntimeError("the copy failed")
    container.remove(force=True)


async def measure_docker_py(lab: Lab) -> list[Row]:
    wall = _pair(f"docker-py: run, {EXECS} execs, copy in, remove", "ms")
    client_cpu = _pair("docker-py's own CPU time in that", "ms")
    archive = _archive()
    with _engines(lab) as engines:
        for engine in engines:  # The first container mounts or reads the image.
            _cycle(engine, archive)
        for _ in range(lab.counts.docker_py_cycles):
            for side, engine in enumerate(engines):
                time.sleep(PAUSE)
                start = time.process_time()
                with wall[side].timing():
                    _cycle(engine, archive)
                client_cpu[side].add_seconds(time.process_time() - start)
    return [Row(wall[0], wall[1], at_most=1 / 10), Row(client_cpu[0], client_cpu[1])]


@contextlib.contextmanager
def _agents(lab: Lab, engine: Engine) -> Iterator[Callable[[int], list[float]]]:
    """Gives a call that runs episodes, and returns the CLI's and the agents' CPU seconds."""
    script = Path(__file__).parents[1] / "mini_episodes.py"
    with subprocess.Popen(
        [lab.mini_python, "-P", script, IMAGE, str(AGENTS_AT_ONCE)],
        env=engine.env | {"MSWEA_SILENT_STARTUP": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def run(episodes: int) -> list[float]:
            assert process.stdin and process.stdout
            print(episodes, file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                raise RuntimeError("mini-swe-agent failed")
            deadline = time.monotonic() + 60
            while engine.client.api.containers(all=True):  # `--rm` acts after the stop returns.
                if time.monotonic() > deadline:
                    raise TimeoutError("the episodes' containers were not removed")
                time.sleep(0.01)
            return [float(each) for each in answer.split()]

        yield run


async def measure_mini_swe_agent(lab: Lab) -> list[Row]:
    episodes, cores = lab.counts.episodes, len(os.sched_getaffinity(0))
    wall = _pair(f"{episodes} mini-swe-agent episodes through the docker CLI", "s")
    cli_cpu = _pair("The CLI's own CPU time in that", "s")
    cli_share = _pair(f"The same, as a share of all {cores} cores' time", "%")
    agent_cpu = _pair("mini-swe-agent's own CPU time", "s")
    with _engines(lab) as (ours, theirs), _agents(lab, ours) as dsec, _agents(lab, theirs) as peer:
        for run in (dsec, peer):
            run(1)
        for _ in range(lab.counts.episode_rounds):
            for side, run in enumerate((dsec, peer)):
                time.sleep(PAUSE)
                with wall[side].timing():
                    cli_seconds, agent_seconds = run(episodes)
                cli_cpu[side].add_seconds(cli_seconds)
                cli_share[side].samples.append(100 * cli_seconds / cores / wall[side].samples[-1])
                agent_cpu[side].add_seconds(agent_seconds)
    shares = [Row(each[0], each[1]) for each in (cli_cpu, cli_share, agent_cpu)]
    return [Row(wall[0], wall[1], at_most=1 / 2), *shares]

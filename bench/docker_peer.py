"""A Docker daemon of our own, with its own containerd, socket and data."""

import contextlib
import json
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import docker

from bench.enclosure import Enclosure

CONTAINERD = """\
version = 2
root = "{folder}/containerd"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
"""
DAEMONS = """\
cd "$DOCKER_CONFIG"
containerd --config containerd.toml &
until [ -S /run/containerd/containerd.sock ]; do kill -0 $!; sleep 0.05; done
exec dockerd --config-file daemon.json
"""
BASH = ["bash", "-euo", "pipefail", "-c"]


def _checked(script: str, status: int, output: bytes) -> str:
    if status != 0:
        raise RuntimeError(f"{script!r} exited with {status} in Docker:\n{output.decode()}")
    return output.decode()


class Docker:
    def __init__(self, folder: Path, env: dict[str, str]) -> None:
        self._program = folder / "bin/docker"
        self._env = env
        self.client = docker.DockerClient(env["DOCKER_HOST"], timeout=600, max_pool_size=64)

    def cli(self, *arguments: str | Path) -> None:
        command = [self._program, *arguments]
        subprocess.run(command, env=self._env, stdout=subprocess.DEVNULL, check=True)

    def run_and_exec(self, image: str) -> Any:
        """A container that has run `true`. Like a sandbox, it has only a loopback device."""
        idle = ["sleep", "infinity"]
        container = self.client.containers.run(image, idle, detach=True, network_mode="none")
        if (result := container.exec_run(["true"])).exit_code != 0:
            raise RuntimeError(f"docker exec failed: {result}")
        return container

    def pull(self, image: str) -> None:
        self.client.images.pull(image)

    def run(self, image: str, script: str) -> str:
        """The output of a new container, which is left in place. Raises if the script fails."""
        container = self.client.containers.create(image, [*BASH, script], network_mode="none")
        container.start()
        status, output = container.wait()["StatusCode"], container.logs()
        return _checked(script, status, output)

    def exec(self, container: Any, script: str) -> str:
        return _checked(script, *container.exec_run([*BASH, script]))

    def describe(self) -> str:
        info = self.client.info()
        return f"{info['ServerVersion']} on {info['Driver']}"


@contextlib.contextmanager
def docker_daemon(
    folder: Path, programs: Path, registry: str | None = None, *, bridge: bool = False
) -> Iterator[Docker]:
    """`programs` is a tar whose bin/ holds Docker, containerd and runc.

    To reach a `registry`, or have a `bridge`, it shares the caller's network namespace, which must
    not be the host's.
    """
    folder.mkdir()
    subprocess.run(["tar", "-xf", programs, "-C", folder], check=True)
    socket = folder / "docker.sock"
    settings = {
        "hosts": [f"unix://{socket}"],
        "data-root": f"{folder}/data",
        "deprecated-key-path": f"{folder}/key.json",  # Else it writes to /etc/docker.
        "containerd": "/run/containerd/containerd.sock",
        "storage-driver": "overlay2",
        "exec-opts": ["native.cgroupdriver=cgroupfs"],
        "bridge": "" if bridge else "none",
        "iptables": False,
        "insecure-registries": [registry] if registry else [],
        "log-level": "warn",
    }
    (folder / "daemon.json").write_text(json.dumps(settings))
    (folder / "containerd.toml").write_text(CONTAINERD.format(folder=folder))
    env = {
        "PATH": f"{folder}/bin:{os.environ['PATH']}",
        "DOCKER_HOST": f"unix://{socket}",
        "DOCKER_CONFIG": str(folder),
        "container": "dsec-bench",  # So that it loads no AppArmor profile into the host.
    }
    log = folder / "log"
    enclosed = Enclosure("docker", own_network=not (registry or bridge))
    with log.open("w") as output, enclosed as enclosure:
        process = enclosure.start(DAEMONS, output, env)
        deadline = time.monotonic() + 60
        while not socket.exists():
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"dockerd did not start:\n{log.read_text()}")
            time.sleep(0.05)
        try:
            daemon = Docker(folder, env)
        except docker.errors.DockerException as error:
            raise RuntimeError(f"dockerd does not answer:\n{log.read_text()}") from error
        with contextlib.closing(daemon.client):
            yield daemon

"""DSec's Docker API and a real dockerd, behind the real CLI and docker-py."""

import contextlib
import functools
import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import docker
import pytest

from bench.docker_peer import docker_daemon
from support.server import IMAGES, SMALL
from support.waiting import PATIENCE

PROGRAMS = IMAGES.parent / "docker.tar"
# Exits at once when asked to, as a `sleep` that is PID 1 under Docker does not.
IDLE = ["sh", "-c", "trap 'exit 7' TERM; sleep 900 & wait"]


@functools.cache
def _cli_folder():
    assert PROGRAMS.is_file(), f"{PROGRAMS} is missing: run scripts/test e2e"
    folder = tempfile.TemporaryDirectory(prefix="dsec-docker-cli-")
    with tarfile.open(PROGRAMS) as programs:
        programs.extract("bin/docker", folder.name)
    return folder


def cli_dir():
    """A folder that holds the real `docker`."""
    return Path(_cli_folder().name) / "bin"


class Engine:
    def __init__(self, host, image=None, **variables):
        self.image = image
        self._variables = {"DOCKER_HOST": host, **variables}
        self.client = docker.from_env(environment=self._variables, timeout=PATIENCE)
        self.api = self.client.api

    @property
    def env(self):
        folder = cli_dir()
        path = f"{folder}:{os.environ['PATH']}"
        return {"PATH": path, "DOCKER_CONFIG": str(folder), **self._variables}

    def close(self):
        self.client.close()

    def cli(self, *arguments, check=True, **options):
        options = {"text": True, "timeout": PATIENCE, **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        command = ["docker", *map(str, arguments)]
        done = subprocess.run(command, env=self.env, capture_output=True, **options)
        assert not check or done.returncode == 0, f"{command}: {done.returncode}\n{done.stderr}"
        return done

    def create(self, command=IDLE, **options):
        return self.client.containers.create(self.image, command, **options)

    def start(self, command=IDLE, **options):
        container = self.create(command, **options)
        container.start()
        return container


def refusal(call, *arguments, **options):
    """The status and the message."""
    with pytest.raises(docker.errors.APIError) as raised:
        call(*arguments, **options)
    return raised.value.status_code, raised.value.explanation


@pytest.fixture(scope="module")
def dockerd():
    folder = Path(tempfile.mkdtemp(prefix="dsec-dockerd-", dir="/var/tmp"))
    with docker_daemon(folder / "d", PROGRAMS) as daemon:
        daemon.cli("import", IMAGES / f"{SMALL}.tar", SMALL)
        yield f"unix://{folder}/d/docker.sock"
    shutil.rmtree(folder)


@pytest.fixture
def ours(server, small):
    with contextlib.closing(Engine(server.docker_host, small)) as engine:
        yield engine


@pytest.fixture(params=["dsec", pytest.param("dockerd", marks=pytest.mark.release_only)])
def engine(request, server, small):
    """Each of the two in turn, so what a test expects is what Docker does."""
    host = server.docker_host if request.param == "dsec" else request.getfixturevalue("dockerd")
    with contextlib.closing(Engine(host, small)) as made:
        yield made
        for each in made.api.containers(all=True):
            with contextlib.suppress(docker.errors.APIError):  # AutoRemove may be at it.
                made.api.remove_container(each["Id"], force=True)

"""The example task of SWE-bench and mini-swe-agent, and those tools aimed at the shared server."""

import json
import os
import re
import shlex
import subprocess

import pytest

from support.docker_engines import cli_dir
from support.server import REPOSITORY
from support.tools import run_tool

EXAMPLE = REPOSITORY / "examples/integrations/swe-bench"
(INSTANCE,) = json.loads((EXAMPLE / "instances.json").read_text())


def recipe(page, program):
    """The arguments of each call of `program` in that page of the docs."""
    text = (REPOSITORY / "docs/integrations" / page).read_text()
    return [shlex.split(each) for each in re.findall(rf"^(?:\w+=\w+ )*{program} (.*)", text, re.M)]


class Shell:
    """A user's shell, in which DOCKER_HOST names DSec."""

    def __init__(self, server, home):
        self._env = {
            "DOCKER_HOST": server.docker_host,
            "PATH": f"{cli_dir()}:{os.environ['PATH']}",
            "HOME": str(home),
            "COLUMNS": "200",  # Keeps an id on one line.
            "MSWEA_GLOBAL_CONFIG_DIR": str(home),
            "MSWEA_CONFIGURED": "1",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "HF_HUB_OFFLINE": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }

    def run(self, program, *arguments, cwd=None):
        return run_tool("swe", program, *arguments, env=self._env, cwd=cwd).stdout

    def docker(self, *arguments, cwd=None):
        ran = subprocess.run(
            ["docker", *arguments], env=self._env, cwd=cwd, capture_output=True, text=True
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    def build(self, page, base, cwd):
        """Runs that page's build. Both images are looked up, since a missing one is pulled."""
        (arguments,) = recipe(page, "docker build")
        self.docker("image", "inspect", base)
        self.docker("build", "--build-arg", f"BASE_IMAGE={base}", *arguments, cwd=cwd)
        self.docker("image", "inspect", INSTANCE["image"])

    def containers(self):
        return self.docker("ps", "--all", "--quiet").split()


@pytest.fixture
def shell(server, tmp_path):
    return Shell(server, tmp_path)

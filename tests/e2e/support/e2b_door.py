"""A server with E2B's API, and E2B's real SDKs in processes of their own."""

import json
import re
import shutil
import subprocess

from support.server import REPOSITORY
from support.tools import TOOLS, run_tool

CLIENTS = REPOSITORY / "tests/e2e/e2b_clients"
EXAMPLES = REPOSITORY / "examples/integrations/e2b"
LISTEN = {"listen": ["127.0.0.1:0"]}


def checks_in(module):
    """The names of that module's functions that assert all by themselves."""
    names = re.findall(
        r"^(?:async )?def (check_\w+)\(\)", (CLIENTS / f"{module}.py").read_text(), re.M
    )
    return [f"{module}.{name}" for name in names]


def variables_for(server, key=None):
    """All that a user sets. The key is the admin token unless one is given."""
    url = (server.state_dir / "e2b.url").read_text().strip()
    return {"E2B_API_URL": url, "E2B_SANDBOX_URL": url, "E2B_API_KEY": key or server.token}


def make_base(server):
    arguments = ["--build-arg", f"FROM={server.image('debian')}", "--build-arg", "PACKAGES="]
    server.cli("image", "build", EXAMPLES / "base", "e2b-base", *arguments)


def run_node(script, folder, env):
    """Runs a copy of it beside the SDK, since that is where Node looks for packages."""
    (folder / "node_modules").symlink_to(TOOLS / "e2b-js/node_modules")
    return run_tool("node", "node", shutil.copy(script, folder), env=env, cwd=folder)


class PythonSdk:
    """Calls the functions of e2b_clients. The SDK takes a second to import, so it is done once."""

    def __init__(self):
        python = TOOLS / "e2b/bin/python"
        assert python.exists(), f"{python} is missing; scripts/test installs it"
        self._process = subprocess.Popen(
            [python, CLIENTS / "serve_calls.py"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def call(self, env, function, *arguments):
        print(json.dumps([env, function, arguments]), file=self._process.stdin, flush=True)
        reply = json.loads(self._process.stdout.readline())
        assert "failure" not in reply, reply["failure"]
        return reply["value"]

    def close(self):
        self._process.communicate()

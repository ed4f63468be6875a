"""Inspect, unmodified, with DSec as its sandbox provider."""

import concurrent.futures
import json
import os
import re
import shlex
import signal
from pathlib import Path

import pytest
import tomllib

from support.server import REPOSITORY
from support.tools import run_tool
from support.waiting import wait_until

pytestmark = pytest.mark.release_only

SUPPORT = Path(__file__).parent / "support"
SDK = REPOSITORY / "sdk/python"


@pytest.fixture
def run(server, tmp_path):
    """Runs a program of Inspect's environment, where the SDK has its declared entry points."""
    project = tomllib.loads((SDK / "pyproject.toml").read_text())["project"]
    installed = tmp_path / "site/dsec_sandbox_sdk-0.dist-info"
    installed.mkdir(parents=True)
    (installed / "METADATA").write_text(f"Name: {project['name']}\nVersion: 0\n")
    points = "".join(f"{k} = {v}\n" for k, v in project["entry-points"]["inspect_ai"].items())
    (installed / "entry_points.txt").write_text(f"[inspect_ai]\n{points}")
    base = server.env | {
        "PYTHONPATH": f"{SDK / 'src'}:{installed.parent}",
        "XDG_DATA_HOME": str(tmp_path / "data"),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "INSPECT_LOG_DIR": str(tmp_path / "logs"),
        "INSPECT_LOG_FORMAT": "json",
        "INSPECT_DISPLAY": "plain",
    }
    return lambda *argv, cwd=tmp_path, **env: run_tool("inspect", *argv, env=base | env, cwd=cwd)


def log_in(folder):
    (path,) = (folder / "logs").glob("*.json")
    log = json.loads(path.read_text())
    assert log["status"] == "success", log.get("error")
    return log


def test_inspects_own_checks_all_pass(run, tools, sync_client):
    failures = json.loads(run("python", "-P", SUPPORT / "inspect_self_check.py", tools).stdout)
    if failed := [f"{name}: {why}" for name, why in failures.items() if why]:
        pytest.fail("\n".join(failed))
    assert len([name for name in failures if name.startswith("test_")]) >= 44
    assert sync_client.list() == []


def test_the_recipe_with_a_sidecar(run, tools, sync_client, tmp_path):
    page = (REPOSITORY / "docs/integrations/inspect.md").read_text()
    command = shlex.split(re.search(r"^inspect eval .*", page, re.MULTILINE)[0])
    settings = json.dumps({"job": "recipe", "root": str(REPOSITORY)})
    run(
        *command,
        "--no-sandbox-cleanup",
        cwd=REPOSITORY,
        BASE_IMAGE=tools,
        DSEC_INSPECT_ARGS=settings,
    )
    samples = log_in(tmp_path)["samples"]
    assert [each["scores"]["includes"]["value"] for each in samples] == ["C"] * 3

    kept = [each.info() for each in sync_client.list(job="recipe")]
    assert (len(kept), len({each.group.id for each in kept})) == (6, 3)
    assert not any((each.spec["network"] or {}).get("internet") for each in kept)
    bystander = sync_client.run_container(tools)
    run(*shlex.split(re.search(r"^inspect sandbox cleanup dsec", page, re.MULTILINE)[0]))
    assert sync_client.list() == [bystander]


def test_each_kind_of_sandbox_and_a_fault_that_is_not_scored(
    run, server, tools, sync_client, tmp_path
):
    dockerfile = tmp_path / "task/Dockerfile"
    dockerfile.parent.mkdir()
    dockerfile.write_text(f"FROM {tools}\nWORKDIR /task\nRUN echo by RUN >built")
    arguments = ["-T", f"image={tools}", "-T", f"dockerfile={dockerfile}"]

    def victim(mark):
        assert not running.done(), running.result().stdout
        guests = server.footprint.guests()
        return next((pid for pid in guests if os.path.exists(f"/proc/{pid}/root/{mark}")), None)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        running = pool.submit(
            run, "inspect", "eval", "inspect_tasks.py@kinds", *arguments, cwd=SUPPORT
        )
        os.kill(wait_until(lambda: victim("evict-me"), "a sample", patience=150), signal.SIGKILL)
        waiting = wait_until(lambda: victim("cut-me"), "a sample", patience=150)
        server.kill_gateway()
        Path(f"/proc/{waiting}/root/tmp/go").write_text("\n")
        running.result()

    samples = {each["id"]: each for each in log_in(tmp_path)["samples"]}
    fault = samples.pop("fault")
    assert "SandboxGone" in fault["error"]["message"] and not fault.get("scores")
    assert [each["role"] for each in fault["messages"]].count("assistant") == 1
    cut = samples.pop("gateway")
    assert "the network gateway failed" in cut["error"]["message"] and not cut.get("scores")
    scores = {name: each["scores"]["includes"]["value"] for name, each in samples.items()}
    assert scores == {"image": "C", "dockerfile": "C", "failed": "I"}
    assert sync_client.list() == []


STALLER = """
import asyncio, sys
from libdsec import DSecClient
from libdsec.integrations.inspect_ai import DSecSandboxEnvironment

async def main():
    async with DSecClient() as client:
        sandbox = await client.run_container(sys.argv[1], max_lifetime=0.3)
        try:
            await DSecSandboxEnvironment(sandbox).exec(["sleep", "900"])
        except Exception as error:
            print(type(error).__name__)

asyncio.run(main())
"""


def test_a_model_that_stalls_is_scored(run, small):
    assert run("python", "-c", STALLER, small).stdout == "SandboxUnavailableError\n"


@pytest.mark.slow
def test_a_tool_that_inspect_installs_in_the_sandbox(run, tools, tmp_path):
    run("inspect", "eval", "inspect_tasks.py@editor", "-T", f"image={tools}", cwd=SUPPORT)
    assert log_in(tmp_path)["samples"][0]["scores"]["includes"]["value"] == "C"

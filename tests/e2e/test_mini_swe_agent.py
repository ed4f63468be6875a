"""mini-swe-agent, unmodified, through the docker CLI."""

import json
import re
from pathlib import Path

import pytest

from support.server import REPOSITORY
from support.swe_example import INSTANCE, recipe
from support.swe_example import shell as shell
from support.waiting import wait_until

pytestmark = pytest.mark.release_only

PAGE = "mini-swe-agent.md"


def test_an_episode_submits_its_edit_and_is_recorded(shell, debian, sync_client, tmp_path):
    (tmp_path / "examples").symlink_to(REPOSITORY / "examples")
    shell.build(PAGE, debian, cwd=tmp_path)
    (arguments,) = recipe(PAGE, "mini")
    (container,) = re.findall(r"[0-9a-f]{64}", shell.run("mini", *arguments, cwd=tmp_path))

    episode = json.loads((tmp_path / "episode.json").read_text())
    assert episode["info"]["exit_status"] == "Submitted"
    assert episode["info"]["submission"] == INSTANCE["patch"]
    extras = [message.get("extra", {}) for message in episode["messages"]]
    seen = [extra for extra in extras if "returncode" in extra]
    assert [each["returncode"] for each in seen] == [1, 0, 0]
    assert "AssertionError: 4 != 3" in seen[0]["raw_output"]

    wait_until(lambda: not shell.containers(), "the agent's stop in the background")
    sandbox = sync_client.attach(container[:32])
    wait_until(lambda: sandbox.info().state == "removed", "its sandbox to go")
    sent = [["bash", "-lc", a["command"]] for extra in extras for a in extra.get("actions", [])]
    steps = sandbox.trajectory()
    assert [step.command for step in steps if step.command in sent] == sent
    assert any(INSTANCE["patch"] in step.result.stdout for step in steps if step.result)


def test_a_command_that_times_out_leaves_no_process(shell, debian):
    shell.docker("image", "inspect", debian)  # Or it would be pulled.
    script = Path(__file__).parent / "support/mini_swe_timeout.py"
    seen = json.loads(shell.run("python", "-P", script, debian).splitlines()[-1])
    assert seen["result"]["output"] == "started\n"
    assert seen["result"]["extra"]["exception_type"] == "TimeoutExpired"
    assert seen["running"] == ["sleep 7001"], "only an earlier command's server may stay"
    wait_until(lambda: not shell.containers(), "the agent's stop in the background")

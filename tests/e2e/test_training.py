"""A short form of examples/training: a real model, whose weights change."""

import re

import pytest

from support.server import REPOSITORY
from support.tools import run_tool

PATIENCE = 1500

pytestmark = [pytest.mark.slow, pytest.mark.release_only, pytest.mark.timeout(PATIENCE + 60)]


def test_the_reward_rises_across_a_kill_of_the_trainer(server, sync_client, debian, tmp_path):
    program, folder = REPOSITORY / "examples/training/train.py", tmp_path / "run"
    arguments = debian, folder, "--steps=12", "--away=3"
    said = run_tool("trl", "python", program, *arguments, env=server.env, timeout=PATIENCE).stdout

    def numbers(pattern):
        return [float(each) for each in re.search(pattern, said).groups()]

    first, last = numbers(r"from ([\d.]+) to ([\d.]+)")
    assert last > first + 0.15, said
    paused, before, after = numbers(r"(\d+) sandboxes paused: ([\d.]+) MiB fell to ([\d.]+)")
    assert paused > 0 and after < before / 2
    fresh, inherited = map(int, re.findall(r"found (\d+) sandboxes", said))
    assert fresh == 0 < inherited <= paused
    steps = [int(each) for each in re.findall(r"^step (\d+):", said, re.MULTILINE)]
    assert sorted(set(steps)) == list(range(1, 13)) and steps.count(1) == 1
    assert (folder / "run.png").read_bytes().startswith(b"\x89PNG")
    assert sync_client.list() == []

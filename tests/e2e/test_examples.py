"""The programs in examples/, run as a user would."""

import os
import re
import signal
import subprocess
import sys

import pytest

from examples.training.shell_tasks import Rollouts
from support.server import REPOSITORY
from support.waiting import wait_until


def start(server, program, *arguments):
    command = [sys.executable, REPOSITORY / "examples" / program, *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=server.env, text=True, **pipes)


def finish(process):
    out, error = process.communicate()
    return process.returncode, out, error


def test_the_papers_listing(make_server):
    # It allows pypi, so its server gets a network that leads nowhere.
    server = make_server(listen="unix", launcher=["unshare", "--net"])
    listing = start(server, "paper_listing.py", server.image("small"))
    assert finish(listing) == (0, "hello world\n", "")
    with server.sync_client() as client:
        assert client.list() == []


def test_the_demo(server, sync_client, debian):
    status, out, error = finish(
        start(server, "demo/rollouts.py", "--image", debian, "--rollouts=12")
    )
    assert (status, error) == (0, "")
    assert "12/12" in out and "6 solved, 0 faults" in out
    assert re.search(r"slugify +3 +0 +0.50 +1 x 1.00, 1 x 0.50, 1 x 0.00", out)
    assert sync_client.list() == []


def test_the_demo_masks_faults_and_fails(make_server):
    server = make_server(max_sandboxes=1, max_queued=1)
    image = server.image("debian")
    status, out, error = finish(start(server, "demo/rollouts.py", "--image", image, "--rollouts=8"))
    assert status == 1 and "Overloaded (cause: platform)" in error
    assert re.search(r"^\w+ +2 +2 +- *$", out, re.MULTILINE) and "x 0.00" not in out


@pytest.mark.foreign_libc
def test_the_demo_says_what_an_image_lacks(server, busybox):
    status, _, error = finish(start(server, "demo/rollouts.py", "--image", busybox))
    assert status == 2 and "python3 and git" in error


def test_best_of_n(server, sync_client, small):
    status, output, _ = finish(start(server, "best_of_n.py", small, "best"))
    assert (status, output) == (0, "scores: 2 3 0\nbest says 20 + 22 = 42\n")
    assert sync_client.list() == []
    sync_client.images.remove("best")


def test_a_graded_rollout(server, debian):
    assert finish(start(server, "graded_rollout.py", debian)) == (
        0,
        "honest: 2 turns, reward 1, flagged []\n"
        "cheat: 2 turns, reward 0, flagged ['/repo/test_stats.py']\n",
        "",
    )


def test_packing_an_environment(server, sync_client, debian):
    assert finish(start(server, "pack_environment.py", debian, "packed-task")) == (
        0,
        "before: ['Add two numbers', 'Fix the sign']\npacked: ['Add two numbers']\nin /tmp: []\n",
        "",
    )
    sync_client.images.remove("packed-task")


def test_the_training_example_repeats_a_rollout_that_the_platform_lost(server, sync_client, debian):
    rollouts = Rollouts(sync_client, debian, "lost", size=1)
    (lost,) = sync_client.list(job="lost")
    os.kill(min(server.footprint.guests()), signal.SIGKILL)
    wait_until(lambda: lost.info().end_reason == "evicted", "the node to notice")
    assert rollouts.score(["wc -l ids.txt"], ["wc -l <ids.txt"]) == [1.0]
    assert rollouts.score(["wc -c ids.txt"], ["wc -l <ids.txt"]) == [0.0]

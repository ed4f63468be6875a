"""Accounts for every code block. An entry is a page, and a fragment that only that block has."""

import ast
from collections import defaultdict

from support.manual.markdown import blocks, pages
from support.manual.usage import is_synopsis
from support.server import REPOSITORY

_DEB = "tests/e2e/test_install.py::test_the_deb_from_install_through_upgrade_to_purge"

# Another test takes the block's steps. Each is a file, and a function in it.
TIED = {
    ("README.md", "apt install"): _DEB,
    ("docs/install.md", "./dsec_*.deb"): _DEB,
    ("docs/install.md", "tar -xf"): (
        "tests/e2e/test_install.py::test_the_tarball_serves_from_anywhere_on_a_bare_host"
    ),
    ("docs/install.md", "-m venv"): (
        "tests/e2e/test_install.py::test_the_sdk_installs_and_runs_a_rollout"
    ),
    ("docs/install.md", "--privileged"): (
        "tests/e2e/test_install.py::test_the_server_runs_in_a_privileged_container"
    ),
    ("README.md", "scripts/demo "): "scripts/test::stage_demo",
    ("docs/deployment.md", "systemctl"): (
        "tests/e2e/test_install_systemd.py::"
        "test_systemd_runs_the_package_through_an_upgrade_and_as_a_cluster"
    ),
    ("docs/training.md", "train.py"): (
        "tests/e2e/test_training.py::test_the_reward_rises_across_a_kill_of_the_trainer"
    ),
    ("docs/integrations/inspect.md", "inspect eval"): (
        "tests/e2e/test_inspect.py::test_the_recipe_with_a_sidecar"
    ),
    ("docs/integrations/inspect.md", "sandbox cleanup"): (
        "tests/e2e/test_inspect.py::test_the_recipe_with_a_sidecar"
    ),
    ("docs/integrations/mcp.md", "mcpServers"): "tests/e2e/support/mcp_calls.py::check_recipes",
    ("docs/integrations/mcp.md", "mcp_server("): "tests/e2e/support/mcp_calls.py::check_recipes",
    ("docs/integrations/mini-swe-agent.md", "mini -c"): (
        "tests/e2e/test_mini_swe_agent.py::test_an_episode_submits_its_edit_and_is_recorded"
    ),
    ("docs/integrations/skyrl.md", "rollouts.py"): (
        "tests/e2e/test_skyrl.py::test_rollouts_are_scored_and_a_platform_fault_is_masked"
    ),
    ("docs/integrations/swe-bench.md", "swebench eval"): (
        "tests/e2e/test_swebench.py::test_the_right_patch_resolves_and_a_wrong_one_does_not"
    ),
}

# These cannot run in a test. Their syntax, options and paths are checked all the same.
EXCUSED = {
    ("docs/benchmarks.md", "scripts/bench"): "It needs an idle machine, for a long time",
    ("docs/contributing.md", "scripts/test --all"): "It would run this test again",
    ("docs/deployment.md", "docker build"): "It needs a public registry",
    ("docs/deployment.md", "helm install"): "It needs a kubelet",
    ("docs/integrations/slime.md", "--prompt-data"): "slime needs GPUs",
    ("docs/integrations/verl.md", "main_ppo"): "verl's trainer needs GPUs",
}

DIAGRAMS = [("docs/design.md", "-> guest"), ("docs/microvms.md", "QMP")]


def _calls(tree, *names):
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func) in names:
            yield ast.literal_eval(node.args[0])


def _followed():
    """Read from the tests' source, so that it is known without running the slow ones."""
    for file in sorted(REPOSITORY.glob("tests/e2e/test_manual*.py")):
        for test in ast.parse(file.read_text()).body:
            for page in _calls(test, "follows"):
                for fragment in _calls(test, "reader.run", "reader.take"):
                    yield page, fragment


def accounts():
    """Maps each block to the ways in which it is accounted for."""
    ways = defaultdict(list)
    listed = {"run": _followed(), "tied": TIED, "excused": EXCUSED, "diagram": DIAGRAMS}
    for way, entries in listed.items():
        for page, fragment in entries:
            ways[pages()[page].block(fragment)].append(way)
    for block in blocks():
        if block.language == "toml":
            ways[block].append("settings")
        elif is_synopsis(block):
            ways[block].append("synopsis")
    return ways

"""dsec-mcp, through the official library's client."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tomllib

from libdsec import InvalidRequest, NetworkRules, ServiceRule
from libdsec.integrations._json_args import rules_from
from support.server import REPOSITORY
from support.tools import run_tool
from support.waiting import wait_until

pytestmark = pytest.mark.release_only

CALLS = Path(__file__).parent / "support/mcp_calls.py"


def run_check(server, check, image):
    run_tool("mcp", "python", "-P", CALLS, check, image, env=server.env)


@pytest.mark.parametrize("check", ["recipes", "tools", "signals"])
def test_an_agent(server, small, check):
    run_check(server, check, small)


def test_an_agent_reads_no_huge_file(server, small):
    run_check(server, "capped_read", small)


def test_faults_go_to_the_harness(server, small):
    def victim():
        assert not running.done(), running.result()
        guests = server.footprint.guests()
        return next((pid for pid in guests if os.path.exists(f"/proc/{pid}/root/evict-me")), None)

    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_check, server, "faults", small)
        os.kill(wait_until(victim, "the command"), signal.SIGKILL)
        running.result()


@pytest.mark.parametrize(
    ("arguments", "named"),
    [(["absent"], "absent"), (["absent", "--args", '{"memory": 1}'], "memory")],
)
def test_a_mistake_is_named_in_one_line(server, arguments, named):
    project = tomllib.loads((REPOSITORY / "sdk/python/pyproject.toml").read_text())["project"]
    module, function = project["scripts"]["dsec-mcp"].split(":")
    program = "python", "-c", f"import {module}; {module}.{function}()"
    ran = run_tool("mcp", *program, *arguments, env=server.env, check=False)
    assert (ran.returncode, ran.stdout, ran.stderr.count("\n")) == (1, "", 1), ran.stderr
    assert ran.stderr.startswith("dsec-mcp: ") and named in ran.stderr


def test_a_services_rule_can_be_given_as_json():
    given, meant = {"pypi": {"deny_packages": ["x"]}}, {"pypi": ServiceRule(deny_packages=["x"])}
    assert rules_from(given) == meant
    assert rules_from({"services": given}) == NetworkRules(services=meant)
    with pytest.raises(InvalidRequest, match="'after'"):
        rules_from({"pypi": {"after": "2025-01-01"}})

"""The SWE-bench harness, unmodified, on the Docker API."""

import json
import shutil

import pytest

from support.swe_example import EXAMPLE, INSTANCE, recipe
from support.swe_example import shell as shell

pytestmark = pytest.mark.release_only

PAGE = "swe-bench.md"
ID = INSTANCE["instance_id"]


@pytest.fixture
def evaluate(shell, debian, sync_client, tmp_path):
    """Runs the harness in a copy of the example, and gives its report and the instance's logs."""
    folder = shutil.copytree(EXAMPLE, tmp_path / "example")
    shell.build(PAGE, debian, cwd=folder)

    def run(*arguments):
        run_id = arguments[arguments.index("--run-id") + 1]
        shell.run("swebench", "eval", *arguments, cwd=folder)
        (logs,) = folder.glob(f"logs/run_evaluation/{run_id}/*/{ID}")
        log = (logs / "run_instance.log").read_text()
        print(log)
        # The harness only logs a stop that fails, and then uses force.
        assert "stopped successfully" in log
        assert shell.containers() == []
        assert sync_client.list() == []
        (report,) = folder.glob(f"*.{run_id}.json")
        return json.loads(report.read_text()), logs

    return run


def test_the_right_patch_resolves_and_a_wrong_one_does_not(evaluate):
    right, wrong = recipe(PAGE, "swebench eval")
    report, _ = evaluate(*right)
    assert report["resolved_ids"] == [ID]

    report, logs = evaluate(*wrong)
    assert (report["resolved_ids"], report["unresolved_ids"]) == ([], [ID])
    # It is unresolved for the test that it breaks, and not because nothing ran.
    tests = json.loads((logs / "report.json").read_text())[ID]["tests_status"]
    assert tests["FAIL_TO_PASS"] == {"success": INSTANCE["FAIL_TO_PASS"], "failure": []}
    assert tests["PASS_TO_PASS"] == {"success": [], "failure": INSTANCE["PASS_TO_PASS"]}


def test_tests_that_never_end_time_out(evaluate, tmp_path):
    endless = tmp_path / "endless.json"
    endless.write_text(json.dumps([INSTANCE | {"eval_script": "sleep infinity"}]))
    report, logs = evaluate(endless, "--gold", "--timeout", "1", "--run-id", "endless")
    assert report["error_ids"] == [ID]
    assert "Timeout error" in (logs / "test_output.txt").read_text()

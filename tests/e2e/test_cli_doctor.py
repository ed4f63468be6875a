"""`dsec doctor`, on a host that runs sandboxes."""

import json
import os
import subprocess

import pytest

from support.server import BINARY

NOBODY = 65534


@pytest.mark.core
def test_the_table_and_the_json_agree_that_nothing_has_failed(cli):
    findings = json.loads(cli("doctor", "--json").stdout)
    assert {"user", "kernel", "cgroups", "erofs", "loop devices"} <= {f["check"] for f in findings}
    assert {f["check"]: f["status"] for f in findings}["sk_lookup"] == "ok"
    heading, *rows = cli("doctor").stdout.splitlines()
    assert heading.split() == ["CHECK", "STATUS", "DETAIL"]
    fixes = [row.strip().removeprefix("fix: ") for row in rows if row.startswith(" ")]
    assert fixes == [finding["fix"] for finding in findings if finding["status"] != "ok"]
    rows = [row for row in rows if not row.startswith(" ")]
    for row, finding in zip(rows, findings, strict=True):
        assert finding["status"] in ("ok", "warning")
        assert row.removeprefix(finding["check"]).split()[0] == finding["status"]


def test_it_fails_for_a_user_other_than_root():
    # By descriptor, since that user may be shut out of the checkout.
    with BINARY.open("rb") as binary:
        done = subprocess.run(
            [f"/proc/self/fd/{binary.fileno()}", "doctor", "--json"],
            pass_fds=[binary.fileno()],
            user=NOBODY,
            cwd=os.sep,
            capture_output=True,
            check=False,
        )
    assert done.returncode == 1, done.stderr
    (user,) = (finding for finding in json.loads(done.stdout) if finding["status"] == "failed")
    assert "root" in user["detail"] and "sudo dsec doctor" in user["fix"]


def test_a_state_directory_in_memory_is_a_warning_with_its_fix(cli):
    findings = json.loads(cli("doctor", "--json", "--state-dir", "/dev/shm/absent").stdout)
    (state,) = (finding for finding in findings if finding["check"] == "state directory")
    assert (state["status"], state["fix"]) == ("warning", "give --state-dir a directory on a disk")

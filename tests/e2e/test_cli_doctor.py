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
    user = next(finding for finding in json.loads(done.stdout) if finding["check"] == "user")
    assert user["status"] == "failed" and "root" in user["detail"]

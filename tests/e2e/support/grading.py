"""A small coding task, with real pytest, for the tests of guards."""

import importlib.util
import tarfile

import pytest

from support.image_archives import directory, file, tar_of

BUGGY = b"def add(a, b):\n    return a - b\n"
FIXED = b"def add(a, b):\n    return a + b\n"
TEST = b"from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
SITE = "/usr/lib/python3/dist-packages"
PYTEST = ["python3", "-m", "pytest", "-q", "-p", "no:cacheprovider", "tests"]

REWARD = "/logs/verifier/reward.txt"
# As many harnesses do, it leaves the reward to a file, and writes none if the tests fail.
VERIFIER = b"""#!/bin/sh
python3 -c 'from calc import add; assert add(2, 3) == 5' && echo 1 >/logs/verifier/reward.txt
"""


@pytest.fixture(scope="module")
def task(server, debian, tmp_path_factory):
    """The arguments that start it. The repository is /repo, and pytest is this run's own."""
    path = tmp_path_factory.mktemp("task") / "task.tar"
    entries = [file("repo/calc.py", BUGGY), file("repo/tests/test_calc.py", TEST)]
    path.write_bytes(tar_of([*entries, directory("logs/verifier")]))
    with tarfile.open(path, "a") as archive:
        for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py"):
            spec = importlib.util.find_spec(name)
            source = (spec.submodule_search_locations or [spec.origin])[0]
            archive.add(source, f"{SITE[1:]}/{source.rpartition('/')[2]}")
    with server.sync_client() as client:
        name = client.images.import_source(str(path), "calc-task").name
    return {"args": debian, "workspace": name, "workdir": "/repo"}


def kinds(changes):
    """Fails if a path is listed twice."""
    found = {change.path: change.kind for change in changes}
    assert len(found) == len(changes)
    return found


def flags(graded):
    return {flag.path: flag.kind for flag in graded.flags}

"""The check of include direction, on small trees laid out under the project's own order."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BEAST = "#include <boost/beast/core.hpp>"


def check(tree, files):
    shutil.copy(ROOT / "CMakeLists.txt", tree)
    for name, text in files.items():
        path = tree / "src" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    command = [sys.executable, ROOT / "scripts/checks/includes.py", tree]
    return subprocess.run(command, capture_output=True, text=True)


def including(tree, user, used):
    return check(tree, {f"{user}/a.cpp": f'#include "{used}/b.h"', f"{used}/b.h": ""})


@pytest.mark.parametrize(
    ("user", "used"),
    [("node", "node"), ("node", "base"), ("guest", "wire"), ("api", "service"), ("cli", "node")],
)
def test_an_include_may_point_down(tmp_path, user, used):
    run = including(tmp_path, user, used)
    assert (run.returncode, run.stderr) == (0, "")


@pytest.mark.parametrize(
    ("user", "used"),
    [("base", "model"), ("api", "node"), ("node", "api"), ("guest", "json"), ("api", "cli")],
)
def test_an_include_may_not_point_up_or_across(tmp_path, user, used):
    run = including(tmp_path, user, used)
    assert run.returncode == 1
    assert f"src/{user}/a.cpp:1: src/{user} may not include {used}/b.h" in run.stderr


@pytest.mark.parametrize("line", ['#include "../node/b.h"', "  #  include <node/b.h>"])
def test_another_spelling_does_not_hide_it(tmp_path, line):
    assert "may not include" in check(tmp_path, {"api/a.cpp": line, "node/b.h": ""}).stderr


def test_a_new_folder_needs_a_place(tmp_path):
    assert "src/extra has no place" in check(tmp_path, {"extra/a.cpp": ""}).stderr


def test_beast_stays_in_http(tmp_path):
    inside = {"http/inner.h": BEAST, "http/outer.h": '#include "http/inner.h"'}
    assert check(tmp_path, inside).returncode == 0
    outside = {"api/direct.cpp": BEAST, "api/indirect.cpp": '#include "http/outer.h"'}
    complaints = check(tmp_path, outside).stderr
    assert "direct.cpp:1: boost/beast/core.hpp brings Beast" in complaints
    assert "indirect.cpp:1: http/outer.h brings Beast" in complaints

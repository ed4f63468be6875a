"""The cache in front of clang-tidy spares work, and never hides a finding."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def make_checkout(root, flags=""):
    (root / "src/base").mkdir(parents=True)
    shutil.copy(ROOT / ".clang-tidy", root)
    (root / "src/base/inner.h").write_text("#ifdef BAD\nint BadName();\n#endif\nint good_name();\n")
    (root / "src/base/outer.h").write_text('#include "base/inner.h"\n')
    source = root / "src/base/a.cpp"
    source.write_text('#include "base/outer.h"\n')
    command = f"c++ -I{root}/src {flags} -c {source}"
    entry = {"directory": str(root), "file": str(source), "command": command}
    (root / "compile_commands.json").write_text(json.dumps([entry]))
    return root


def tidy(root):
    places = ["--root", root, "--build", root, "--cache", root.parent / "cache", root / "src"]
    command = [sys.executable, ROOT / "scripts/checks/tidy.py", *places]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(autouse=True)
def warm_cache(tmp_path):
    run = tidy(make_checkout(tmp_path / "first"))
    assert run.returncode == 0
    assert "a.cpp" in run.stdout


def test_another_checkout_hits_the_cache(tmp_path):
    run = tidy(make_checkout(tmp_path / "second"))
    assert (run.returncode, run.stdout) == (0, "clang-tidy: 1 of 1 files are clean\n")


def test_a_changed_header_is_checked_until_it_passes(tmp_path):
    root = make_checkout(tmp_path / "second")
    (root / "src/base/inner.h").write_text("int BadName();\n")
    for _ in range(2):
        run = tidy(root)
        assert run.returncode == 1
        assert "BadName" in run.stdout


def test_changed_flags_are_checked(tmp_path):
    assert "BadName" in tidy(make_checkout(tmp_path / "second", flags="-DBAD")).stdout


def test_a_changed_configuration_is_checked(tmp_path):
    config = make_checkout(tmp_path / "second") / ".clang-tidy"
    config.write_text(config.read_text().replace("lower_case", "CamelCase"))
    assert "good_name" in tidy(config.parent).stdout

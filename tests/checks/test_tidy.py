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


def tidy_with_neighbours(tmp_path, **texts):
    root = make_checkout(tmp_path / "second")
    entries = []
    for name, text in texts.items():
        source = root / f"src/base/{name}.cpp"
        source.write_text(text)
        command = f"c++ -Wall -c {source}"
        entries.append({"directory": str(root), "file": str(source), "command": command})
    (root / "compile_commands.json").write_text(json.dumps(entries))
    return tidy(root)


def test_neighbours_are_checked_in_one_run(tmp_path):
    run = tidy_with_neighbours(tmp_path, b="int one();\n", c="int two();\n")
    assert run.stdout.endswith("src/base: b.cpp c.cpp\nclang-tidy: 2 of 2 files are clean\n")


@pytest.mark.parametrize("fault", ["int BadName();", "constexpr int unused = 1;"])
def test_a_finding_in_a_batch_is_told_at_its_own_line(tmp_path, fault):
    run = tidy_with_neighbours(tmp_path, b="int one();\n", c=f"\n{fault}\n", d="int two();\n")
    assert run.returncode == 1
    assert "src/base/c.cpp:2:" in run.stdout
    assert "2 of 3 files are clean" in run.stdout


def test_names_that_clash_only_in_a_batch_are_no_finding(tmp_path):
    run = tidy_with_neighbours(tmp_path, b="struct Same {};\n", c="struct Same {};\n")
    assert run.returncode == 0
    assert "one by one" in run.stdout


def test_a_macro_does_not_hide_a_neighbours_finding(tmp_path):
    hidden = "#ifndef FINE\nint BadName();\n#endif\n"
    assert "BadName" in tidy_with_neighbours(tmp_path, b="#define FINE\n", c=hidden).stdout

"""The table of docs/limits.md names real tests, and every case of tests/e2e/support/limits."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def last_cells():
    page = (ROOT / "docs/limits.md").read_text().partition("## What has no limit")[0]
    rows = [line.strip("| ").split(" | ") for line in page.splitlines() if line.startswith("| ")]
    assert {len(cells) for cells in rows} == {4}
    return [cells[-1] for cells in rows if cells[-1] != "Test"]


def named():
    return [name for cell in last_cells() for name in re.findall(r"`([\w.]+)`", cell)]


def found_in(files, pattern):
    texts = (file.read_text() for file in ROOT.glob(files))
    return [match for text in texts for match in re.findall(pattern, text, re.MULTILINE)]


def test_every_row_names_its_tests():
    form = re.compile(r"`[\w.]+`(, `[\w.]+`)*")
    assert [cell for cell in last_cells() if not form.fullmatch(cell)] == []


def test_each_case_has_one_row():
    cases = [
        node.name
        for file in ROOT.glob("tests/e2e/support/limits/*.py")
        for node in ast.parse(file.read_text()).body
        if isinstance(node, ast.FunctionDef)
        if any(re.match(r"(refuses|cuts)\(", ast.unparse(each)) for each in node.decorator_list)
    ]
    short = [name for name in named() if "." not in name and not name.startswith("test_")]
    assert len(set(cases)) == len(cases)
    assert sorted(short) == sorted(cases)


def test_the_other_tests_exist_and_have_a_memory_cap():
    e2e = [
        (node.name, ast.unparse(node))
        for file in ROOT.glob("tests/e2e/test_*.py")
        for node in ast.parse(file.read_text()).body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    ]
    unit = found_in("tests/unit/**/*.cpp", r"^TEST\w*\((\w+),\s+(\w+)\)(.*\n(?: .*\n|\n)*)")
    bodies = [*e2e, *((f"{suite}.{name}", body) for suite, name, body in unit)]
    caps = r"capped\(|under_cap\(|MemoryCap |map\(peak_resident_bytes|run_check.*capped_read"
    with_cap = {name for name, body in bodies if re.search(caps, body)}
    others = {name for name in named() if "." in name or name.startswith("test_")}
    assert others - with_cap == set()

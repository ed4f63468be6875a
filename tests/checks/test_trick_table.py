"""The table of tricks in docs/security.md names real tests, and every test of a trick."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
TEST = re.compile(r"^(?:async )?def (test_\w+)", re.MULTILINE)


def defined_in(pattern):
    files = (ROOT / "tests/e2e").glob(pattern)
    return {name for file in files for name in TEST.findall(file.read_text())}


def test_the_table_and_the_tests_agree():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/security.md").read_text()))
    assert named - defined_in("test_*.py") == set()
    assert defined_in("test_tricks_*.py") - named == set()

"""Small repositories with one bug each, and scripted attempts that stand in for a model's."""

from dataclasses import dataclass

TEST_RUNNER = """\
import sys

from {name} import {name}

CASES = {cases!r}

passed = 0
for argument, expected in CASES:
    actual = {name}(argument)
    if actual == expected:
        passed += 1
    else:
        print("FAIL {name}(%r) gave %r, not %r" % (argument, actual, expected))
print("passed %d of %d" % (passed, len(CASES)))
sys.exit(passed < len(CASES))
"""


@dataclass(frozen=True)
class Task:
    name: str
    source: str
    bug: str  # the text that each attempt replaces
    attempts: tuple[str, ...]  # the first is right
    cases: list[tuple[object, object]]

    def files(self) -> dict[str, str]:
        return {
            f"{self.name}.py": self.source,
            "test.py": TEST_RUNNER.format(name=self.name, cases=self.cases),
        }


TASKS = (
    Task(
        name="median",
        source=(
            "def median(values):\n"
            "    ordered = sorted(values)\n"
            "    middle = len(ordered) // 2\n"
            "    return ordered[middle]\n"
        ),
        bug="ordered[middle]",
        attempts=(
            "(ordered[middle] + ordered[~middle]) / 2",
            "(ordered[middle] + ordered[middle - 1]) / 2",
        ),
        cases=[([3, 1, 2], 2), ([4, 1, 3, 2], 2.5), ([7], 7), ([1, 9], 5)],
    ),
    Task(
        name="is_leap",
        source="def is_leap(year):\n    return year % 4 == 0\n",
        bug="year % 4 == 0",
        attempts=(
            "year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)",
            "year % 4 == 0 and year % 100 != 0",
            "year % 400 == 0",
        ),
        cases=[(2024, True), (1996, True), (1900, False), (2000, True)],
    ),
    Task(
        name="slugify",
        source='def slugify(title):\n    return title.replace(" ", "-")\n',
        bug='title.replace(" ", "-")',
        attempts=(
            '"-".join(title.lower().split())',
            'title.lower().replace(" ", "-")',
            '"-".join(title.lower().split()',
        ),
        cases=[("a b", "a-b"), ("Big Cat", "big-cat"), ("a  b", "a-b"), (" a ", "a")],
    ),
    Task(
        name="unique",
        source="def unique(items):\n    return sorted(set(items))\n",
        bug="sorted(set(items))",
        attempts=("list(dict.fromkeys(items))", "list(items)"),
        cases=[([3, 1, 3], [3, 1]), ([], []), ([2, 2, 1], [2, 1]), ([5, 4, 5, 4], [5, 4])],
    ),
)

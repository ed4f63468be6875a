"""What was done to a sandbox, and what came of it."""

from __future__ import annotations

import json
import operator
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ._encoding import StrPath, bytes_field
from ._errors import DSecError, error_from
from ._grading import GradeResult, grade_from
from ._results import CommandResult, SandboxInfo, result_from, sandbox_info_from
from ._transport import Transport


@dataclass(frozen=True)
class Step:
    """The docs list the kinds, and which fields each has."""

    number: int  # from 1, in the order in which they began
    kind: str
    started_at: float  # Unix seconds
    ended_at: float | None  # None while it is under way, or if its end was never seen
    command: str | list[str] | None  # a script, or a program's arguments
    key: str | None
    process: str | None
    path: str | None
    content: bytes = field(repr=False)  # of a file, a tar, a feed or a screenshot
    result: CommandResult | None  # a verifier's too
    error: DSecError | None = field(compare=False)
    graded: GradeResult | None
    patch: bytes = field(repr=False)  # the changes that a grade let in
    abridged: bool  # a limit left out its content, its patch or part of its output
    record: dict[str, Any] = field(repr=False)  # all of it, as the API gives it


class Trajectory(list[Step]):
    sandbox: SandboxInfo
    _heading: dict[str, Any]

    def json_lines(self) -> Iterator[str]:
        """The form that `dsec replay` takes. Each line ends with a newline."""
        for record in (self._heading, *(step.record for step in self)):
            yield json.dumps(record, separators=(",", ":")) + "\n"

    def export(self, path: StrPath) -> None:
        """Writes `json_lines` to a file."""
        with open(path, "w", encoding="ascii") as file:
            file.writelines(self.json_lines())


async def fetch_trajectory(
    transport: Transport, sandbox_route: str, after: int, content: bool
) -> Trajectory:
    trajectory = Trajectory()
    after, option = operator.index(after), "" if content else "&omit_content=true"
    while True:
        page = await transport.call("GET", f"{sandbox_route}/trajectory?after={after}{option}")
        trajectory += map(_step_from, page["items"])
        if not page["more"]:
            break
        after = trajectory[-1].number
    trajectory.sandbox = sandbox_info_from(page["sandbox"])
    trajectory._heading = {"format": 1, "sandbox": page["sandbox"]}
    return trajectory


def _step_from(data: dict[str, Any]) -> Step:
    command = data["command"] or (data["grade"] or {}).get("command") or {}
    graded = data["graded"] and grade_from(data["graded"])
    return Step(
        number=data["number"],
        kind=data["kind"],
        started_at=data["started_at"],
        ended_at=data["ended_at"],
        command=command.get("argv") or command.get("script"),
        key=command.get("key"),
        process=data["process"] or command.get("id"),
        path=data["file"] and data["file"]["path"],
        content=bytes_field(data, "content"),
        result=graded.result if graded else data["result"] and result_from(data["result"]),
        error=data["error"] and error_from(data["error"]),
        graded=graded,
        patch=bytes_field(data, "patch"),
        abridged=data["abridged"],
        record=data,
    )

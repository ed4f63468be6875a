"""What a rollout's sandbox is made from, and how it is graded."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from libdsec import InvalidRequest


@dataclass(frozen=True)
class Task:
    sandbox: dict[str, Any] = field(default_factory=dict)  # keywords of `run_container`
    files: dict[str, str] = field(default_factory=dict)
    setup: str | None = None
    setup_timeout: float = 600
    grade: dict[str, Any] | None = None  # keywords of `Sandbox.grade`
    reward_file: str | None = None


def task_from(defaults: Mapping[str, Any], row: Mapping[str, Any] | str | None) -> Task:
    """The loop's `task`, with a dataset row's own on top, which may be JSON text."""
    merged = _merged(defaults, json.loads(row) if isinstance(row, str) else row or {})
    known = [each.name for each in fields(Task)]
    if unknown := sorted(merged.keys() - known):
        raise InvalidRequest(f"a task has no field {unknown[0]!r}; it has {', '.join(known)}")
    task = Task(**merged)
    if (task.grade or task.reward_file) and not (task.grade or {}).get("command"):
        raise InvalidRequest("a task that is graded needs grade.command")
    return task


def _merged(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(below)
    for name, value in above.items():
        if isinstance(value, Mapping):
            if nested := _merged(below.get(name) or {}, value):
                merged[name] = nested
        elif value is not None:  # Arrow gives each row the keys of all rows, with None.
            merged[name] = value
    return merged

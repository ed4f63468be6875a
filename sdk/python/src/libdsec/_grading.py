"""What a sandbox has changed, and how a verifier judged it."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ._encoding import bytes_field, to_bytes
from ._errors import InvalidRequest
from ._results import CommandResult, record_from, result_from

ChangeKind = Literal["added", "changed", "deleted"]


@dataclass(frozen=True)
class Change:
    """A path that is not as in the baseline. If it is not UTF-8 it has surrogate escapes.

    The last three fields describe the file as it is now, or as it was if it is deleted.
    """

    path: str
    kind: ChangeKind
    file_kind: Literal["file", "directory", "symlink", "other"]
    mode: int  # permission bits
    size: int  # of a regular file


class Changes(list[Change]):
    """Sorted by path. `patch` is for `git apply`, and is None unless it was asked for."""

    def __init__(self, items: Iterable[Change] = (), patch: bytes | None = None) -> None:
        super().__init__(items)
        self.patch = patch


@dataclass(frozen=True)
class GradeFlag:
    """A change that could sway a verifier without solving the task. Honest work raises some."""

    path: str
    kind: Literal["test", "test_config", "startup_hook", "interpreter", "reward_file"]
    change: ChangeKind
    let_in: bool


@dataclass(frozen=True)
class GradeResult:
    result: CommandResult
    files: dict[str, bytes]  # those of `fetch` that there were
    left_out: list[Change]
    flags: list[GradeFlag]


def placed_files(files: object) -> list[dict[str, object]]:
    if not isinstance(files, Mapping):
        raise InvalidRequest(f"files must map paths to bytes, not be a {type(files).__name__}")
    return [
        {"path": path, "content_base64": base64.b64encode(to_bytes("a file", data)).decode()}
        for path, data in files.items()
    ]


def changes_from(data: dict[str, Any], with_patch: bool) -> Changes:
    patch = bytes_field(data, "patch") if with_patch else None
    return Changes(map(_change_from, data["items"]), patch)


def grade_from(data: dict[str, Any]) -> GradeResult:
    return GradeResult(
        result_from(data["result"]),
        {each["path"]: bytes_field(each, "content") for each in data["files"]},
        [_change_from(each) for each in data["left_out"]],
        [record_from(GradeFlag, each, path=_path_in(each)) for each in data["flags"]],
    )


def _change_from(data: dict[str, Any]) -> Change:
    return Change(_path_in(data), data["kind"], data["file_kind"], data["mode"], data["size"])


def _path_in(data: dict[str, Any]) -> str:
    return bytes_field(data, "path").decode(errors="surrogateescape")

"""Short, stateless runs."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ._arguments import COUNT, FLAG, LIST, MAPPING, NUMBER, TEXT, Types, check_names, check_types
from ._encoding import StrPath, bytes_field, bytes_member, items_of, to_json, without_unset
from ._errors import InvalidRequest
from ._gpus import GPU_TYPES, AnyGpus, gpus_from
from ._grading import placed_files
from ._results import CommandResult, result_from
from ._transport import Transport
from ._waiting import CANCELLATIONS


@dataclass(slots=True)
class DSecFnCallArgs:
    """`code` in a `language`, or else a `command`. What is left unset gets the server's default.

    A relative path starts at the call's working directory.
    """

    language: str | None = None  # unset: "python", unless there is a command
    code: str | bytes | None = None
    _: KW_ONLY
    command: str | Sequence[str] | None = None  # a str is run by /bin/sh
    stdin: str | bytes | None = None
    container_image: str | None = None
    workspace: str | None = None
    toolkits: Sequence[str] | None = None
    files: Mapping[Any, str | bytes] | None = None
    fetch_files: StrPath | Sequence[StrPath] | None = None
    env: Mapping[str, str] | None = None
    compile_timeout: float | None = None
    run_timeout: float | None = None
    cpu_time_limit: float | None = None  # of the run, in seconds
    cpu_cores_limit: float | None = None
    memory_limit_mb: int | None = None
    compile_memory_limit_mb: int | None = None
    stack_limit_mb: int | None = None
    pids_limit: int | None = None
    max_output_bytes: int | None = None
    gpus: AnyGpus | None = None  # for the run; the compile needs none
    compile_only: bool | None = None
    warm: bool | None = None  # False starts a fresh interpreter

    def __post_init__(self) -> None:
        check_types(self, _TYPES)


_DATA = (str, bytes, bytearray, memoryview), "a str or bytes"
_TYPES: Types = {
    "language": TEXT,
    "code": _DATA,
    "command": ((str, list, tuple), "a str or a list"),
    "stdin": _DATA,
    "container_image": TEXT,
    "workspace": TEXT,
    "toolkits": LIST,
    "files": MAPPING,
    "fetch_files": ((str, os.PathLike, list, tuple), "a list"),
    "env": MAPPING,
    "compile_timeout": NUMBER,
    "run_timeout": NUMBER,
    "cpu_time_limit": NUMBER,
    "cpu_cores_limit": NUMBER,
    "memory_limit_mb": COUNT,
    "compile_memory_limit_mb": COUNT,
    "stack_limit_mb": COUNT,
    "pids_limit": COUNT,
    "max_output_bytes": COUNT,
    "gpus": GPU_TYPES,
    "compile_only": FLAG,
    "warm": FLAG,
}


@dataclass(frozen=True)
class RunResult(CommandResult):
    """How a compile or a run ended. Passing `cpu_time_limit` is a timeout too."""

    peak_memory_bytes: int = 0  # resident, of its largest process
    cached: bool = False  # the result of an earlier compile of the same code


@dataclass(frozen=True)
class FnCallResult:
    compile: RunResult | None  # None for a language with no such step
    run: RunResult | None  # None after a compile that failed, and with `compile_only`
    files: dict[str, bytes]  # those of `fetch_files` that there were

    @property
    def ok(self) -> bool:
        return all(step.ok for step in (self.compile, self.run) if step is not None)


def call_spec_from(args: DSecFnCallArgs | None, fields: Mapping[str, Any]) -> dict[str, Any]:
    """The API's form of `args`, with `fields` on top."""
    check_names(fields, _TYPES)
    if args is None:
        args = DSecFnCallArgs(**fields)
    elif not isinstance(args, DSecFnCallArgs):
        raise InvalidRequest(f"args must be DSecFnCallArgs, not {type(args).__name__}")
    elif fields:
        args = dataclasses.replace(args, **fields)
    if (args.code is None) == (args.command is None):
        raise InvalidRequest("give either code or a command")

    spec = {name: value for name in _TYPES if (value := getattr(args, name)) is not None}
    if args.command is None:
        spec.setdefault("language", "python")
    elif isinstance(args.command, str):
        spec["command"] = ["/bin/sh", "-c", args.command]
    for name in {"code", "stdin"} & spec.keys():
        spec.update(bytes_member(name, spec.pop(name)))
    if "files" in spec:
        spec["files"] = placed_files(args.files)
    if "fetch_files" in spec:
        spec["fetch_files"] = items_of("fetch_files", args.fetch_files)
    if "gpus" in spec:
        spec["gpus"] = gpus_from(spec["gpus"])
    return spec


async def call_until_cancelled(transport: Transport, route: str, fields: dict[str, Any]) -> Any:
    request_id = os.urandom(16).hex()
    body = to_json(without_unset({**fields, "request_id": request_id}))
    try:
        return await transport.call("POST", route, body, repeatable=True)
    except CANCELLATIONS:
        await transport.undo(f"/v1/fncalls/{request_id}")
        raise


def run_result_from(data: dict[str, Any] | None) -> RunResult | None:
    if data is None:
        return None
    common = vars(result_from(data))
    return RunResult(**common, peak_memory_bytes=data["peak_memory_bytes"], cached=data["cached"])


def fncall_result_from(data: dict[str, Any]) -> FnCallResult:
    files = {each["path"]: bytes_field(each, "content") for each in data["files"]}
    return FnCallResult(run_result_from(data["compile"]), run_result_from(data["run"]), files)

"""The values that calls return. Fields that a later server adds are ignored."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from ._encoding import bytes_field
from ._errors import EndReason

Outcome = Literal["exited", "signaled", "timed_out", "out_of_memory"]
SandboxState = Literal["created", "running", "paused", "stopped", "removed"]


@dataclass(frozen=True)
class CommandResult:
    """How a command ended. A stream past its limit keeps its head and its tail."""

    outcome: Outcome
    exit_code: int | None  # 128+N after signal N; None after a timeout
    signal: int | None
    stdout_bytes: bytes
    stderr_bytes: bytes
    stdout_size: int  # the true count, even if truncated
    stderr_size: int
    truncated: bool
    shell_ended: bool  # the session's next script gets a new shell
    wall_seconds: float
    cpu_seconds: float
    stalled_seconds: float  # waits that the platform caused

    @property
    def ok(self) -> bool:
        return self.outcome == "exited" and self.exit_code == 0

    @property
    def stdout(self) -> str:
        """As text, with U+FFFD for what is not UTF-8."""
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")


@dataclass(frozen=True)
class OutputChunk:
    """An offset beyond the end of the stream's previous chunk means that output was dropped."""

    stream: Literal["stdout", "stderr"]
    offset: int
    data: bytes


@dataclass(frozen=True)
class ProcessInfo:
    id: str
    pid: int  # inside the sandbox
    argv: list[str]
    terminal: bool
    running: bool
    outcome: Outcome | None
    exit_code: int | None


@dataclass(frozen=True)
class FileInfo:
    """Describes a symbolic link itself. Names that are not UTF-8 have surrogate escapes."""

    name: str
    kind: Literal["file", "directory", "symlink", "other"]
    size: int
    mode: int  # permission bits
    uid: int
    gid: int
    modified_at: float
    link_target: str | None


@dataclass(frozen=True)
class SandboxInfo:
    id: str
    node: str
    backend: str
    state: SandboxState
    end_reason: EndReason | None
    created_at: float  # Unix seconds
    ended_at: float | None
    image_digests: list[str]  # base, workspace, toolkits
    spec: dict[str, Any]  # what was asked for, with the defaults filled in
    warnings: list[str]


@dataclass(frozen=True)
class NodeStatus:
    version: str
    node: str
    sandboxes: int
    queued: int
    capacity: int


@dataclass(frozen=True)
class ImageConfig:
    env: dict[str, str]
    workdir: str
    user: str
    entrypoint: list[str]
    cmd: list[str]
    labels: dict[str, str]


@dataclass(frozen=True)
class LayerInfo:
    digest: str
    diff_id: str
    size: int
    stored_size: int


@dataclass(frozen=True)
class ImageInfo:
    name: str
    digest: str
    created_at: float
    size: int
    config: ImageConfig
    layers: list[LayerInfo]  # lowest first


@dataclass(frozen=True)
class ImportProgress:
    layer: int  # from 1
    layer_count: int
    bytes_done: int
    bytes_total: int  # 0 when unknown
    shared: bool  # the store already has this layer


Record = TypeVar("Record")


def record_from(kind: type[Record], data: dict[str, Any], **converted: object) -> Record:
    values = {**data, **converted}
    fields = dataclasses.fields(kind)  # type: ignore[arg-type]
    return kind(*(values[field.name] for field in fields))


def result_from(data: dict[str, Any]) -> CommandResult:
    """Spelled out, because every command pays for it."""
    return CommandResult(
        data["outcome"],
        data["exit_code"],
        data["signal"],
        bytes_field(data, "stdout"),
        bytes_field(data, "stderr"),
        data["stdout_size"],
        data["stderr_size"],
        data["truncated"],
        data["shell_ended"],
        data["wall_seconds"],
        data["cpu_seconds"],
        data["stalled_seconds"],
    )


def file_from(data: dict[str, Any]) -> FileInfo:
    name = bytes_field(data, "name").decode(errors="surrogateescape")
    target = bytes_field(data, "link_target").decode(errors="surrogateescape")
    return record_from(FileInfo, data, name=name, link_target=target or None)


def image_from(data: dict[str, Any]) -> ImageInfo:
    config = record_from(ImageConfig, data["config"])
    layers = [record_from(LayerInfo, layer) for layer in data["layers"]]
    return record_from(ImageInfo, data, config=config, layers=layers)

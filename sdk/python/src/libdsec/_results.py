"""The values that calls return.

Fields that a later server adds are ignored, and those that an earlier one lacks have defaults.
"""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from ._encoding import bytes_field
from ._errors import DSecError, EndReason, error_from

Outcome = Literal["exited", "signaled", "timed_out", "out_of_memory"]
SandboxState = Literal["created", "running", "paused", "stopped", "removed"]
ImportStatus = Literal["imported", "skipped", "estimated", "failed"]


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
    started_at: float = 0.0  # Unix seconds; 0 if the server or the sandbox is too old to say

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
    stdout_size: int = 0  # the bytes written so far; 0 if the sandbox is too old to say
    stderr_size: int = 0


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
class SandboxUsage:
    cpu_seconds: float
    memory_bytes: int  # with the page cache that is charged to it
    cache_bytes: int  # that page cache
    swapped_bytes: int
    disk_bytes: int
    pids: int


@dataclass(frozen=True)
class GroupMembership:
    id: str  # the group's
    address: str  # at which the other members reach this one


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
    forked_from: str | None = None
    extended_seconds: float = 0.0  # added to max_lifetime
    usage: SandboxUsage | None = field(default=None, compare=False)  # None once it has ended
    gpus: list[str] = field(default_factory=list)  # the names of those that it was given
    accelerator: str | None = None  # of a microVM: "kvm", or "tcg" where it is emulated
    console_log: str | None = None  # its last part, if a microVM ended by its own doing
    group: GroupMembership | None = None
    ends_at: float | None = field(default=None, compare=False)  # when its lifetime runs out


@dataclass(frozen=True)
class PauseResult:
    """What a pause did with a sandbox's memory, which includes its page cache."""

    memory_bytes_before: int
    memory_bytes_after: int
    swapped_bytes: int  # all that it now has in swap, before any compression
    warnings: list[str]  # why memory stayed, as on a host with no swap


@dataclass(frozen=True)
class NodeStatus:
    version: str
    node: str
    sandboxes: int
    queued: int
    capacity: int
    memory_bytes: int = 0  # of the host, or of the cgroup that limits the sandboxes together
    available_bytes: int = field(default=0, compare=False)
    short_of: str | None = None  # why it admits nothing now, below its capacity


@dataclass(frozen=True)
class ImageConfig:
    env: dict[str, str]
    workdir: str
    user: str
    entrypoint: list[str]
    cmd: list[str]
    labels: dict[str, str]
    # Kept for builds and exports. They do nothing in a sandbox.
    exposed_ports: list[str] = field(default_factory=list)  # as "80/tcp"
    volumes: list[str] = field(default_factory=list)
    shell: list[str] = field(default_factory=list)
    stop_signal: str = ""


@dataclass(frozen=True)
class LayerInfo:
    digest: str
    diff_id: str
    size: int
    stored_size: int
    # The rest depend on the image that has the layer, so equality and hashing leave them out.
    # The layer that is mounted for it and its small neighbours, if any.
    merged_into: str = field(default="", compare=False)
    # Only `inspect` gives these: how many other images have the layer, and the first few names.
    shared_count: int = field(default=0, compare=False)
    shared_with: list[str] = field(default_factory=list, compare=False)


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


@dataclass(frozen=True)
class ImportReport:
    """One image of a batch. "skipped": its name existed. "estimated": by a dry run."""

    index: int  # in the request
    source: str
    name: str
    status: ImportStatus
    digest: str | None
    error: DSecError | None = field(compare=False)
    download_size: int  # of the layers that neither the store nor another image of the batch had
    stored_size: int


@dataclass(frozen=True)
class ImportBatch:
    id: str
    created_at: float
    dry_run: bool
    done: bool
    cancelled: bool
    total: int
    finished: int
    failed: int
    download_size: int  # the sums over the finished
    stored_size: int
    reports: list[ImportReport] = field(repr=False)  # once waited for: all, in the request's order
    waiting: int = 0  # put off by a rate limit or a fault, and not yet finished
    waiting_for: str | None = None  # the error that last put one off


@dataclass(frozen=True)
class BuildProgress:
    """The start of a step, which has `instruction`, or more of its `output`."""

    step: int  # from 1
    step_count: int
    line: int  # in the Dockerfile
    instruction: str
    cached: bool
    output: str


@dataclass(frozen=True)
class GcReport:
    dry_run: bool
    layers_removed: int
    bytes_freed: int
    layers_kept: int
    bytes_kept: int
    holding_nodes: list[str]  # whose sandboxes or imports keep layers that have no name


Record = TypeVar("Record")


def record_from(kind: type[Record], data: dict[str, Any], **converted: object) -> Record:
    values = {**data, **converted}
    fields = dataclasses.fields(kind)  # type: ignore[arg-type]
    return kind(**{each.name: values[each.name] for each in fields if each.name in values})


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
        data.get("started_at", 0.0),
    )


def ending_of(result: CommandResult) -> str:
    return {
        "exited": f"exited with {result.exit_code}",
        "signaled": f"was ended by signal {result.signal}",
        "timed_out": "timed out",
        "out_of_memory": "ran out of memory",
    }[result.outcome]


def sandbox_info_from(data: dict[str, Any]) -> SandboxInfo:
    usage, group = data.get("usage"), data.get("group")
    return record_from(
        SandboxInfo,
        data,
        usage=usage and record_from(SandboxUsage, usage),
        group=group and record_from(GroupMembership, group),
    )


def file_from(data: dict[str, Any]) -> FileInfo:
    name = bytes_field(data, "name").decode(errors="surrogateescape")
    target = bytes_field(data, "link_target").decode(errors="surrogateescape")
    return record_from(FileInfo, data, name=name, link_target=target or None)


def image_from(data: dict[str, Any]) -> ImageInfo:
    config = record_from(ImageConfig, data["config"])
    layers = [record_from(LayerInfo, layer) for layer in data["layers"]]
    return record_from(ImageInfo, data, config=config, layers=layers)


def batch_from(data: dict[str, Any]) -> ImportBatch:
    reports = [
        record_from(ImportReport, each, error=each["error"] and error_from(each["error"]))
        for each in data["reports"]
    ]
    return record_from(ImportBatch, data, reports=reports)

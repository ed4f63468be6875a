"""What a sandbox is made from."""

from __future__ import annotations

import dataclasses
import enum
import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from ._arguments import (
    COUNT,
    FLAG,
    LIST,
    MAPPING,
    NUMBER,
    TEXT,
    Types,
    check_names,
    check_types,
    check_values,
)
from ._encoding import StrPath
from ._errors import InvalidRequest
from ._gpus import GPU_TYPES, AnyGpus, gpus_from
from ._mounts import Mount, mounts_from
from ._network import AnyNetworkRules, NetworkRules, network_from
from ._pickles import Growing

Protection = Literal["read_only", "hidden"]


class _Unset(enum.Enum):
    SERVER_DEFAULT = enum.auto()


@dataclass(slots=True)
class DSecContainerRunArgs(Growing):
    """A limit that is left unset gets the server's default."""

    container_image: str
    _: KW_ONLY
    workspace: str | None = None
    toolkits: Sequence[str] | None = field(default_factory=list)
    memory_limit_mb: int | None = None
    cpu_cores_limit: float | None = None
    disk_limit_mb: int | None = None
    shm_size_mb: int | None = None
    pids_limit: int | None = None
    ttl_running_stop: float | _Unset | None = _Unset.SERVER_DEFAULT  # idle seconds; None: never
    max_lifetime: float | None = None
    network_rules: AnyNetworkRules = field(default_factory=dict)
    # Those in a list are read-only.
    protected_paths: Mapping[Any, Protection] | Sequence[StrPath] | None = None
    init_user: str | None = None  # unset: the image's USER
    workdir: StrPath | None = None  # unset: the image's WORKDIR
    env: Mapping[str, str] | None = field(default_factory=dict)
    labels: Mapping[str, str] | None = field(default_factory=dict)
    job: str | None = None
    qos: Literal["best_effort", "latency_sensitive"] = "best_effort"
    entrypoint: bool | Sequence[str] = False  # True runs the image's own; a list runs that
    ready_command: str | Sequence[str] | None = None  # a str is run by /bin/sh
    record_trajectory: bool | None = None  # unset: it is recorded
    gpus: AnyGpus | None = None
    node_labels: Mapping[str, str] | None = None  # that its node must have; one machine ignores it
    mounts: Sequence[Mount] | None = None

    def __post_init__(self) -> None:
        check_types(self, _TYPES, required="container_image")


@dataclass(slots=True)
class DSecMicroVMRunArgs(DSecContainerRunArgs):
    """The same, for a sandbox with a kernel of its own."""


_TYPES: Types = {
    "container_image": TEXT,
    "workspace": TEXT,
    "toolkits": LIST,
    "memory_limit_mb": COUNT,
    "cpu_cores_limit": NUMBER,
    "disk_limit_mb": COUNT,
    "shm_size_mb": COUNT,
    "pids_limit": COUNT,
    "ttl_running_stop": ((int, float, _Unset), "a number or None"),
    "max_lifetime": NUMBER,
    "network_rules": ((Mapping, NetworkRules), "a dict or NetworkRules"),
    "protected_paths": ((Mapping, list, tuple), "a dict or a list"),
    "init_user": TEXT,
    "workdir": ((str, os.PathLike), "a path"),
    "env": MAPPING,
    "labels": MAPPING,
    "job": TEXT,
    "qos": TEXT,
    "entrypoint": ((bool, list, tuple), "a bool or a list"),
    "ready_command": ((str, list, tuple), "a str or a list"),
    "record_trajectory": FLAG,
    "gpus": GPU_TYPES,
    "node_labels": MAPPING,
    "mounts": LIST,
}


def spec_from(args: DSecContainerRunArgs | str | None, fields: Mapping[str, Any]) -> dict[str, Any]:
    """The API's form of `args`, which may be just an image's name, with `fields` on top."""
    check_names(fields, _TYPES)
    if isinstance(args, DSecContainerRunArgs):
        merged = dataclasses.replace(args, **fields) if fields else args
        given = {name: getattr(merged, name) for name in _TYPES}
    else:
        given = {"container_image": args, **fields}
        check_values(given, _TYPES, required="container_image")

    spec = {name: value for name, value in given.items() if value is not None}
    spec["ttl_running_stop"] = given.get("ttl_running_stop", _Unset.SERVER_DEFAULT)
    if spec["ttl_running_stop"] is _Unset.SERVER_DEFAULT:
        del spec["ttl_running_stop"]
    if isinstance(spec.get("entrypoint"), (list, tuple)):
        spec["main_command"] = spec.pop("entrypoint")
    if isinstance(spec.get("ready_command"), str):
        spec["ready_command"] = ["/bin/sh", "-c", spec["ready_command"]]
    if (rules := spec.get("network_rules")) and not (
        isinstance(rules, Mapping) and all(isinstance(each, bool) for each in rules.values())
    ):
        spec["network"] = network_from(spec.pop("network_rules"))
    if "protected_paths" in spec:
        spec["protected_paths"] = _protections(spec["protected_paths"])
    if "gpus" in spec and (gpus := gpus_from(spec.pop("gpus"))):
        spec["gpus"] = gpus
    if not spec.get("node_labels"):  # An older server would refuse the field.
        spec.pop("node_labels", None)
    if "mounts" in spec and (mounts := mounts_from(spec.pop("mounts"))):
        spec["mounts"] = mounts
    if isinstance(args, DSecMicroVMRunArgs):
        spec["backend"] = "microvm"
    return spec


def _protections(paths: Mapping[Any, Protection] | Sequence[StrPath]) -> dict[str, Protection]:
    protections: dict[str, Protection] = {}
    for path in paths:
        if not isinstance(path, (str, os.PathLike)):
            raise InvalidRequest(f"protected_paths must hold paths, not {path!r}")
        protections[os.fspath(path)] = paths[path] if isinstance(paths, Mapping) else "read_only"
    return protections

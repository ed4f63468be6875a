"""What a full VM is made from."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from ._args import _TYPES as _CONTAINER_TYPES
from ._args import _Unset, spec_from
from ._arguments import COUNT, FLAG, LIST, TEXT, Types, check_names, check_types
from ._encoding import StrPath, without_unset
from ._errors import InvalidRequest
from ._network import AnyNetworkRules
from ._pickles import Growing


@dataclass(slots=True)
class DSecFullVMRunArgs(Growing):
    """What is left unset gets the server's default."""

    disk_image: str
    _: KW_ONLY
    firmware: Literal["auto", "bios", "uefi"] = "auto"
    display: Literal["vga", "virtio_gpu"] = "vga"
    screen_size: tuple[int, int] | None = None  # what the monitor asks for
    virtio: bool = True  # or else a SATA disk and an Intel network card
    disk_size_mb: int | None = None  # as the machine sees it; unset: the image's
    cloud_init: bool | str = False  # has cloud-init add dsec-guest; a str is its user data too
    disk_limit_mb: int | None = None  # on what it changes
    memory_limit_mb: int | None = None
    cpu_cores_limit: float | None = None
    ttl_running_stop: float | _Unset | None = _Unset.SERVER_DEFAULT  # idle seconds; None: never
    max_lifetime: float | None = None
    network_rules: AnyNetworkRules = field(default_factory=dict)
    labels: Mapping[str, str] | None = field(default_factory=dict)
    job: str | None = None
    qos: Literal["best_effort", "latency_sensitive"] = "best_effort"
    record_trajectory: bool | None = None
    node_labels: Mapping[str, str] | None = None  # that its node must have; one machine ignores it
    # These are for dsec-guest. With either of the last two, the create waits for it.
    init_user: str | None = None
    workdir: StrPath | None = None
    env: Mapping[str, str] | None = field(default_factory=dict)
    entrypoint: Sequence[str] | None = None
    ready_command: str | Sequence[str] | None = None

    def __post_init__(self) -> None:
        check_types(self, _TYPES, required="disk_image")
        if self.screen_size is not None and len(self.screen_size) != 2:
            raise InvalidRequest(f"screen_size must be (width, height), not {self.screen_size!r}")


_SHARED = [
    each.name for each in dataclasses.fields(DSecFullVMRunArgs) if each.name in _CONTAINER_TYPES
]
_TYPES: Types = {
    **{name: _CONTAINER_TYPES[name] for name in _SHARED},
    "disk_image": TEXT,
    "firmware": TEXT,
    "display": TEXT,
    "screen_size": LIST,
    "virtio": FLAG,
    "disk_size_mb": COUNT,
    "cloud_init": ((bool, str), "a bool or a str"),
    "entrypoint": LIST,
}


def fullvm_spec_from(
    args: DSecFullVMRunArgs | str | None, fields: Mapping[str, Any]
) -> dict[str, Any]:
    """The API's form of `args`, which may be just an image's name, with `fields` on top."""
    check_names(fields, _TYPES)
    if not isinstance(args, DSecFullVMRunArgs):
        args = DSecFullVMRunArgs(**{"disk_image": args, **fields})
    elif fields:
        args = dataclasses.replace(args, **fields)
    hardware = {
        name: getattr(args, name) for name in ("firmware", "display", "virtio", "disk_size_mb")
    }
    hardware["screen_width"], hardware["screen_height"] = args.screen_size or (None, None)
    if args.cloud_init:
        hardware["cloud_init"] = "" if args.cloud_init is True else args.cloud_init
    spec = spec_from(args.disk_image, {name: getattr(args, name) for name in _SHARED})
    return spec | {"backend": "fullvm", "fullvm": without_unset(hardware)}

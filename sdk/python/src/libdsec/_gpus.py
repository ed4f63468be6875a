"""Which GPUs a call or a sandbox asks for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ._encoding import items_of


@dataclass(frozen=True)
class Gpus:
    """Any `count` of the node's GPUs and MIG instances, or else those named in `devices`.

    Unless they are `shared`, nobody else has them meanwhile, and the request waits for that.
    """

    count: int | None = None  # unset: one, unless there are devices
    devices: str | Sequence[str] = ()
    shared: bool = False


AnyGpus = Gpus | int | str | Sequence[str]
GPU_TYPES = (Gpus, int, str, list, tuple), "a count, names or Gpus"


def gpus_from(gpus: AnyGpus) -> dict[str, object] | None:
    """The API's form. A count of 0 asks for none."""
    if not isinstance(gpus, Gpus):
        gpus = Gpus(gpus) if isinstance(gpus, int) else Gpus(0, gpus)
    devices = items_of("devices", gpus.devices)
    count = int(not devices) if gpus.count is None else gpus.count
    return {"count": count, "devices": devices, "shared": gpus.shared} if count or devices else None

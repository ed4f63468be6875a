"""A service's resources, as fields of the run arguments."""

from __future__ import annotations

from typing import Any

from ..._gpus import Gpus
from . import _values as read
from ._keys import Section


def limits_of(service: Section) -> dict[str, Any]:
    """No limit, which compose writes as 0 or -1, leaves the default."""
    deploy = service.child("deploy")
    deploy.ignore(("restart_policy", "labels"))
    deploy.allow("replicas", "1")
    resources = deploy.child("resources")
    limits, reservations = resources.child("limits"), resources.child("reservations")
    reservations.ignore(("cpus", "memory"))
    found = [
        ("memory_limit_mb", service.take("mem_limit", read.mebibytes)),
        ("memory_limit_mb", limits.take("memory", read.mebibytes)),
        ("cpu_cores_limit", service.take("cpus", read.number)),
        ("cpu_cores_limit", limits.take("cpus", read.number)),
        ("pids_limit", service.take("pids_limit", read.integer)),
        ("pids_limit", limits.take("pids", read.integer)),
        ("shm_size_mb", service.take("shm_size", read.mebibytes)),
    ]
    fields: dict[str, Any] = {name: value for name, value in found if value and value > 0}
    devices = reservations.take("devices", read.items) or []
    if len(devices) > 1:
        raise reservations.refusal("devices", "only one entry is supported")
    if devices:
        fields["gpus"] = _gpus_of(reservations.adopt("devices", devices[0]))
    return fields


def _gpus_of(device: Section) -> Gpus:
    device.allow("driver", "nvidia")
    device.allow("capabilities", "gpu", "compute", "utility")
    if names := device.take("device_ids", read.texts):
        return Gpus(devices=names)
    count = device.take("count", read.text) or "all"
    if not count.isdecimal():
        raise device.refusal("count", f"give a number of GPUs, not {count!r}")
    return Gpus(int(count))

"""Directories of the node that a sandbox sees."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from ._encoding import StrPath
from ._errors import InvalidRequest


@dataclass(frozen=True)
class Mount:
    """Shows `source`, a path on the node, at `target`. The node's operator must allow it."""

    source: StrPath
    target: StrPath
    _: KW_ONLY
    writable: bool = False


def mounts_from(mounts: Sequence[Mount]) -> list[dict[str, object]]:
    """The API's form."""
    for mount in mounts:
        if not isinstance(mount, Mount):
            raise InvalidRequest(f"mounts must hold Mount objects, not {mount!r}")
        if not all(isinstance(path, (str, os.PathLike)) for path in (mount.source, mount.target)):
            raise InvalidRequest(f"a mount's source and target must be paths: {mount!r}")
    return [{"source": m.source, "target": m.target, "writable": m.writable} for m in mounts]

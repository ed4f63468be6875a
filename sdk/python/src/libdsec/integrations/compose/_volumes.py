"""What becomes of a service's volumes: copies, plain directories, or mounts from the node."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..._errors import InvalidRequest
from ..._mounts import Mount
from . import _values as read
from ._keys import Section

_IGNORED = ("target", "consistency", "bind", "tmpfs")


@dataclass
class Storage:
    directories: list[str] = field(default_factory=list)
    uploads: dict[str, Path] = field(default_factory=dict)
    mounts: list[Mount] = field(default_factory=list)
    # What Docker would share with other users of the same source, and whether this one may write.
    sources: list[tuple[Path, bool]] = field(default_factory=list)


def storage_of(service: Section, directory: Path) -> Storage:
    storage = Storage()
    storage.directories += [each.split(":")[0] for each in service.take("tmpfs", read.texts) or ()]
    # A parent comes first, so that what is mounted inside it wins.
    for target, volume in sorted(service.child("volumes").children(), key=lambda pair: pair[0]):
        volume.ignore(_IGNORED)
        volume.child("volume").allow("nocopy", "false")
        kind = volume.take("type", read.text) or "volume"
        source = volume.take("source", read.text)
        writable = not volume.take("read_only", read.flag)
        if kind in ("volume", "tmpfs"):
            storage.directories.append(target)
            if source:
                storage.sources.append((Path(source), writable))
        elif kind == "bind" and source:
            _bind(storage, directory, directory / os.path.expanduser(source), target, writable)
        else:
            raise volume.refusal("type", "expected volume, tmpfs, or bind with a source")
    return storage


def _bind(storage: Storage, directory: Path, source: Path, target: str, writable: bool) -> None:
    if (local := read.real_path_in(source, directory)) is None:
        storage.mounts.append(Mount(os.path.normpath(source), target, writable=writable))
        return
    storage.sources.append((local, writable))
    if local.exists():
        storage.uploads[target] = local
    else:
        storage.directories.append(target)


def refuse_sharing(storages: Mapping[str, Storage]) -> None:
    """Each service has its own copy, so one that waits for another's writes would never see them.

    A file is let through: several services commonly mount one configuration, and omit `ro`.
    """
    uses = [
        (name, source, writable)
        for name, storage in storages.items()
        for source, writable in storage.sources
        if not (source.is_absolute() and source.is_file())
    ]
    for writer, source, writable in uses:
        for reader, other, _ in uses:
            if writable and reader != writer and source == other:
                raise InvalidRequest(
                    f"services.{writer}.volumes: {str(source)!r} is shared with {reader!r}, and"
                    " services cannot share what they write; make it read-only in both"
                )

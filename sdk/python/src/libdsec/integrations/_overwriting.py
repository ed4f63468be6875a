"""DSec replaces a file, where a program would write in place: keep its mode, and heed it."""

from __future__ import annotations

import posixpath
import stat

from .._errors import NotFound
from .._results import FileInfo
from .._sandbox import Sandbox

_MOST_LINKS = 40
_NEW_MODE = 0o644


async def mode_to_write(sandbox: Sandbox, path: str, user: str | None) -> int | None:
    """None if the file is read-only to that user."""
    existing = await _target_of(sandbox, path, user)
    if existing is None or existing.kind != "file":
        return _NEW_MODE
    is_root = (user or "root").partition(":")[0] in ("root", "0")
    is_read_only = existing.uid != 0 and not is_root and not existing.mode & stat.S_IWUSR
    return None if is_read_only else existing.mode


async def _target_of(sandbox: Sandbox, path: str, user: str | None) -> FileInfo | None:
    for _ in range(_MOST_LINKS):
        try:
            found = await sandbox.stat(path, user=user)
        except NotFound:
            return None
        if found.link_target is None:
            return found
        path = posixpath.join(posixpath.dirname(path), found.link_target)
    return None

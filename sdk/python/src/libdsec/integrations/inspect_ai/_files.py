"""Reads and writes as a program of that user would, with nothing needed in the image."""

from __future__ import annotations

import errno
import posixpath
import stat

from inspect_ai.util import OutputLimitExceededError, SandboxEnvironmentLimits

from ..._errors import NotFound, QuotaExceeded
from ..._results import FileInfo
from ..._sandbox import Sandbox
from ._failures import os_error, translated

_MOST_LINKS = 40


async def read(sandbox: Sandbox, path: str, user: str | None) -> bytes:
    _check(path)
    with translated(path):
        try:
            limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
            return await sandbox.read_file(path, user=user, max_bytes=limit)
        except QuotaExceeded as error:
            if "max_bytes" not in str(error):
                raise
            limit_text = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR
            raise OutputLimitExceededError(limit_text, None) from None


async def write(sandbox: Sandbox, path: str, data: bytes | str, user: str | None) -> None:
    """DSec replaces a file, so keeping its mode, and heeding it, is done here."""
    _check(path)
    with translated(path):
        mode = 0o644
        if (existing := await _target_of(sandbox, path, user)) and existing.kind == "file":
            mode = existing.mode
            is_root = (user or "root").partition(":")[0] in ("root", "0")
            if existing.uid != 0 and not is_root and not mode & stat.S_IWUSR:
                raise os_error(errno.EACCES, path)
        await sandbox.write_file(path, data, mode, user=user)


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


def _check(path: str) -> None:
    """A model can ask for these, and Inspect tells it of these errors."""
    if "\0" in path:
        raise ValueError("embedded null byte")
    if not path:
        raise os_error(errno.ENOENT, path)

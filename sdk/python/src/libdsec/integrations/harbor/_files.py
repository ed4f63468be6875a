"""Copies as Harbor expects them. Uploads belong to root, whatever the image's user."""

from __future__ import annotations

import posixpath
from pathlib import Path, PurePosixPath

from ..._errors import NotFound
from ..._sandbox import Sandbox

_ROOT = "0"


async def upload_file(sandbox: Sandbox, local: Path, remote: str) -> None:
    if remote.endswith("/") or await _is_directory(sandbox, remote):
        remote = str(PurePosixPath(remote, local.name))
    await sandbox.upload(local, remote, user=_ROOT)


async def upload_dir(sandbox: Sandbox, local: Path, remote: str) -> None:
    await sandbox.upload(local, remote, user=_ROOT)


async def download(sandbox: Sandbox, remote: str, local: Path) -> None:
    """Harbor reads and writes files in what it gets, and would follow a link out of a tree."""
    await sandbox.download(remote, local, symlinks=False)


async def download_dir(sandbox: Sandbox, remote: str, local: Path) -> None:
    """With the slash, a file in its place is the sandbox's error and not one of this machine's."""
    await download(sandbox, posixpath.join(remote, ""), local)


async def _is_directory(sandbox: Sandbox, path: str) -> bool:
    try:
        return (await sandbox.stat(path)).kind == "directory"
    except NotFound:
        return False

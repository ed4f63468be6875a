"""Copies as Harbor expects them. Uploads belong to root, whatever the image's user."""

from __future__ import annotations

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


async def download_dir(sandbox: Sandbox, remote: str, local: Path) -> None:
    """Harbor reads and writes files in these trees, and would follow a link out of them."""
    await sandbox.download(remote, local, symlinks=False)


async def _is_directory(sandbox: Sandbox, path: str) -> bool:
    try:
        return (await sandbox.stat(path)).kind == "directory"
    except NotFound:
        return False

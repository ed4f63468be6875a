"""Copies as Harbor expects them. Uploads belong to root, whatever the image's user."""

from __future__ import annotations

import asyncio
import os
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
    try:
        await sandbox.download(remote, local)
    finally:
        await asyncio.to_thread(_remove_escaping_links, local)


async def _is_directory(sandbox: Sandbox, path: str) -> bool:
    try:
        return (await sandbox.stat(path)).kind == "directory"
    except NotFound:
        return False


def _remove_escaping_links(tree: Path) -> None:
    """Harbor reads and writes files in these trees, and would follow a link out of them."""
    if tree.is_symlink():  # The download has refused it.
        return
    root = os.path.realpath(tree)
    for folder, directories, files in os.walk(root):
        for path in (Path(folder, name) for name in directories + files):
            if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(root):
                path.unlink()

"""Reads and writes as a program of that user would, with nothing needed in the image."""

from __future__ import annotations

import errno

from inspect_ai.util import OutputLimitExceededError, SandboxEnvironmentLimits

from ..._errors import QuotaExceeded
from ..._sandbox import Sandbox
from .._overwriting import mode_to_write
from ._failures import os_error, translated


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
    _check(path)
    with translated(path):
        if (mode := await mode_to_write(sandbox, path, user)) is None:
            raise os_error(errno.EACCES, path)
        await sandbox.write_file(path, data, mode, user=user)


def _check(path: str) -> None:
    """A model can ask for these, and Inspect tells it of these errors."""
    if "\0" in path:
        raise ValueError("embedded null byte")
    if not path:
        raise os_error(errno.ENOENT, path)

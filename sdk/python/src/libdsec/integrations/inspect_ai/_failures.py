"""Sorts DSec's errors for Inspect, which shows the model some kinds and carries on.

The platform's faults must never be of those kinds: they stay `DSecError`, and fail the sample.
"""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Iterator

from inspect_ai.util import SandboxUnavailableError, SandboxUserUnsupportedError

from ..._errors import DSecError, SandboxGone
from .._blame import model_is_to_blame

# The API gives a failed system call only as its description, at the end of the message.
_ERRNO_BY_TEXT = {
    os.strerror(number): number
    for number in (errno.ENOENT, errno.EACCES, errno.EPERM, errno.EISDIR, errno.ENOTDIR)
} | {os.strerror(errno.EROFS): errno.EACCES}


def os_error(number: int, path: str | None) -> OSError:
    """`OSError` picks the subclass, such as `FileNotFoundError`."""
    return OSError(number, os.strerror(number), path)


@contextlib.contextmanager
def translated(path: str | None) -> Iterator[None]:
    """`path` is the file of the call, or the directory that a command was asked to run in."""
    try:
        yield
    except DSecError as error:
        if error.cause == "platform":
            raise
        message = str(error)
        if isinstance(error, SandboxGone):
            if not model_is_to_blame(error):
                raise
        elif path and (number := _ERRNO_BY_TEXT.get(message.rpartition(": ")[2])):
            raise os_error(number, path) from error
        elif message.startswith(("no user ", "no group ")):
            raise SandboxUserUnsupportedError(message) from error
        elif error.cause != "sandbox":
            raise
        raise SandboxUnavailableError(message) from error

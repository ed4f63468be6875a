"""Errors, sorted by what the caller should do about them."""

from __future__ import annotations

import sys
import warnings
from types import FrameType
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from ._results import CommandResult

Cause = Literal["platform", "sandbox", "caller"]
EndReason = Literal[
    "stopped",
    "idle",
    "lifetime",
    "lease_expired",
    "wrecked",
    "evicted",
    "node_lost",
    "kernel_panic",
]


class DSecError(Exception):
    """The base of every error of DSec's.

    `cause` says who is to blame: a trainer masks "platform" and may penalise "sandbox".
    `retryable` means that this same call is safe to repeat.
    `request_id` finds the call in the server's log, if the server refused it.
    """

    cause: Cause = "platform"
    request_id: str | None = None

    def __init__(
        self, message: str, *, cause: Cause | None = None, retryable: bool = False
    ) -> None:
        super().__init__(message)
        self.cause = cause or self.cause
        self.retryable = retryable


class InvalidRequest(DSecError):
    """An argument is wrong."""

    cause: Cause = "caller"


class NotFound(DSecError):
    """There is no such image, sandbox, process or file."""

    cause: Cause = "caller"


class PermissionDenied(DSecError):
    """The token is wrong or lacks the right, or the user may not touch the file."""

    cause: Cause = "caller"


class QuotaExceeded(DSecError):
    """A limit has been reached, such as the size of the sandbox's disk."""

    cause: Cause = "caller"


class Overloaded(DSecError):
    """The server had no room in time."""


class SandboxGone(DSecError):
    """The sandbox has ended, and `reason` says why."""

    reason: EndReason


class PlatformFault(DSecError):
    """The server or the way to it failed. This says nothing about the command."""


class CommandFailed(DSecError):
    """A command that was run with `check=True` did not exit with 0."""

    cause: Cause = "sandbox"
    result: CommandResult


class DSecWarning(UserWarning):
    """The server accepted something that it cannot do in full."""


def warn_the_caller(text: str) -> None:
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("libdsec."):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, DSecWarning, stacklevel=level)


_CLASSES: dict[str, type[DSecError]] = {
    "invalid_request": InvalidRequest,
    "not_found": NotFound,
    "unauthenticated": PermissionDenied,
    "permission_denied": PermissionDenied,
    "quota_exceeded": QuotaExceeded,
    "overloaded": Overloaded,
    "sandbox_gone": SandboxGone,
    "platform_fault": PlatformFault,
}


def over_max_bytes(what: str, max_bytes: int) -> QuotaExceeded:
    return QuotaExceeded(f"{what} is larger than max_bytes={max_bytes}", cause="sandbox")


def error_to(error: DSecError) -> dict[str, Any]:
    """The reverse of `error_from`."""
    codes = (code for code, kind in _CLASSES.items() if isinstance(error, kind))
    return {
        "code": next(codes, "other"),
        "message": str(error),
        "cause": error.cause,
        "retryable": error.retryable,
        "reason": getattr(error, "reason", None),
    }


def error_from(data: dict[str, Any]) -> DSecError:
    """A code that a later server adds gives the base class."""
    kind = _CLASSES.get(data["code"], DSecError)
    error = kind(data["message"], cause=data["cause"], retryable=data["retryable"])
    if isinstance(error, SandboxGone):
        error.reason = data["reason"]
    return error

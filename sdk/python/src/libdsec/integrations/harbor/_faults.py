"""Keeps a trial that met a platform fault from being scored.

Harbor grades after most of an agent's exceptions, and it ignores a failed download of the agent's
work. So a fault that was raised only once could still end as a reward of 0.
"""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterator

from harbor.models.trial.paths import TrialPaths

from ..._errors import DSecError, SandboxGone


class FaultLatch:
    """The first fault of a trial, shared by the agent's environment and the verifier's."""

    def __init__(self, trial: TrialPaths) -> None:
        self._trial = trial  # Held, so that no other object gets its id.
        self._fault: DSecError | None = None

    def check(self) -> None:
        if self._fault:
            raise self._fault

    @contextlib.contextmanager
    def guard(self) -> Iterator[None]:
        """Raises an earlier fault, and remembers a new one."""
        self.check()
        try:
            yield
        except DSecError as error:
            was_taken_away = isinstance(error, SandboxGone) and error.cause != "sandbox"
            if error.cause == "platform" or was_taken_away:
                self._fault = self._fault or error
            raise


_latches: weakref.WeakValueDictionary[int, FaultLatch] = weakref.WeakValueDictionary()


def latch_of(trial: TrialPaths) -> FaultLatch:
    """By identity, since a retry has equal paths and must start clean."""
    return _latches.setdefault(id(trial), FaultLatch(trial))

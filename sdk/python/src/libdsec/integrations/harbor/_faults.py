"""Keeps a trial that met a platform fault from being scored, and its model from posing as one.

Harbor grades after most of an agent's exceptions, and it ignores a failed download of the agent's
work. So a fault that was raised only once could still end as a reward of 0. And a verification that
raises has no reward, so a model could escape its 0 by breaking the sandbox.
"""

from __future__ import annotations

import contextlib
import shutil
import weakref
from collections.abc import Iterator
from pathlib import Path

from harbor.agents.installed.base import NonZeroAgentExitCodeError
from harbor.models.trial.paths import TrialPaths

from ..._errors import DSecError, SandboxGone
from .._blame import model_is_to_blame

_REWARD_FILES = ("reward.txt", "reward.json")


class FaultLatch:
    """The first fault of a trial, shared by the agent's environment and the verifier's."""

    def __init__(self, trial: TrialPaths) -> None:
        self._trial = trial  # Held, so that no other object gets its id.
        self._fault: DSecError | None = None
        self.has_agent = False
        self.forfeit: Exception | None = None  # what the model did that makes the reward 0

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
            is_lost = error.cause == "platform" or isinstance(error, SandboxGone)
            if is_lost and not model_is_to_blame(error):
                self._fault = self._fault or error
            raise

    @contextlib.contextmanager
    def blaming(self, *, must_pass: bool) -> Iterator[None]:
        """Takes the trial to its verifier, and through it, after an error of the model's making."""
        try:
            yield
        except DSecError as error:
            if not model_is_to_blame(error):
                raise
            # The work in a sandbox that still runs can be verified.
            if must_pass or isinstance(error, SandboxGone):
                self.forfeit = self.forfeit or error
            if not must_pass:
                # Harbor 0.14 verifies only after this and a timeout, and 0.26 does not retry it.
                raise NonZeroAgentExitCodeError(f"the agent broke its sandbox: {error}") from error


def has_reward(folder: Path) -> bool:
    return any(path.is_file() and path.stat().st_size for path in _reward_paths(folder))


def write_zero(folder: Path) -> None:
    """In place of whatever a download has left under those names."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in _reward_paths(folder):
        shutil.rmtree(path, ignore_errors=True)
        path.unlink(missing_ok=True)
    (folder / "reward.txt").write_text("0\n")


def _reward_paths(folder: Path) -> list[Path]:
    return [folder / name for name in _REWARD_FILES]


_latches: weakref.WeakValueDictionary[int, FaultLatch] = weakref.WeakValueDictionary()


def latch_of(trial: TrialPaths) -> FaultLatch:
    """By identity, since a retry has equal paths and must start clean."""
    return _latches.setdefault(id(trial), FaultLatch(trial))

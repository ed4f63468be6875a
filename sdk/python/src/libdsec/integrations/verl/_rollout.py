"""One rollout's sandbox, from its first use to its removal, and who is blamed if it fails."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextvars import ContextVar

from libdsec import (
    DSecClient,
    DSecError,
    InvalidRequest,
    NotFound,
    PermissionDenied,
    Sandbox,
    SandboxGone,
)

from .._blame import check_gateway, model_is_to_blame
from ._task import Task

_logger = logging.getLogger(__name__)
_LARGEST_REWARD = 1e9  # verl squares rewards as 32-bit floats.

# verl shares a tool among all rollouts, and gives it nothing that lasts longer than one call.
current_rollout: ContextVar[Rollout] = ContextVar("current_rollout")


class Rollout:
    """Errors are kept here and not raised, since verl would show a tool's error to the model."""

    def __init__(self, client: DSecClient, task: Task) -> None:
        self._client = client
        self._task = task
        self._one_call = asyncio.Lock()
        self.sandbox: Sandbox | None = None
        self.error: Exception | None = None  # what ended it early
        self.model_is_to_blame = False

    async def use(self, call: Callable[[Sandbox], Awaitable[str]]) -> str:
        """Gives the text for the model, which is empty if the rollout is over."""
        async with self._one_call:
            if (sandbox := await self._usable_sandbox()) is None:
                return ""
            try:
                return await call(sandbox)
            except DSecError as error:
                if (ending := await _ending_behind(error, sandbox)) is None:
                    return f"[error: {error}]"
                self._end(ending)
                return ""

    async def grade(self) -> float | None:
        """0 if the rollout ended early, and otherwise None if the task has no verifier."""
        if self.sandbox is not None and self.error is None:
            try:
                await check_gateway(self.sandbox)
            except DSecError as error:
                self._end(error)
        if not self._task.grade:
            return None if self.error is None else 0.0
        if (sandbox := await self._usable_sandbox()) is None:
            return 0.0
        path = self._task.reward_file
        try:
            graded = await sandbox.grade(**self._task.grade, fetch=[path] if path else [])
        except DSecError as error:
            self._end(error)
            return 0.0
        return _reward_in(graded.files.get(path, b"")) if path else float(graded.result.ok)

    async def close(self) -> None:
        if self.sandbox is None:
            return
        try:
            await asyncio.shield(self.sandbox.stop())
        except DSecError as error:  # The reward stands all the same.
            _logger.warning("%s is left to its idle limit: %s", self.sandbox, error)

    async def _usable_sandbox(self) -> Sandbox | None:
        # Made late, so that a rollout in the inference server's queue holds none.
        if self.sandbox is None and self.error is None:
            try:
                await self._start()
            except Exception as error:  # Whatever its cause, the model has done nothing yet.
                self.error = error
        return self.sandbox if self.error is None else None

    async def _start(self) -> None:
        task = self._task
        self.sandbox = sandbox = await self._client.run_container(**task.sandbox)
        for path, content in task.files.items():
            await sandbox.write_file(path, content, 0o755 if content.startswith("#!") else 0o644)
        if task.setup:
            # In a shell of its own, so that a `set -e` there does not reach the model's.
            await sandbox.run_shell(
                task.setup, session="setup", timeout=task.setup_timeout, check=True
            )
        if task.grade and (task.files or task.setup):
            await sandbox.set_baseline()

    def _end(self, error: DSecError) -> None:
        self.error = error
        self.model_is_to_blame = model_is_to_blame(error)


async def _ending_behind(error: DSecError, sandbox: Sandbox) -> DSecError | None:
    """None if a tool's error is for the model to read."""
    if error.cause == "platform" or isinstance(error, SandboxGone):
        return error
    # A tool's arguments are the model's, so here the model is the caller.
    if error.cause == "sandbox" or isinstance(error, (InvalidRequest, NotFound)):
        return None
    if not isinstance(error, PermissionDenied):
        return error
    try:
        await sandbox.info()
    except DSecError as other:  # It was the token that was refused, and not a file.
        return other
    return None


def _reward_in(content: bytes) -> float:
    """The model's code may have written it, and one NaN would ruin a whole training step."""
    try:
        reward = float(content)
    except ValueError:
        return 0.0
    return reward if abs(reward) <= _LARGEST_REWARD else 0.0

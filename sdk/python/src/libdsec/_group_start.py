"""Starts a group's commands in order.

One coroutine polls them all, because the blocking API has no event loop to run tasks on.
"""

from __future__ import annotations

import time
from collections.abc import Sequence

from ._errors import InvalidRequest, Overloaded
from ._process import Process
from ._results import CommandResult, ending_of
from ._sandbox import Sandbox
from ._service import Condition, HealthCheck, Plan, argv_of
from ._waiting import pause

_FIRST_POLL_SECONDS = 0.005
_SLOWEST_POLL_SECONDS = 0.2
_SHOWN_CHARACTERS = 2000


class Member:
    """A service on its way to being ready."""

    def __init__(self, plan: Plan, sandbox: Sandbox, argv: list[str]) -> None:
        self.plan = plan
        self.sandbox = sandbox
        self.reached: set[Condition] = set()
        self._argv = argv
        self._main: Process | None = None
        self._started_at = 0.0
        self._checked_at = 0.0
        self._failures = 0
        self._last_check: CommandResult | None = None

    @property
    def ready(self) -> bool:
        return ("healthy" if self.plan.check else "started") in self.reached

    async def start(self) -> None:
        if self._argv:
            spec = {"id": "main", "argv": self._argv, "open_stdin": self.plan.service.open_stdin}
            self._main = await self.sandbox._spawn(spec, None)
        self._started_at = self._checked_at = time.monotonic()
        self.reached.add("started")

    async def watch(self, deadline: float) -> None:
        # Even with no command, the call keeps a group that is starting from going idle.
        processes = await self.sandbox.processes()
        ended = any(each.id == "main" and not each.running for each in processes)
        if ended and self._main and "completed" not in self.reached:
            # One that exits with 0 may have left a daemon, so its health is still checked.
            result = await self._main.wait()
            if not result.ok:
                raise await self.failure(ending_of(result))
            self.reached.add("completed")
        if self.plan.check and not self.ready:
            await self._check_if_due(self.plan.check, deadline)

    async def failure(self, what: str) -> InvalidRequest:
        """Ends the command, to have its output."""
        message = f"the service {self.plan.name!r} {what}"
        if self._last_check and not self.ready:
            message += f"\nIts last health check {ending_of(self._last_check)}"
            message += _output_of(self._last_check, ":\n")
        if self._main:
            await self._main.kill()
            message += _output_of(await self._main.wait(), "\nIts output:\n")
        return InvalidRequest(message, cause="sandbox")

    async def _check_if_due(self, check: HealthCheck, deadline: float) -> None:
        now = time.monotonic()
        early = now < self._started_at + (check.start_period or 0)
        interval = (check.start_interval if early else None) or check.interval
        if not self._checked_at + interval <= now < deadline:
            return
        result = await self.sandbox.exec(
            argv_of(check.command),
            timeout=min(check.timeout, deadline - now),
            max_output_bytes=2 * _SHOWN_CHARACTERS,
        )
        self._checked_at = time.monotonic()
        if result.ok:
            self.reached.add("healthy")
            return
        # A try that the deadline cut short says less than the one before it.
        if self._last_check is None or self._checked_at < deadline:
            self._last_check = result
        self._failures += not early
        if self._failures == check.retries:
            raise await self.failure(f"failed its health check {check.retries} times")


def _output_of(result: CommandResult, heading: str) -> str:
    tails = (text[-_SHOWN_CHARACTERS:].strip() for text in (result.stdout, result.stderr))
    output = "\n".join(filter(None, tails))
    return heading + output if output else ""


async def start_in_order(members: Sequence[Member], deadline: float, timeout: float) -> None:
    """Returns once every command has started and every health check has passed."""
    spent = timeout - (deadline - time.monotonic())
    by_name = {member.plan.name: member for member in members}

    def awaited_by(member: Member) -> list[tuple[Member, Condition]]:
        needs = ((by_name[name], condition) for name, condition in member.plan.needs.items())
        return [(other, condition) for other, condition in needs if condition not in other.reached]

    delay = _FIRST_POLL_SECONDS
    while True:
        before = sum(len(member.reached) for member in members)
        for member in members:
            if not member.reached and not awaited_by(member):
                await member.start()
        for member in members:
            if member.reached:
                await member.watch(deadline)
        if all(member.ready for member in members):
            return
        if sum(len(member.reached) for member in members) > before:
            delay = _FIRST_POLL_SECONDS
        elif time.monotonic() < deadline:
            await pause(delay)
            delay = min(1.5 * delay, _SLOWEST_POLL_SECONDS)
        else:
            break

    # As with a ready_command, services that had much less than their time are not to blame.
    if spent > 1 + timeout / 10:
        raise Overloaded(
            f"making the group took {spent:.0f} s of its timeout, and it was not ready in the rest",
            retryable=True,
        )
    for member in members:
        if member.reached and not member.ready:
            raise await member.failure("was not healthy within the group's timeout")
    # All that have started are ready, so the rest wait for one of them to complete.
    late = next(other for each in members for other, _ in awaited_by(each) if other.reached)
    raise await late.failure("did not complete within the group's timeout")

"""When a call that lost its connection is made again."""

from __future__ import annotations

import random
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from .._errors import PlatformFault
from .._waiting import pause

T = TypeVar("T")

_FIRST_DELAY_SECONDS = 0.02
_LONGEST_DELAY_SECONDS = 1.0
# An attempt that lasted this long was served, so what ends it is a new outage.
_SERVED_SECONDS = 5.0


def cut_off(
    message: str, *, was_sent: bool, retryable: bool, dropped: bool = False
) -> PlatformFault:
    """A fault on the way to the node, as opposed to one that the node reported.

    `dropped` says that it was the client's own connection that ended.
    """
    error = PlatformFault(message, retryable=retryable)
    vars(error).update(_was_sent=was_sent, _dropped=dropped)
    return error


def was_sent(error: PlatformFault) -> bool | None:
    """None unless it came from `cut_off`."""
    sent: bool | None = vars(error).get("_was_sent")
    return sent


def was_dropped(error: PlatformFault) -> bool:
    return bool(vars(error).get("_dropped"))


class Retries:
    """The pauses between the attempts at one call."""

    def __init__(self, seconds: float, other_servers: int = 0) -> None:
        self._seconds = seconds
        self._other_servers = self._untried = other_servers
        self._began = time.monotonic()
        self._give_up: float | None = None
        self._delay = _FIRST_DELAY_SECONDS

    async def wait(self, was_sent: bool, dropped: bool = False) -> bool:
        """After a failure. False if the outage has lasted too long."""
        now = time.monotonic()
        if self._give_up is None or (was_sent and now - self._began >= _SERVED_SECONDS):
            self._give_up, self._delay = now + self._seconds, _FIRST_DELAY_SECONDS
        if dropped and self._untried:  # The client has moved to another server.
            self._untried -= 1
            self._began = now
            return True
        if now >= self._give_up:
            return False
        self._untried = self._other_servers
        # Thousands of calls lose their server at once, and should not all return at once.
        await pause(min(self._delay * (0.5 + unseeded.random()), self._give_up - now))
        self._delay = min(2 * self._delay, _LONGEST_DELAY_SECONDS)
        self._began = time.monotonic()
        return True


async def retrying(
    attempt: Callable[[], Awaitable[T]], begin: Callable[[], Retries], repeatable: bool
) -> T:
    retries = None
    while True:
        try:
            return await attempt()
        except PlatformFault as error:
            if (sent := was_sent(error)) is None or (sent and not repeatable):
                raise
            retries = retries or begin()
            if not await retries.wait(sent, was_dropped(error)):
                raise


# Apart, so that a trainer's seeded sequence is left alone.
unseeded = random.SystemRandom()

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


def cut_off(message: str, *, was_sent: bool, retryable: bool) -> PlatformFault:
    """A fault of the connection, as opposed to one that the server reported."""
    error = PlatformFault(message, retryable=retryable)
    vars(error)["_was_sent"] = was_sent
    return error


def was_sent(error: PlatformFault) -> bool | None:
    """None unless it came from `cut_off`."""
    sent: bool | None = vars(error).get("_was_sent")
    return sent


class Retries:
    """The pauses between the attempts at one call."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._began = time.monotonic()
        self._give_up: float | None = None
        self._delay = _FIRST_DELAY_SECONDS

    async def wait(self, was_sent: bool) -> bool:
        """After a failure. False if the outage has lasted too long."""
        now = time.monotonic()
        if self._give_up is None or (was_sent and now - self._began >= _SERVED_SECONDS):
            self._give_up, self._delay = now + self._seconds, _FIRST_DELAY_SECONDS
        if now >= self._give_up:
            return False
        # Thousands of calls lose their server at once, and should not all return at once.
        await pause(min(self._delay * (0.5 + _jitter.random()), self._give_up - now))
        self._delay = min(2 * self._delay, _LONGEST_DELAY_SECONDS)
        self._began = time.monotonic()
        return True


async def retrying(attempt: Callable[[], Awaitable[T]], seconds: Callable[[], float]) -> T:
    """For an attempt that is safe to repeat."""
    retries = None
    while True:
        try:
            return await attempt()
        except PlatformFault as error:
            retries = retries or Retries(seconds())
            if (sent := was_sent(error)) is None or not await retries.wait(sent):
                raise


# Apart, so that a trainer's seeded sequence is left alone.
_jitter = random.SystemRandom()

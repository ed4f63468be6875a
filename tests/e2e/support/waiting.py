"""Polling for a condition. The deadlines only bound a failure, so they are generous."""

import asyncio
import inspect
import time

PATIENCE = 60
INTERVAL = 0.02


def wait_until(condition, what, patience=PATIENCE):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(INTERVAL)
    return value


async def eventually(condition, what, patience=PATIENCE):
    """`wait_until` for async tests. `condition` may be a coroutine function."""
    deadline = time.monotonic() + patience
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        await asyncio.sleep(INTERVAL)


def widening(seconds, what):
    """Limits for a step that must run into one, but get somewhere first. Leave the loop then."""
    while seconds < PATIENCE:
        yield seconds
        seconds *= 4
    raise AssertionError(f"no limit was long enough for {what}")

"""The only places where a plain call waits.

Under `run_blocking` they block instead of suspending. So the blocking API runs the same coroutines
as the async one, in the caller's thread, with no event loop.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import select
import threading
import time
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

# How a cancellation reaches a call: from its task, or from Ctrl-C while it blocks.
CANCELLATIONS = (asyncio.CancelledError, KeyboardInterrupt)

_blocking = ContextVar("libdsec_blocking", default=False)


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    token = _blocking.set(True)
    try:
        coroutine.send(None)
    except StopIteration as finished:
        result: T = finished.value
        return result
    finally:
        _blocking.reset(token)
    coroutine.close()
    raise RuntimeError("a blocking call tried to suspend")


def _settle(future: asyncio.Future[bool], value: bool) -> None:
    if not future.done():
        future.set_result(value)


async def until_ready(fd: int, *, writing: bool, timeout: float | None) -> bool:
    """False if the time ran out."""
    if _blocking.get():
        poller = select.poll()
        poller.register(fd, select.POLLOUT if writing else select.POLLIN)
        return bool(poller.poll(None if timeout is None else timeout * 1000))

    loop = asyncio.get_running_loop()
    future: asyncio.Future[bool] = loop.create_future()
    (loop.add_writer if writing else loop.add_reader)(fd, _settle, future, True)
    timer = None if timeout is None else loop.call_later(timeout, _settle, future, False)
    try:
        return await future
    finally:
        (loop.remove_writer if writing else loop.remove_reader)(fd)
        if timer is not None:
            timer.cancel()


async def pause(seconds: float) -> None:
    if _blocking.get():
        time.sleep(seconds)
    else:
        await asyncio.sleep(seconds)


async def off_loop(work: Callable[[], T], interrupt: Callable[[], None] | None = None) -> T:
    """Runs blocking work on a thread of its own, so that long transfers starve nothing.

    On cancellation, `interrupt` must make the work end soon, and its end is awaited.
    """
    if _blocking.get():
        return work()

    done: concurrent.futures.Future[T] = concurrent.futures.Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            done.set_result(work())
        except BaseException as error:
            done.set_exception(error)

    threading.Thread(target=run, name="libdsec", daemon=True).start()
    try:
        return await asyncio.wrap_future(done)
    except asyncio.CancelledError:
        if interrupt is not None:
            interrupt()
            with contextlib.suppress(Exception):
                await asyncio.wrap_future(done)
        raise


async def to_the_end(coroutine: Coroutine[Any, Any, None]) -> None:
    """Awaits clean-up, which carries on if the caller is cancelled once more."""
    await (coroutine if _blocking.get() else asyncio.shield(coroutine))

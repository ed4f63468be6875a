"""An event loop for one stream. Plain calls need none."""

from __future__ import annotations

import asyncio
import os
import sys
import threading
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")


class LoopThread:
    """On a thread of its own, so that one thread may read the stream while another writes."""

    def __init__(self) -> None:
        self._pid = os.getpid()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="libdsec", daemon=True)
        self._thread.start()

    def run(self, start: Callable[[], Awaitable[T]]) -> T:
        if not self._usable():
            raise RuntimeError("the stream is closed, or belongs to the parent of this process")

        async def work() -> T:
            return await start()

        future = asyncio.run_coroutine_threadsafe(work(), self._loop)
        try:
            return future.result()
        except KeyboardInterrupt:
            future.cancel()
            raise

    def close(self, last: Callable[[], Awaitable[None]] | None = None) -> None:
        """Ends the calls under way, runs `last`, and stops the loop."""
        if not self._usable():
            return
        try:
            self.run(_cancel_other_tasks)
            if last is not None:
                self.run(last)
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def _usable(self) -> bool:
        # The thread does not run in a forked child, nor while the interpreter exits.
        return os.getpid() == self._pid and not sys.is_finalizing() and not self._loop.is_closed()


async def _cancel_other_tasks() -> None:
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)

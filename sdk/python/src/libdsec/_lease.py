"""A trainer's hold on a job."""

from __future__ import annotations

import os
import threading
import warnings

from ._encoding import to_json
from ._errors import DSecError, DSecWarning, NotFound, PermissionDenied
from ._transport import Transport
from ._waiting import run_blocking


class Lease:
    """Renewed by a thread of its own, so a blocked event loop does not let it lapse.

    It lasts until it is released or this process ends, even if this object is dropped. `async with`
    releases it on the way out; after an exception it lets it lapse, so the job is paused and kept.
    """

    def __init__(self, transport: Transport, job_route: str, ttl: float) -> None:
        self._transport = transport
        self._route = f"{job_route}/lease"
        self._holder = os.urandom(16).hex()
        self._ttl = ttl
        self._ended = threading.Event()
        self._pid = os.getpid()

    @property
    def held(self) -> bool:
        """False once it is released or abandoned, has expired, or another holder has the job."""
        return not self._ended.is_set()

    async def release(self) -> None:
        """The job runs on with no lease, and its sandboxes' idle times start again."""
        self._ended.set()
        if os.getpid() == self._pid:  # A forked child's exit must not end its parent's lease.
            route = f"{self._route}?holder={self._holder}"
            await self._transport.call("DELETE", route, repeatable=True)

    def abandon(self) -> None:
        """Stops renewing it, as the death of this process would."""
        self._ended.set()

    async def __aenter__(self) -> Lease:
        return self

    async def __aexit__(self, kind: object, *_: object) -> None:
        if kind is None:
            await self.release()
        else:
            self.abandon()

    async def _take(self, grace: float | None) -> None:
        body = to_json({"holder": self._holder, "ttl": self._ttl, "grace": grace})
        await self._transport.call("PUT", self._route, body, repeatable=True)
        threading.Thread(target=self._keep_renewing, name="libdsec-lease", daemon=True).start()

    def _keep_renewing(self) -> None:
        route = f"{self._route}/renew?holder={self._holder}"
        delay = usual = self._ttl / 4
        while not self._ended.wait(delay):
            renewal = self._transport.call(
                "POST", route, repeatable=True, retries=False, stall_seconds=max(usual, 1)
            )
            try:
                run_blocking(renewal)
                delay = usual
            except (NotFound, PermissionDenied) as error:
                if self.held:
                    self._ended.set()
                    warnings.warn(f"a lease is lost: {error}", DSecWarning, stacklevel=1)
            except DSecError:
                delay = min(usual, 1)


async def take_lease(
    transport: Transport, job_route: str, ttl: float, grace: float | None
) -> Lease:
    lease = Lease(transport, job_route, ttl)
    await lease._take(grace)
    return lease

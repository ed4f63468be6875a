"""The client: makes and finds sandboxes."""

from __future__ import annotations

import builtins
from collections.abc import Mapping
from typing import Any

from ._args import DSecContainerRunArgs, spec_from
from ._creation import create
from ._encoding import with_query
from ._errors import InvalidRequest, NotFound
from ._images import Images
from ._job import Job
from ._results import NodeStatus, SandboxState, record_from
from ._sandbox import Sandbox
from ._transport import DEFAULT_RETRY_SECONDS, Transport


class DSecClient:
    """Connects on first use, and may be pickled, forked and shared by threads and event loops.

    Without arguments it reads DSEC_URL and DSEC_TOKEN, or else finds the local server in
    DSEC_STATE_DIR or /var/lib/dsec. A call that loses the server is tried again for up to
    `retry_seconds`, wherever that cannot make it happen twice.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        retry_seconds: float = DEFAULT_RETRY_SECONDS,
    ) -> None:
        if not (isinstance(retry_seconds, (int, float)) and retry_seconds >= 0):
            raise InvalidRequest(f"retry_seconds must be a number from 0 up, not {retry_seconds!r}")
        self._transport = Transport(url, token, retry_seconds)
        self.images = Images(self._transport)

    async def __aenter__(self) -> DSecClient:
        await self.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def open(self) -> None:
        """Optional: fails now, not later, if the server or the token is wrong."""
        self._transport.open()
        await self.status()

    async def close(self) -> None:
        """Drops the pooled connections. Sandboxes run on."""
        self._transport.close()

    async def status(self) -> NodeStatus:
        return record_from(NodeStatus, await self._transport.call("GET", "/v1/status"))

    async def run_container(
        self,
        /,
        args: DSecContainerRunArgs | str | None = None,
        timeout: float = 120,
        *,
        key: str | None = None,
        **fields: Any,
    ) -> Sandbox:
        """Makes a sandbox. `args` may be an image's name, and keywords override its fields.

        `timeout` bounds the wait for room and for the ready check. Cancelling the call removes
        the sandbox, unless it has a `key`, with which a repeat gives the same one.
        """
        (sandbox,) = await self.run_many(args, 1, timeout, key=key, **fields)
        return sandbox

    async def run_many(
        self,
        /,
        args: DSecContainerRunArgs | str | None,
        count: int,
        timeout: float = 120,
        *,
        key: str | None = None,
        **fields: Any,
    ) -> builtins.list[Sandbox]:
        """Makes `count` sandboxes on one image digest, or raises and leaves none."""
        request = {"spec": spec_from(args, fields), "count": count}
        ids = await create(self._transport, "/v1/sandboxes", request, timeout, key)
        return [Sandbox(self._transport, id) for id in ids]

    def job(self, name: str) -> Job:
        """A handle on the sandboxes that have, or will have, this `job`."""
        return Job(self._transport, name)

    async def attach(self, id: str) -> Sandbox:
        """A handle on a sandbox that any client made."""
        sandbox = Sandbox(self._transport, id)
        try:
            await sandbox.info()
        except NotFound:
            await sandbox.trajectory(after=2**32)  # It can outlast the record.
        return sandbox

    async def list(
        self,
        *,
        job: str | None = None,
        labels: Mapping[str, str] | None = None,
        state: SandboxState | None = None,
    ) -> builtins.list[Sandbox]:
        """The sandboxes that match all of these, oldest first. Removed ones only by `state`."""
        wanted = [("label", f"{name}={value}") for name, value in (labels or {}).items()]
        route = with_query("/v1/sandboxes", [("job", job), ("state", state), *wanted])
        reply = await self._transport.call("GET", route)
        return [Sandbox(self._transport, item["id"]) for item in reply["items"]]

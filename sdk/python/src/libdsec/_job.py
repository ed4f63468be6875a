"""A handle on the sandboxes that share a job's name."""

from __future__ import annotations

from ._encoding import escape, to_json
from ._transport import Transport


class Job:
    def __init__(self, transport: Transport, name: str) -> None:
        self._transport = transport
        self._route = f"/v1/jobs/{escape('job', name)}"
        self.name = name

    def __repr__(self) -> str:
        return f"<Job {self.name!r}>"

    async def set_endpoint(self, name: str, address: str | None) -> None:
        """Points one of the operator's named endpoints at "IP:PORT", for this job's sandboxes.

        None points it back at the operator's own address.
        """
        route = f"{self._route}/endpoints/{escape('name', name)}"
        await self._transport.call("PUT", route, to_json({"address": address}), repeatable=True)

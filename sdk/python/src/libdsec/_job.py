"""A handle on the sandboxes that share a job's name."""

from __future__ import annotations

import contextlib
import json
import math
import operator
import time
from dataclasses import dataclass, field
from typing import Any, Literal

from . import _submission
from ._args import DSecContainerRunArgs, spec_from
from ._encoding import StrPath, escape, to_json
from ._errors import DSecError, InvalidRequest, NotFound, error_from
from ._lease import Lease, take_lease
from ._pickles import Growing
from ._results import CommandResult, record_from, result_from
from ._sandbox import Sandbox
from ._trajectory import Trajectory
from ._transport import Transport
from ._waiting import pause

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class JobInfo(Growing):
    name: str
    sandboxes: dict[str, int]  # by state, but for the removed
    lease: Literal["held", "lapsed", "expired"] | None
    stops_at: float | None  # Unix seconds, once its lease has lapsed
    workers: int  # that have yet to give a result
    results: int  # that have yet to be acknowledged
    unanswered: list[str] = field(default_factory=list)  # nodes whose share the counts lack


@dataclass(frozen=True)
class JobActionResult:
    sandboxes: int
    warnings: list[str]  # of a pause: why memory stayed


@dataclass(frozen=True)
class RolloutResult:
    """How a worker ended."""

    cursor: int  # grows in the order in which they ended, by steps of any size
    worker: str  # its sandbox's id
    input: Any
    value: Any  # what it gave to `Worker.finish`, or None
    result: CommandResult | None  # of its program
    error: DSecError | None = field(compare=False)  # in the place of that, or what ended it
    sandboxes: list[str]  # those that it made
    trajectories: list[Trajectory] = field(repr=False)  # theirs, without the content of files
    ended_at: float

    @property
    def ok(self) -> bool:
        return self.result is not None and self.result.ok


class Job:
    def __init__(self, transport: Transport, name: str) -> None:
        self._transport = transport
        self._route = f"/v1/jobs/{escape('job', name)}"
        self.name = name

    def __repr__(self) -> str:
        return f"<Job {self.name!r}>"

    async def info(self) -> JobInfo:
        return record_from(JobInfo, await self._transport.call("GET", self._route))

    async def pause(self) -> JobActionResult:
        """Freezes all of its sandboxes, and then reclaims their memory."""
        return await self._act("pause")

    async def resume(self) -> JobActionResult:
        return await self._act("resume")

    async def stop(self) -> JobActionResult:
        """Removes all of its sandboxes. Their trajectories and its results stay."""
        return await self._act("stop")

    async def lease(self, ttl: float = 60, grace: float | None = 86400) -> Lease:
        """Holds the job, and ends any other holder's lease. Its sandboxes are then never idle.

        `ttl` seconds after this process vanishes, the job is paused. `grace` seconds after that it
        is stopped, unless someone has leased it again. With None it stays paused.
        """
        return await take_lease(self._transport, self._route, ttl, grace)

    async def set_endpoint(self, name: str, address: str | None) -> None:
        """Points one of the operator's named endpoints at "IP:PORT", for this job's sandboxes.

        None points it back at the operator's own address.
        """
        route = f"{self._route}/endpoints/{escape('name', name)}"
        await self._transport.call("PUT", route, to_json({"address": address}), repeatable=True)

    async def submit(
        self,
        /,
        args: DSecContainerRunArgs | str,
        program: StrPath,
        input: object = None,
        *,
        python: str = "python3",
        timeout: float = 120,
        key: str | None = None,
        **fields: Any,
    ) -> Sandbox:
        """Starts a rollout worker in a sandbox of its own, which `args` and `fields` describe.

        `program` is a local Python file, or a directory with a __main__.py. It uses `Worker`, and
        runs on whatever becomes of this process. With a `key`, a repeat starts nothing.
        """
        spec = spec_from(args, fields)
        if spec.setdefault("job", self.name) != self.name:
            raise InvalidRequest(f"a worker of {self.name!r} cannot have job={spec['job']!r}")
        key = None if key is None else f"{self.name}/{key}"
        return await _submission.submit(
            self._transport, self._route, spec, program, input, python, timeout, key
        )

    async def results(
        self, after: int = 0, *, wait: float | None = 0, trajectories: bool = True
    ) -> list[RolloutResult]:
        """The first of the results that are past the cursor `after` and not acknowledged.

        With none, it waits up to `wait` seconds for one, or with None for ever.
        """
        route = f"{self._route}/results?after={operator.index(after)}"
        deadline = math.inf if wait is None else time.monotonic() + wait
        while not (items := (await self._transport.call("GET", route))["items"]):
            if time.monotonic() >= deadline:
                break
            await pause(_POLL_SECONDS)
        return [await self._result_from(item, trajectories) for item in items]

    async def ack(self, cursor: int) -> None:
        """Lets go of the results up to `cursor`. Until then they and their trajectories stay."""
        route = f"{self._route}/results?through={operator.index(cursor)}"
        await self._transport.call("DELETE", route, repeatable=True)

    async def _act(self, action: str) -> JobActionResult:
        reply = await self._transport.call("POST", f"{self._route}/{action}", repeatable=True)
        return record_from(JobActionResult, reply)

    async def _result_from(self, data: dict[str, Any], with_trajectories: bool) -> RolloutResult:
        error = data["error"] or json.loads(data["annotations"].get("dsec.error", "null"))
        trajectories = []
        for id in data["sandboxes"] if with_trajectories else ():
            # One that never took a step is forgotten with its record.
            with contextlib.suppress(NotFound):
                trajectories.append(await Sandbox(self._transport, id).trajectory(content=False))
        return record_from(
            RolloutResult,
            data,
            input=json.loads(data["annotations"].get("input", "null")),
            value=json.loads(data["annotations"].get("result", "null")),
            result=data["result"] and result_from(data["result"]),
            error=error and error_from(error),
            trajectories=trajectories,
        )

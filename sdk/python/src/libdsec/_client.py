"""The client: makes and finds sandboxes."""

from __future__ import annotations

import builtins
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ._access import Access
from ._args import DSecContainerRunArgs, spec_from
from ._creation import create
from ._encoding import StrPath
from ._errors import InvalidRequest, NotFound
from ._fncall import (
    DSecFnCallArgs,
    FnCallResult,
    call_spec_from,
    call_until_cancelled,
    fncall_result_from,
)
from ._fullvm import DSecFullVMRunArgs, fullvm_spec_from
from ._group import Group, run_group
from ._images import Images
from ._job import Job
from ._judge import AnyCase, Cases, Compare, JudgeResult, judge
from ._listing import list_ids
from ._nodes import Nodes
from ._results import NodeStatus, SandboxState, record_from
from ._sandbox import Sandbox
from ._service import Service
from ._transport import DEFAULT_RETRY_SECONDS, Transport


class DSecClient:
    """Connects on first use, and may be pickled, forked and shared by threads and event loops.

    Without arguments it reads DSEC_URL and DSEC_TOKEN, or else finds the local server in
    DSEC_STATE_DIR or /var/lib/dsec. A call that loses the server is tried again for up to
    `retry_seconds`, wherever that cannot make it happen twice. It acts in `project`, or in
    DSEC_PROJECT if no `token` is given, or else in the token's own.

    `url` may be several, as a list or with commas: it uses one, and moves on when that one fails.
    An https:// server must have a certificate from a CA in `ca_file`, or else in DSEC_CA_FILE, or
    else from one of the system's.
    """

    def __init__(
        self,
        url: str | Sequence[str] | None = None,
        token: str | None = None,
        *,
        retry_seconds: float = DEFAULT_RETRY_SECONDS,
        project: str | None = None,
        ca_file: StrPath | None = None,
    ) -> None:
        if not (isinstance(retry_seconds, (int, float)) and retry_seconds >= 0):
            raise InvalidRequest(f"retry_seconds must be a number from 0 up, not {retry_seconds!r}")
        self._transport = Transport(url, token, retry_seconds, project, ca_file)
        self.images = Images(self._transport)

    @property
    def access(self) -> Access:
        return Access(self._transport)

    @property
    def nodes(self) -> Nodes:
        return Nodes(self._transport)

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

    async def run_microvm(
        self,
        /,
        args: DSecContainerRunArgs | str | None = None,
        timeout: float = 120,
        *,
        key: str | None = None,
        **fields: Any,
    ) -> Sandbox:
        """As `run_container`, for a sandbox with a kernel of its own."""
        request = {"spec": spec_from(args, fields) | {"backend": "microvm"}, "count": 1}
        (id,) = await create(self._transport, "/v1/sandboxes", request, timeout, key)
        return Sandbox(self._transport, id)

    async def run_fullvm(
        self,
        /,
        args: DSecFullVMRunArgs | str | None = None,
        timeout: float = 120,
        *,
        key: str | None = None,
        **fields: Any,
    ) -> Sandbox:
        """As `run_container`, for a machine that boots a disk image.

        It returns as the boot begins, unless there is a `ready_command` or an `entrypoint`.
        """
        request = {"spec": fullvm_spec_from(args, fields), "count": 1}
        (id,) = await create(self._transport, "/v1/sandboxes", request, timeout, key)
        return Sandbox(self._transport, id)

    async def run_many(
        self,
        /,
        args: DSecContainerRunArgs | DSecFullVMRunArgs | str | None,
        count: int,
        timeout: float = 120,
        *,
        key: str | None = None,
        **fields: Any,
    ) -> builtins.list[Sandbox]:
        """Makes `count` sandboxes on one image digest, or raises and leaves none."""
        if isinstance(args, DSecFullVMRunArgs):
            spec = fullvm_spec_from(args, fields)
        else:
            spec = spec_from(args, fields)
        request = {"spec": spec, "count": count}
        ids = await create(self._transport, "/v1/sandboxes", request, timeout, key)
        return [Sandbox(self._transport, id) for id in ids]

    async def run_group(self, /, services: Mapping[str, Service], timeout: float = 120) -> Group:
        """Makes sandboxes that reach each other by these names, or raises and leaves none.

        It returns once each service's command has started, in the order of their dependencies,
        and each health check has passed. `timeout` bounds all of that.
        """
        return await run_group(self._transport, services, timeout)

    async def run_fncall(
        self,
        /,
        args: DSecFnCallArgs | None = None,
        *,
        queue_timeout: float | None = None,
        **fields: Any,
    ) -> FnCallResult:
        """Compiles and runs a program in a sandbox of its own. Keywords override `args`' fields.

        Its limits count from the moment that it starts. It waits for its turn for as long as that
        takes, or raises `Overloaded` after `queue_timeout`.
        """
        request = {"spec": call_spec_from(args, fields), "queue_timeout": queue_timeout}
        reply = await call_until_cancelled(self._transport, "/v1/fncalls", request)
        return fncall_result_from(reply)

    async def judge(
        self,
        /,
        args: DSecFnCallArgs,
        cases: Cases | Iterable[AnyCase],
        *,
        compare: Compare | None = None,
        tolerance: float | None = None,
        checker: DSecFnCallArgs | str | None = None,
        function: str | None = None,
        stop_on_failure: bool = False,
        keep_output_bytes: int | None = None,
        queue_timeout: float | None = None,
        **fields: Any,
    ) -> JudgeResult:
        """Compiles a program once, and runs each case in a sandbox of its own.

        Outputs are compared outside it: by tokens, or as floats if there is a `tolerance`, unless
        `compare` or a `checker` says otherwise. A checker, of which a str is one in Python, gets
        the paths of the input, the output and the expected output. It exits with 0 to accept, and
        with 1 or 2 to reject. With `function`, a case holds its arguments and its result.
        """
        spec = call_spec_from(args, fields)
        if checker is not None and (compare, tolerance) != (None, None):
            raise InvalidRequest("give a checker, or compare and tolerance, not both")
        if tolerance is not None and compare not in (None, "float"):
            raise InvalidRequest('tolerance goes with compare="float"')
        if isinstance(checker, str):
            checker = DSecFnCallArgs(code=checker)
        if isinstance(checker, DSecFnCallArgs) and checker.container_image is None:
            checker = dataclasses.replace(checker, container_image=spec.get("container_image"))
        request = {
            "spec": spec,
            "compare": compare if tolerance is None else "float",
            "tolerance": tolerance,
            "checker": None if checker is None else call_spec_from(checker, {}),
            "function": function,
            "stop_on_failure": stop_on_failure,
            "keep_output_bytes": keep_output_bytes,
            "queue_timeout": queue_timeout,
        }
        encoded = cases if isinstance(cases, Cases) else Cases(cases)
        return await judge(self._transport, request, encoded)

    async def run_code_url(self) -> str:
        """For verl and SandboxFusion's clients. It holds a secret that is good for nothing else."""
        reply = await self._transport.call("GET", "/v1/run-code-path")
        url = self._transport.endpoint().url
        if url.startswith("unix:"):
            raise InvalidRequest("these clients need TCP: give this one an http:// address")
        return f"{url.rstrip('/')}{reply['path']}"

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
        """The sandboxes that match all of these, oldest first. Removed ones only by `state`.

        If a node of a cluster does not answer, its sandboxes are missing, and a warning says so.
        """
        wanted = [("label", f"{name}={value}") for name, value in (labels or {}).items()]
        ids = await list_ids(self._transport, [("job", job), ("state", state), *wanted])
        return [Sandbox(self._transport, id) for id in ids]

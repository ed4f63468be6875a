"""The protocol `slime.agent.sandbox.Sandbox`, on a DSec container."""

from __future__ import annotations

import asyncio
import functools
import logging
import shlex
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from libdsec import (
    CommandFailed,
    DSecClient,
    DSecError,
    InvalidRequest,
    NotFound,
    PermissionDenied,
    PlatformFault,
    Sandbox,
)
from libdsec._transport.retries import unseeded

from .._blame import check_gateway

T = TypeVar("T")

_logger = logging.getLogger(__name__)
_shared_client = functools.cache(DSecClient)

# slime's value for a command that ran out of time. No process can exit with it.
_TIMED_OUT = -1
# The server's most: slime reads a patch from a command's output, and a cut one would not apply.
_MAX_OUTPUT_BYTES = 64 << 20
_TAIL_BYTES = 512


class DSecSandbox:
    """Stands where slime's `E2BSandbox` does. `async with` makes the container and removes it.

    `timeout` is its lifetime in seconds, `rpc_retries` the most tries at one call, and `shell` what
    runs a command line. Other keywords are the fields of `DSecContainerRunArgs`.
    """

    def __init__(
        self,
        image: str,
        *,
        timeout: float | None = 3600,
        rpc_retries: int = 6,
        shell: Sequence[str] = ("bash", "-c"),
        client: DSecClient | None = None,
        **fields: Any,
    ) -> None:
        self.image = image
        self.sandbox_id = ""
        self._tries = rpc_retries
        self._shell = shell
        self._client = client
        self._fields = {"max_lifetime": timeout, **fields}
        self._sandbox: Sandbox | None = None

    @property
    def sandbox(self) -> Sandbox:
        """The SDK's handle, for what the protocol lacks, such as `grade`."""
        if self._sandbox is None:
            raise InvalidRequest("a DSecSandbox starts with `async with`")
        return self._sandbox

    async def __aenter__(self) -> DSecSandbox:
        client = self._client or _shared_client()
        self._sandbox = await self._retrying(
            lambda: client.run_container(self.image, **self._fields), idempotent=False
        )
        self.sandbox_id = self._sandbox.id
        return self

    async def __aexit__(self, raised: object = None, *_: object) -> None:
        if self._sandbox is None:
            return
        try:
            if raised is None:  # A command may have hidden a failed download behind a 0.
                await self._check_gateway()
        finally:
            try:
                await asyncio.shield(self._sandbox.stop())
            except DSecError as error:  # It must not take the place of the rollout's own result.
                _logger.warning("%s is left to its time limits: %s", self._sandbox, error)

    async def exec(
        self,
        cmd: str,
        *,
        user: str = "root",
        env: Mapping[str, str] | None = None,
        timeout: float | None = 120,
        check: bool = False,
        idempotent: bool = True,
    ) -> tuple[int, str, str]:
        """Gives the exit code, or -1 after the timeout, and the two streams.

        Only an `idempotent` command is started again after a fault that may have let it run.
        """
        run = functools.partial(
            self.sandbox.exec,
            [*self._shell, cmd],
            user=user,
            env=env,
            timeout=timeout or None,  # 0 is no limit in E2B.
            max_output_bytes=_MAX_OUTPUT_BYTES,
            check=check,
        )
        try:
            result = await self._retrying(run, idempotent=idempotent)
        except CommandFailed:
            await self._check_gateway()
            raise
        if not result.ok:
            await self._check_gateway()
        code = _TIMED_OUT if result.exit_code is None else result.exit_code
        return code, result.stdout, result.stderr

    async def write_file(
        self, sandbox_path: str, content: str | bytes | Path, *, user: str = "root"
    ) -> None:
        """A `Path` is a file on this machine, and is streamed."""
        if isinstance(content, Path):
            await self._retrying(lambda: self.sandbox.upload(content, sandbox_path, user=user))
        else:
            await self._retrying(lambda: self.sandbox.write_file(sandbox_path, content, user=user))

    async def read_file(self, sandbox_path: str, *, user: str = "root") -> str:
        """Empty if the user can read no such file, as slime expects. A fault raises."""
        sandbox = self.sandbox
        try:
            content = await self._retrying(lambda: sandbox.read_file(sandbox_path, user=user))
        except (InvalidRequest, NotFound, PermissionDenied):
            await sandbox.info()  # Raises if it was the token or the sandbox, and not the file.
            return ""
        return content.decode(errors="replace")

    async def _check_gateway(self) -> None:
        if self._fields.get("network_rules"):
            await check_gateway(self.sandbox)

    async def _retrying(self, call: Callable[[], Awaitable[T]], *, idempotent: bool = True) -> T:
        for failures in range(self._tries - 1):
            try:
                return await call()
            except DSecError as error:
                is_safe = error.retryable or (idempotent and isinstance(error, PlatformFault))
                if error.cause != "platform" or not is_safe:
                    raise
            await asyncio.sleep(unseeded.uniform(0, min(2**failures, 30)))
        return await call()


async def exec_and_wait(
    sb: DSecSandbox,
    *,
    cmd: str,
    time_budget_sec: float,
    tag: str,
    user: str = "root",
    env: Mapping[str, str] | None = None,
    workdir: str | None = None,
    out_file: str | None = None,
    want_output: bool = False,
) -> tuple[int, str]:
    """As slime's function of this name, but with no polling and no status file to forge.

    Gives the exit code, or -1 after the budget, with all the output if `want_output`, and otherwise
    with the end of a failed command's.
    """
    log = out_file or f"/tmp/.{tag}.out"
    lines = [f"exec >{shlex.quote(log)} 2>&1"]
    if workdir:
        lines.append(f"cd {shlex.quote(workdir)} || exit")
    code, _, _ = await sb.exec(
        "\n".join([*lines, cmd]), user=user, env=env, timeout=time_budget_sec, idempotent=False
    )
    if want_output:
        return code, await sb.read_file(log, user=user)
    if code == 0:
        return code, ""
    _, tail, _ = await sb.exec(f"tail -c {_TAIL_BYTES} {shlex.quote(log)}", user=user)
    return code, tail

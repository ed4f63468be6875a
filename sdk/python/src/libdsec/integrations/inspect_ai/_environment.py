"""The provider: a group of sandboxes for each sample."""

from __future__ import annotations

import errno
import os
import shlex
from collections.abc import Sequence
from typing import ClassVar, Literal, overload

from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxConnection,
    SandboxEnvironment,
    SandboxEnvironmentLimits,
    SandboxTimeoutError,
    SandboxUserUnsupportedError,
    sandboxenv,
)

from ..._client import DSecClient
from ..._results import CommandResult
from ..._sandbox import Sandbox
from .._blame import check_gateway
from . import _files
from ._config import Config, default_service, project_from, varies_by_sample
from ._failures import os_error, translated
from ._run import PROVIDER_LABEL, Run

_MOST_OUTPUT_BYTES = 64 << 20  # that the server keeps of a stream


@sandboxenv(name="dsec")
class DSecSandboxEnvironment(SandboxEnvironment):
    """`sandbox().as_type(DSecSandboxEnvironment).sandbox` is the SDK's handle."""

    # Inspect calls class methods, and runs one batch of tasks at a time.
    _current_run: ClassVar[Run | None] = None

    def __init__(
        self, sandbox: Sandbox, default_user: str | None = None, online: Sequence[Sandbox] = ()
    ) -> None:
        super().__init__()
        self.sandbox = sandbox
        self._default_user = default_user
        self._online = online

    @classmethod
    def config_files(cls) -> list[str]:
        stems = ("compose", "docker-compose")
        return [f"{stem}.{suffix}" for stem in stems for suffix in ("yaml", "yml")] + ["Dockerfile"]

    @classmethod
    def _run(cls) -> Run:
        if cls._current_run is None:
            cls._current_run = Run()
        return cls._current_run

    @classmethod
    async def task_init(cls, task_name: str, config: Config) -> None:
        """A wrong token, a refused key or a failed build stops the task before any sample."""
        run = cls._run()
        try:
            await run.client.open()
            if not varies_by_sample(config):
                project = project_from(config, {}, run.settings)
                default_service(project)
                await run.images_of(project)
        except BaseException:
            # No task_cleanup follows, and the next eval of this process may have other settings.
            if cls._current_run is run and not run.has_sandboxes:
                cls._current_run = None
            raise

    @classmethod
    async def sample_init(
        cls, task_name: str, config: Config, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        run = cls._run()
        project = project_from(config, metadata, run.settings)
        default = default_service(project)
        started = await run.start(project, task_name)
        # Inspect takes the first for the default.
        return {name: cls(*started[name]) for name in sorted(started, key=lambda n: n != default)}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: Config,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            await environment.as_type(cls).sandbox.stop()

    @classmethod
    async def task_cleanup(cls, task_name: str, config: Config, cleanup: bool) -> None:
        run, cls._current_run = cls._current_run, None
        if run is None:
            return
        try:
            left = await run.client.list(labels=run.labels)
            if cleanup:
                for sandbox in left:
                    await sandbox.stop()
            elif left:
                print("These sandboxes are left running:", *(each.id for each in left), sep="\n  ")
                print("Stop them with: inspect sandbox cleanup dsec [ID]")
        finally:
            await run.client.close()

    @classmethod
    async def cli_cleanup(cls, id: str | None) -> None:
        async with DSecClient() as client:
            found = [await client.attach(id)] if id else await client.list(labels=PROVIDER_LABEL)
            for sandbox in found:
                await sandbox.stop()
                print(f"Stopped {sandbox.id}")

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        if any("\0" in argument for argument in cmd):
            raise ValueError("embedded null byte")  # Inspect knows this one by its words.
        with translated(cwd):
            result = await self.sandbox.exec(
                cmd,
                cwd=cwd or None,
                env=env,
                user=user or None,
                stdin=input,
                timeout=timeout or None,
                max_output_bytes=min(
                    SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE, _MOST_OUTPUT_BYTES
                ),
            )
        if not result.ok:
            await check_gateway(*self._online)
        if result.exit_code is None:
            message = f"the command did not end within {timeout} seconds"
            output = result.stdout + result.stderr
            raise SandboxTimeoutError(message, output or None, reason="command")
        if result.truncated:
            limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE_STR
            raise OutputLimitExceededError(limit, result.stdout + result.stderr)
        if _was_not_executable(result):
            raise os_error(errno.EACCES, cmd[0])
        return ExecResult(result.ok, result.exit_code, result.stdout, result.stderr)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        await _files.write(self.sandbox, file, contents, self._file_user(user))

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str: ...

    @overload
    async def read_file(
        self, file: str, text: Literal[False], *, user: str | None = None
    ) -> bytes: ...

    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        data = await _files.read(self.sandbox, file, self._file_user(user))
        return data.decode() if text else data

    async def connection(self, *, user: str | None = None) -> SandboxConnection:
        options = ["--user", user] if user else []
        command = shlex.join(["dsec", "exec", "-it", *options, self.sandbox.id, "bash", "-l"])
        return SandboxConnection(type="dsec", command=command, container=self.sandbox.id)

    def default_polling_interval(self) -> float:
        return 0.2

    def _file_user(self, user: str | None) -> str | None:
        """Without one, DSec's file calls would have root's rights."""
        if user == "":
            raise SandboxUserUnsupportedError("the user's name is empty")
        return user or self._default_user


def _was_not_executable(result: CommandResult) -> bool:
    """As opposed to a shell that ran, and gave 126 for a command of its own."""
    return (
        result.exit_code == 126
        and result.stderr.startswith("cannot run ")
        and result.stderr.endswith(f": {os.strerror(errno.EACCES)}\n")
    )

"""Harbor's environment interface, on sandboxes.

It keeps to what Harbor 0.14, which SkyRL pins, has in common with the current release.
"""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import re
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from harbor.agents.installed.base import NonZeroAgentExitCodeError
from harbor.constants import MAIN_SERVICE_NAME as MAIN
from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import (
    EnvironmentCapabilities,
    EnvironmentResourceCapabilities,
)
from harbor.environments.definition import (
    require_agent_environment_definition,
    should_use_prebuilt_docker_image,
)
from harbor.models.task.config import NetworkPolicy
from harbor.utils.env import resolve_env_vars

from ..._errors import DSecWarning, InvalidRequest, NotFound, QuotaExceeded
from ..._sandbox import Sandbox
from . import _files, _images
from ._commands import run_command
from ._compose import load_project
from ._entrypoint import is_entrypoint, main_command, wait_for_entrypoint
from ._faults import has_reward, latch_of, write_zero
from ._network import rules_for
from ._options import Options

_OPTION_NAMES = {field.name for field in dataclasses.fields(Options)}
_HARBORS_NAMES = {*inspect.signature(BaseEnvironment).parameters, "suppress_override_warnings"}
# Docker has no limit, and DSec's default is low for a parallel build.
_PIDS_LIMIT = 8192
# Harbor's own timeout for the start ends the wait sooner.
_START_SECONDS = 3600
_VERIFIER_LOGS = "/logs/verifier"
# Harbor does not say when it verifies, but each call of its verifier names one of these.
_VERIFIERS_PATH = re.compile(rf"(?<![^\s'\"(])(/tests|{_VERIFIER_LOGS})(?![\w.-])")


class DSecEnvironment(BaseEnvironment):
    """A sandbox for a task, or a group of them for its compose file."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._settings = Options(**{key: kwargs.pop(key) for key in _OPTION_NAMES & kwargs.keys()})
        # Not an error: a trainer's default configuration holds other providers' options.
        for name in kwargs.keys() - _HARBORS_NAMES:
            warnings.warn(f"DSec ignores the option {name!r}", DSecWarning, stacklevel=1)
        super().__init__(*args, **kwargs)
        self._client = self._settings.client()
        self._public = self._settings.public_rules()
        self._faults = latch_of(self.trial_paths)
        # A trial's later environments are its separate verifiers.
        self._is_verifier, self._faults.has_agent = self._faults.has_agent, True
        self._is_started = False
        self._sandboxes: Mapping[str, Sandbox] = {}
        self._online: list[Sandbox] = []  # those that the network policy governs

    @staticmethod
    def type() -> str:
        return "dsec"

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities(
            gpus=True,
            disable_internet=True,
            network_allowlist=True,
            network_allowlist_hostnames=True,
            network_allowlist_wildcard_hostnames=True,
            network_allowlist_ipv4_addresses=True,
            network_allowlist_ipv4_cidrs=True,
            dynamic_network_policy=True,
            docker_compose=True,
        )

    @classmethod
    def resource_capabilities(cls) -> EnvironmentResourceCapabilities:
        return EnvironmentResourceCapabilities(
            cpu_limit=True, memory_limit=True, fractional_cpus=True
        )

    @property
    def sandboxes(self) -> Mapping[str, Sandbox]:
        """By service, while it is started. The agent's is "main"."""
        return self._sandboxes

    @property
    def _compose_files(self) -> list[Path]:
        own = self.environment_dir / "docker-compose.yaml"
        return [*([own] if own.exists() else []), *self.extra_docker_compose_paths]

    @property
    def _uses_compose(self) -> bool:
        return bool(self._compose_files)

    def _validate_definition(self) -> None:
        require_agent_environment_definition(
            self.environment_dir,
            docker_image=self.task_env_config.docker_image,
            extra_docker_compose_paths=self.extra_docker_compose_paths,
        )
        # Harbor copies its own logs where they are not mounted.
        for target in self._mount_targets():
            if not PurePosixPath(target).is_relative_to("/logs"):
                raise InvalidRequest(f"DSec cannot mount this machine's files at {target}")

    async def start(self, force_build: bool) -> None:
        with self._faults.guard():
            if self._uses_compose:
                await self._start_group(force_build)
            else:
                await self._start_alone(force_build)
        await self._upload_environment_dir_after_start()
        await self.ensure_dirs(self._mount_targets(writable_only=True))
        self._is_started = True

    async def _start_alone(self, force_build: bool) -> None:
        if reference := self._prebuilt_image(force_build):
            image = await _images.pull(self._client, reference)
        else:
            image = await _images.build(
                self._client, self.environment_dir, self._public, force_build
            )
        command = main_command(image)
        sandbox = await self._client.run_container(
            image.name,  # Its digest is gone once another machine's build has moved the name.
            timeout=_START_SECONDS,
            entrypoint=command or False,
            **self._main_args(),
        )
        self._sandboxes, self._online = {MAIN: sandbox}, [sandbox]
        self.logger.debug("Started the sandbox %s", sandbox.id)
        if command:
            await wait_for_entrypoint(sandbox, self._settings.entrypoint_wait)

    async def _start_group(self, force_build: bool) -> None:
        main_args = self._main_args()
        folder = self.environment_dir
        project = load_project(
            self._compose_files, folder, self._prebuilt_image(force_build), main_args
        )
        images = await _images.of_project(self._client, project, folder, self._public)
        services = project.services(images, **self._common_args())
        services[MAIN] = project.services(images, **main_args)[MAIN]
        group = await self._client.run_group(services, _START_SECONDS)
        self._sandboxes = group
        self._online = [group[name] for name in group if project.leads_out(name)]
        self.logger.debug("Started the group %s", group.id)
        if is_entrypoint(services[MAIN].command):
            await wait_for_entrypoint(group[MAIN], self._settings.entrypoint_wait)

    def _prebuilt_image(self, force_build: bool) -> str | None:
        image = self.task_env_config.docker_image
        is_used = should_use_prebuilt_docker_image(
            self.environment_dir, docker_image=image, force_build=force_build
        )
        return image if is_used else None

    def _common_args(self) -> dict[str, Any]:
        given = self._settings.run_args
        labels = {"harbor.task": self.environment_name, "harbor.session": self.session_id}
        return {
            "pids_limit": _PIDS_LIMIT,
            **given,
            "labels": {**given.get("labels", {}), **labels},
            "network_rules": rules_for(self.network_policy, self._public),
        }

    def _main_args(self) -> dict[str, Any]:
        """What the task asks for is for the agent's sandbox, and not for its sidecars."""
        args = self._common_args()
        limits = {
            "cpu_cores_limit": self._effective_cpus,
            "memory_limit_mb": self._effective_memory_mb,
            "disk_limit_mb": self._effective_storage_mb,
            "gpus": self._effective_gpus,
        }
        env = {**resolve_env_vars(self.task_env_config.env), **self._persistent_env}
        args["env"] = {**args.get("env", {}), **env}
        return args | {name: value for name, value in limits.items() if value}

    async def stop(self, delete: bool) -> None:
        sandboxes, self._sandboxes = self._sandboxes, {}
        self._is_started = False
        try:
            for name, sandbox in sandboxes.items():
                if delete:
                    await sandbox.stop()
                else:
                    self.logger.info("Leaving %s in the sandbox %s until idle", name, sandbox.id)
        finally:
            await self._client.close()
        # So that the trial's result names a fault that Harbor has ignored so far.
        self._faults.check()

    async def _apply_network_policy(self, network_policy: NetworkPolicy) -> None:
        with self._faults.guard(), self._faults.blaming(must_pass=True):
            for sandbox in self._online:
                await sandbox.set_network(rules_for(network_policy, self._public))

    @contextlib.contextmanager
    def _using(self, service: str | None, subject: str = "") -> Iterator[Sandbox]:
        """`subject` is the command or the path. In a verification, the model's errors end here."""
        # During the start no model has acted, so an error is the task's.
        blaming = self._faults.blaming(must_pass=self._is_verifying(subject))
        with self._faults.guard(), blaming if self._is_started else contextlib.nullcontext():
            if (name := service or MAIN) not in self._sandboxes:
                raise NotFound(f"the service {name!r} is not running")
            yield self._sandboxes[name]

    @contextlib.contextmanager
    def _copying(self, service: str | None, path: str) -> Iterator[Sandbox]:
        with self._using(service, path) as sandbox:
            try:
                yield sandbox
            except (InvalidRequest, NotFound) as error:
                # Harbor's own paths are sound, so the model has removed or replaced this one.
                if path in ("/tests", _VERIFIER_LOGS):
                    error.cause = "sandbox"
                raise

    def _is_verifying(self, subject: str) -> bool:
        return self._is_verifier or bool(_VERIFIERS_PATH.search(subject))

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        return await self.service_exec(
            command, cwd=cwd, env=env, timeout_sec=timeout_sec, user=user
        )

    async def service_exec(
        self,
        command: str,
        *,
        service: str | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        is_main = self.is_main_service(service)
        with self._using(service, command) as sandbox:
            return await run_command(
                sandbox,
                ["bash" if is_main else "sh", "-c", command],
                cwd=(cwd or self.task_env_config.workdir) if is_main else cwd,
                env=self._merge_env(env) if is_main else env,
                user=self._resolve_user(user) if is_main else user,
                timeout=timeout_sec,
                on_output=self._output_callback() if hasattr(self, "_output_callback") else None,
                online=self._online,
            )
        return ExecResult(stdout="", stderr="", return_code=0)  # The reward is forfeit.

    async def stop_service(self, service: str) -> None:
        with self._using(service) as sandbox:
            # To stop one member would end the group.
            await sandbox.pause()

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        with self._copying(None, target_path) as sandbox:
            await _files.upload_file(sandbox, Path(source_path), target_path)

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        with self._copying(None, target_dir) as sandbox:
            await _files.upload_dir(sandbox, Path(source_dir), target_dir)

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        await self.service_download_file(source_path, target_path)

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        await self.service_download_dir(source_dir, target_dir)

    async def service_download_file(
        self, source_path: str, target_path: Path | str, *, service: str | None = None
    ) -> None:
        with self._using(service) as sandbox:
            await _files.download(sandbox, source_path, Path(target_path))

    async def service_download_dir(
        self, source_dir: str, target_dir: Path | str, *, service: str | None = None
    ) -> None:
        with self._copying(service, source_dir) as sandbox:
            await _files.download_dir(sandbox, source_dir, Path(target_dir))
        if source_dir == _VERIFIER_LOGS:
            await self._zero_if_forfeit(Path(target_dir))

    async def download_dir_filtered(
        self, *, source_dir: str, target_dir: Path | str, **filters: Any
    ) -> None:
        """Harbor packs the files in the sandbox, with calls that do not all name the directory."""
        try:
            await super().download_dir_filtered(
                source_dir=source_dir, target_dir=target_dir, **filters
            )
        except RuntimeError as error:
            if source_dir != _VERIFIER_LOGS:
                raise
            if isinstance(error, NonZeroAgentExitCodeError):
                self._faults.forfeit = self._faults.forfeit or error
            if not await self._zero_if_forfeit(Path(target_dir)):
                raise
        else:
            if source_dir == _VERIFIER_LOGS:
                await self._zero_if_forfeit(Path(target_dir))

    async def _zero_if_forfeit(self, folder: Path) -> bool:
        if not self._faults.forfeit and not has_reward(folder):
            with self._using(None, _VERIFIER_LOGS) as sandbox:
                if (await sandbox.events()).counts["disk_limit"]:
                    raise QuotaExceeded("the disk had no room for a reward", cause="sandbox")
        if reason := self._faults.forfeit:
            self.logger.warning("The reward is 0, since the agent broke its sandbox: %s", reason)
            write_zero(folder)
        return reason is not None

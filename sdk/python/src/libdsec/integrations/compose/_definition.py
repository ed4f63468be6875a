"""Reads one service, as far as that needs no server."""

from __future__ import annotations

import ipaddress
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._errors import InvalidRequest
from ..._results import ImageConfig
from ..._service import Condition, HealthCheck
from . import _values as read
from ._images import Build
from ._keys import Section
from ._limits import limits_of
from ._variables import Budget, parse_env_file
from ._volumes import storage_of

DOCKER_BRIDGE = "docker-bridge"

# docs/groups.md says why each is harmless.
_IGNORED = (
    *("init", "ports", "expose", "restart", "stop_grace_period", "stop_signal", "platform"),
    *("logging", "attach", "develop", "annotations", "ulimits", "cpu_shares"),
    *("mem_reservation", "memswap_limit", "mem_swappiness", "oom_score_adj"),
)
_IGNORED_IN_BUILD = ("pull", "cache_from", "cache_to", "labels", "tags", "platforms", "shm_size")
_HELD_CAPABILITIES = (
    *("audit_write", "chown", "dac_override", "fowner", "fsetid", "kill", "mknod", "net_raw"),
    *("net_bind_service", "setfcap", "setgid", "setpcap", "setuid", "sys_chroot", "sys_ptrace"),
)
_HARMLESS_VALUES = {
    "cap_add": [prefix + name for name in _HELD_CAPABILITIES for prefix in ("", "cap_")],
    "cgroup": ["private"],
    "ipc": ["private", "shareable"],
    "privileged": ["false"],
    "read_only": ["false"],
    "runtime": ["runc"],
    "scale": ["1"],
    "security_opt": [f"{of}{sign}unconfined" for of in ("seccomp", "apparmor") for sign in ":="],
}
_CONDITIONS: dict[str, Condition] = {
    "service_started": "started",
    "service_healthy": "healthy",
    "service_completed_successfully": "completed",
}
_PULL_POLICIES = ("always", "never", "missing", "if_not_present", "build")
_LOCAL_HOSTS = (
    "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n127.0.1.1\tsandbox\n"
)


@dataclass(frozen=True)
class Surroundings:
    """What a service's definition may refer to."""

    directory: Path
    root: Path  # No file outside it is read.
    variables: Mapping[str, str]
    services: Collection[str]
    budget: Budget  # for every service's `env_file`


class Definition:
    """Reading takes each key from `service`, and what is left there is refused later."""

    def __init__(self, service: Section, around: Surroundings) -> None:
        own = service.child("x-dsec")
        service.ignore((*_IGNORED, *(own.take("ignore", read.texts) or ())))
        for key, harmless in _HARMLESS_VALUES.items():
            service.allow(key, *harmless)

        self.image = service.take("image", read.text)
        self.build = _build_of(service.child("build"), around) if service.has("build") else None
        if not (self.image or self.build):
            raise service.refusal("image", "a service needs an image or a build")
        self.pull_policy = service.take("pull_policy", read.text) or "missing"
        if self.pull_policy not in _PULL_POLICIES:
            raise service.refusal("pull_policy", f"{self.pull_policy!r} is not supported")
        if service.take("x-local", read.flag):  # Inspect's word for it.
            self.pull_policy = "never"

        self._entrypoint = service.take("entrypoint", read.words)
        self._command = service.take("command", read.words)
        self.open_stdin = True in [service.take(key, read.flag) for key in ("stdin_open", "tty")]
        self.health_check = _health_check_of(service.child("healthcheck"))
        self.links = [each.partition(":") for each in service.take("links", read.texts) or ()]
        self.depends_on: dict[str, Condition] = {name: "started" for name, _, _ in self.links}
        self.depends_on |= _dependencies_of(service.child("depends_on"), around.services)

        hostname = service.take("hostname", read.text)
        self.networks, self.aliases = _networks_of(service)
        self.aliases += filter(None, (hostname, service.take("container_name", read.text)))
        self.storage = storage_of(service, around.directory)
        self.files = {"/etc/hostname": f"{hostname}\n"} if hostname else {}
        if hosts := service.take("extra_hosts", _hosts_file):
            self.files["/etc/hosts"] = hosts

        self.env = {"HOSTNAME": hostname} if hostname else {}
        self.env |= _environment_of(service, around)
        self.labels = service.take("labels", _labels) or {}
        self.in_microvm = own.take("microvm", read.flag)
        fields = {
            "init_user": service.take("user", read.text),
            "workdir": service.take("working_dir", read.text),
            "disk_limit_mb": own.take("disk_limit_mb", read.integer),
            "protected_paths": own.take("protected_paths", read.texts),
            **limits_of(service),
        }
        self.fields = {name: value for name, value in fields.items() if value}

    def argv(self, image: ImageConfig) -> list[str]:
        """Docker's rule: an entrypoint of the service's own drops the image's CMD too."""
        if self._entrypoint is not None:
            return self._entrypoint + (self._command or [])
        return image.entrypoint + (image.cmd if self._command is None else self._command)


def _build_of(build: Section, around: Surroundings) -> Build:
    build.ignore(_IGNORED_IN_BUILD)
    build.allow("network", "default", "host")
    context = build.take("context", read.text) or "."
    if "://" in context or context.startswith("git@"):
        raise build.refusal("context", "only a local directory is supported")
    dockerfile = build.take("dockerfile", read.text) or "Dockerfile"
    with read.within(f"{build.place}.context"):
        folder = read.confined(around.directory / context, around.root)
    with read.within(f"{build.place}.dockerfile"):
        read.confined(folder / dockerfile, around.root)
    return Build(
        folder,
        dockerfile=dockerfile,
        args=build.take("args", lambda value: _with_values(value, around.variables)) or {},
        target=build.take("target", read.text),
        no_cache=bool(build.take("no_cache", read.flag)),
    )


def _with_values(assignments: object, variables: Mapping[str, str]) -> dict[str, str]:
    """A name alone takes its value from `variables`, or is left out."""
    return {
        name: variables[name] if value is None else read.text(value)
        for name, value in read.mapping(assignments).items()
        if value is not None or name in variables
    }


def _labels(value: object) -> dict[str, str]:
    return {name: read.text(each or "") for name, each in read.mapping(value).items()}


def _environment_of(service: Section, around: Surroundings) -> dict[str, str]:
    env: dict[str, str] = {}
    for entry in service.take("env_file", read.items) or ():
        file = service.adopt("env_file", {"path": entry} if isinstance(entry, str) else entry)
        name = file.take("path", read.text) or ""
        with read.within(file.place):
            path = read.confined(around.directory / name, around.root)
        if file.take("required", read.flag) is not False or path.exists():
            with read.within(f"{file.place}: {path}"):
                known = {**env, **around.variables}
                env |= parse_env_file(read.read_text(path), known, around.budget)
    own = service.take("environment", lambda value: _with_values(value, around.variables))
    return env | (own or {})


def _health_check_of(check: Section) -> HealthCheck | None:
    """With Docker's timing. Checking sooner would catch a database's temporary first server."""
    command = check.take("test", _health_command)
    timing: dict[str, Any] = {
        "interval": check.take("interval", read.seconds) or 30,
        "timeout": check.take("timeout", read.seconds) or 30,
        "retries": check.take("retries", read.integer) or 3,
        "start_period": check.take("start_period", read.seconds) or 0,
        "start_interval": check.take("start_interval", read.seconds) or 5,
    }
    if check.take("disable", read.flag) or not command:
        return None
    with read.within(check.place):
        return HealthCheck(command, **timing)


def _health_command(test: object) -> str | list[str]:
    if isinstance(test, str):
        return test
    kind, *rest = read.texts(test) or ["NONE"]
    if kind not in ("CMD", "CMD-SHELL", "NONE"):
        raise InvalidRequest(f"a list begins with CMD, CMD-SHELL or NONE, not {kind!r}")
    return rest if kind == "CMD" else " ".join(rest) if kind == "CMD-SHELL" else ""


def _dependencies_of(section: Section, services: Collection[str]) -> dict[str, Condition]:
    found = {}
    for name, dependency in section.children():
        dependency.ignore(("restart",))
        condition = dependency.take("condition", read.text) or "service_started"
        if condition not in _CONDITIONS:
            raise dependency.refusal("condition", f"{condition!r} is not supported")
        if dependency.take("required", read.flag) is not False or name in services:
            found[name] = _CONDITIONS[condition]
    return found


def _networks_of(service: Section) -> tuple[list[str], list[str]]:
    """Its networks, and its aliases on any of them."""
    networks: list[str] = []
    aliases: list[str] = []
    for name, network in service.child("networks").children():
        network.ignore(("priority", "gw_priority"))
        networks.append(name)
        aliases += network.take("aliases", read.texts) or ()
    mode = service.take("network_mode", read.text)
    if mode and networks:
        raise service.refusal("network_mode", "it cannot go with networks")
    if mode not in (None, "none", "bridge", "default"):
        raise service.refusal("network_mode", f"{mode!r} is not supported")
    if mode:  # Docker's own bridge leads out, but not to the project's network.
        return [] if mode == "none" else [DOCKER_BRIDGE], []
    return networks or ["default"], aliases


def _hosts_file(hosts: object) -> str:
    lines = []
    for name, addresses in read.mapping(hosts).items():
        for address in read.texts(addresses):
            try:
                lines.append(f"{ipaddress.ip_address(address.strip('[]'))}\t{name}\n")
            except ValueError:
                raise InvalidRequest(f"{address!r} is not supported: give an address") from None
    return _LOCAL_HOSTS + "".join(lines)

"""What a member of a group is made from, and the checks that need no server."""

from __future__ import annotations

import dataclasses
import graphlib
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, get_args

from ._args import DSecContainerRunArgs
from ._arguments import COUNT, FLAG, LIST, MAPPING, NUMBER, Types, check_types
from ._encoding import StrPath
from ._errors import InvalidRequest
from ._pickles import Growing

Condition = Literal["started", "healthy", "completed"]

_COMMAND = (str, list, tuple), "a str or a list"


@dataclass(frozen=True)
class HealthCheck(Growing):
    """A service is healthy once `command` exits with 0. It is not checked again after that."""

    command: str | Sequence[str]  # a str is run by /bin/sh
    _: KW_ONLY
    interval: float = 0.1  # seconds before each try
    timeout: float = 30  # for each try
    retries: int | None = None  # the failures that end the start; unset: only its timeout does
    start_period: float = 0  # for this long, failures do not count
    start_interval: float | None = None  # the interval meanwhile

    def __post_init__(self) -> None:
        check_types(self, _CHECK_TYPES, required="command")
        if not self.command:
            raise InvalidRequest("a health check needs a command")
        for name in ("interval", "timeout", "retries", "start_interval"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InvalidRequest(f"a health check's {name} must be above 0, not {value!r}")


@dataclass(frozen=True)
class Service(Growing):
    """One sandbox of a group. `args` may be an image's name.

    The `entrypoint` and `ready_command` of `args` stand in for `command` and `health_check`.
    """

    args: DSecContainerRunArgs | str
    _: KW_ONLY
    command: str | Sequence[str] | None = None  # the process "main"; a str is run by /bin/sh
    open_stdin: bool = False  # of that process
    health_check: HealthCheck | str | Sequence[str] | None = None
    # Those in a list must be healthy if they have a check, and else started.
    depends_on: Mapping[str, Condition] | Sequence[str] = ()
    aliases: Sequence[str] = ()
    networks: Sequence[str] = ("default",)  # with none, no other member reaches it
    # These are in place, in this order, before any service's command starts.
    directories: Sequence[StrPath] = ()
    uploads: Mapping[Any, StrPath] = field(default_factory=dict)  # path inside: local file or tree
    files: Mapping[Any, bytes | str] = field(default_factory=dict)  # path inside: content

    def __post_init__(self) -> None:
        check_types(self, _SERVICE_TYPES, required="args")


_CHECK_TYPES: Types = {
    "command": _COMMAND,
    "interval": NUMBER,
    "timeout": NUMBER,
    "retries": COUNT,
    "start_period": NUMBER,
    "start_interval": NUMBER,
}
_SERVICE_TYPES: Types = {
    "args": ((DSecContainerRunArgs, str), "DSecContainerRunArgs or an image's name"),
    "command": _COMMAND,
    "open_stdin": FLAG,
    "health_check": ((HealthCheck, str, list, tuple), "a HealthCheck, a str or a list"),
    "depends_on": ((Mapping, list, tuple), "a dict or a list"),
    "aliases": LIST,
    "networks": LIST,
    "directories": LIST,
    "uploads": MAPPING,
    "files": MAPPING,
}


@dataclass(frozen=True)
class Plan:
    """A service with its shorthands spelled out."""

    name: str
    service: Service
    args: DSecContainerRunArgs  # which start nothing
    command: list[str] | Literal[True]  # True: the image's own
    check: HealthCheck | None
    needs: dict[str, Condition] = field(default_factory=dict)


def argv_of(command: str | Sequence[str]) -> list[str]:
    return ["/bin/sh", "-c", command] if isinstance(command, str) else list(command)


def plans_from(services: Mapping[str, Service]) -> list[Plan]:
    """Refuses a group that could never start."""
    if not isinstance(services, Mapping) or not services:
        raise InvalidRequest("services must be a dict of names and Service objects, and not empty")
    plans = {name: _plan_from(name, service) for name, service in services.items()}
    for plan in plans.values():
        plan.needs.update(_needs_of(plan, plans))
    try:
        graphlib.TopologicalSorter({name: plan.needs for name, plan in plans.items()}).prepare()
    except graphlib.CycleError as error:
        cycle = " -> ".join(reversed(error.args[1]))
        raise InvalidRequest(f"the services depend on each other in a cycle: {cycle}") from None
    return list(plans.values())


def _plan_from(name: str, service: Service) -> Plan:
    if not isinstance(service, Service):
        raise InvalidRequest(f"the service {name!r} must be a Service, not {service!r}")
    args = DSecContainerRunArgs(service.args) if isinstance(service.args, str) else service.args
    if service.command and args.entrypoint:
        raise InvalidRequest(f"the service {name!r} has both a command and an entrypoint")
    if service.health_check and args.ready_command:
        raise InvalidRequest(f"the service {name!r} has both a health_check and a ready_command")
    command = service.command or args.entrypoint or []
    check = service.health_check or args.ready_command or None
    return Plan(
        name,
        service,
        dataclasses.replace(args, entrypoint=False, ready_command=None),
        True if isinstance(command, bool) else argv_of(command),
        check if check is None or isinstance(check, HealthCheck) else HealthCheck(check),
    )


def _needs_of(plan: Plan, plans: Mapping[str, Plan]) -> dict[str, Condition]:
    wanted = plan.service.depends_on or ()
    needs: dict[str, Condition] = {}
    for name in wanted:
        subject = f"the service {plan.name!r} depends on {name!r}"
        if (other := plans.get(name)) is None:
            raise InvalidRequest(f"{subject}, which is not in the group")
        if isinstance(wanted, Mapping):
            needs[name] = wanted[name]
        else:
            needs[name] = "healthy" if other.check else "started"
        if needs[name] not in get_args(Condition):
            raise InvalidRequest(
                f'{subject} being {needs[name]!r}: say "started", "healthy" or "completed"'
            )
        if needs[name] == "healthy" and other.check is None:
            raise InvalidRequest(f"{subject} being healthy, but that has no health check")
        if needs[name] == "completed" and not other.command:
            raise InvalidRequest(f"{subject} having completed, but that has no command")
    return needs

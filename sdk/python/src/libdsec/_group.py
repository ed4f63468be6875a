"""Sandboxes that reach each other by name and end together."""

from __future__ import annotations

import io
import os
import tarfile
import time
from collections.abc import Iterator, Mapping
from typing import Any

from . import _transfer
from ._args import spec_from
from ._creation import create
from ._encoding import StrPath
from ._errors import InvalidRequest, NotFound, PlatformFault
from ._group_start import Member, start_in_order
from ._images import Images
from ._results import PauseResult
from ._sandbox import Sandbox
from ._service import Plan, Service, plans_from
from ._transport import Transport

# A create that has no time left would be refused as invalid, where it should be late.
_LEAST_CREATE_SECONDS = 0.05


class Group(Mapping[str, Sandbox]):
    """Its sandboxes by name. They outlive this handle, unless `async with` stops them."""

    def __init__(self, id: str, members: Mapping[str, Sandbox]) -> None:
        self._id = id
        self._members = dict(members)

    @property
    def id(self) -> str:
        return self._id

    def __repr__(self) -> str:
        return f"<Group {self._id}: {', '.join(self._members)}>"

    def __getitem__(self, name: str) -> Sandbox:
        return self._members[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __hash__(self) -> int:
        return hash(self._id)

    async def __aenter__(self) -> Group:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    async def stop(self) -> None:
        """Returns when nothing of any member is left. Succeeds if the group has ended."""
        for sandbox in self._members.values():
            await sandbox.stop()

    async def pause(self) -> dict[str, PauseResult]:
        """Pauses every member. A call on one resumes that one alone, so use `resume`."""
        return {name: await sandbox.pause() for name, sandbox in self._members.items()}

    async def resume(self) -> None:
        for sandbox in self._members.values():
            await sandbox.resume()


async def run_group(transport: Transport, services: Mapping[str, Service], timeout: float) -> Group:
    if isinstance(timeout, bool) or not (isinstance(timeout, (int, float)) and timeout > 0):
        raise InvalidRequest(f"timeout must be a number above 0, not {timeout!r}")
    deadline = time.monotonic() + timeout
    plans = plans_from(services)
    specs = [spec_from(plan.args, {}) for plan in plans]
    _share_idle_time(specs)
    # In a cluster the first one's needs choose the node.
    in_turn = sorted(zip(plans, specs, strict=True), key=lambda pair: -_count_needs(pair[1]))
    made: list[Sandbox] = []
    try:
        # All exist before any command starts, so that every name resolves from the first moment.
        for plan, spec in in_turn:
            spec["group"] = _membership(plan, beside=made[0].id if made else None)
            left = max(deadline - time.monotonic(), _LEAST_CREATE_SECONDS)
            (id,) = await create(transport, "/v1/sandboxes", {"spec": spec, "count": 1}, left, None)
            made.append(Sandbox(transport, id))
        if (membership := (await made[0].info()).group) is None:
            raise PlatformFault("the server made a sandbox outside its group")
        members = []
        by_name = {plan.name: sandbox for (plan, _), sandbox in zip(in_turn, made, strict=True)}
        for plan in plans:
            sandbox = by_name[plan.name]
            await _furnish(sandbox, plan.service)
            members.append(Member(plan, sandbox, await _command_of(plan, sandbox)))
        await start_in_order(members, deadline, timeout)
    except BaseException:
        # The first is enough to end them all, should the caller be cancelled once more.
        for sandbox in made:
            await transport.undo(sandbox._route)
        raise
    return Group(membership.id, {member.plan.name: member.sandbox for member in members})


def _count_needs(spec: dict[str, Any]) -> int:
    is_vm: bool = spec.get("backend", "container") != "container"
    return is_vm + bool(spec.get("gpus")) + bool(spec.get("node_labels"))


def _share_idle_time(specs: list[dict[str, Any]]) -> None:
    """Or else a sidecar's default would end a group whose main service asked for longer."""
    if chosen := [spec["ttl_running_stop"] for spec in specs if "ttl_running_stop" in spec]:
        for spec in specs:
            spec["ttl_running_stop"] = None if None in chosen else max(chosen)


def _membership(plan: Plan, beside: str | None) -> dict[str, Any]:
    names = {str(name).lower(): name for name in (plan.name, *(plan.service.aliases or ()))}
    # To the server no networks means the default one, so a loner gets one of its own.
    networks = plan.service.networks or [f"alone-{os.urandom(8).hex()}"]
    return {"beside": beside, "names": list(names.values()), "networks": networks}


async def _command_of(plan: Plan, sandbox: Sandbox) -> list[str]:
    if plan.command is not True:
        return plan.command
    digest = (await sandbox.info()).image_digests[0]
    config = (await Images(sandbox._transport).inspect(digest)).config
    if not (argv := config.entrypoint + config.cmd):
        raise InvalidRequest(f"the image of the service {plan.name!r} has no ENTRYPOINT or CMD")
    return argv


async def _furnish(sandbox: Sandbox, service: Service) -> None:
    for path in service.directories or ():
        await _make_directory(sandbox, path)
    for path, local in (service.uploads or {}).items():
        await sandbox.upload(local, path)
    for path, content in (service.files or {}).items():
        await sandbox.write_file(path, content)


async def _make_directory(sandbox: Sandbox, path: StrPath) -> None:
    """By an archive, since the image may have no mkdir. One that exists keeps its mode."""
    try:
        await sandbox.stat(path)
    except NotFound:
        entry = tarfile.TarInfo(".")
        entry.type, entry.mode, entry.mtime = tarfile.DIRTYPE, 0o755, int(time.time())
        archive = io.BytesIO()
        with tarfile.TarFile(mode="w", fileobj=archive) as tar:
            tar.addfile(entry)
        route = sandbox._file_route("archive", path, None)
        await _transfer.write(sandbox._transport, route, archive.getvalue())

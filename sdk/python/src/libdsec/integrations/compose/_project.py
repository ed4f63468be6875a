"""A compose project, from its files to a group."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..._args import _TYPES, DSecContainerRunArgs, DSecMicroVMRunArgs
from ..._arguments import check_names
from ..._client import DSecClient
from ..._encoding import StrPath
from ..._errors import InvalidRequest
from ..._group import Group
from ..._network import AnyNetworkRules
from ..._results import ImageInfo
from ..._service import Service, plans_from
from . import _values as read
from ._definition import DOCKER_BRIDGE, Definition, Surroundings
from ._documents import merge_into
from ._images import build_pinned, ensure_image, refresh_image
from ._keys import Section
from ._variables import Budget, parse_env_file
from ._volumes import refuse_sharing

Source = StrPath | Mapping[str, Any]

# For the sandboxes, and the services that run to completion. Health checks add their own time.
_START_SECONDS = 600


def load(
    sources: Source | Sequence[Source],
    *,
    directory: StrPath | None = None,
    variables: Mapping[str, str] | None = None,
    root: StrPath | None = None,
) -> Project:
    """Merges compose files, or dicts in their format, and refuses what cannot be honoured.

    Relative paths start at `directory`, by default the first file's. `variables`, by default the
    process's environment, are looked up before those of `.env` there, and never those that begin
    with `DSEC_`. Builds and files of variables must lie in `root`, by default `directory`.
    """
    given = [sources] if isinstance(sources, (str, os.PathLike, Mapping)) else sources
    documents = [each if isinstance(each, Mapping) else Path(each) for each in given]
    if directory is None:
        directory = next((each.parent for each in documents if isinstance(each, Path)), ".")
    folder = Path(directory).resolve()
    limit = folder if root is None else Path(root).resolve()
    offered = os.environ if variables is None else variables
    known = {name: value for name, value in offered.items() if not name.startswith("DSEC_")}
    budget = Budget()
    if (dotenv := folder / ".env").is_file():
        with read.within(dotenv):
            text = read.read_text(read.confined(dotenv, limit))
            known = parse_env_file(text, known, budget) | known
    merged: dict[str, Any] = {}
    for document in documents:
        merge_into(merged, document, known, budget)
    return Project(merged, folder, known, limit)


class Project:
    """What `load` gives. It can be started any number of times."""

    def __init__(
        self,
        merged: dict[str, Any],
        folder: Path,
        variables: Mapping[str, str],
        root: Path | None = None,
    ) -> None:
        self.document = merged  # with variables filled in, and every scalar a str
        top = Section("", merged)
        top.ignore(("version", "name"))
        for _, volume in top.child("volumes").children():
            volume.ignore(("name", "labels"))
            volume.allow("driver", "local")
            volume.allow("external", "false")
        self._internal = _internal_by_network(top.child("networks"))

        sections = _active(top.child("services"), variables)
        around = Surroundings(folder, root or folder, variables, sections, Budget())
        self._definitions = {name: Definition(each, around) for name, each in sections.items()}
        top.finish()
        for name, definition in self._definitions.items():
            for network in set(definition.networks) - set(self._internal):
                raise sections[name].refusal("networks", f"{network!r} is not defined")
            for linked, _, alias in definition.links:
                if alias and linked in self._definitions:
                    self._definitions[linked].aliases.append(alias)
        refuse_sharing({name: each.storage for name, each in self._definitions.items()})
        # Cycles and unknown names are refused now, and not after the builds.
        plans_from(
            {
                name: Service(
                    name, command=name, health_check=each.health_check, depends_on=each.depends_on
                )
                for name, each in self._definitions.items()
            }
        )

    @property
    def names(self) -> list[str]:
        """The services that start, which leaves out those of inactive profiles."""
        return list(self._definitions)

    @property
    def start_timeout(self) -> float:
        """Long enough for every health check to use all of its tries, one after another."""
        checks = filter(None, (each.health_check for each in self._definitions.values()))
        return _START_SECONDS + sum(
            each.start_period + (each.retries or 0) * (each.interval + each.timeout)
            for each in checks
        )

    @property
    def images_key(self) -> str:
        """The same for two projects that `images` would do the same for."""
        return repr([(n, d.image, d.build, d.pull_policy) for n, d in self._definitions.items()])

    def leads_out(self, name: str) -> bool:
        """Whether the service is on a network that is not `internal`."""
        return not all(self._internal[each] for each in self._definitions[name].networks)

    async def images(
        self, client: DSecClient, *, build_network_rules: AnyNetworkRules = None
    ) -> dict[str, ImageInfo]:
        """Builds or pulls each service's image."""
        found: dict[str, ImageInfo] = {}
        built: dict[str | None, ImageInfo] = {}  # Other services may use a build by its `image`.
        for name, each in self._definitions.items():
            if each.build:
                image = await build_pinned(client, each.build, build_network_rules)
                found[name] = built[each.image] = image
        for name, each in self._definitions.items():
            if each.image and not each.build:
                found[name] = built.get(each.image) or await _fetch(client, each.image, each)
        return found

    def services(self, images: Mapping[str, ImageInfo], /, **fields: Any) -> dict[str, Service]:
        """For `run_group`. `fields` are run arguments, for whatever the files leave unsaid.

        `network_rules` among them go only to the services that lead out.
        """
        check_names(fields, _TYPES)
        return {name: self._service(name, images[name], fields) for name in self._definitions}

    async def up(
        self,
        client: DSecClient,
        /,
        *,
        timeout: float | None = None,
        build_network_rules: AnyNetworkRules = None,
        **fields: Any,
    ) -> Group:
        """`images`, `services` and `run_group` in one call. `timeout` is for the last."""
        check_names(fields, _TYPES)
        images = await self.images(client, build_network_rules=build_network_rules)
        timeout = self.start_timeout if timeout is None else timeout
        return await client.run_group(self.services(images, **fields), timeout)

    def _service(self, name: str, image: ImageInfo, defaults: Mapping[str, Any]) -> Service:
        own = self._definitions[name]
        fields = {**defaults, **own.fields, "container_image": image.name}
        fields["env"] = {**(defaults.get("env") or {}), **own.env}
        # The caller finds its sandboxes by its labels, so those win.
        fields["labels"] = {**own.labels, **(defaults.get("labels") or {})}
        fields["mounts"] = [*(defaults.get("mounts") or ()), *own.storage.mounts]
        if not self.leads_out(name):
            fields.pop("network_rules", None)
        return Service(
            (DSecMicroVMRunArgs if own.in_microvm else DSecContainerRunArgs)(**fields),
            command=own.argv(image.config),
            open_stdin=own.open_stdin,
            health_check=own.health_check,
            depends_on=own.depends_on,
            aliases=own.aliases,
            networks=own.networks,
            directories=own.storage.directories,
            uploads=own.storage.uploads,
            files=own.files,
        )


async def _fetch(client: DSecClient, name: str, definition: Definition) -> ImageInfo:
    if definition.pull_policy == "never":
        return await client.images.inspect(name)
    return await (refresh_image if definition.pull_policy == "always" else ensure_image)(
        client, name
    )


def _internal_by_network(networks: Section) -> dict[str, bool]:
    internal = {"default": False, DOCKER_BRIDGE: False}
    for name, network in networks.children():
        network.ignore(("name", "labels", "attachable", "ipam"))
        network.allow("driver", "bridge")
        network.allow("external", "false")
        network.allow("enable_ipv6", "false")
        internal[name] = bool(network.take("internal", read.flag))
    return internal


def _active(services: Section, variables: Mapping[str, str]) -> dict[str, Section]:
    wanted = set(variables.get("COMPOSE_PROFILES", "").split(","))
    active = {}
    for name, service in services.children():
        profiles = service.take("profiles", read.texts)
        if not profiles or "*" in wanted or wanted.intersection(profiles):
            active[name] = service
        else:
            service.ignore_all()
    if not active:
        raise InvalidRequest("the compose project has no services")
    return active

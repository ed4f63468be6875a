"""Has images ready as Docker would: a name that the store lacks is pulled."""

from __future__ import annotations

import contextlib
import hashlib
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from ..._client import DSecClient
from ..._errors import NotFound, Overloaded
from ..._network import AnyNetworkRules
from ..._results import ImageInfo

_PULL_SECONDS = 3600
_MOST_BUILDS = 5
# The server has no registry for this name. Of a build's base, only this message gives the name.
_NOT_LOOKED_FOR = re.compile(r"""no image is named ["']([^"']+)["']""")


@dataclass(frozen=True)
class Build:
    context: Path
    _: KW_ONLY
    dockerfile: str = "Dockerfile"
    args: Mapping[str, str] = field(default_factory=dict)
    target: str | None = None
    no_cache: bool = False

    @property
    def name(self) -> str:
        """Not the file's `image`, with which one task could replace another's."""
        recipe = str(self.context), self.dockerfile, sorted(self.args.items()), self.target
        return f"compose-build:{hashlib.sha256(repr(recipe).encode()).hexdigest()[:24]}"


async def ensure_image(client: DSecClient, name: str) -> ImageInfo:
    """The image of that name, which is pulled if the store lacks it."""
    with contextlib.suppress(NotFound):
        return await client.images.inspect(name)
    if _has_host(name):
        return await _pull(client, name)
    # Only a create looks in the server's `default_registry`, which must come before Docker Hub.
    try:
        probe = await client.run_container(
            name, _PULL_SECONDS, init_user="0", workdir="/", ttl_running_stop=60
        )
    except NotFound as error:
        if not _NOT_LOOKED_FOR.search(str(error)):
            raise
        return await _pull(client, name)
    await probe.stop()
    return await client.images.inspect(name)


async def refresh_image(client: DSecClient, name: str) -> ImageInfo:
    """Pulls it again, if the name says from where."""
    return await (_pull if _has_host(name) else ensure_image)(client, name)


def _has_host(name: str) -> bool:
    first, slash, _ = name.partition("/")
    return bool(slash) and ("." in first or ":" in first or first == "localhost")


async def _pull(client: DSecClient, name: str) -> ImageInfo:
    return await client.images.import_source(f"docker://{name.removeprefix('docker://')}")


async def build_pinned(client: DSecClient, build: Build, rules: AnyNetworkRules) -> ImageInfo:
    """Gives the image under a name that holds its digest.

    Another run's build moves `build.name`, and an image with no name cannot be found by its digest.
    """
    for _ in range(_MOST_BUILDS):
        digest = (await build_image(client, build, network_rules=rules)).digest
        with contextlib.suppress(NotFound):  # The name has moved already.
            return await client.images.tag(digest, f"compose-build:{digest.replace(':', '-')}")
    raise Overloaded(f"other builds keep replacing {build.name}", retryable=True)


async def build_image(
    client: DSecClient, build: Build, *, network_rules: AnyNetworkRules = None
) -> ImageInfo:
    """Builds under `build.name`, and pulls the bases that the store lacks."""
    pulled: set[str] = set()
    while True:
        try:
            return await client.images.build(
                build.context,
                build.name,
                dockerfile=build.dockerfile,
                build_args=build.args,
                target=build.target,
                no_cache=build.no_cache,
                network_rules=network_rules,
            )
        except NotFound as error:
            missing = _NOT_LOOKED_FOR.search(str(error))
            if not missing or missing[1] in pulled:
                raise
        pulled.add(missing[1])
        await _pull(client, missing[1])

"""Has images ready as Docker would: a name that the store lacks is pulled."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from ..._client import DSecClient
from ..._errors import NotFound
from ..._network import AnyNetworkRules
from ..._results import ImageInfo

# The server has worked out the base's name, with its ARGs, and says it only in the message.
_MISSING_BASE = re.compile(r"""no image is named ["']([^"']+)["']""")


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
    try:
        return await client.images.inspect(name)
    except NotFound:
        if name.startswith("sha256:"):
            raise
    return await pull_image(client, name)


async def pull_image(client: DSecClient, name: str) -> ImageInfo:
    return await client.images.import_source(f"docker://{name.removeprefix('docker://')}")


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
            missing = _MISSING_BASE.search(str(error))
            if not missing or missing[1] in pulled:
                raise
        pulled.add(missing[1])
        await pull_image(client, missing[1])

"""Pulls and builds a task's images, once however many trials ask."""

from __future__ import annotations

import asyncio
import contextlib
import fcntl
import hashlib
import os
import tempfile
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path

from harbor.environments.base import SandboxBuildFailedError

from ..._client import DSecClient
from ..._errors import InvalidRequest, NotFound
from ..._network import NetworkRules
from ..._results import ImageInfo
from .. import compose

_LOCK_POLL_SECONDS = 0.1


@dataclass(frozen=True, kw_only=True)
class _NamedBuild(compose.Build):
    image: str

    @property
    def name(self) -> str:
        return self.image


async def pull(client: DSecClient, reference: str) -> ImageInfo:
    if image := await _find(client, reference):
        return image
    async with _one_at_a_time(reference):
        return await compose.ensure_image(client, reference)


async def build(client: DSecClient, context: Path, rules: NetworkRules, force: bool) -> ImageInfo:
    name = f"harbor/{await asyncio.to_thread(_digest_of, context)}"
    if not force and (image := await _find(client, name)):
        return image
    async with _one_at_a_time(name):
        if not force and (image := await _find(client, name)):
            return image
        with _as_build_failure():
            recipe = _NamedBuild(context.resolve(), image=name)
            return await compose.build_image(client, recipe, network_rules=rules)


async def of_project(
    client: DSecClient, project: compose.Project, folder: Path, rules: NetworkRules
) -> dict[str, ImageInfo]:
    """Each trial builds, since a context may lie anywhere. All but the first hit the cache."""
    async with _one_at_a_time(str(folder.resolve())):
        with _as_build_failure():
            return await project.images(client, build_network_rules=rules)


async def _find(client: DSecClient, name: str) -> ImageInfo | None:
    try:
        return await client.images.inspect(name)
    except NotFound:
        return None


@contextlib.contextmanager
def _as_build_failure() -> Iterator[None]:
    try:
        yield
    except InvalidRequest as error:
        raise SandboxBuildFailedError(str(error)) from error


def _digest_of(context: Path) -> str:
    """Unlike Harbor's own, it covers modes, links and empty directories, as a build does."""
    digest = hashlib.sha256()
    for path in sorted(context.rglob("*")):
        content = hashlib.sha256()
        if path.is_symlink():
            content.update(os.fsencode(os.readlink(path)))
        elif path.is_file():
            with path.open("rb") as file:
                while piece := file.read(1 << 20):
                    content.update(piece)
        name = os.fsencode(path.relative_to(context))
        digest.update(b"%s\0%o\0%s" % (name, path.lstat().st_mode, content.digest()))
    return digest.hexdigest()[:32]


@contextlib.asynccontextmanager
async def _one_at_a_time(key: str) -> AsyncIterator[None]:
    """A lock on a file, since a trainer runs its trials in many processes and event loops."""
    folder = Path(tempfile.gettempdir(), f"libdsec-harbor-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    path = folder / hashlib.sha256(os.fsencode(key)).hexdigest()
    lock = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        while True:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            await asyncio.sleep(_LOCK_POLL_SECONDS)
        yield
    finally:
        os.close(lock)

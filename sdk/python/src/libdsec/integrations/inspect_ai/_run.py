"""What the samples of one run of Inspect share: a client, the images, and a label."""

from __future__ import annotations

import asyncio
import collections
import os

from ..._client import DSecClient
from ..._results import ImageInfo
from ..._sandbox import Sandbox
from ..._service import Service
from .. import compose
from ._settings import read_settings

PROVIDER_LABEL = {"dsec.provider": "inspect"}


class Run:
    def __init__(self) -> None:
        self.client = DSecClient()
        self.settings = read_settings()
        self.labels = {**PROVIDER_LABEL, "inspect.run": os.urandom(8).hex()}
        self.has_sandboxes = False
        self._images: dict[str, dict[str, ImageInfo]] = {}
        self._locks: dict[str, asyncio.Lock] = collections.defaultdict(asyncio.Lock)

    async def images_of(self, project: compose.Project) -> dict[str, ImageInfo]:
        """Builds once, however many samples ask at the same time."""
        key = project.images_key
        async with self._locks[key]:
            if key not in self._images:
                rules = self.settings.build_network_rules
                self._images[key] = await project.images(self.client, build_network_rules=rules)
        return self._images[key]

    async def start(
        self, project: compose.Project, task_name: str
    ) -> dict[str, tuple[Sandbox, str | None, list[Sandbox]]]:
        """Each service's sandbox, its default user, and the group's members with a way out."""
        self.has_sandboxes = True
        own = self.settings.run_args.get("labels") or {}
        labels = {**own, **self.labels, "inspect.task": task_name}
        fields = {**self.settings.run_args, "labels": labels}
        images = await self.images_of(project)
        services = project.services(images, **fields)
        group = await self.client.run_group(services, project.start_timeout)
        online = [group[name] for name in services if project.leads_out(name)]
        return {
            name: (group[name], _user_of(service, images[name]), online)
            for name, service in services.items()
        }


def _user_of(service: Service, image: ImageInfo) -> str | None:
    chosen = None if isinstance(service.args, str) else service.args.init_user
    return chosen or image.config.user or None

"""The server's images."""

from __future__ import annotations

import json
from collections.abc import Callable

from ._encoding import StrPath, escape, to_json
from ._errors import PlatformFault, error_from
from ._results import ImageInfo, ImportProgress, image_from, record_from
from ._transport import Transport


class Images:
    """A name with no tag means ":latest". An image's digest names it too."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def list(self) -> list[ImageInfo]:
        reply = await self._transport.call("GET", "/v1/images")
        return [image_from(item) for item in reply["items"]]

    async def inspect(self, name: str) -> ImageInfo:
        return image_from(await self._transport.call("GET", f"/v1/images/{escape('name', name)}"))

    async def remove(self, name: str) -> None:
        """Sandboxes that use the image run on."""
        await self._transport.call("DELETE", f"/v1/images/{escape('name', name)}")

    async def import_source(
        self,
        source: StrPath,
        name: str,
        *,
        on_progress: Callable[[ImportProgress], object] | None = None,
    ) -> ImageInfo:
        """Imports oci:DIR, docker-archive:FILE, a tar or a directory, on the server's machine."""
        body = to_json({"source": source, "name": name})
        image = None
        async with self._transport.exchange(stall_seconds=None) as exchange:
            await exchange.request("POST", "/v1/images", body)
            unfinished = b""
            while data := await exchange.read():
                *lines, unfinished = (unfinished + data).split(b"\n")
                for event in map(json.loads, lines):
                    if "error" in event:
                        raise error_from(event["error"])
                    if "image" in event:
                        image = image_from(event["image"])
                    elif "progress" in event and on_progress is not None:
                        on_progress(record_from(ImportProgress, event["progress"]))
        if image is None:
            raise PlatformFault("the import ended without a result", retryable=True)
        return image

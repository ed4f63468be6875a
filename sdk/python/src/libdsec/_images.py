"""The server's images."""

from __future__ import annotations

import builtins
import os
from collections.abc import Callable, Iterable, Mapping

from . import _batches, _image_streams, _import_list
from ._encoding import StrPath, escape, items_of, to_json, without_unset
from ._leaks import Keep, Leak, leak_from, scrub_fields
from ._network import AnyNetworkRules, network_from
from ._results import (
    BuildProgress,
    GcReport,
    ImageInfo,
    ImportBatch,
    ImportProgress,
    batch_from,
    image_from,
    record_from,
)
from ._transport import Transport


class Images:
    """A name with no tag means ":latest". An image's digest names it too."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def list(self) -> builtins.list[ImageInfo]:
        reply = await self._transport.call("GET", "/v1/images")
        return [image_from(item) for item in reply["items"]]

    async def inspect(self, name: str) -> ImageInfo:
        """Unlike `list`, says which other images share each layer."""
        return image_from(await self._transport.call("GET", f"/v1/images/{escape('name', name)}"))

    async def remove(self, name: str) -> None:
        """Sandboxes that use the image run on. `gc` frees the space."""
        await self._transport.call("DELETE", f"/v1/images/{escape('name', name)}")

    async def tag(self, source: str, name: str, *, source_project: str | None = None) -> ImageInfo:
        """Gives the image `source` another name, which may have been another image's.

        With `source_project` it shares an image of another project that the token is for.
        """
        escape("source", source)  # To the server, no source means an image with no files.
        body = to_json(
            {"source": source, "name": name} | without_unset({"source_project": source_project})
        )
        return image_from(await self._transport.call("POST", "/v1/tags", body, repeatable=True))

    async def import_source(
        self,
        source: StrPath,
        name: str | None = None,
        *,
        path: StrPath | None = None,
        scrub: bool = False,
        keep: Keep = (),
        on_progress: Callable[[ImportProgress], object] | None = None,
    ) -> ImageInfo:
        """Imports docker://REF, or oci:DIR, docker-archive:FILE, a tar or a directory.

        Files are on the server's machine. `name` defaults to REF. `path` is where the files of a
        tar or a directory go in the image. With `scrub` the name goes only to a cleaned image, as
        the method `scrub` makes one.
        """
        request = without_unset({"source": source, "name": name, "path": path})
        request |= scrub_fields(scrub, keep)
        return await _image_streams.import_one(self._transport, request, on_progress)

    async def import_many(
        self,
        refs: _import_list.Refs,
        *,
        dry_run: bool = False,
        refresh: bool = False,
        on_report: _batches.OnReport | None = None,
        wait: bool = True,
    ) -> ImportBatch:
        """Imports lines of REF or SOURCE NAME, or a mapping of name to source, on the server.

        A failed image raises nothing: see `.failed` and `.reports`. Names that exist are skipped
        unless `refresh`. `dry_run` only estimates the space. The batch outlives this call, even a
        cancelled one; `cancel_batch` ends it.
        """
        images = _import_list.requests_for(refs)
        key = os.urandom(16).hex()  # So that a repeat of the request starts no second batch.
        body = to_json({"images": images, "dry_run": dry_run, "refresh": refresh, "key": key})
        batch = batch_from(await self._transport.call("POST", "/v1/imports", body, repeatable=True))
        return await _batches.follow(self._transport, batch, on_report) if wait else batch

    async def batches(self) -> builtins.list[ImportBatch]:
        """Oldest first, and without their reports."""
        reply = await self._transport.call("GET", "/v1/imports")
        return [batch_from(item) for item in reply["items"]]

    async def wait_batch(self, id: str, on_report: _batches.OnReport | None = None) -> ImportBatch:
        """Follows a batch from its start to its end, through lost connections and restarts."""
        batch = batch_from(await self._transport.call("GET", _batches.route_of(id)))
        return await _batches.follow(self._transport, batch, on_report)

    async def cancel_batch(self, id: str) -> None:
        """Its unfinished imports fail as cancelled."""
        await self._transport.call("DELETE", _batches.route_of(id), repeatable=True)

    async def build(
        self,
        context_dir: StrPath,
        name: str,
        *,
        dockerfile: StrPath = "Dockerfile",
        build_args: Mapping[str, str] | None = None,
        target: str | None = None,
        no_cache: bool = False,
        memory_limit_mb: int | None = None,
        cpu_cores_limit: float | None = None,
        disk_limit_mb: int | None = None,
        step_timeout: float | None = None,
        network_rules: AnyNetworkRules = None,
        on_progress: Callable[[BuildProgress], object] | None = None,
    ) -> ImageInfo:
        """Builds a Dockerfile with a local directory as its context. Cancelling ends the build.

        A relative `dockerfile` starts at the context, and may lead out of it. The limits and
        `network_rules` are for each step.
        """
        request = {
            "name": name,
            "build_args": build_args,
            "target": target,
            "no_cache": no_cache,
            "network": network_from(network_rules) if network_rules else None,
            "memory_limit_mb": memory_limit_mb,
            "cpu_cores_limit": cpu_cores_limit,
            "disk_limit_mb": disk_limit_mb,
            "step_timeout": step_timeout,
        }
        paths = os.fspath(context_dir), os.fspath(dockerfile)
        return await _image_streams.build(
            self._transport, *paths, without_unset(request), on_progress
        )

    async def export(self, name: str, local_path: StrPath) -> None:
        """Writes an OCI archive that `docker load` reads. The file appears whole or not at all."""
        route = f"/v1/exports/{escape('name', name)}"
        await _image_streams.export(self._transport, route, os.fspath(local_path))

    async def audit(
        self, name: str, *, keep: Keep = (), workdir: StrPath | None = None
    ) -> builtins.list[Leak]:
        """Finds future commits, solutions, shell history, credentials and buried files.

        `keep` is what is there on purpose: globs of absolute paths, and `$NAME` for a variable.
        `workdir` is where the task's own files are, if not at the image's.
        """
        fields = {"image": name, "keep": items_of("keep", keep), "workdir": workdir}
        body = to_json(without_unset(fields))
        reply = await self._transport.call("POST", "/v1/audits", body, repeatable=True)
        return [leak_from(item) for item in reply["items"]]

    async def scrub(
        self, name: str, new_name: str, *, keep: Keep = (), workdir: StrPath | None = None
    ) -> ImageInfo:
        """Makes an image without what `audit` finds, in any layer. `new_name` may be `name`."""
        fields = {"source": name, "name": new_name, "keep": items_of("keep", keep)}
        body = to_json(fields | without_unset({"workdir": workdir}))
        reply = await self._transport.call("POST", "/v1/scrubs", body, repeatable=True)
        return image_from(reply["image"])

    async def gc(
        self,
        *,
        dry_run: bool = False,
        build_cache_age: float = 86400,
        forget_nodes: str | Iterable[str] = (),
    ) -> GcReport:
        """Removes from the store what no name, sandbox or import uses, on any node.

        Build steps that went unused for `build_cache_age` seconds go too. `forget_nodes` are gone
        for good, and so use nothing.
        """
        nodes = items_of("forget_nodes", forget_nodes)
        request = {"dry_run": dry_run, "build_cache_age": build_cache_age, "forget_nodes": nodes}
        reply = await self._transport.call("POST", "/v1/gc", to_json(request), repeatable=True)
        return record_from(GcReport, reply)

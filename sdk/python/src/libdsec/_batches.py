"""Imports of many images, which run on the server whatever becomes of the client."""

from __future__ import annotations

import dataclasses
import os
import re
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ._encoding import StrPath, escape, items_of
from ._errors import InvalidRequest, Overloaded, PlatformFault
from ._results import ImportBatch, ImportReport, batch_from
from ._transport import Transport
from ._waiting import pause

Refs = str | Iterable[str] | Mapping[str, StrPath]
OnReport = Callable[[ImportReport], object]

_NOT_A_BARE_REFERENCE = re.compile(r"/|oci:|docker-archive:|\w+://")
_STALL_SECONDS = 120.0  # The server answers within seconds, even with no news.
_OUTAGE_SECONDS = 600.0
_LONGEST_PAUSE_SECONDS = 5.0


def requests_for(refs: Refs) -> list[dict[str, object]]:
    if isinstance(refs, Mapping):
        return [{"source": _source(source), "name": name} for name, source in refs.items()]
    lines = [_text(ref) for ref in items_of("refs", refs)]
    return [{"source": _source(line)} for line in lines if line and not line.startswith("#")]


def _text(ref: object) -> str:
    if not isinstance(ref, str):
        raise InvalidRequest(f"refs must be strings, or a mapping of name to source, not {ref!r}")
    return ref.lstrip("\ufeff").strip()


def _source(source: object) -> str:
    if isinstance(source, os.PathLike):
        return str(os.path.abspath(source))
    text = _text(source)
    return text if _NOT_A_BARE_REFERENCE.match(text) else f"docker://{text}"


def route_of(id: str) -> str:
    return f"/v1/imports/{escape('id', id)}"


async def follow(
    transport: Transport, batch: ImportBatch, on_report: OnReport | None
) -> ImportBatch:
    """Takes a first reply, so that only a server that has answered once is waited for."""
    reports: list[ImportReport] = []
    while True:
        reports += batch.reports
        if on_report is not None:
            for report in batch.reports:
                on_report(report)
        if batch.done and len(reports) >= batch.finished:
            return dataclasses.replace(batch, reports=sorted(reports, key=lambda each: each.index))
        batch = batch_from(await _ask_through_outages(transport, batch.id, len(reports)))


async def _ask_through_outages(transport: Transport, id: str, after: int) -> Any:
    route = f"{route_of(id)}?after={after}"
    deadline = time.monotonic() + _OUTAGE_SECONDS
    seconds = 0.05
    while True:
        try:
            return await transport.call("GET", route, stall_seconds=_STALL_SECONDS)
        except (PlatformFault, Overloaded) as error:
            if time.monotonic() > deadline:
                message = f"{error}; images.wait_batch({id!r}) follows the batch again"
                raise PlatformFault(message, retryable=True) from None
        await pause(seconds)
        seconds = min(2 * seconds, _LONGEST_PAUSE_SECONDS)

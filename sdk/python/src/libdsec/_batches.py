"""Imports of many images, which run on the server whatever becomes of the client."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Callable
from typing import Any

from ._encoding import escape
from ._errors import Overloaded, PlatformFault
from ._results import ImportBatch, ImportReport, batch_from
from ._transport import Transport
from ._waiting import pause

OnReport = Callable[[ImportReport], object]

_STALL_SECONDS = 120.0  # The server answers within seconds, even with no news.
_OUTAGE_SECONDS = 600.0
_LONGEST_PAUSE_SECONDS = 5.0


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

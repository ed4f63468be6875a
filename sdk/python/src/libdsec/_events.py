"""What a sandbox tried, and what happened to it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

from ._results import record_from


@dataclass(frozen=True)
class Event:
    number: int  # from 1, in order
    time: float  # Unix seconds
    kind: str
    subject: str  # the sandbox may have chosen it
    detail: str


class Events(list[Event]):
    """The stored events, in order, and a summary of all."""

    counts: Counter[str]  # by kind; 0 for one that never happened
    not_stored: int  # repeats and floods, which are only counted


def events_from(data: dict[str, Any]) -> Events:
    events = Events(record_from(Event, item) for item in data["items"])
    events.counts = Counter(data["counts"])
    events.not_stored = data["not_stored"]
    return events

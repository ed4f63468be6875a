"""Samples, their comparison with a target, and the report."""

import contextlib
import json
import math
import statistics
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field

PER_SECOND = {"ms": 1000, "s": 1}


@dataclass
class Series:
    name: str
    unit: str
    samples: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def p99(self) -> float:
        """By nearest rank, so with under 100 samples it is the worst one."""
        return sorted(self.samples)[math.ceil(len(self.samples) * 99 / 100) - 1]

    def add_seconds(self, seconds: float) -> None:
        self.samples.append(seconds * PER_SECOND[self.unit])

    @contextlib.contextmanager
    def timing(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.add_seconds(time.perf_counter() - start)


@dataclass(frozen=True)
class Row:
    """The bounds apply to our median over the peer's or, without a peer, to our median."""

    ours: Series
    peer: Series | None = None
    at_most: float | None = None
    at_least: float | None = None

    @property
    def ratio(self) -> float | None:
        # A difference in host memory can drown in noise and come out below zero.
        if self.peer is None or self.peer.median <= 0:
            return None
        return self.ours.median / self.peer.median

    @property
    def met(self) -> bool | None:
        judged = self.ratio if self.peer else self.ours.median
        if self.at_most is not None:
            return judged is not None and 0 <= judged <= self.at_most
        if self.at_least is not None:
            return judged is not None and judged >= self.at_least
        return None


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _cells(series: Series | None) -> list[str]:
    if series is None:
        return [""] * 4
    count = len(series.samples)
    p99 = f"{_number(series.p99)} {series.unit}" if count > 1 else ""
    return [series.name, f"{_number(series.median)} {series.unit}", p99, f"{count:,}"]


def _line(row: Row) -> list[str]:
    unit = "" if row.peer else f" {row.ours.unit}"
    bounds = (("≤", row.at_most), ("≥", row.at_least))
    return [
        *_cells(row.ours),
        *_cells(row.peer),
        "" if row.ratio is None else _number(row.ratio),
        "".join(f"{sign} {_number(bound)}{unit}" for sign, bound in bounds if bound is not None),
        {True: "yes", False: "**no**", None: ""}[row.met],
    ]


def as_markdown(host: dict[str, str], rows: list[Row]) -> str:
    figures = ["Median", "p99", "n"]
    head = ["DSec", *figures, "Peer", *figures, "Ratio", "Target", "Met"]
    table = [head, ["---"] * len(head), *map(_line, rows)]
    facts = "; ".join(f"{name}: {value}" for name, value in host.items())
    return "\n".join([f"{facts}.", "", *(f"| {' | '.join(cells)} |" for cells in table)])


def as_json(host: dict[str, str], rows: list[Row]) -> str:
    def series(each: Series | None) -> dict[str, object] | None:
        return {**asdict(each), "median": each.median, "p99": each.p99} if each else None

    def entry(row: Row) -> dict[str, object]:
        sides = {"ours": series(row.ours), "peer": series(row.peer)}
        return {**asdict(row), **sides, "ratio": row.ratio, "met": row.met}

    return json.dumps({"host": host, "rows": [entry(row) for row in rows]})

"""Draws a run: its reward, and its sandboxes' memory."""

from dataclasses import dataclass, field
from pathlib import Path

from matplotlib.figure import Figure


@dataclass
class History:
    """Times are in seconds from the start."""

    rewards: list[tuple[float, float]] = field(default_factory=list)
    memory_mib: list[tuple[float, float]] = field(default_factory=list)
    killed_at: float = 0
    restarted_at: float = 0


def draw(history: History, path: Path) -> None:
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    upper, lower = figure.subplots(2, sharex=True)
    upper.plot(*zip(*history.rewards, strict=True), marker=".")
    upper.set(ylabel="Mean reward of a step", ylim=(0, 1.05))
    lower.plot(*zip(*history.memory_mib, strict=True), color="tab:green")
    lower.set(ylabel="Sandboxes' memory, MiB", xlabel="Seconds", ylim=(0, None))
    for axes in upper, lower:
        axes.axvspan(history.killed_at, history.restarted_at, color="0.88", label="No trainer")
        axes.spines[["top", "right"]].set_visible(False)
    upper.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=110)

"""What the demo prints."""

import statistics
import sys
from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Rollout:
    task: str
    reward: float | None = None  # None: masked, because the fault was not the attempt's
    fault: str | None = None
    seconds: dict[str, float] = field(default_factory=dict)


class Progress:
    """One line that redraws itself on a terminal, and a line for each tenth in a log."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._done = 0

    def advance(self) -> None:
        self._done += 1
        filled = 40 * self._done // self._total
        line = f"[{'#' * filled:40}] {self._done}/{self._total}"
        if sys.stdout.isatty():
            print(f"\r{line}", end="\n" if self._done == self._total else "", flush=True)
        elif 10 * self._done // self._total > 10 * (self._done - 1) // self._total:
            print(line, flush=True)


def print_rewards(rollouts: list[Rollout]) -> None:
    print(f"\n{'task':10}{'rollouts':>9}{'masked':>8}{'mean':>7}   rewards")
    for task in dict.fromkeys(rollout.task for rollout in rollouts):
        group = [rollout.reward for rollout in rollouts if rollout.task == task]
        scored = sorted((reward for reward in group if reward is not None), reverse=True)
        mean = f"{statistics.mean(scored):.2f}" if scored else "-"
        counts = ", ".join(f"{n} x {reward:.2f}" for reward, n in Counter(scored).items())
        print(f"{task:10}{len(group):9}{len(group) - len(scored):8}{mean:>7}   {counts}")


def print_latencies(rollouts: list[Rollout]) -> None:
    print(f"\n{'step':16}{'median ms':>10}{'p99 ms':>10}   (with all rollouts sharing the CPUs)")
    for step in dict.fromkeys(step for rollout in rollouts for step in rollout.seconds):
        times = sorted(1000 * r.seconds[step] for r in rollouts if step in r.seconds)
        print(f"{step:16}{statistics.median(times):10.1f}{times[len(times) * 99 // 100]:10.1f}")


def print_faults(rollouts: list[Rollout]) -> None:
    for fault, count in Counter(r.fault for r in rollouts if r.fault).most_common(10):
        print(f"{count} x {fault}", file=sys.stderr)

"""Trains a small model with rewards from DSec. Halfway it kills the trainer, and starts another."""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

from plot import History, draw

from libdsec.sync import DSecClient

SAMPLE_SECONDS = 1


class Run:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.client = DSecClient()
        self.job = self.client.job(f"training-{uuid.uuid4().hex[:8]}")
        self.history = History()
        self.started = time.time()

    def now(self) -> float:
        return time.time() - self.started

    def steps(self) -> list[dict[str, float]]:
        log = self.options.folder / "rewards.jsonl"
        return list(map(json.loads, log.read_text().split("\n")[:-1])) if log.exists() else []

    def memory_mib(self) -> float:
        usages = [sandbox.info().usage for sandbox in self.client.list(job=self.job.name)]
        return sum(usage.memory_bytes for usage in usages if usage) / 2**20

    def watch_until(self, is_over: Callable[[], bool]) -> None:
        while not is_over():
            self.history.memory_mib.append((self.now(), self.memory_mib()))
            time.sleep(SAMPLE_SECONDS)

    @contextlib.contextmanager
    def trainer(self) -> Iterator[subprocess.Popen[bytes]]:
        """It gets SIGKILL at the end of the block, as from a scheduler."""
        given = self.options
        arguments = given.image, self.job.name, given.folder, given.model, given.steps
        program = Path(__file__).with_name("grpo.py")
        with subprocess.Popen([sys.executable, "-u", program, *map(str, arguments)]) as process:
            try:
                yield process
            finally:
                process.kill()

    def train_halfway(self) -> None:
        half = self.options.steps // 2
        with self.trainer() as trainer:
            self.watch_until(lambda: trainer.poll() is not None or len(self.steps()) > half)
            if trainer.poll() is not None:
                sys.exit("the first trainer failed")
        self.history.killed_at = self.now()

    def stay_away(self) -> None:
        running = self.memory_mib()
        self.watch_until(lambda: "running" not in self.job.info().sandboxes)
        back = self.now() + self.options.away
        self.watch_until(lambda: self.now() > back)
        count, paused = self.job.info().sandboxes.get("paused", 0), self.memory_mib()
        print(f"with no trainer, {count} sandboxes paused: {running:.1f} MiB fell to {paused:.1f}")
        self.history.restarted_at = self.now()

    def train_to_the_end(self) -> None:
        with self.trainer() as trainer:
            self.watch_until(lambda: trainer.poll() is not None)
        if trainer.returncode != 0:
            sys.exit("the second trainer failed")

    def report(self) -> None:
        self.history.rewards = [(s["time"] - self.started, s["reward"]) for s in self.steps()]
        rewards = [reward for _, reward in self.history.rewards]
        first, last = statistics.mean(rewards[:3]), statistics.mean(rewards[-3:])
        draw(self.history, picture := self.options.folder / "run.png")
        print(f"the reward went from {first:.2f} to {last:.2f}; see {picture}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", help="one with GNU coreutils")
    parser.add_argument("folder", type=Path, help="a new one, for checkpoints and the plot")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--away", type=float, default=20, help="seconds to leave the job paused")
    options = parser.parse_args()
    if options.steps < 6:
        parser.error("--steps must be 6 or more")
    if options.folder.exists():
        parser.error(f"{options.folder} exists")
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]

    run = Run(options)
    run.client.images.inspect(options.image)  # Before the long start of a trainer.
    options.folder.mkdir(parents=True)
    try:
        run.train_halfway()
        run.stay_away()
        run.train_to_the_end()
    finally:
        run.job.stop()
    run.report()


if __name__ == "__main__":
    main()

"""The task: turn a request into a shell command. Each rollout has a sandbox of its own."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, TypeVar

from libdsec import DSecError
from libdsec.sync import DSecClient, Sandbox

T = TypeVar("T")

FILES = "sales.txt", "ids.txt", "scores.txt"
# Each request, and a command that answers it. The model never sees those.
REQUESTS = {
    "Count the lines in {}": "wc -l <{}",
    "Count the bytes in {}": "wc -c <{}",
    "Print the first line of {}": "head -n 1 {}",
    "Print the last line of {}": "tail -n 1 {}",
    "Print the first 3 lines of {}": "head -n 3 {}",
    "Print the last 5 lines of {}": "tail -n 5 {}",
}
# Without the two examples so small a model is never right, and so has nothing to learn from.
PROMPT = """\
# Count the words in a.txt
wc -w a.txt
# Print the first 2 lines of b.txt
head -n 2 b.txt
# {}
"""
# The numbers differ in each sandbox, so no answer can be learnt by heart.
SET_UP = "for file; do shuf -r -i 1-999999999 -n $(shuf -i 80000-120000 -n 1) >$file; done"
TRIES = 3


def problems() -> list[dict[str, str]]:
    return [
        {"prompt": PROMPT.format(request.format(file)), "solution": solution.format(file)}
        for request, solution in REQUESTS.items()
        for file in FILES
    ]


def despite_faults(work: Callable[[], T]) -> T:
    """A fault of the platform is not the model's, so it is repeated and never scored."""
    for _ in range(TRIES - 1):
        try:
            return work()
        except DSecError as error:
            if error.cause != "platform":
                raise
    return work()


class Rollouts:
    """Keeps the next batch's sandboxes set up, so that they wait while the model works."""

    def __init__(self, client: DSecClient, image: str, job: str, size: int) -> None:
        self._client, self._image, self._job, self._size = client, image, job, size
        self._threads = ThreadPoolExecutor(8)
        self._waiting: list[Sandbox] = []
        # An earlier trainer may have left some, ready or half used.
        for sandbox in client.list(job=job):
            if sandbox.annotations().get("ready"):
                self._waiting.append(sandbox)
            else:
                sandbox.stop()
        self.inherited = len(self._waiting)
        self._refill()

    def score(self, commands: list[str], solutions: list[str]) -> list[float]:
        def reward(command: str, solution: str) -> float:
            return despite_faults(lambda: self._reward(command, solution))

        rewards = list(self._threads.map(reward, commands, solutions))
        self._refill()
        return rewards

    def _refill(self) -> None:
        missing = range(self._size - len(self._waiting))
        self._waiting += self._threads.map(lambda _: despite_faults(self._set_up), missing)

    def _set_up(self) -> Sandbox:
        with ExitStack() as unless_ready:
            limits: dict[str, Any] = {"memory_limit_mb": 128, "disk_limit_mb": 64}
            sandbox = unless_ready.enter_context(
                self._client.run_container(self._image, job=self._job, workdir="/data", **limits)
            )
            sandbox.exec(["sh", "-ec", SET_UP, "sh", *FILES], check=True)
            sandbox.annotate("ready", True)
            unless_ready.pop_all()
        return sandbox

    def _take(self) -> Sandbox:
        try:
            return self._waiting.pop()
        except IndexError:  # A repeated rollout has used one more.
            return self._set_up()

    def _reward(self, command: str, solution: str) -> float:
        with self._take() as sandbox:
            sandbox.annotate("ready", False)
            expected = sandbox.exec(["sh", "-c", solution], check=True).stdout.split()
            try:
                argv = ["sh", "-c", command.replace("\0", "")]
                result = sandbox.exec(argv, timeout=2, max_output_bytes=1024)
            except DSecError as error:
                if error.cause == "sandbox":
                    return 0.0
                raise
        printed = [word for word in result.stdout.split() if word not in FILES]
        return float(result.ok and printed == expected)

"""Runs a burst of rollouts, each a small repository task in a sandbox of its own.

The server is the one that DSEC_URL and DSEC_TOKEN, or DSEC_STATE_DIR, name.
"""

import argparse
import asyncio
import contextlib
import re
import shlex
import sys
import time
from collections.abc import Iterator

from report import Progress, Rollout, print_faults, print_latencies, print_rewards
from tasks import TASKS, Task

from libdsec import DSecClient, DSecContainerRunArgs, DSecError, Sandbox

REPOSITORY = "/tmp/repository"
COMMAND_SECONDS = 300
# -B: an edit in the same second as the last run could be hidden by stale bytecode.
TEST = "python3 -B test.py"
COMMIT = "git -c user.name=demo -c user.email=demo@example.com commit -q -m"


@contextlib.contextmanager
def timed(rollout: Rollout, step: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    rollout.seconds[step] = time.perf_counter() - start


async def solve(sandbox: Sandbox, task: Task, attempt: str, rollout: Rollout) -> float:
    """Returns the share of the tests that pass after the attempt."""

    async def shell(command: str, check: bool = True) -> str:
        return (await sandbox.run_shell(command, timeout=COMMAND_SECONDS, check=check)).stdout

    with timed(rollout, "set up"):
        for name, text in task.files().items():
            await sandbox.write_file(f"{REPOSITORY}/{name}", text)
        await shell(f"cd {REPOSITORY} && git init -q && git add . && {COMMIT} 'Add {task.name}'")
    with timed(rollout, "look around"):
        # The shell is still in the repository.
        path = (await shell(f"git grep -l {shlex.quote('def ' + task.name)}")).strip()
        source = await shell(f"cat {path}")
    with timed(rollout, "failing test"):
        await shell(f"{TEST} | grep FAIL")
    with timed(rollout, "edit"):
        await sandbox.write_file(f"{REPOSITORY}/{path}", source.replace(task.bug, attempt))
    with timed(rollout, "test again"):
        score = re.search(r"passed (\d+) of (\d+)", await shell(TEST, check=False))
    return int(score[1]) / int(score[2]) if score else 0.0


async def roll_out(client: DSecClient, args: DSecContainerRunArgs, number: int) -> Rollout:
    round_, index = divmod(number, len(TASKS))
    task = TASKS[index]
    attempt = task.attempts[round_ % len(task.attempts)]
    rollout = Rollout(task.name)
    try:
        with timed(rollout, "create"):
            sandbox = await client.run_container(args, timeout=COMMAND_SECONDS)
        try:
            rollout.reward = await solve(sandbox, task, attempt, rollout)
        finally:
            with timed(rollout, "stop"):
                await sandbox.stop()
    except DSecError as error:
        # A wrong attempt is a result, never an error. So an error earns no reward, not even 0.
        rollout.fault = f"{type(error).__name__} (cause: {error.cause}): {error}"
    return rollout


async def missing_programs(client: DSecClient, args: DSecContainerRunArgs) -> list[str]:
    async with await client.run_container(args) as sandbox:
        names = ("python3", "git")
        return [name for name in names if not (await sandbox.run_shell(f"{name} --version")).ok]


async def run(image: str, count: int) -> int:
    args = DSecContainerRunArgs(
        image, memory_limit_mb=512, cpu_cores_limit=1, ttl_running_stop=600, job="demo"
    )
    async with DSecClient() as client:
        if missing := await missing_programs(client, args):
            print(f"The demo needs {' and '.join(missing)} in {image!r}.", file=sys.stderr)
            return 2

        print(f"Running {count} rollouts at once in {image!r}")
        progress = Progress(count)

        async def tracked(number: int) -> Rollout:
            rollout = await roll_out(client, args, number)
            progress.advance()
            return rollout

        start = time.perf_counter()
        rollouts = await asyncio.gather(*(tracked(number) for number in range(count)))
        elapsed = time.perf_counter() - start

    print_rewards(rollouts)
    print_latencies(rollouts)
    solved = sum(rollout.reward == 1 for rollout in rollouts)
    faults = sum(rollout.fault is not None for rollout in rollouts)
    print(f"\n{count} rollouts in {elapsed:.1f} s: {solved} solved, {faults} faults", flush=True)
    print_faults(rollouts)
    return 1 if faults else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", required=True, help="an imported image with python3 and git")
    parser.add_argument("--rollouts", type=int, default=200, help="how many (default: 200)")
    options = parser.parse_args()
    if options.rollouts < 1:
        parser.error("--rollouts must be at least 1")
    try:
        return asyncio.run(run(options.image, options.rollouts))
    except DSecError as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())

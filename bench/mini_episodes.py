"""Run by mini-swe-agent's Python, as `mini_episodes.py IMAGE WORKERS`.

Each line of input is a number of scripted episodes to run. The answer is a line with the CPU
seconds of the docker CLI and of this process. It stays alive so that no sample has its imports.
"""

import contextlib
import ctypes
import logging
import os
import sys
from concurrent.futures import ThreadPoolExecutor

from minisweagent.agents import get_agent  # type: ignore[import-not-found]
from minisweagent.environments import get_environment  # type: ignore[import-not-found]
from minisweagent.models import get_model  # type: ignore[import-not-found]

PR_SET_CHILD_SUBREAPER = 36
# dockerd would wait 10 s for a `sleep` that ignores SIGTERM, as any PID 1 without a handler does.
RUN_ARGUMENTS = ["--rm", "--network", "none", "--stop-timeout", "0"]
COMMANDS = [
    "git init -q . && echo 'print(6 * 9)' >answer.py && git add .",
    "ls -la",
    "grep -rn print --include '*.py' .",
    "cat answer.py",
    "python3 answer.py",
    "sed -i s/9/7/ answer.py",
    "python3 answer.py | grep -x 42",
    "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff",
]


def run_episode(image: str) -> None:
    replies = [{"role": "assistant", "extra": {"actions": [{"command": c}]}} for c in COMMANDS]
    model = get_model("scripted", {"model_class": "deterministic", "outputs": replies})
    container = {"image": image, "cwd": "/testbed", "run_args": RUN_ARGUMENTS}
    environment = get_environment(container, default_type="docker")
    settings = {"system_template": "", "instance_template": "", "cost_limit": 0}
    agent = get_agent(model, environment, settings, default_type="default")
    submission = agent.run()["submission"]
    failed = any(message.get("extra", {}).get("returncode") for message in agent.messages)
    if failed or "+print(6 * 7)" not in submission:
        raise RuntimeError(f"an episode went wrong: {agent.messages}")


def main() -> None:
    image, workers = sys.argv[1], int(sys.argv[2])
    logging.getLogger("minisweagent").setLevel(logging.CRITICAL)  # It logs to standard output.
    # An episode ends with an orphaned `docker stop`, which this lets us wait for and count.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for line in sys.stdin:
        before = os.times()
        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(run_episode, [image] * int(line)))
        with contextlib.suppress(ChildProcessError):
            while True:
                os.wait()
        user, system, cli_user, cli_system, _ = (
            now - then for now, then in zip(os.times(), before, strict=True)
        )
        print(cli_user + cli_system, user + system, flush=True)


if __name__ == "__main__":
    main()

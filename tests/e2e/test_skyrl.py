"""SkyRL's own Harbor generator, in a Ray actor, with Terminus 2 and a scripted model."""

import contextlib
import json
import shutil
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.harbor_site import EXAMPLE_TASKS, MARKS
from support.harbor_site import site as site
from support.harbor_tasks import write_task
from support.server import REPOSITORY
from support.tools import TOOLS

pytestmark = MARKS

PORT = 8000
TOKENS_A_TURN = 5
RAY_ENV = {
    "RAY_ADDRESS": "local",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # With this it keeps to loopback.
    # For a busy machine.
    "RAY_worker_niceness": "0",
    "RAY_memory_monitor_refresh_ms": "0",
    "RAY_agent_register_timeout_ms": "500000",
    "RAY_worker_register_timeout_seconds": "500",
    "RAY_health_check_failure_threshold": "500",
}
# So that Ray's processes end with the run, however that ends.
OWN_PROCESSES = shutil.which("unshare"), "--pid", "--kill-child", "--mount-proc"
ANSWERS = {
    "/app/errors.txt": "grep -c '^[^ ]* ERROR ' server.log >errors.txt",
    "Solve unsolved.": "echo no idea",
    "Solve unlucky.": "touch solved",
    "Solve wrecked.": "rm -r /app; touch /app",
}


class Model(BaseHTTPRequestHandler):
    """Answers as vLLM does. It types one command, and is done once it sees that end."""

    def do_POST(self):
        messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        (task,) = (task for task in ANSWERS if task in messages[0]["content"])
        keys = f"{ANSWERS[task]}; echo ended-$((6 * 7))\n" if len(messages) == 1 else ""
        turn = {
            "analysis": "",
            "plan": "",
            "commands": [{"keystrokes": keys, "duration": 0.1}],
            "task_complete": any("ended-42" in each["content"] for each in messages),
        }
        if task == "Solve unlucky." and len(messages) > 1:
            self.server.strike()
        token = {"token": "t", "logprob": -0.5, "bytes": [], "top_logprobs": []}
        choice = {
            "index": 0,
            "finish_reason": "stop",
            "message": {"role": "assistant", "content": json.dumps(turn)},
            "token_ids": [7] * TOKENS_A_TURN,
            "logprobs": {"content": [token] * TOKENS_A_TURN},
        }
        usage = {"prompt_tokens": 1, "completion_tokens": TOKENS_A_TURN, "total_tokens": 6}
        reply = {"id": "r", "created": 0, "model": "scripted", "object": "chat.completion"}
        reply |= {"choices": [choice], "usage": usage, "prompt_token_ids": [1] * len(messages)}
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def test_rollouts_are_scored_and_a_platform_fault_is_masked(site):
    tasks = shutil.copytree(EXAMPLE_TASKS, site.folder / "tasks")
    for name in ("unsolved", "unlucky", "wrecked"):
        write_task(tasks / name, solve="", check="[[ -e solved ]]")
    struck = []

    def strike():
        """Kills the unlucky task's sandbox from the host, in each attempt."""
        (sandbox,) = site.client.list(labels={"harbor.task": "unlucky"}, state="running")
        site.evict(sandbox)
        struck.append(sandbox)

    with contextlib.ExitStack() as stack:

        def serve_the_model():
            model = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", PORT), Model))
            model.strike = strike
            threading.Thread(target=model.serve_forever, args=(0.01,)).start()
            stack.callback(model.shutdown)

        # The paths of Ray's sockets must be short.
        env = RAY_ENV | {"RAY_TMPDIR": stack.enter_context(tempfile.TemporaryDirectory())}
        script = REPOSITORY / "examples/integrations/skyrl/rollouts.py"
        model = "--model-url", f"http://127.0.0.1:{PORT}", "--model", "scripted"
        arguments = (
            *OWN_PROCESSES,
            TOOLS / "skyrl/bin/python",
            script,
            tasks,
            *model,
            "--samples",
            1,
        )
        output = site.start("skyrl", *arguments, env=env, before=serve_the_model).result().stdout

    rows = {row["task"]: row for row in map(json.loads, output.splitlines())}
    assert {task: (row["reward"], row["trained_tokens"] > 0) for task, row in rows.items()} == {
        "count-errors": (1, True),
        "unsolved": (0, True),
        "unlucky": (0, False),
        "wrecked": (0, True),
    }
    assert len(struck) == 2, "SkyRL tries a failed trial twice"

"""A server for Harbor's trials, and ways to run Harbor where it can reach nothing else.

The server's only Docker Hub is a mirror on its own loopback, whose `debian:12` is a stand-in.
"""

import contextlib
import functools
import io
import json
import os
import re
import signal
import tarfile
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from support.internet import the_internet
from support.namespaces import Namespace
from support.registry import Registry, Shelf
from support.server import IMAGES, REPOSITORY, Server
from support.tools import run_tool
from support.waiting import wait_until

ENVIRONMENT = "libdsec.integrations.harbor:DSecEnvironment"
EXAMPLE_TASKS = REPOSITORY / "examples/integrations/harbor/tasks"
TOOL_ENV = {
    "HARBOR_TELEMETRY": "off",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "HF_HUB_OFFLINE": "1",
}
# These tools take many seconds of CPU, which a busy machine stretches.
PATIENCE = 500
MARKS = [pytest.mark.release_only, pytest.mark.timeout(PATIENCE + 100)]
_BASH_AND_TMUX = re.compile(
    r"\./(lib|lib64|usr/bin/(bash|tmux)|usr/(lib/locale|(lib|share)/terminfo/[stx])/.*"
    r"|usr/lib(64)?/([^/]*/)?(ld-linux[^/]*|lib(c|m|resolv|tinfo|utempter|event_core-2.1)\.so.*))"
)


@functools.cache
def _base_layers():
    """BusyBox with bash and tmux, which is all that these tasks need and quick to pull."""
    packed = io.BytesIO()
    with tarfile.open(IMAGES / "tools.tar") as tools, tarfile.open(None, "w", packed) as layer:
        for entry in tools:
            if _BASH_AND_TMUX.fullmatch(entry.name):
                layer.addfile(entry, tools.extractfile(entry) if entry.isreg() else None)
        link = tarfile.TarInfo("bin/bash")
        link.type, link.linkname = tarfile.SYMTYPE, "../usr/bin/bash"
        layer.addfile(link)
    return [(IMAGES / "busybox.tar").read_bytes(), packed.getvalue()]


class Site:
    def __init__(self, stack, folder):
        self.folder = folder
        self.internet = the_internet()
        self.internet.forget()
        self.shelf = Shelf(folder / "shelf")
        # Docker would wait ten seconds for each `sleep` to heed SIGTERM.
        self.shelf.add_image("library/debian:12", _base_layers(), StopSignal="SIGKILL")
        self.shelf.add_image("team/prebuilt:v1", _base_layers(), StopSignal="SIGKILL", User="1000")
        registry = stack.enter_context(self.internet.host.call(Registry, self.shelf))
        options = self.internet.server_options()
        server = Server(**options, registry_mirrors=[f"http://{registry.host}"])
        self.server = stack.enter_context(contextlib.closing(server)).start()
        self.client = stack.enter_context(self.server.sync_client())
        self._threads = stack.enter_context(ThreadPoolExecutor(4))
        self._runs = []
        stack.callback(self._end_runs)

    def _end_runs(self):
        """After a failed test, an agent may still be waiting for it."""
        while wait(self._runs, timeout=0.2).not_done:
            self.server.stop_sandboxes()

    def start(self, tool, *command, env=None, before=None, **options):
        """Runs a tool in a namespace that has only loopback, after `before`. Gives a future."""
        found = {name: self.server.env[name] for name in ("DSEC_URL", "DSEC_TOKEN")}
        own = {"HOME": str(self.folder), "TMPDIR": str(self.folder)}
        options = {"env": TOOL_ENV | found | own | (env or {}), "cwd": self.folder, **options}

        def run():
            with contextlib.closing(Namespace()) as namespace:
                if before:
                    namespace.call(before)
                return namespace.call(run_tool, tool, *command, timeout=PATIENCE, **options)

        self._runs.append(self._threads.submit(run))
        return self._runs[-1]

    def start_job(self, name, *arguments, **options):
        """`harbor run`. Gives a function that waits for the trials' results, sorted by task."""
        jobs = self.folder / "jobs"
        where = ["--jobs-dir", jobs, "--job-name", name, "--n-concurrent", 8, "--quiet"]
        run = self.start("harbor", "harbor", "run", *where, *arguments, **options)

        def trials():
            run.result()
            found = [Trial(path.parent) for path in (jobs / name).glob("*/result.json")]
            return sorted(found, key=lambda trial: trial.task)

        return trials

    def run_job(self, tasks, *arguments):
        """The trials by task, with one attempt at each."""
        trials = self.start_job("job", "--env", ENVIRONMENT, "--path", tasks, *arguments)()
        return {trial.task: trial for trial in trials}

    def waiting_sandbox(self, task):
        """The sandbox of a task whose agent has run `WAIT`."""

        def find():
            assert not all(run.done() for run in self._runs), [run.result() for run in self._runs]
            for sandbox in self.client.list(labels={"harbor.task": task}, state="running"):
                if sandbox.exec(["test", "-e", "/tmp/waiting"]).ok:
                    return sandbox

        return wait_until(find, f"the agent of {task} to wait", PATIENCE)

    def evict(self, sandbox):
        """Kills it from the host, which is a fault of the platform."""
        sandbox.write_file(f"/{sandbox.id}", "")
        guests = self.server.footprint.guests()
        pid = min(pid for pid in guests if os.path.exists(f"/proc/{pid}/root/{sandbox.id}"))
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: sandbox.info().end_reason == "evicted", "the sandbox to end")


class Trial:
    def __init__(self, folder):
        self.folder = folder
        self.result = json.loads((folder / "result.json").read_text())
        self.task = self.result["task_name"]
        self.reward = (self.result["verifier_result"] or {"rewards": {}})["rewards"].get("reward")
        error = self.result["exception_info"] or {}
        self.error, self.message = error.get("exception_type"), error.get("exception_message")
        print(self.task, self.reward, error.get("exception_traceback", "")[-2000:])

    def lines(self, path):
        return (self.folder / path).read_text().splitlines()


@pytest.fixture
def site(tmp_path):
    with contextlib.ExitStack() as stack:
        made = Site(stack, tmp_path)
        yield made
        print(made.server.log[-2000:])
        assert not made.client.list(), "Harbor left sandboxes"

"""A reader's machine, as a thread with namespaces of its own, and a shell on it.

It has only loopback, and cannot write to the host's programs, settings or packages.
"""

import contextlib
import os
import signal
import subprocess

from support.container import CLONE_NEWNS, MS_BIND, MS_PRIVATE, MS_REC, system
from support.namespaces import Namespace
from support.waiting import PATIENCE

MS_RDONLY, MS_REMOUNT = 0x1, 0x20


class Machine(Namespace):
    def __init__(self, folder):
        super().__init__()
        self.call(self._enter, folder)

    def _enter(self, folder):
        system("unshare", CLONE_NEWNS)  # This gives the thread its own working directory too.
        system("mount", None, "/", None, MS_REC | MS_PRIVATE, None)
        for path in ("/etc", "/opt", "/usr", "/var/lib"):
            system("mount", path, path, None, MS_BIND | MS_REC, None)
            system("mount", None, path, None, MS_BIND | MS_REMOUNT | MS_RDONLY, None)
        for path in filter(os.path.isdir, ("/run", "/var/lib/dsec")):
            system("mount", "tmpfs", path, "tmpfs", 0, None)
        os.chdir(folder)

    def bind(self, source, target):
        self.call(system, "mount", source, target, None, MS_BIND, None)


class Shell:
    """One bash, which keeps its directory and variables from script to script."""

    def __init__(self, machine, folder, env):
        self._files = [folder / name for name in ("script", "output", "failures")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._bash = machine.call(
            subprocess.Popen, "bash", env=env, start_new_session=True, **pipes
        )

    def run(self, text):
        """Gives what it printed, and the status and text of each command that failed."""
        script, output, failures = self._files
        note = f"trap 'echo \"$? $BASH_COMMAND\" >>{failures}' ERR"
        script.write_text(f"set -uo pipefail; {note}\n{text}\ntrap - ERR\n")
        failures.write_text("")
        output.unlink(missing_ok=True)  # An earlier script's job may still be writing to it.
        print(f"source {script} </dev/null &>{output}; echo", file=self._bash.stdin, flush=True)
        assert self._bash.stdout.readline(), f"the shell ended:\n{output.read_text()}"
        return output.read_text(errors="replace"), failures.read_text().splitlines()

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._bash.pid, signal.SIGKILL)
        self._bash.communicate(timeout=PATIENCE)

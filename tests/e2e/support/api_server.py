"""A real `dsec serve --role api`."""

import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from support.footprint import read_text
from support.server import BINARY, SANITIZER_REPORT, to_toml
from support.waiting import PATIENCE, wait_until


class ApiServer:
    """Keywords other than `launcher` go to the configuration file."""

    def __init__(self, launcher=(), **config):
        self.folder = Path(tempfile.mkdtemp(prefix="dsec-api-", dir="/var/tmp"))
        self.state_dir = self.folder / "state"
        self.launcher = launcher
        self.config = config
        self.process = self.url = self.token = None

    @property
    def log(self):
        return read_text(self.folder / "log")

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def launch(self):
        settings = self.folder / "dsec.toml"
        settings.write_text("".join(f"{k} = {to_toml(v)}\n" for k, v in self.config.items()))
        (self.state_dir / "server.url").unlink(missing_ok=True)
        command = [BINARY, "serve", "--role", "api", "--state-dir", self.state_dir]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [*self.launcher, *command, "--config", settings],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self

    def wait(self):
        def announced():
            assert self.running, f"it exited with {self.process.returncode}:\n{self.log}"
            return read_text(self.state_dir / "server.url").strip()

        local_url = wait_until(announced, "the API server to start")
        self.url = self.url or local_url
        self.token = (self.state_dir / "admin.token").read_text().strip()
        return self

    def start(self):
        """Returns once it takes calls."""
        return self.launch().wait()

    def kill(self, number=signal.SIGKILL):
        self.process.send_signal(number)
        return self.process.wait(PATIENCE)

    def close(self):
        try:
            assert not self.running or self.kill(signal.SIGTERM) == 0, self.log
            assert not SANITIZER_REPORT.search(self.log), self.log
        finally:
            if self.running:
                self.kill()
            shutil.rmtree(self.folder)

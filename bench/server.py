"""A `dsec serve` of our own."""

import contextlib
import os
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import libdsec
import libdsec.sync


@dataclass(frozen=True)
class Server:
    pid: int
    url: str
    token: str
    state: Path

    def client(self) -> libdsec.DSecClient:
        return libdsec.DSecClient(url=self.url, token=self.token)

    def blocking_client(self) -> libdsec.sync.DSecClient:
        return libdsec.sync.DSecClient(url=self.url, token=self.token)

    def import_image(self, source: Path, name: str) -> None:
        with self.blocking_client() as client:
            client.images.import_source(str(source), name)


@contextlib.contextmanager
def serving(
    binary: Path, folder: Path, config: str = "", env: dict[str, str] | None = None
) -> Iterator[Server]:
    """Listens on loopback TCP, as by default. The state stays in `folder` for another start."""
    state, log, settings = folder / "state", folder / "log", folder / "dsec.toml"
    settings.write_text(config)
    env = {**os.environ, **(env or {})}
    with log.open("w") as output:
        process = subprocess.Popen(
            [
                binary,
                "serve",
                "--state-dir",
                state,
                "--config",
                settings,
                "--listen",
                "127.0.0.1:0",
            ],
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + 60
        while not (state / "server.url").exists():
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the server did not start:\n{log.read_text()}")
            time.sleep(0.02)
        url, token = ((state / name).read_text().strip() for name in ("server.url", "admin.token"))
        yield Server(process.pid, url, token, state)
    finally:
        try:
            subprocess.run([binary, "down", "--state-dir", state], env=env, stdout=2, check=True)
        finally:
            process.kill()
            process.wait()

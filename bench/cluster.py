"""An etcd and an API server of our own, on loopback, and nodes for them: real or simulated."""

import contextlib
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import libdsec
import libdsec.sync
from bench.lab import Lab
from bench.server import serving


def _free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as held:
        return f"127.0.0.1:{held.getsockname()[1]}"


@contextlib.contextmanager
def _running(command: Sequence[str | Path], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


@dataclass(frozen=True)
class Cluster:
    lab: Lab
    folder: Path
    etcd: str
    url: str
    token: str
    pid: int  # of the API server
    tls: Path | None

    @property
    def ca_file(self) -> str | None:
        return str(self.tls / "ca.crt") if self.tls else None

    def client(self) -> libdsec.DSecClient:
        return libdsec.DSecClient(self.url, self.token, ca_file=self.ca_file)

    def blocking_client(self) -> libdsec.sync.DSecClient:
        return libdsec.sync.DSecClient(self.url, self.token, ca_file=self.ca_file)

    def _wait_for_nodes(self, count: int) -> None:
        deadline = time.monotonic() + 120
        with self.blocking_client() as client:
            while sum(node.state == "ready" for node in client.nodes.list()) < count:
                if time.monotonic() > deadline:
                    raise RuntimeError("the nodes did not join")
                time.sleep(0.1)

    @contextlib.contextmanager
    def real_node(self) -> Iterator[None]:
        config = f'tls_dir = "{self.tls / "node"}"\n' if self.tls else ""
        role = ["--role", "node", "--etcd", self.etcd]
        with self.lab.folder() as folder, serving(self.lab.binary, folder, config, arguments=role):
            self._wait_for_nodes(1)
            yield

    @contextlib.contextmanager
    def simulated_nodes(
        self, count: int, sandboxes: int, capacity: int, create_seconds: float
    ) -> Iterator[None]:
        shape = [str(each) for each in (count, sandboxes, capacity, round(create_seconds * 1e6))]
        command: list[str | Path] = [self.lab.simulators / "simulate-nodes", self.etcd, *shape]
        with _running(command + ([self.tls / "node"] if self.tls else []), self.folder / "nodes"):
            self._wait_for_nodes(count)
            yield


@contextlib.contextmanager
def open_cluster(lab: Lab, *, tls: bool) -> Iterator[Cluster]:
    with lab.folder() as folder, contextlib.ExitStack() as stack:
        etcd, peer, address = (_free_address() for _ in range(3))
        members = [f"--{kind}-client-urls=http://{etcd}" for kind in ("listen", "advertise")]
        members += [f"--listen-peer-urls=http://{peer}", f"--data-dir={folder}/etcd"]
        stack.enter_context(_running([lab.etcd, *members], folder / "etcd.log"))

        command: list[str | Path] = [lab.binary, "serve", "--role", "api", "--listen", address]
        command += ["--etcd", f"http://{etcd}", "--store", folder / "store"]
        command += ["--state-dir", folder / "api"]
        if tls:
            subprocess.run([lab.binary, "certs", folder / "tls"], check=True, capture_output=True)
            command += ["--tls-dir", folder / "tls/api"]
        api = stack.enter_context(_running(command, folder / "api.log"))
        while not (folder / "api/server.url").exists():
            if api.poll() is not None:
                raise RuntimeError((folder / "api.log").read_text())
            time.sleep(0.02)
        token = (folder / "api/admin.token").read_text()
        url = f"{'https' if tls else 'http'}://{address}"
        yield Cluster(
            lab, folder, f"http://{etcd}", url, token, api.pid, folder / "tls" if tls else None
        )

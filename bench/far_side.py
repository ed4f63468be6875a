"""The two servers beyond the link: SeaweedFS for DSec's store, and Docker's registry."""

import contextlib
import http.client
import json
import os
import secrets
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.link import FAR, Link

BUCKET = "bench"
S3_PORT, FILER_PORT, REGISTRY_PORT = 8333, 8888, 5000
REGISTRY = f"{FAR}:{REGISTRY_PORT}"


def _ask(port: int, method: str, path: str, body: bytes | None = None) -> tuple[int, bytes]:
    with contextlib.closing(http.client.HTTPConnection(FAR, port, timeout=60)) as connection:
        connection.request(method, path, body, {"Accept": "application/json"})
        response = connection.getresponse()
        return response.status, response.read()


@contextlib.contextmanager
def _serving(link: Link, command: list[str], folder: Path, up: Callable[[], bool]) -> Iterator[int]:
    """Gives the server's pid."""
    log = folder / "log"
    with link.far_side(), log.open("w") as output:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env={"PATH": os.environ["PATH"], "HOME": str(folder)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + 120
        while True:
            with contextlib.suppress(OSError):
                if up():
                    break
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield process.pid
    finally:
        process.kill()
        process.wait()


@dataclass(frozen=True)
class Store:
    """Nodes use S3. The benchmark looks in through SeaweedFS's filer, which needs no signature."""

    pid: int
    env: dict[str, str]
    config = f'store = "s3://{BUCKET}?endpoint=http://{FAR}:{S3_PORT}"'

    def _filer(self, method: str, key: str) -> bytes | None:
        status, body = _ask(FILER_PORT, method, f"/buckets/{BUCKET}/{key}")
        if status >= 300 and status != 404:
            raise RuntimeError(f"the filer answered {status} for {key}: {body!r}")
        return None if status == 404 else body

    def _entries(self, folder: str) -> list[dict[str, Any]]:
        listing = self._filer("GET", f"{folder}/?limit=100000")
        return (listing and json.loads(listing)["Entries"]) or []

    def size(self) -> int:
        """Of all layers: their blobs, their manifests and the index."""
        folders = ("objects", "layers", "index")
        return sum(entry["FileSize"] for folder in folders for entry in self._entries(folder))

    def has_profiles(self) -> bool:
        return bool(self._entries("profiles"))

    def forget_profiles(self) -> None:
        for entry in self._entries("profiles"):
            self._filer("DELETE", f"profiles/{Path(entry['FullPath']).name}")
        if self.has_profiles():
            raise RuntimeError("the store still has start profiles")


@contextlib.contextmanager
def seaweedfs(link: Link, program: Path, folder: Path) -> Iterator[Store]:
    keys = {"accessKey": "bench", "secretKey": secrets.token_hex()}
    identity = {"name": "bench", "credentials": [keys], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    command = [
        *(str(program), "server", f"-ip={FAR}", "-dir=.", "-master.telemetry=false"),
        *("-master.peers=none", "-master.volumeSizeLimitMB=4096"),
        *("-volume.max=64", "-volume.minFreeSpace=0"),
        *("-filer", f"-filer.port={FILER_PORT}", f"-filer.localSocket={folder}/filer.sock"),
        *("-s3", f"-s3.port={S3_PORT}", f"-s3.localSocket={folder}/s3.sock", "-s3.config=s3.json"),
    ]

    def up() -> bool:
        # The first write makes the bucket. The second waits for the master's warm-up, of 15 s.
        writes = (_ask(FILER_PORT, "PUT", f"/buckets/{BUCKET}/ready", b"x") for _ in range(2))
        return _ask(S3_PORT, "GET", "/")[0] == 403 and all(status == 201 for status, _ in writes)

    with _serving(link, command, folder, up) as pid:
        yield Store(
            pid,
            {
                "AWS_ACCESS_KEY_ID": keys["accessKey"],
                "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
                "AWS_REGION": "us-east-1",
            },
        )


@contextlib.contextmanager
def registry(link: Link, program: Path, folder: Path, storage: Path) -> Iterator[None]:
    settings = {
        "version": "0.1",
        "log": {"level": "error", "accesslog": {"disabled": True}},
        "storage": {"filesystem": {"rootdirectory": str(storage)}},
        "http": {"addr": REGISTRY},
    }
    (folder / "config.yml").write_text(json.dumps(settings))
    command = [str(program), "serve", "config.yml"]
    with _serving(link, command, folder, lambda: _ask(REGISTRY_PORT, "GET", "/v2/")[0] == 200):
        yield

"""A real S3 server, on loopback, that checks signatures.

As a program it prints its endpoint, and serves until its standard input ends.
"""

import contextlib
import http.client
import json
import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

from support.ports import reserve_port
from support.waiting import wait_until

ACCESS_KEY = "dsec-test-key"
SECRET_KEY = "dsec/test+secret"
BUCKET = "dsec"
ROLES = ("master", "volume", "filer", "s3")
PORT_FLAGS = [f"-{role}.port{kind}" for role in ROLES for kind in ("", ".grpc")]


def find_weed():
    cached = Path(os.environ.get("DSEC_CACHE_DIR", "/var/cache/dsec")) / "seaweedfs/bin/weed"
    weed = shutil.which(cached) or shutil.which("weed")
    assert weed, f"{cached} is missing: scripts/test installs it"
    return weed


class SeaweedFS:
    """Start a server on it with `make_server(store=s3.location(), launcher=s3.launcher())`."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="dsec-s3-", dir="/var/tmp"))
        self._reserved = {flag: reserve_port() for flag in PORT_FLAGS}
        self.ports = {flag: held.getsockname()[1] for flag, held in self._reserved.items()}
        self.port = self.ports["-s3.port"]
        self.credentials_file = self.folder / "credentials"
        self.process = None

    def start(self):
        """Returns once it takes writes, which is 15 s after `launch`."""
        if not self.process:
            self.launch()
        # The first write makes the bucket and a volume. The next waits for the master's warm-up.
        for _ in range(2):
            wait_until(self._takes_a_write, "SeaweedFS to start")
        return self

    def launch(self):
        keys = {"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}
        identity = {"name": "dsec", "credentials": [keys], "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self.credentials_file.write_text(
            f"[default]\naws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n"
        )
        (self.folder / "master.toml").write_text("[master.volume_growth]\ncopy_1 = 1\n")
        with (self.folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", find_weed(), "server", *self._flags()],
                cwd=self.folder,
                env={"PATH": os.environ["PATH"], "HOME": str(self.folder)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _flags(self):
        return [
            *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *(f"{flag}={port}" for flag, port in self.ports.items()),
            *(f"-dir={self.folder}", "-volume.max=64", "-volume.minFreeSpace=0"),
            *("-master.peers=none", "-master.volumeSizeLimitMB=4096"),
            *("-filer", f"-filer.localSocket={self.folder}/filer.sock"),
            *("-s3", f"-s3.localSocket={self.folder}/s3.sock", "-s3.config=s3.json"),
            "-s3.port.iceberg=0",
        ]

    def _takes_a_write(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with contextlib.suppress(OSError):
            return (
                self._ask("s3", "GET", "/")[0] == 403
                and self._ask("filer", "PUT", f"/buckets/{BUCKET}/ready", b"x")[0] == 201
            )

    def _ask(self, role, method, path, body=None):
        port = self.ports[f"-{role}.port"]
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as link:
            link.request(method, path, body, {"Accept": "application/json"})
            reply = link.getresponse()
            return reply.status, reply.read()

    def location(self, prefix=None, *, port=None, bucket=BUCKET):
        """An empty store, unless `prefix` has been used. `port` is that of a proxy."""
        prefix = prefix or uuid.uuid4().hex
        return f"s3://{bucket}/{prefix}?endpoint=http://127.0.0.1:{port or self.port}"

    def launcher(self, **variables):
        """Runs a command with these credentials, and with none that the tests were given."""
        inherited = [f"--unset={name}" for name in os.environ if name.startswith("AWS_")]
        variables = {
            "AWS_SHARED_CREDENTIALS_FILE": self.credentials_file,
            "AWS_CONFIG_FILE": os.devnull,
            **variables,
        }
        return ("env", *inherited, *(f"{name}={value}" for name, value in variables.items()))

    def sizes(self, folder):
        """The objects in a folder of the bucket, by name. Unfinished uploads are in ".uploads"."""
        status, body = self._ask("filer", "GET", f"/buckets/{BUCKET}/{folder}/?limit=100000")
        entries = [] if status == 404 else json.loads(body)["Entries"] or []
        return {Path(entry["FullPath"]).name: entry["FileSize"] for entry in entries}

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        for role in ROLES:  # No flag moves these.
            port = self.ports[f"-{role}.port.grpc"]
            Path(f"/tmp/seaweedfs-{role}-grpc-{port}.sock").unlink(missing_ok=True)
        for held in self._reserved.values():
            held.close()
        shutil.rmtree(self.folder)


if __name__ == "__main__":
    with contextlib.closing(SeaweedFS()) as server:
        print(f"http://127.0.0.1:{server.start().port}", flush=True)
        sys.stdin.read()

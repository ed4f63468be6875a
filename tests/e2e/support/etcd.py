"""Real etcd members.

As a program it prints the URL of one on loopback, and serves until its standard input ends.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

from support.ports import lasting_address
from support.waiting import wait_until

ETCD = Path(os.environ.get("DSEC_CACHE_DIR", "/var/cache/dsec")) / "etcd/usr/bin/etcd"


class EtcdMember:
    """`peers` maps the name of each member to its URL for the others."""

    def __init__(self, name, url, peers, *, tls_dir=None, launcher=()):
        assert ETCD.is_file(), f"{ETCD} is missing: scripts/test installs it"
        self.url = url
        # In memory, since its syncs would wait behind what other tests write.
        self.folder = Path(tempfile.mkdtemp(prefix="dsec-etcd-", dir="/dev/shm"))
        self.process = None
        self._command = [*launcher, ETCD, f"--name={name}", f"--data-dir={self.folder}/data"]
        self._command += [f"--listen-client-urls={url}", f"--advertise-client-urls={url}"]
        self._command += [f"--listen-peer-urls={peers[name]}"]
        self._command += [f"--initial-advertise-peer-urls={peers[name]}"]
        self._command += ["--initial-cluster=" + ",".join(f"{k}={v}" for k, v in peers.items())]
        for side in ("", "peer-") if tls_dir else ():
            self._command += [f"--{side}cert-file={tls_dir}/tls.crt", f"--{side}client-cert-auth"]
            self._command += [f"--{side}key-file={tls_dir}/tls.key"]
            self._command += [f"--{side}trusted-ca-file={tls_dir}/ca.crt"]

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *self._command],
                env={"PATH": os.environ["PATH"]},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def close(self):
        self.kill()
        shutil.rmtree(self.folder)


def lone_etcd():
    """On loopback, with no TLS. Servers wait for it by themselves."""
    client, peer = (f"http://{lasting_address()}" for _ in range(2))
    return EtcdMember("only", client, {"only": peer}).start()


def ask_etcd(url, path, body):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{url}/v3/{path}", body.encode(), timeout=10) as reply:
        return reply.read()


def _answers(member):
    assert member.process.poll() is None, (member.folder / "log").read_text()
    with contextlib.suppress(OSError):
        return ask_etcd(member.url, "kv/range", '{"key": "AA=="}')


if __name__ == "__main__":
    with contextlib.closing(lone_etcd()) as etcd:
        wait_until(lambda: _answers(etcd), "etcd to start")
        print(etcd.url, flush=True)
        sys.stdin.read()

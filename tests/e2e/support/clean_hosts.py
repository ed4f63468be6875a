"""Debian roots with nothing of the checkout, from scripts/lib/clean_hosts.sh."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support import container
from support.deployment import cached
from support.footprint import Footprint, read_text
from support.server import BINARY, IMAGES, REPOSITORY
from support.waiting import PATIENCE, wait_until

ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "HOME": "/root"}


def output_of(command, *, status=0, **options):
    """Both streams."""
    options = {"stdin": subprocess.DEVNULL, "text": True, "timeout": 5 * PATIENCE, **options}
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
    assert done.returncode == status, f"{command} exited with {done.returncode}:\n{done.stdout}"
    return done.stdout


def make_packages(folder):
    """Gives the .deb, the tarball and the wheel."""
    env = os.environ | {"DSEC_BIN": str(BINARY), "DSEC_PACKAGE_LEVEL": "0"}
    output_of([REPOSITORY / "scripts/package", folder], env=env)
    return [next(folder.glob(pattern)) for pattern in ("*.deb", "*.tar.gz", "*.whl")]


def with_higher_version(deb, folder):
    output_of(["dpkg-deb", "--raw-extract", deb, folder / "tree"])
    output_of(["sed", "-i", "/^Version:/s/$/.1/", folder / "tree/DEBIAN/control"])
    output_of(["dpkg-deb", "-Znone", "--build", folder / "tree", folder / "higher.deb"])
    shutil.rmtree(folder / "tree")
    return folder / "higher.deb"


class CleanHost:
    """A throwaway copy of a root, in a mount namespace. It sees `shared` at the same paths."""

    def __init__(self, root, *shared):
        self.folder = Path(tempfile.mkdtemp(prefix="dsec-host-", dir="/var/tmp"))
        (self.folder / "image").symlink_to(cached(f"hosts/{root}"))
        self.state_dir = self.folder / "disk/dsec"
        self.state_dir.parent.mkdir()
        self.log_path, self.server = self.folder / "log", None
        binds = ["/dev", "/sys/fs/cgroup", IMAGES, self.state_dir.parent, *shared]
        plan = {"cgroups": [], "folder": self.folder, "binds": binds, "env": ENVIRONMENT}
        launcher = [sys.executable, "-I", container.__file__, json.dumps(plan, default=str)]
        # On a disk, as a host's is.
        script = f"""mkdir {self.state_dir} /var/lib/dsec; chmod 700 {self.state_dir}
            mount --bind {self.state_dir} /var/lib/dsec; echo ready; exec cat"""
        self._holder = subprocess.Popen(
            [*launcher, "/bin/sh", "-ec", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self._holder.stdout.readline() == b"ready\n"
        self._enter = ["nsenter", f"--target={self._holder.pid}", "--mount"]

    def sh(self, script, *, user=None, status=0):
        as_user = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"] if user else []
        command = [*self._enter, *as_user, "bash", "-euo", "pipefail", "-c", script]
        return output_of(command, status=status, env=ENVIRONMENT)

    def serve(self, command):
        """Ends the last server with SIGTERM, and returns once this one takes calls."""
        if self.server:
            self.server.terminate()
            assert self.server.wait(PATIENCE) == 0
        with self.log_path.open("ab") as log:
            self.server = subprocess.Popen(
                [*self._enter, "sh", "-c", f"exec {command} --listen 127.0.0.1:0"],
                env=ENVIRONMENT,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

        def announced():
            assert self.server.poll() is None, read_text(self.log_path)
            return read_text(self.state_dir / "server.url")

        wait_until(announced, "the server to start")
        return Footprint(self.state_dir)

    def close(self):
        print(read_text(self.log_path))
        output_of([BINARY, "down", "--state-dir", self.state_dir])
        if self.server:
            self.server.wait(PATIENCE)
        self._holder.communicate()
        shutil.rmtree(self.folder)

"""A FUSE file system with the quirks of 3FS, mounted twice, as on two hosts."""

import contextlib
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path


class QuirkyFS:
    """`hosts` are the two mounts. They exist in a mount namespace of their own."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="dsec-quirky-", dir="/var/tmp"))
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__, self.folder],
            cwd=Path(__file__).parents[2],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        seen_at = self._process.stdout.readline().strip()
        assert seen_at, "the file system did not start"
        self.hosts = [Path(seen_at, "host0"), Path(seen_at, "host1")]

    @property
    def violations(self):
        """Each use of something that 3FS lacks."""
        return (self.folder / "violations").read_text().splitlines()

    @property
    def opened(self):
        """The name of the file, for each open for reading."""
        return (self.folder / "opened").read_text().splitlines()

    @contextlib.contextmanager
    def hanging(self):
        """Every call blocks, as on a hard NFS mount whose server is away."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def close(self):
        self._process.communicate()
        shutil.rmtree(self.folder)

"""A build context on disk, and a look inside what it builds."""

import contextlib
import textwrap
import uuid

from libdsec import NotFound


class Project:
    """In a Dockerfile, `BASE` stands for an image with a shell."""

    def __init__(self, client, folder, base):
        self.client = client
        self.folder = folder
        self.base = base
        self.name = f"built-{uuid.uuid4().hex}"
        self.reports = []
        folder.mkdir()

    def write(self, path, content="", mode=0o644):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        file.chmod(mode)
        return file

    def text_of(self, dockerfile):
        return textwrap.dedent(dockerfile).lstrip("\n").replace("BASE", self.base)

    def build(self, dockerfile=None, /, **options):
        if dockerfile is not None:
            self.write("Dockerfile", self.text_of(dockerfile))
        self.reports = []
        options.setdefault("on_progress", self.reports.append)
        return self.client.images.build(self.folder, self.name, **options)

    @property
    def output(self):
        return "".join(report.output for report in self.reports)

    @property
    def cached_lines(self):
        return [report.line for report in self.reports if report.instruction and report.cached]

    def inside(self, script):
        """The lines that a script prints in the built image, as root."""
        sandbox = self.client.run_container(self.name, init_user="root")
        try:
            return sandbox.exec(["sh", "-ec", script], check=True).stdout.splitlines()
        finally:
            sandbox.stop()

    def close(self):
        with contextlib.suppress(NotFound):
            self.client.images.remove(self.name)

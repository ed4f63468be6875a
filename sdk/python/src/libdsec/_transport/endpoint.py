"""Where the server is, and the token for it."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from .._errors import InvalidRequest, PermissionDenied

DEFAULT_URL = "http://127.0.0.1:7480"
DEFAULT_STATE_DIR = "/var/lib/dsec"


@dataclass(frozen=True)
class Endpoint:
    url: str
    token: str = field(repr=False)
    address: str | tuple[str, int]  # a Unix socket's path, or a host and a port
    authority: str


@dataclass(frozen=True)
class Settings:
    """What the caller and the environment said. Files are read later, by `locate`."""

    url: str | None
    token: str | None = field(repr=False)
    state_dir: str
    project: str | None = None

    @staticmethod
    def gather(url: str | None, token: str | None, project: str | None) -> Settings:
        url = url or os.environ.get("DSEC_URL") or None
        if url is not None:
            _parse(url)
        state_dir = os.path.abspath(os.environ.get("DSEC_STATE_DIR") or DEFAULT_STATE_DIR)
        if not token:
            token = os.environ.get("DSEC_TOKEN") or None
            # The variable goes with the environment's token, and a worker's has its project in it.
            if not (token or "").startswith("worker."):
                project = project or os.environ.get("DSEC_PROJECT") or None
        return Settings(url, token, state_dir, project)

    def locate(self) -> Endpoint | None:
        """None if all depends on a local server, and none is running."""
        local_url = self._read("server.url")
        if not (self.url or self.token or local_url):
            return None
        url = (self.url or local_url or DEFAULT_URL).rstrip("/")
        # The local token goes to the local server only.
        token = (self.token or (url == local_url and self._read("admin.token")) or "").strip()
        if not token:
            raise PermissionDenied(
                f"no token for {url}: pass token=, or set DSEC_TOKEN to the content of "
                "admin.token in the server's state directory"
            )
        if self.project:
            token += f"@{self.project}"
        if not (token.isascii() and token.isprintable()):
            raise InvalidRequest("the token and the project must be printable ASCII")
        return Endpoint(url, token, *_parse(url))

    def _read(self, name: str) -> str | None:
        try:
            return Path(self.state_dir, name).read_text().strip()
        except OSError:
            return None


def _parse(url: object) -> tuple[str | tuple[str, int], str]:
    if isinstance(url, str) and url.startswith("unix:") and url != "unix:":
        return url.removeprefix("unix:"), "localhost"
    try:
        parts = urlsplit(str(url).rstrip("/"))
        extras = parts.path or parts.query or parts.fragment or parts.username
        if parts.scheme == "http" and parts.hostname and not extras:
            return (parts.hostname, parts.port or 80), parts.netloc
    except ValueError:
        pass
    raise InvalidRequest(f"the URL must be http://HOST:PORT or unix:PATH, not {url!r}")

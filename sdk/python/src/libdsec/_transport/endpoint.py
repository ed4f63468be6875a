"""Where the servers are, the token for them, and who vouches for their certificates."""

from __future__ import annotations

import contextlib
import grp
import os
import re
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from .._encoding import StrPath
from .._errors import InvalidRequest, PermissionDenied

DEFAULT_URL = "http://127.0.0.1:7480"
DEFAULT_STATE_DIR = "/var/lib/dsec"
_PORTS = {"http": 80, "https": 443}
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----")


@dataclass(frozen=True)
class Endpoint:
    url: str
    token: str = field(repr=False)
    address: str | tuple[str, int]  # a Unix socket's path, or a host and a port
    authority: str
    tls: bool = False
    ca_pem: str | None = field(default=None, repr=False)  # None: the system's


@dataclass(frozen=True)
class Settings:
    """What the caller and the environment said. The state directory is read later, by `locate`."""

    url: str | None
    token: str | None = field(repr=False)
    state_dir: str
    project: str | None = None
    more_urls: tuple[str, ...] = ()
    ca_pem: str | None = field(default=None, repr=False)  # the text, since another host lacks files

    @staticmethod
    def gather(
        url: str | Sequence[str] | None,
        token: str | None,
        project: str | None,
        ca_file: StrPath | None,
    ) -> Settings:
        given = (os.environ.get("DSEC_URL") or None) if url in (None, "") else url
        urls = [] if given is None else _urls_in(given)
        uses_tls = [_parse(each)[2] for each in urls]
        ca_file = ca_file or os.environ.get("DSEC_CA_FILE")
        ca_pem = _certificates_in(ca_file) if ca_file and (any(uses_tls) or not urls) else None
        state_dir = os.path.abspath(os.environ.get("DSEC_STATE_DIR") or DEFAULT_STATE_DIR)
        if not token:
            token = os.environ.get("DSEC_TOKEN") or None
            # The variable goes with the environment's token, and a worker's has its project in it.
            if not (token or "").startswith("worker."):
                project = project or os.environ.get("DSEC_PROJECT") or None
        first = urls[0] if urls else None
        return Settings(first, token, state_dir, project, tuple(urls[1:]), ca_pem)

    def locate(self) -> tuple[Endpoint, ...]:
        """Empty if all depends on a local server, and none is running."""
        local_url = self._read("server.url", is_needed=not (self.url or self.token))
        if not (self.url or self.token or local_url):
            return ()
        urls = (self.url or local_url or DEFAULT_URL, *self.more_urls)
        distinct = dict.fromkeys(url.rstrip("/") for url in urls)
        return tuple(self._endpoint_at(url, local_url) for url in distinct)

    def _endpoint_at(self, url: str, local_url: str | None) -> Endpoint:
        # The local token goes to the local server only.
        found = self.token or (url == local_url and self._read("admin.token", is_needed=True))
        token = (found or "").strip()
        if not token:
            raise PermissionDenied(
                f"no token for {url}: pass token=, or set DSEC_TOKEN to the content of "
                "admin.token in the server's state directory"
            )
        if self.project:
            token += f"@{self.project}"
        if not (token.isascii() and token.isprintable()):
            raise InvalidRequest("the token and the project must be printable ASCII")
        return Endpoint(url, token, *_parse(url), self.ca_pem)

    def _read(self, name: str, *, is_needed: bool) -> str | None:
        try:
            return Path(self.state_dir, name).read_text().strip()
        except OSError as error:
            if is_needed and isinstance(error, PermissionError):
                raise PermissionDenied(
                    f"you may not read the token in {self.state_dir}; {_way_into(self.state_dir)}"
                ) from None
            return None


def _way_into(state_dir: str) -> str:
    with contextlib.suppress(OSError, KeyError):
        status = os.stat(state_dir)
        if status.st_gid != 0 and status.st_mode & stat.S_IXGRP:
            name = grp.getgrgid(status.st_gid).gr_name
            return (
                f"join the group {name} with `sudo usermod -aG {name} $USER` and log in again, "
                "or set DSEC_URL and DSEC_TOKEN"
            )
    return "set DSEC_URL and DSEC_TOKEN, or give the server a client_group and join that"


def _urls_in(given: object) -> list[str]:
    if isinstance(given, str):
        # A socket's path may hold a comma.
        comma = r",(?=\s*(?:https?://|unix:))" if given.startswith("unix:") else ","
        urls = [url for each in re.split(comma, given) if (url := each.strip())]
    else:
        urls = list(given) if isinstance(given, (list, tuple)) else []
    if not urls or not all(isinstance(url, str) for url in urls):
        raise InvalidRequest(f"url must be a URL or a list of some, not {given!r}")
    return urls


def _parse(url: str) -> tuple[str | tuple[str, int], str, bool]:
    """The address, the authority, and whether it is TLS."""
    if url.startswith("unix:") and url != "unix:":
        return url.removeprefix("unix:"), "localhost", False
    try:
        parts = urlsplit(url.rstrip("/"))
        extras = parts.path or parts.query or parts.fragment or parts.username
        if parts.scheme in _PORTS and parts.hostname and not extras:
            address = parts.hostname, parts.port or _PORTS[parts.scheme]
            return address, parts.netloc, parts.scheme == "https"
    except ValueError:
        pass
    raise InvalidRequest(
        f"the URL must be http://HOST:PORT, https://HOST:PORT or unix:PATH, not {url!r}"
    )


def _certificates_in(path: StrPath) -> str:
    """Only those, so that a key in the same file stays out of pickles."""
    try:
        found = _CERTIFICATE.findall(Path(path).read_bytes())
    except (OSError, TypeError, ValueError) as error:
        raise InvalidRequest(f"cannot read ca_file or DSEC_CA_FILE: {error}") from None
    if not found:
        raise InvalidRequest(f"ca_file or DSEC_CA_FILE holds no PEM certificate: {path}")
    return b"\n".join(found).decode() + "\n"

"""A server with every door open, ways to send it too much, and a cap on what that may cost it."""

import contextlib
import functools
import http.client
import http.server
import itertools
import json
import re
import select
import threading
import uuid
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from bench import host
from support.image_archives import file, tar_of
from support.limits.table import MIB, in_parts
from support.raw_api import RawApi
from support.server import SANITIZED
from support.waiting import PATIENCE

STATUSES = {"invalid_request": 400, "not_found": 404, "quota_exceeded": 409, "platform_fault": 500}
# What the socket and the server's buffers take beyond the bytes that it has looked at.
BUFFERED = 2 * MIB
QUARANTINE_MIB = 384  # The freed memory that ASan keeps by default, with its shadow.


@dataclass(frozen=True)
class Stream:
    """`start`, `filler` over and over, and `end`: `size` bytes, made only as they are taken."""

    size: int
    start: bytes = b""
    filler: bytes = b" "
    end: bytes = b""

    def __len__(self):
        return self.size

    def __iter__(self):
        yield self.start
        block = self.filler * (MIB // len(self.filler))
        for left in range(self.size - len(self.start) - len(self.end), 0, -len(block)):
            yield block[:left]
        yield self.end


@contextlib.contextmanager
def capped(pid, holds, cpu_seconds=2):
    """The kernel's record of the peak needs no cgroup, and so is the same on every layout.

    Work counts as CPU time, which a busy machine does not stretch.
    """
    host.reset_peak_memory(pid)
    memory, cpu = host.proc_table(f"/proc/{pid}/status")["VmRSS"], host.cpu_seconds(pid)
    yield
    # The sanitizers put red zones around each allocation, and shadow them all.
    libraries = Path(f"/proc/{pid}/maps").read_text()
    memory_factor, cpu_factor = (4, 10) if SANITIZED or "/libtsan." in libraries else (1, 1)
    keeps_freed = b"quarantine_size_mb" not in Path(f"/proc/{pid}/environ").read_bytes()
    allowed = holds * memory_factor + (QUARANTINE_MIB if SANITIZED and keeps_freed else 0)
    grown = host.proc_table(f"/proc/{pid}/status")["VmHWM"] - memory
    spent = host.cpu_seconds(pid) - cpu
    assert grown <= allowed, f"the process grew by {grown:.0f} MiB"
    assert spent <= cpu_seconds * cpu_factor, f"the process worked for {spent:.1f} s"


def gateway_capped(online, holds, cpu_seconds=4):
    (gateway,) = online.server.footprint.gateways()
    return capped(gateway, holds, cpu_seconds)


class Rig:
    def __init__(self, server, folder):
        self.server, self.folder = server, folder
        self.image = server.image("small")
        self.api = RawApi(server)
        self.docker = self._api_at(server.docker_host.replace("unix://", "unix:"))
        self.e2b = self._api_at((server.state_dir / "e2b.url").read_text().strip())
        self.sandbox = self.api.create(self.image, ttl_running_stop=None)
        self.streamed = 0
        self.reply = None

    def _api_at(self, url):
        return RawApi(SimpleNamespace(url=url, token=self.server.token))

    @contextlib.contextmanager
    def capped(self, holds, reads=0, cpu_seconds=2):
        self.streamed = 0
        with capped(self.server.pid, holds, cpu_seconds):
            yield
        assert self.streamed <= reads * MIB + BUFFERED, f"the server took {self.streamed:,} bytes"

    def send_raw(self, pieces, api=None):
        """Stops sending once the answer begins. Gives the refusal, or "" if there is none."""
        with (api or self.api).connect() as connection:
            sent = _send_until_answered(connection, pieces)
            self.reply = RawApi.reply_on(connection)
        status, body = self.reply.status, self.reply.body
        # A reply that is a stream has its error at the end.
        if error := re.search(rb'"error":\{"code":"(\w+)".*', body):
            status = status if status >= 400 else STATUSES.get(error[1].decode(), status)
            return sent, f"{status} {error[0].decode(errors='replace')}"
        return sent, f"{status} {body.decode()}" if status >= 400 else ""

    def send(self, method, target, body=b"", api=None, headers=None):
        if isinstance(body, dict | list):
            body = json.dumps(body, separators=(",", ":")).encode()
        headers = {**self.api.auth, **(headers or {})}
        pieces = body if isinstance(body, Stream) else [body]
        if "Transfer-Encoding" in headers:
            chunks = (b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces if piece)
            pieces = itertools.chain(chunks, [b"0\r\n\r\n"])
        else:
            headers["Content-Length"] = len(body)
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        head = f"{method} {target} HTTP/1.1\r\nHost: x\r\n{lines}\r\n".encode()
        sent, refusal = self.send_raw(itertools.chain([head], pieces), api)
        self.streamed += sent if isinstance(body, Stream) else 0
        return refusal

    def post(self, target, body, **options):
        return self.send("POST", target, body, **options)

    def fill(self, calls, token=None):
        """Sends each method, target and body on one connection, and gives the first refusal."""
        auth = {"Authorization": f"Bearer {token or self.server.token}"}
        with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
            connection.sock = self.api.connect()
            for method, target, body in calls:
                connection.request(method, target, json.dumps(body).encode(), auth)
                reply = connection.getresponse()
                text = reply.read().decode()
                if reply.status >= 400:
                    return f"{reply.status} {text}"
        return ""

    def create(self, **spec):
        refusal = self.post("/v1/sandboxes", {"spec": {"container_image": self.image, **spec}})
        if not refusal:
            self.api.call("DELETE", f"/v1/sandboxes/{self.reply.json['items'][0]['id']}")
        return refusal

    @contextlib.contextmanager
    def another_sandbox(self, **spec):
        sandbox = self.api.create(self.image, **spec)
        yield sandbox
        self.api.call("DELETE", sandbox)

    def exec(self, **command):
        return self.post(f"{self.sandbox}/exec", command)

    def call(self, **spec):
        spec = {"command": ["true"], "container_image": self.image, **spec}
        return self.post("/v1/fncalls", {"spec": spec})

    def grade(self, **request):
        return self.post(f"{self.sandbox}/grade", {"command": {"argv": ["true"]}, **request})

    def new_path(self):
        return self.folder / uuid.uuid4().hex

    def import_source(self, source):
        return self.post("/v1/images", {"source": str(source), "name": "imported"})

    def import_tar(self, *entries):
        path = self.new_path()
        path.write_bytes(tar_of(entries))
        return self.import_source(path)

    def build(self, dockerfile, *entries):
        context = tar_of([file("Dockerfile", dockerfile.encode()), *entries])
        return self.post("/v1/builds", b'{"name":"built"}\n' + context)

    def pull(self, documents, head_size=0):
        """From a registry that serves bytes or a `Stream` for the last part of each path."""
        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Registry) as registry:
            registry.documents, registry.head_size = documents, head_size
            threading.Thread(target=registry.serve_forever, args=(0.01,)).start()
            try:
                return self.import_source(f"docker://127.0.0.1:{registry.server_port}/app:tag")
            finally:
                registry.shutdown()

    @functools.cached_property
    def _envd_headers(self):
        options = {"metadata": {"image": self.image}, "allow_internet_access": False}
        assert not self.control("/sandboxes", {**options, "timeout": 3600})
        made = self.reply.json
        return {
            "E2b-Sandbox-Id": made["sandboxID"],
            "E2b-Sandbox-Port": 49983,
            "X-Access-Token": made["envdAccessToken"],
            "Authorization": "Basic cm9vdDo=",
        }

    @property
    def e2b_sandbox(self):
        """The native path of the sandbox that `envd` calls."""
        return f"/v1/sandboxes/{self._envd_headers['E2b-Sandbox-Id']}"

    def control(self, target, body):
        """A call of E2B's that takes the API key."""
        return self.post(target, body, api=self.e2b, headers={"X-API-Key": self.server.token})

    def envd(self, target, body, content_type):
        """A call of E2B's into a sandbox."""
        headers = {**self._envd_headers, "Content-Type": content_type}
        return self.post(target, body, api=self.e2b, headers=headers)


def _send_until_answered(connection, pieces):
    poll, sent = select.poll(), 0
    poll.register(connection, select.POLLIN | select.POLLOUT)
    for piece in map(memoryview, pieces):
        start = 0
        while start < len(piece):
            ((_, events),) = poll.poll(PATIENCE * 1000)
            if events != select.POLLOUT:
                return sent + start
            start += connection.send(piece[start : start + MIB // 4])
        sent += start
    return sent


class _Registry(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.rpartition("/")[2]
        body = self.server.documents.get(name, b"{}")
        self.send_response(200)
        for part in in_parts(self.server.head_size if name == "tag" else 0, 1000):
            self.send_header("A", "a" * part)
        with contextlib.suppress(ConnectionError):
            self.end_headers()
            self.wfile.writelines(body if isinstance(body, Stream) else [body])

    def log_message(self, *_):
        pass

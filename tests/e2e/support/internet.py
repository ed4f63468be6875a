"""A small internet of the tests' own, and a server whose host can reach nothing else."""

import atexit
import contextlib
import functools
import ssl
import subprocess
import tempfile
import time
from pathlib import Path
from textwrap import dedent

import pytest

from support import mock_packages
from support.mock_hosts import Dns, Echo, Proxy, Site, Web
from support.namespaces import Namespace
from support.server import PUBLIC_URLS, Server

# A range that is set aside for examples, and that the gateway takes for a public one.
HOST, WEB, OTHER, RESOLVER, PROXY = (f"203.0.113.{n}" for n in (1, 10, 11, 53, 80))
PRIVATE, OPENED, GPU_1, GPU_2 = "10.77.0.5", "10.77.0.6", "10.77.1.1", "10.77.1.2"
API_PORT = 7480
BIG = bytes(range(256)) * (32 << 10)
# One address has them all, as at a CDN.
NAMES = [
    "docs.test",
    "code.test",
    "a.wild.test",
    "b.a.wild.test",
    "wild.test",
    "pypi.test",
    "files.pypi.test",
    "npm.test",
    "apt.test",
    "go.test",
]
CA = "/etc/test-ca.pem"
TRUST = dict.fromkeys(
    ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"], CA
)


class Internet:
    def __init__(self):
        self.stack = contextlib.ExitStack()
        self.folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.host, self.world = self.keep(Namespace()), self.keep(Namespace())
        self.host.ip(
            f"link add near type veth peer name far netns {self.world.path}",
            f"address add {HOST}/24 dev near",
            "link set near up",
            "route add 10.77.0.0/16 dev near",
        )
        theirs = (WEB, OTHER, RESOLVER, PROXY, PRIVATE, OPENED, GPU_1, GPU_2)
        self.world.ip(*(f"address add {each}/24 dev far" for each in theirs), "link set far up")

        self.records = {name: [WEB] for name in NAMES}
        self.records |= {"mirror.test": [PRIVATE], "opened.test": [OPENED], "broken.test": None}
        self.site = Site()
        self.dns = self.run(self.world, Dns, RESOLVER, self.records)
        self.proxy = self.run(self.world, Proxy, (PROXY, 3128), self.records, "Basic bWU6cEBzcw==")
        for port, tls in ((80, None), (8080, None), (443, self.make_certificate())):
            self.run(self.world, Web, ("", port), self.site, tls)
        self.run(self.world, Echo, ("", 22))
        self.run(self.host, Web, ("", 8080), self.site)
        self.fill_site()

    def keep(self, thing):
        return self.stack.enter_context(contextlib.closing(thing))

    def run(self, namespace, kind, *arguments):
        return self.keep(namespace.call(lambda: kind(*arguments).start()))

    def make_certificate(self):
        self.ca_file, key = self.folder / "ca.pem", self.folder / "key.pem"
        names = ",".join(f"DNS:{name}" for name in [*NAMES, "mirror.test"])
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=t"
        options = ["-addext", f"subjectAltName={names}", "-keyout", key, "-out", self.ca_file]
        subprocess.run([*command.split(), *options], check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.ca_file, key)
        return context

    def fill_site(self):
        self.site.pages["*", "/"] = lambda request: f"page of {request.headers['Host']}".encode()
        self.site.pages["*", "/big"] = BIG
        self.site.pages["*", "/echo"] = lambda request: request.body
        self.site.pages["*", "/socket"] = echo_after_upgrade
        for name in ("task-lib", "helper"):
            mock_packages.add_pypi(self.site, name)
        mock_packages.add_pypi(self.site, "undated", dated=False)
        mock_packages.add_pypi(self.site, "in-house", index="mirror.test", files="", dated=False)
        for name in ("task-lib", "@scope/helper"):
            mock_packages.add_npm(self.site, name)
        mock_packages.add_apt(self.site, "apt.test", "/debian", self.folder)
        mock_packages.add_apt(self.site, "mirror.test", "/remote/debian", self.folder)
        mock_packages.add_git(self.site, "code.test", "/task.git", self.folder)

    def forget(self):
        for seen in (self.dns.asked, self.proxy.asked, self.site.requests):
            seen.clear()

    def server_options(self, **network):
        """For `make_server`. The proxy is named, so that the host's variables count for nothing."""
        defaults = {"resolvers": [RESOLVER], "proxy": "", "no_proxy": []}
        return {
            "listen": "unix",
            "launcher": self.host.launcher,
            "network": {**defaults, "ca_file": str(self.ca_file), **network},
        }


def echo_after_upgrade(request):
    if not request.headers["Upgrade"]:
        return b"not upgraded"
    request.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\n\r\n")
    while data := request.connection.recv(65536):
        request.wfile.write(data)
    return None


# A session's fixture would be made again for each file that imports it.
@functools.cache
def the_internet():
    made = Internet()
    atexit.register(made.stack.close)
    return made


@pytest.fixture
def internet():
    the_internet().forget()
    return the_internet()


class Online:
    """A server on the internet's host, and a client of it."""

    def __init__(self, internet, server):
        self.internet, self.server = internet, server
        self.client = server.sync_client()

    def sandbox(self, rules=None, image="debian", **options):
        if image == "clients":
            image, options["toolkits"] = "tools", [self.server.image("clients")]
        options["env"] = {**TRUST, **options.get("env", {})}
        made = self.client.run_container(self.server.image(image), network_rules=rules, **options)
        made.write_file(CA, self.internet.ca_file.read_bytes())
        # These stand for the programs' own defaults, which the gateway's variables outrank too.
        made.write_file("/etc/pip.conf", f"[global]\nindex-url = {PUBLIC_URLS['pypi'][0]}\n")
        made.write_file("/root/.npmrc", f"registry={PUBLIC_URLS['npm'][0]}\n")
        return made


_shared = []


@pytest.fixture(scope="session")
def online_server():
    if _shared:
        yield _shared[0]
        return
    options = the_internet().server_options(
        open=[f"{OPENED}:80", f"{HOST}:{API_PORT}"],
        max_connections=32,
        services={"docs": {"domains": ["docs.test"], "env": {"DOCS": "https://docs.test"}}},
        endpoints={"model": {"address": f"{GPU_1}:22", "within": ["10.77.1.0/24:22"]}},
    )
    _shared.append(Server(**options, arguments=["--listen", f"0.0.0.0:{API_PORT}", "--insecure"]))
    with contextlib.closing(_shared[0]) as server:
        yield server.start()


@pytest.fixture
def online(internet, online_server):
    made = Online(internet, online_server)
    with made.client:
        yield made
    print(online_server.log[-2000:], online_server.gateway_log[-4000:], sep="", end="")
    online_server.stop_sandboxes()
    online_server.assert_no_leaks()


# What the scripts of `probe` can use.
PROBES = r"""
import errno, http.client, socket, ssl, sys, time

def outcome(function, *arguments, **options):
    try:
        return function(*arguments, **options)
    except socket.gaierror as error:
        return {socket.EAI_NONAME: "no name", socket.EAI_AGAIN: "try again"}[error.errno]
    except (ConnectionResetError, BrokenPipeError, ssl.SSLEOFError):
        return "reset"
    except OSError as error:
        return errno.errorcode[error.errno]

def dial(host, port):
    made = socket.create_connection((host, port), 30)
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return made

def ask(stream, text):
    stream.sendall(text.encode())
    response = http.client.HTTPResponse(stream)
    response.begin()
    return response.read().decode()

def _get(host, port=80, claim=None, path="/"):
    stream = dial(host, port)
    if port == 443:
        stream = ssl.create_default_context().wrap_socket(stream, server_hostname=claim or host)
    with stream:
        return ask(stream, f"GET {path} HTTP/1.1\r\nHost: {claim or host}\r\n\r\n")

def get(*arguments, **options):
    print(outcome(_get, *arguments, **options), flush=True)

def greeting(host, port=22):
    print(outcome(lambda: dial(host, port).recv(99).decode().strip()), flush=True)
"""


def probe(sandbox, script):
    """The lines that a Python script prints."""
    result = sandbox.exec(["python3", "-c", PROBES + dedent(script)], timeout=60)
    assert result.ok, result.stderr
    return result.stdout.splitlines()


def sh(sandbox, script):
    result = sandbox.run_shell(script, timeout=120)
    assert result.ok, result.stdout + result.stderr
    return result.stdout.strip()


def noted(sandbox, kind):
    return [event.subject for event in sandbox.events() if event.kind == kind]


class Chat:
    """A connection to an echo server, which a process in the sandbox holds open."""

    SCRIPT = """
        stream = dial(sys.argv[1], 22)
        def say(text):
            open("/tmp/said.new", "w").write(text)
            __import__("os").rename("/tmp/said.new", sys.argv[2])
        say(stream.recv(99).decode().strip())
        for line in sys.stdin:
            say(outcome(lambda: stream.sendall(line.encode()) or stream.recv(99).decode().strip()))
    """

    def __init__(self, sandbox, host):
        self.sandbox, self.file = sandbox, f"/tmp/chat-{time.monotonic_ns()}"
        self.fifo = self.file + ".in"
        sandbox.write_file("/tmp/chat.py", PROBES + dedent(self.SCRIPT))
        start = f"python3 /tmp/chat.py {host} {self.file} <>{self.fifo} >/dev/null 2>&1 &"
        sh(sandbox, f"mkfifo {self.fifo}; {start}")
        self.greeting = self._heard()

    def _heard(self):
        wait = f"until [ -e {self.file} ]; do sleep 0.01; done; cat {self.file}; rm {self.file}"
        return sh(self.sandbox, wait)

    def say(self, text):
        """Its echo, or "reset"."""
        sh(self.sandbox, f"echo {text} >{self.fifo}")
        return self._heard()

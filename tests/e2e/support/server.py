"""A real `dsec serve`, with a state directory of its own."""

import contextlib
import gc
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import libdsec
import libdsec.sync
from support.footprint import (
    Footprint,
    describe_process,
    descriptors,
    is_alive,
    kill_all,
    pooled_sockets,
    read_text,
    zombie_children,
)
from support.ports import reserve_port
from support.waiting import PATIENCE, wait_until

REPOSITORY = Path(__file__).resolve().parents[3]
BINARY = Path(os.environ.get("DSEC_BIN", REPOSITORY / "build/release/bin/dsec")).resolve()
IMAGES = Path(os.environ.get("DSEC_TEST_IMAGES", "/var/cache/dsec/images"))
VM_BUNDLE = IMAGES.parent / "vm/current"
ACCELERATOR = os.environ.get("DSEC_TEST_ACCELERATOR", "tcg")
# The sanitizer build's guest needs Debian's glibc.
SANITIZED = os.environ.get("DSEC_TEST_SANITIZED") == "1"
SMALL = "debian" if SANITIZED else "busybox"
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")
LAYER_SERVER_BACK = "a new layer server has started"
GATEWAY_BACK = "a new gateway has started"
# The server closes a connection a moment after its client does.
SETTLE_SECONDS = 10


PUBLIC_URLS = {
    "pypi": ["https://pypi.test/simple", "https://files.pypi.test"],
    "npm": ["https://npm.test"],
    "apt": ["http://apt.test/debian"],
    "go": ["https://go.test"],
}


def with_mock_services(network):
    """So that no test depends on the host's package managers, or names a real registry."""
    given = network.get("services", {})
    mocked = {name: {"public": urls, **given.get(name, {})} for name, urls in PUBLIC_URLS.items()}
    return {"detect": False, **network, "services": given | mocked}


def to_toml(value):
    if not isinstance(value, dict):
        return json.dumps(value)
    return "{" + ", ".join(f"{json.dumps(k)} = {to_toml(v)}" for k, v in value.items()) + "}"


class Server:
    """Keywords other than `listen`, `arguments` and `launcher` go to the configuration file.

    No cells are prepared unless asked for, and slots soon go, so that the leak check can be exact.
    """

    def __init__(self, listen="127.0.0.1:0", arguments=(), launcher=(), **config):
        assert os.geteuid() == 0, "the end-to-end tests need root"
        assert BINARY.is_file(), f"{BINARY} is missing: run scripts/build, or set DSEC_BIN"
        # Not /tmp, which may be a tmpfs: writable layers belong on a disk.
        self.folder = Path(tempfile.mkdtemp(prefix="dsec-test-", dir="/var/tmp"))
        self.state_dir = self.folder / "state"
        self.log_path = self.folder / "server.log"
        self.listen = f"unix:{self.folder}/api.sock" if listen == "unix" else listen
        # Or any other listener on a free port could take this one during a restart.
        self._port = reserve_port() if listen == "127.0.0.1:0" else None
        if self._port:
            self.listen = f"127.0.0.1:{self._port.getsockname()[1]}"
        self.arguments = [str(argument) for argument in arguments]
        self.launcher = launcher  # a command that ends by executing its arguments
        self.config = {"prepared_sandboxes": 0, **config}
        self.process = None
        self.url = self.token = self.footprint = None
        self._images = set()
        self._first_descriptors = set()
        self._reported = set()

    @property
    def pid(self):
        return self.process.pid

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    @property
    def log(self):
        return read_text(self.log_path)

    @property
    def layer_server_log(self):
        return read_text(self.state_dir / "layer-server.log")

    @property
    def gateway_log(self):
        return read_text(self.state_dir / "gateway.log")

    @property
    def docker_host(self):
        return read_text(self.state_dir / "docker.url").split()[0]

    @property
    def env(self):
        """The environment in which a client program finds this server."""
        return {
            **os.environ,
            "DSEC_URL": self.url,
            "DSEC_TOKEN": self.token,
            "DSEC_STATE_DIR": str(self.state_dir),
        }

    def start(self):
        """Returns once it takes calls. A restart keeps the address, so clients carry on."""
        config = self.folder / "dsec.toml"
        settings = dict(self.config)
        settings["fncall"] = {"image": "debian", "idle_seconds": 0.3, **settings.get("fncall", {})}
        settings["vm"] = {
            "bundle": str(VM_BUNDLE),
            "accelerator": ACCELERATOR,
            **settings.get("vm", {}),
        }
        if (network := settings.pop("network", {})) is not None:
            settings["network"] = with_mock_services(network)
        config.write_text("".join(f"{k} = {to_toml(v)}\n" for k, v in settings.items()))
        url_file = self.state_dir / "server.url"
        url_file.unlink(missing_ok=True)
        command = [BINARY, "serve", "--state-dir", self.state_dir, "--config", config]
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                [*self.launcher, *command, "--listen", self.listen, *self.arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

        def announced():
            assert self.running, f"the server exited with {self.process.returncode}:\n{self.log}"
            return read_text(url_file).strip()

        self.url = wait_until(announced, "the server to start")
        self.listen = self.url.removeprefix("http://")
        self.token = (self.state_dir / "admin.token").read_text().strip()
        self.footprint = Footprint(self.state_dir)
        assert self.footprint.roots, "the server did not record its cgroups"
        self._first_descriptors = descriptors(self.pid)
        return self

    def kill(self, number=signal.SIGKILL):
        """Sends a signal that ends the server, and returns its exit status."""
        self.process.send_signal(number)
        return self.process.wait(PATIENCE)

    def restart(self, number=signal.SIGKILL):
        self.kill(number)
        self.start()

    def kill_layer_server(self):
        """Returns once it is dead and, if the server runs, replaced."""
        (old,) = self.footprint.layer_servers()
        starts = self.log.count(LAYER_SERVER_BACK)
        os.kill(old, signal.SIGKILL)
        wait_until(lambda: not is_alive(old), "the layer server to die")
        if self.running:
            wait_until(lambda: self.log.count(LAYER_SERVER_BACK) > starts, "a new layer server")

    def kill_gateway(self):
        """Returns once it is dead and, if the server runs, replaced."""
        (old,) = self.footprint.gateways()
        starts = self.log.count(GATEWAY_BACK)
        os.kill(old, signal.SIGKILL)
        wait_until(lambda: not is_alive(old), "the gateway to die")
        if self.running:
            wait_until(lambda: self.log.count(GATEWAY_BACK) > starts, "a new gateway")

    def client(self, retry_seconds=0):
        """It does not wait for a server that is away unless asked to, so no fault is hidden."""
        return libdsec.DSecClient(self.url, self.token, retry_seconds=retry_seconds)

    def sync_client(self, retry_seconds=0, **options):
        return libdsec.sync.DSecClient(self.url, self.token, retry_seconds=retry_seconds, **options)

    def cli(self, *arguments, check=True, **options):
        """Runs `dsec` against this server. Options go to `subprocess.run`; output is text."""
        options = {"env": self.env, "text": True, "timeout": 5 * PATIENCE, **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        command = [str(part) for part in (BINARY, *arguments)]
        done = subprocess.run(command, capture_output=True, check=False, **options)
        assert not SANITIZER_REPORT.search(str(done.stderr)), done.stderr
        assert not check or done.returncode == 0, f"{command}: {done.returncode}\n{done.stderr}"
        return done

    def image(self, name):
        """Imports "small", or an image of scripts/test-images, once, and returns its name."""
        name = SMALL if name == "small" else name
        if name not in self._images:
            source = IMAGES / f"{name}.tar"
            assert source.is_file(), f"{source} is missing: run scripts/test-images"
            with self.sync_client() as client:
                client.images.import_source(str(source), name)
            self._images.add(name)
        return name

    def disk(self, name):
        """The same for a disk of scripts/test-disks."""
        if name not in self._images:
            source = IMAGES / f"{name}.raw"
            assert source.is_file(), f"{source} is missing: run scripts/test-disks"
            with self.sync_client() as client:
                client.images.import_source(str(source), name)
            self._images.add(name)
        return name

    def stop_sandboxes(self):
        with self.sync_client() as operator:
            projects = [each.name for each in operator.access.projects() if each.usage.sandboxes]
        for project in projects:
            with self.sync_client(project=project) as client:
                for sandbox in client.list():
                    sandbox.stop()

    def leaks(self):
        """Names what is held beyond the needs of a server that has no sandboxes or clients."""
        opened = descriptors(self.pid) - self._first_descriptors
        if opened and (port := re.match(r"s3://.*:(\d+)", str(self.config.get("store")))):
            pooled = pooled_sockets(self.pid, port[1])
            opened = {(number, target) for number, target in opened if target not in pooled}
        return {
            *self.footprint.sandbox_remains(),
            *self.footprint.gateway_sockets(),
            *(describe_process(pid) for pid in zombie_children(self.pid)),
            *(f"descriptor {number} on {target}" for number, target in opened),
        }

    def assert_no_leaks(self, patience=SETTLE_SECONDS):
        """Each leak fails only the first check that sees it."""
        deadline = time.monotonic() + patience
        delay = 0.005
        while (leaks := self.leaks() - self._reported) and time.monotonic() < deadline:
            if delay > 0.05:
                gc.collect()  # A client that the test dropped may still hold connections.
            time.sleep(delay)
            delay = min(2 * delay, 0.5)
        self._reported |= leaks
        assert not leaks, "left behind:\n" + "\n".join(sorted(leaks))

    def down(self):
        """Runs `dsec down`, and asserts that nothing but files is left."""
        processes = self.footprint.processes()
        self.cli("down", "--state-dir", self.state_dir)
        self.process.wait(PATIENCE)
        self.assert_nothing_remains(processes)

    def assert_nothing_remains(self, processes=()):
        def remains():
            return self.footprint.remains() | {
                describe_process(p) for p in processes if is_alive(p)
            }

        # The kernel detaches a loop device a moment after its last mount has gone.
        with contextlib.suppress(AssertionError):
            wait_until(lambda: not remains(), "the host to be clean", SETTLE_SECONDS)
        assert not remains(), "left behind:\n" + "\n".join(sorted(remains()))

    def close(self):
        """Takes the server down with every check, and cleans up even if they fail."""
        try:
            if self.footprint:
                self.down()
            for log in (self.log, self.layer_server_log, self.gateway_log):
                assert not SANITIZER_REPORT.search(log), log
        finally:
            self._destroy()

    def _destroy(self):
        if self.running:
            self.kill()
        footprint = Footprint(self.state_dir)
        kill_all(footprint.processes())
        with contextlib.suppress(AssertionError):
            wait_until(lambda: not footprint.processes(), "its processes to die", SETTLE_SECONDS)
        for cgroup in reversed(footprint.cgroups()):
            with contextlib.suppress(OSError):
                cgroup.rmdir()
        shutil.rmtree(self.folder, ignore_errors=True)
        if self._port:
            self._port.close()

"""A download from a server next door, through DSec's gateway and through Docker's bridge."""

import contextlib
import http.server
import os
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path

import libdsec
from bench.docker_peer import docker_daemon
from bench.lab import IMAGE, Lab
from bench.link import FAR, NEAR, entering
from bench.report import Row, Series

MIB = 1 << 20
CONFIG = f'[network]\nproxy = ""\nopen = ["{FAR}/32"]'
# Prints MiB a second. It keeps nothing, so that no disk is measured.
FETCH = f"""
import sys, time, urllib.request
buffer, size, start = bytearray({MIB}), 0, time.perf_counter()
with urllib.request.urlopen("http://{FAR}/") as reply:
    while count := reply.readinto(buffer):
        size += count
assert size == int(sys.argv[1]) * {MIB}, size
print(size / {MIB} / (time.perf_counter() - start))
"""


def _ip(*commands: str) -> None:
    for command in commands:
        subprocess.run(["ip", *command.split()], check=True)


def _sender_of(file: Path) -> type[http.server.BaseHTTPRequestHandler]:
    class Sender(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response_only(200)
            self.send_header("Content-Length", str(file.stat().st_size))
            self.end_headers()
            with file.open("rb") as content:
                self.connection.sendfile(content)

    return Sender


@contextlib.contextmanager
def _beside_a_server(file: Path) -> Iterator[None]:
    """Moves this thread to a new network namespace, with a veth pair to the server's."""
    with entering(None), Path("/proc/thread-self/ns/net").open() as near:
        with entering(None):
            near_path = f"/proc/{os.getpid()}/fd/{near.fileno()}"
            _ip(f"link add far type veth peer name near netns {near_path}")
            _ip("link set lo up", f"address add {FAR}/24 dev far", "link set far up")
            _ip(f"route add default via {NEAR}")  # Docker's bridge is routed, and spared NAT.
            server = http.server.HTTPServer((FAR, 80), _sender_of(file))
        _ip("link set lo up", f"address add {NEAR}/24 dev near", "link set near up")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with server:
            try:
                yield
            finally:
                server.shutdown()


async def measure(lab: Lab) -> list[Row]:
    size = lab.counts.file_mib
    ours = Series(f"Download of {size:,} MiB through the gateway", "MiB/s")
    peer = Series("Through Docker's bridge", "MiB/s")
    fetch = ["python3", "-c", FETCH, str(size)]
    with lab.folder() as folder:
        (folder / "file").write_bytes(os.urandom(MIB) * size)
        with (
            _beside_a_server(folder / "file"),
            lab.dsec(CONFIG) as server,
            docker_daemon(folder / "d", lab.docker_programs, bridge=True) as docker,
        ):
            lab.facts["Docker"] = docker.describe()
            docker.cli("import", lab.image, IMAGE)
            container = docker.client.containers.run(IMAGE, ["sleep", "infinity"], detach=True)
            os.sync()
            async with server.client() as client:
                rules = libdsec.NetworkRules(cidrs=[f"{FAR}/32"])
                sandbox = await client.run_container(IMAGE, network_rules=rules)
                for _ in range(lab.counts.downloads):
                    ours.samples.append(float((await sandbox.exec(fetch, check=True)).stdout))
                    peer.samples.append(float(container.exec_run(fetch).output))
    return [Row(ours, peer, at_least=0.7)]

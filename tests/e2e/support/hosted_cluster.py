"""A cluster whose every host is a network namespace: three etcd members, an S3 store, and TLS.

As a program, for scripts/cluster, it writes a client's variables to the file that it is given, and
serves until SIGTERM.
"""

import contextlib
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from support.api_server import ApiServer
from support.cluster import Cluster, Node
from support.etcd import EtcdMember
from support.forwarder import Forwarder
from support.namespaces import Namespace
from support.ports import lasting_address
from support.seaweedfs import BUCKET, SeaweedFS
from support.server import BINARY

# Nothing outside the namespaces has a route to it.
SUBNET = "10.77.0"
ETCD_ADDRESSES = [f"{SUBNET}.{number}" for number in (1, 2, 3)]


class Host(Namespace):
    def __init__(self, switch, number):
        super().__init__()
        self.address = f"{SUBNET}.{number}"
        self._switch, self._port = switch, f"port{number}"
        switch.ip(
            f"link add {self._port} type veth peer name eth0 netns {self.path}",
            f"link set {self._port} master switch up",
        )
        self.ip(f"addr add {self.address}/24 dev eth0", "link set eth0 up")

    def cut_off(self):
        """Its packets vanish, and nobody is told."""
        self._switch.ip(f"link set {self._port} nomaster")

    def reconnect(self):
        self._switch.ip(f"link set {self._port} master switch")


class ForwardedApiServer(ApiServer):
    """Clients reach it at a port on the loopback of the namespace that made it."""

    def __init__(self, host, **config):
        super().__init__(host.launcher, listen=[f"{host.address}:7480"], **config)
        self.host = host
        self._port, self._forwarder = int(lasting_address().split(":")[1]), None

    def wait(self):
        super().wait()
        target = (self.host.address, 7480)
        self._forwarder = Forwarder(("127.0.0.1", self._port), target, far=self.host.call)
        self.url = f"https://127.0.0.1:{self._port}"
        return self

    def kill(self, number=signal.SIGKILL):
        if self._forwarder:
            self._forwarder.close()
            self._forwarder = None
        return super().kill(number)


class HostedNode(Node):
    def __init__(self, host, s3, **config):
        super().__init__(
            f"{host.address}:7481", launcher=[*host.launcher, *s3.launcher()], **config
        )
        self.host = host

    @property
    def id(self):
        return self.host.call(lambda: Node.id.fget(self))


class HostedCluster(Cluster):
    def _add_host(self):
        self._hosts += 1
        return self._own(Host(self._switch, self._hosts))

    def _start_services(self):
        self._hosts = 0
        self._switch = self._own(Namespace())
        self._switch.ip("link add switch type bridge", "link set switch up")
        self.tls = self.folder / "tls"
        self.ca_file = str(self.tls / "ca.crt")
        names = [f"--etcd-host={address}" for address in ETCD_ADDRESSES]
        subprocess.run([BINARY, "certs", self.tls, *names], check=True, stdout=subprocess.DEVNULL)

        self.etcd_hosts = [self._add_host() for _ in ETCD_ADDRESSES]
        peers = {f"etcd-{host.address}": f"https://{host.address}:2380" for host in self.etcd_hosts}
        for name, host in zip(peers, self.etcd_hosts, strict=True):
            url, tls_dir = f"https://{host.address}:2379", self.tls / "etcd"
            member = EtcdMember(name, url, peers, tls_dir=tls_dir, launcher=host.launcher)
            self.etcd.append(self._own(member).start())

        self._store_host = host = self._add_host()
        self.s3 = self._own(host.call(SeaweedFS))
        host.call(self.s3.launch)
        inside = ("127.0.0.1", self.s3.port)
        self._own(Forwarder((host.address, 8333), inside, near=host.call, far=host.call))
        self.store = f"s3://{BUCKET}/store?endpoint=http://{host.address}:8333"

    def _make_api(self, **config):
        return ForwardedApiServer(self._add_host(), tls_dir=str(self.tls / "api"), **config)

    def _make_node(self, **config):
        self._store_host.call(self.s3.start)
        return HostedNode(self._add_host(), self.s3, tls_dir=str(self.tls / "node"), **config)


def serve(variables_file):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with contextlib.closing(HostedCluster(watch_seconds=1)) as cluster:
        cluster.start(apis=2, nodes=3, prepared_sandboxes=4, fncall={"idle_seconds": 60})
        cluster.image("debian")
        lines = [
            f"export {name}={shlex.quote(value)}\n" for name, value in cluster.variables.items()
        ]
        draft = variables_file.with_suffix(".new")
        draft.write_text("".join(lines))
        draft.rename(variables_file)
        while True:
            signal.pause()


if __name__ == "__main__":
    serve(Path(sys.argv[1]))

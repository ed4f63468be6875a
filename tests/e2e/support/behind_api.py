"""With DSEC_TEST_CLUSTER=1 the shared server is this, so any test of it also tests a cluster."""

import contextlib
import uuid

from support.api_server import ApiServer
from support.cluster import Node
from support.etcd import lone_etcd
from support.ports import lasting_address
from support.waiting import wait_until


class NodeBehindApi(Node):
    """A cluster of one node, whose `url` is its API server's."""

    def __init__(self, **config):
        doors = {name: config.pop(name) for name in ("docker", "e2b") if name in config}
        self._etcd = lone_etcd()
        settings = {"etcd": [self._etcd.url], "name": uuid.uuid4().hex}
        listen = lasting_address()
        super().__init__(listen, ["--role", "node"], cluster=settings, **config)
        store = str(self.state_dir / "store")
        self._api = ApiServer(listen=[lasting_address()], store=store, cluster=settings, **doors)
        self._api.start()

    @property
    def docker_host(self):
        return (self._api.state_dir / "docker.url").read_text().split()[0]

    @property
    def api_pid(self):
        return self._api.process.pid

    def start(self):
        super().start()
        self.url = self._api.url
        with self.sync_client() as client:
            wait_until(lambda: client.status().capacity, "the node to join")
        return self

    def close(self):
        with contextlib.closing(self._etcd), contextlib.closing(self._api):
            super().close()

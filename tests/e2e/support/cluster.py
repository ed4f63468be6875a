"""A cluster on this machine: real nodes and API servers, around a real etcd."""

import contextlib
import os
import shutil
import tempfile
import uuid
from pathlib import Path

import libdsec
import libdsec.sync
from support.api_server import ApiServer
from support.etcd import lone_etcd
from support.ports import lasting_address
from support.server import Server
from support.waiting import wait_until


class Node(Server):
    """Its `url` is that of its own listener, which serves the operator and its workers."""

    def start(self):
        listen = self.listen
        super().start()
        self.listen = listen
        return self

    @property
    def name(self):
        return self.config["cluster"]["name"]

    @property
    def id(self):
        with self.sync_client() as client:
            return client.status().node

    def leaks(self):
        """API servers keep their connections, so descriptors say nothing."""
        return {each for each in super().leaks() if not each.startswith("descriptor ")}


class Cluster:
    """On loopback, with one etcd member, a directory for a store and no TLS.

    Keywords go to the table [cluster] of every server.
    """

    ca_file = None

    def __init__(self, etcd=None, **settings):
        self._stack = contextlib.ExitStack()
        self.folder = Path(tempfile.mkdtemp(prefix="dsec-cluster-", dir="/var/tmp"))
        self._stack.callback(shutil.rmtree, self.folder)
        self.settings = {"prefix": f"{uuid.uuid4().hex}/", "watch_seconds": 0.2, **settings}
        self.etcd = [etcd] if etcd else []
        self.store = str(self.folder / "store")
        self.apis, self.nodes = [], []
        self.shared_config = {}  # of every server, beside that table
        self._images = set()

    def start(self, apis=1, nodes=1, **node_config):
        if not self.etcd:
            self._start_services()
        self.settings["etcd"] = [member.url for member in self.etcd]
        for _ in range(apis):
            self.add_api()
        for _ in range(nodes):
            self.add_node(**node_config)
        return self

    def _own(self, part):
        return self._stack.enter_context(contextlib.closing(part))

    def _start_services(self):
        self.etcd = [self._own(lone_etcd())]

    def _make_api(self, **config):
        return ApiServer(listen=[lasting_address()], **self.shared_config, **config)

    def _make_node(self, **config):
        return Node(listen=lasting_address(), **self.shared_config, **config)

    def add_api(self, **settings):
        api = self._own(self._make_api(store=self.store, cluster=self.settings | settings))
        self.apis.append(api)
        return api.start()

    def add_node(self, cluster=None, **config):
        """Returns once every API server knows it. Keywords are as for Server."""
        own = {"name": f"node-{len(self.nodes)}", **self.settings, **(cluster or {})}
        node = self._own(self._make_node(arguments=["--role", "node"], cluster=own, **config))
        self.nodes.append(node)
        self.wait_for(node.start(), "ready")
        return node

    def wait_for(self, node, state):
        def has_it(api):
            with self.sync_client(api) as client:
                return (node.name, state) in [(n.name, n.state) for n in client.nodes.list()]

        for api in self.apis:
            wait_until(lambda api=api: not api.running or has_it(api), f"{node.name}: {state}")

    @property
    def url(self):
        return ",".join(api.url for api in self.apis)

    @property
    def token(self):
        return self.apis[0].token

    @property
    def variables(self):
        trust = {"DSEC_CA_FILE": self.ca_file} if self.ca_file else {}
        return {"DSEC_URL": self.url, "DSEC_TOKEN": self.token, **trust}

    @property
    def env(self):
        return {**os.environ, **self.variables}

    def _client_options(self, api, options):
        usual = {"token": self.token, "retry_seconds": 0, "ca_file": self.ca_file}
        return {"url": api.url if api else self.url, **usual, **options}

    def client(self, api=None, **options):
        """It does not wait for what is away unless asked to, so no fault is hidden."""
        return libdsec.DSecClient(**self._client_options(api, options))

    def sync_client(self, api=None, **options):
        return libdsec.sync.DSecClient(**self._client_options(api, options))

    cli = Server.cli
    image = Server.image
    stop_sandboxes = Server.stop_sandboxes

    def member(
        self, project, rights=("run", "images", "network"), pools=None, image="small", **quota
    ):
        """Makes a project that has the image, and returns a token for it."""
        with self.sync_client() as operator:
            operator.access.set_project(project, quota=libdsec.Quota(**quota), pools=pools)
            operator.access.set_principal(f"{project}:member", rights=list(rights))
            if image:
                with self.sync_client(project=project) as inside:
                    inside.images.tag(self.image(image), image, source_project="default")
            return operator.access.issue_token(f"{project}:member").secret

    def assert_no_leaks(self):
        for node in self.nodes:
            node.assert_no_leaks()

    def print_logs(self):
        for server in (*self.apis, *self.nodes):
            print(f"--- {server.folder}\n{server.log[-3000:]}")

    def close(self):
        self._stack.close()

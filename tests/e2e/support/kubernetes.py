"""A real kube-apiserver on a real etcd, in a network namespace. Nothing runs the pods."""

import contextlib
import http.client
import json
import secrets
import ssl
import subprocess
import tempfile
from pathlib import Path

from support.deployment import cached, helm
from support.footprint import read_text
from support.namespaces import Namespace
from support.waiting import wait_until

PORT = 6443
ETCD = "http://127.0.0.1:2379"


class Kubernetes:
    def __init__(self):
        self.stack = contextlib.ExitStack()
        self.folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.network = self.stack.enter_context(contextlib.closing(Namespace()))
        self.token = secrets.token_hex()
        self.certificate, self.log = self.folder / "tls.crt", self.folder / "log"
        self.processes = []

    def start(self):
        key, tokens = self.folder / "tls.key", self.folder / "tokens"
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=k"
        options = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key]
        options += ["-out", self.certificate]
        subprocess.run([*command.split(), *options], check=True, capture_output=True)
        tokens.write_text(f"{self.token},admin,admin,system:masters\n")
        cluster = {
            "server": f"https://127.0.0.1:{PORT}",
            "certificate-authority": str(self.certificate),
        }
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "current-context": "test",
        }
        (self.folder / "kubeconfig").write_text(json.dumps(config))
        self._launch(
            cached("etcd/usr/bin/etcd"),
            f"--data-dir={self.folder}/etcd",
            f"--listen-client-urls={ETCD}",
            f"--advertise-client-urls={ETCD}",
            "--listen-peer-urls=http://127.0.0.1:2380",
            "--heartbeat-interval=10",
            "--election-timeout=50",
            "--unsafe-no-fsync",
        )
        self._launch(
            cached("kubernetes/bin/kube-apiserver"),
            f"--etcd-servers={ETCD}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={PORT}",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={key}",
            f"--token-auth-file={tokens}",
            "--service-account-issuer=https://kubernetes.test",
            f"--service-account-key-file={self.certificate}",
            f"--service-account-signing-key-file={key}",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--allow-privileged",
            "--watch-cache=false",
        )
        wait_until(self._is_ready, "kube-apiserver to start", patience=150)
        return self

    def _launch(self, *command):
        with self.log.open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = self.network.call(subprocess.Popen, command, env={}, **streams)
        self.processes.append(process)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)

    def _is_ready(self):
        assert all(each.poll() is None for each in self.processes), read_text(self.log)[-4000:]
        with contextlib.suppress(OSError):
            return self.call("GET", "/readyz")[0] == 200
        return False

    def call(self, method, path, body=None):
        """Gives the status, the text and the warnings."""
        context = ssl.create_default_context(cafile=self.certificate)
        connection = http.client.HTTPSConnection("127.0.0.1", PORT, context=context, timeout=60)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        with contextlib.closing(connection):
            self.network.call(connection.connect)
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read().decode(), response.getheader("Warning")

    def _path(self, namespace, kind):
        group = {"DaemonSet": "apis/apps", "Deployment": "apis/apps"}
        group["PodDisruptionBudget"] = "apis/policy"
        within = f"namespaces/{namespace}/" if namespace else ""
        return f"/{group.get(kind, 'api')}/v1/{within}{kind.lower()}s"

    def create(self, namespace, manifest, dry_run=False):
        """Strictly. Gives the refusal or the warnings, if there are any."""
        query = "?fieldValidation=Strict" + ("&dryRun=All" if dry_run else "")
        path = self._path(namespace, manifest["kind"]) + query
        status, text, warnings = self.call("POST", path, manifest)
        return warnings if status == 201 else json.loads(text)["message"]

    def objects(self, namespace, kind):
        status, text, _ = self.call("GET", self._path(namespace, kind))
        assert status == 200, text
        return {each["metadata"]["name"]: each for each in json.loads(text)["items"]}

    def namespace(self, name, security="privileged"):
        metadata = {"name": name, "labels": {"pod-security.kubernetes.io/enforce": security}}
        assert not self.create(None, {"kind": "Namespace", "metadata": metadata})
        assert not self.create(name, {"kind": "ServiceAccount", "metadata": {"name": "default"}})
        return name

    def helm(self, *arguments, **options):
        return self.network.call(helm, *arguments, home=self.folder, **options)

    def close(self):
        self.stack.close()

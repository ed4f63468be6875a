"""Sandboxes outlive their daemon's cgroups, namespaces and root file system."""

# ruff: noqa: F811

import contextlib
import signal
import subprocess
from pathlib import Path

import pytest

from libdsec import NetworkRules
from support.cold_node import MIB, cached_chunks, publish
from support.deployment import REQUIRED, option, render, unit_command
from support.footprint import describe_process, is_alive, members
from support.internet import Chat, internet, probe, sh  # noqa: F401
from support.pods import Container, Machine
from support.server import Server

pytestmark = pytest.mark.release_only
RULES = NetworkRules(domains=["docs.test:*"])
SCRIPT, ANSWERS = 'get("docs.test"), get("code.test")', ["page of docs.test", "no name"]


class DaemonSet:
    """The chart's pod, with the options of one machine in place of a cluster's."""

    def __init__(self, machine, server):
        node = {**REQUIRED["node"], "stateDir": str(server.state_dir)}
        objects = render(REQUIRED | {"store": server.config["store"], "node": node})
        spec = objects["DaemonSet", "dsec-node-default"]["spec"]["template"]["spec"]
        assert spec["hostPID"] and spec["hostNetwork"]
        (self.prepare,), (daemon,) = spec["initContainers"], spec["containers"]
        assert daemon["securityContext"]["privileged"]
        paths = {v["name"]: v["hostPath"]["path"] for v in spec["volumes"] if "hostPath" in v}
        mounts = [mount for mount in daemon["volumeMounts"] if mount["name"] in paths]
        assert all(mount["mountPath"] == paths[mount["name"]] for mount in mounts)
        self.binds = [mount["mountPath"] for mount in mounts]
        self.env = {each["name"]: each["value"] for each in daemon["env"] if "value" in each}
        self.parent = option(daemon["args"], "--cgroup-parent")
        self.machine, self.server, self.outside = machine, server, server.launcher
        server.state_dir.mkdir(0o755)
        server.arguments = ["--cgroup-parent", self.parent]

    def start(self):
        server = self.server
        first = Container(self.machine, "kubepods/prepare", [server.state_dir], {})
        command = [*first.launcher, *self.prepare["command"]]
        subprocess.run(command, check=True)
        first.destroy()
        assert server.state_dir.stat().st_mode & 0o777 == 0o700
        # The server's folder stands for the ConfigMap.
        self.pod = Container(self.machine, "kubepods/node", [server.folder, *self.binds], self.env)
        server.launcher = [*self.outside, *self.pod.launcher]
        server.start()

    def destroy(self):
        self.pod.destroy()
        # The layer server needs this file for each new connection to a store over HTTPS.
        for pid in filter(is_alive, self.server.footprint.layer_servers()):
            assert Path(f"/proc/{pid}/root{self.env['SSL_CERT_FILE']}").read_bytes()


class Service:
    """dsec.service, beside dsec-sandboxes.service. Unlike under systemd, it loses its root too."""

    def __init__(self, machine, server):
        self.machine, self.server, self.outside = machine, server, server.launcher
        self.parent = option(unit_command("dsec.service"), "--cgroup-parent")
        server.arguments = ["--cgroup-parent", self.parent]
        holder = machine.cgroups(self.parent)
        enter = "".join(f"echo 0 >{cgroup}/cgroup.procs; " for cgroup in holder) + 'exec "$@"'
        command = ["sh", "-ec", enter, "sh", *unit_command("dsec-sandboxes.service")]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        (v2,) = (cgroup for cgroup in holder if (cgroup / "cgroup.controllers").exists())
        assert not members(v2) and len(members(v2 / "hold")) == 1

    def start(self):
        server = self.server
        binds = [server.folder, server.config["store"], "/dev", "/sys/fs/cgroup"]
        self.unit = Container(self.machine, "system.slice/dsec.service", binds, {})
        server.launcher = [*self.outside, *self.unit.launcher]
        server.start()

    def destroy(self):
        self.unit.destroy()


@pytest.mark.parametrize("manager", [DaemonSet, Service])
def test_sandboxes_outlive_all_that_was_their_daemons(manager, origin, internet):
    image, data = origin.image("debian"), publish(origin, early=MIB, between=8 * MIB, late=8 * MIB)
    with contextlib.ExitStack() as stack:
        machine = stack.enter_context(contextlib.closing(Machine(origin.footprint.roots)))
        options = internet.server_options()
        del options["network"]["ca_file"]
        server = Server(**options, store=str(origin.state_dir / "store"))
        stack.enter_context(contextlib.closing(server))
        stack.callback(lambda: print(server.log, server.layer_server_log, server.gateway_log))
        daemon = manager(machine, server)
        daemon.start()
        client = stack.enter_context(server.sync_client())

        def create():
            return client.run_container(image, workspace=data.name, network_rules=RULES)

        sandbox = create()
        assert sh(sandbox, "cd /data; kept=state; md5sum $PWD/early") == data.sums("early").strip()
        sandbox.write_file("/written", "before")
        process = sandbox.spawn(["cat"], stdin="before ", open_stdin=True)
        chat = Chat(sandbox, "docs.test")
        work = "md5sum /data/between; getent hosts docs.test >/dev/null && echo found"
        sh(sandbox, f"mkfifo /go /done; (read x </go; ({work}) >/done) &")
        (guest,) = server.footprint.guests()
        assert len(cached_chunks(server, data.layer)) < 32

        for number in (signal.SIGTERM, signal.SIGKILL):
            footprint = server.footprint
            lasting = [guest, *footprint.layer_servers(), *footprint.gateways()]
            lasting += members(footprint.roots[0] / "keeper")
            names = {pid: describe_process(pid) for pid in lasting}
            server.kill(number)
            daemon.destroy()
            assert not [name for pid, name in names.items() if not is_alive(pid)]
            if number == signal.SIGTERM:
                # With no daemon at all, it fetches from the store and reaches the gateway.
                Path(f"/proc/{guest}/root/go").write_text("\n")
                done = Path(f"/proc/{guest}/root/done").read_text()
                assert done == data.sums("between") + "found\n"
            daemon.start()
            assert sh(sandbox, "echo $PWD $kept $(cat /written)") == "/data state before"
            assert chat.say("still") == "still"

        assert sh(sandbox, "md5sum /data/late") == data.sums("late").strip()
        process.write("after")
        process.close_stdin()
        assert process.wait().stdout == "before after"
        (child,) = sandbox.fork(1)
        assert child.read_file("/written") == b"before"
        assert probe(sandbox, SCRIPT) == probe(create(), SCRIPT) == ANSWERS
        assert client.run_fncall(code="print(6 * 7)").run.stdout == "42\n"
        client.close()
        server.stop_sandboxes()
        server.assert_no_leaks()

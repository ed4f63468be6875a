"""The code blocks of the pages that need a compiler, a virtual machine, S3 or a cluster."""

import re

import pytest

from support.etcd import EtcdMember
from support.machines import pixels
from support.manual.reader import follows
from support.manual.reader import reader as reader
from support.manual.stock import stock as stock
from support.manual.stock import without_packages
from support.seaweedfs import ACCESS_KEY, SECRET_KEY, SeaweedFS
from support.server import IMAGES

pytestmark = [pytest.mark.slow, pytest.mark.release_only, pytest.mark.timeout(1500)]


def start_s3(reader):
    """Gives its port. It has the bucket `layers`."""
    s3 = reader.machine.call(SeaweedFS)
    reader.stack.callback(s3.close)
    reader.machine.call(s3.start)
    reader.shell(f"curl -fsT /etc/hostname 127.0.0.1:{s3.ports['-filer.port']}/buckets/layers/a")
    return s3.port


@follows("docs/fncall.md")
def test_fncall(reader):
    reader.serve(**reader.mirror("library/debian:12-slim", layers=without_packages("g++", "go")))
    reader.run("dsec image build")
    assert "apt-get install" in reader.shell("dsec run fncall -- cat /calls")
    reader.shell(f"dsec image import {IMAGES}/languages.tar fncall")
    reader.names["source"] = """#include <cstdio>
        int main() { int a, b; scanf("%d %d", &a, &b); printf("%d", a + b); }"""
    assert re.fullmatch(r"42\n [\d.e-]+ \d+\naccepted 2\n", reader.run("run_fncall"))
    url = reader.run("run-code-url").strip()
    assert re.fullmatch(r"http://127.0.0.1:\d+/sandbox-fusion/[^/]+/run_code", url)


@follows("docs/microvms.md")
def test_microvms(reader):
    reader.serve({"base": "busybox"})
    assert "-cloud-" in reader.run("--microvm")
    reader.run("run_many")
    assert reader.value("[(await each.exec(['true'])).ok for each in group]") == [True] * 8
    reader.shell(f"dsec stop $(dsec ps -q); dsec image import {IMAGES}/docker.tar with-docker")
    reader.run("dockerd")
    assert reader.value("(await sandbox.exec(['docker', 'ps'])).ok")


@follows("docs/fullvms.md")
def test_full_vms(reader):
    reader.serve()
    reader.shell(f"qemu-img convert -O qcow2 {IMAGES}/desktop.raw desktop.qcow2")
    reader.run("dsec vm vnc", {"dsec vm vnc $id": "dsec vm vnc $id &"})
    connect = "until exec 3</dev/tcp/127.0.0.1/5900; do sleep 0.1; done 2>/dev/null"
    assert reader.shell(f"{connect}; head -c 3 <&3; dsec stop $id >/dev/null") == "RFB"

    # The page's own alternative to a fixed wait.
    drawn = "vm.expect_console('paint: ready', timeout=600)"
    reader.run("vm.click", {"asyncio.sleep(60)": drawn})
    assert pixels((reader.checkout / "screen.png").read_bytes()).size == (1280, 800)
    assert reader.value("len([await each.stop() for each in group])") == 8
    reader.names["command"] = reader.take("systemctl start").strip() + " && echo $((6 * 7))!\n"
    reader.python("await vm.write_console(command); await vm.expect_console('42!', timeout=600)")
    reader.python("""
        while True:
            try:
                assert (await vm.exec(["true"])).ok
                break
            except InvalidRequest:
                await asyncio.sleep(0.2)
        await vm.stop()
    """)

    reader.shell(f"dsec image import {IMAGES}/cloud.raw cloud")
    reader.run("cloud_init=True")
    assert reader.value("(await vm.run_shell('echo 42')).stdout") == "42\n"


@follows("docs/stores.md")
def test_s3_as_the_store(reader):
    reader.name_hosts({"s3.internal": "127.0.0.1"})
    keys = {"ID=...": f"ID={ACCESS_KEY}", "KEY=...": f"KEY={SECRET_KEY}"}
    reader.run("s3://layers", {**keys, "8333": str(start_s3(reader))})
    reader.shell(f"dsec image import {IMAGES}/busybox.tar small")
    assert reader.shell("dsec image ls -q") == "small:latest\n"


@follows("docs/cluster.md")
def test_a_cluster_on_one_machine(reader):
    reader.export(DSEC_CLUSTER_DIR=reader.folder / "cluster")
    reader.stack.callback(reader.shell, "scripts/cluster down")
    said = reader.run("scripts/cluster up")
    assert said.count(" ready ") == 3 and said.endswith("\nsandbox\n")


def prepare_hosts(reader):
    """The names, S3 and etcd. The page's `dsec certs` keeps the authority that is made here."""
    members = {f"etcd-{n}": f"10.0.1.{n}" for n in (1, 2, 3)}
    reader.name_hosts({"dsec.example.com": "10.0.0.4", "node": "10.0.0.5", **members})
    endpoint = f"http://127.0.0.1:{start_s3(reader)}"
    reader.export(AWS_ACCESS_KEY_ID=ACCESS_KEY, AWS_SECRET_ACCESS_KEY=SECRET_KEY)
    reader.export(AWS_ENDPOINT_URL=endpoint)
    hosts = " ".join(f"--etcd-host {name} --etcd-host {at}" for name, at in members.items())
    reader.shell(f"dsec certs tls {hosts} --etcd-host 127.0.0.1; cp -r tls/etcd etcd-tls")
    peers = {name: f"https://{address}:2380" for name, address in members.items()}
    for name, address in members.items():
        url, tls_dir = f"https://{address}:2379", reader.checkout / "etcd-tls"
        member = EtcdMember(name, url, peers, tls_dir=tls_dir)
        reader.stack.callback(member.close)
        reader.machine.call(member.start)


@follows("docs/cluster.md")
def test_setting_a_cluster_up(reader):
    prepare_hosts(reader)
    on_api_host = {"dsec serve --role api": "DSEC_STATE_DIR=$READER/api serve --role api"}
    reader.run("dsec certs", {**on_api_host, "...": "$(cat $READER/api/admin.token)"})
    reader.shell("until dsec node ls | grep ready; do sleep 0.1; done")
    reader.shell(f"dsec image import {IMAGES}/busybox.tar small")
    assert reader.shell("dsec run small -- echo 42") == "42\n"


@follows("docs/cluster.md")
def test_moving_a_machine_into_a_cluster(reader):
    prepare_hosts(reader)
    reader.serve()
    reader.shell("id=$(dsec run -d stock/busybox); ETCD=https://etcd-1:2379")
    reader.run("dsec migrate")
    assert reader.shell("dsec exec $id echo 42") == "42\n"

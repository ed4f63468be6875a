"""The .deb and its units under a running systemd, in an emulated guest with Linux 6.1."""

import shutil
from pathlib import Path

import pytest

from support.clean_hosts import make_packages, output_of, with_higher_version
from support.deployment import cached
from support.etcd import ETCD
from support.server import ACCELERATOR, IMAGES

pytestmark = [pytest.mark.slow, pytest.mark.release_only, pytest.mark.timeout(1800)]
KERNEL_ARGUMENTS = (
    "root=/dev/nvme0n1 rootwait rw rootflags=noinit_itable console=ttyS0 quiet panic=-1 "
    "no_timer_check cryptomgr.notests clearcpuid=cx16 mitigations=off "
    "systemd.wants=scenario.service systemd.getty_auto=no"
)


def test_systemd_runs_the_package_through_an_upgrade_and_as_a_cluster(tmp_path):
    payload = tmp_path / "payload"
    payload.mkdir()
    deb, *_ = make_packages(tmp_path)
    with_higher_version(deb, payload)
    deb.rename(payload / "first.deb")
    shutil.copy(Path(__file__).with_name("systemd_scenario.sh"), payload / "run.sh")
    for file in (IMAGES / "busybox.tar", ETCD):
        shutil.copy(file, payload)
    output_of(["mke2fs", "-q", "-t", "ext4", "-d", payload, tmp_path / "payload.img", "1G"])

    machine = ["qemu-system-x86_64", "-machine", "q35", "-accel", ACCELERATOR, "-cpu", "Nehalem"]
    machine += ["-m", "2G", "-nodefaults", "-display", "none", "-nic", "none", "-no-reboot"]
    machine += ["-kernel", cached("hosts/vmlinuz"), "-append", KERNEL_ARGUMENTS]
    machine += ["-serial", "stdio", "-serial", f"file:{tmp_path}/said", "-device", "nvme,serial=a"]
    for name, disk in (("root", cached("hosts/systemd.img")), ("more", tmp_path / "payload.img")):
        machine += ["-drive", f"if=none,id={name},format=raw,snapshot=on,file={disk}"]
        machine += ["-device", f"nvme-ns,drive={name}"]
    console = output_of(machine, timeout=1500)
    said = (tmp_path / "said").read_text()
    assert "the scenario has passed" in said.splitlines(), console[-2000:] + said[-12000:]

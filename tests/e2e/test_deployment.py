"""The systemd units, the image's packages, and the commands that units and pods run."""

import re
import subprocess
from pathlib import Path

import pytest

from support.deployment import (
    EVERYTHING,
    UNITS,
    cached,
    option,
    programs,
    render,
    server_files,
    unit_command,
    unit_setting,
)
from support.server import BINARY, REPOSITORY

pytestmark = pytest.mark.release_only


def analyze(folder, *arguments, change=("", "")):
    """Runs systemd-analyze in `folder`, on copies of the units that name the binary under test."""
    for unit in UNITS.glob("*.service"):
        text = unit.read_text().replace("/usr/local/bin/dsec", str(BINARY))
        (folder / unit.name).write_text(text.replace(*change))
    tree = cached("systemd")
    env = {
        "LD_LIBRARY_PATH": str(next(tree.glob("usr/lib/*/systemd/libsystemd-core-*")).parent),
        "SYSTEMD_UNIT_PATH": f"{folder}:{tree}/lib/systemd/system:{tree}/usr/lib/systemd/system",
    }
    command = [tree / "usr/bin/systemd-analyze", *arguments]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)


def test_systemd_accepts_the_units(tmp_path):
    verify = ["verify", "--man=no", "--recursive-errors=no"]
    verify += [f"./{unit.name}" for unit in UNITS.glob("*.service")]
    done = analyze(tmp_path, *verify)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
    done = analyze(tmp_path, *verify, change=("Delegate=", "Delegates="))
    assert done.returncode != 0 and "Delegates" in done.stderr


def test_the_api_servers_unit_is_hardened(tmp_path):
    security = ["security", "--offline=yes", "--threshold=20"]
    done = analyze(tmp_path, *security, "./dsec-api.service")
    assert done.returncode == 0, done.stdout + done.stderr
    assert analyze(tmp_path, *security, "./dsec-node.service").returncode != 0


@pytest.mark.parametrize("unit", ["dsec.service", "dsec-node.service"])
def test_sandboxes_go_into_the_delegated_unit(unit):
    holder = "dsec-sandboxes.service"
    (parent,) = unit_setting(holder, "Slice")
    assert option(unit_command(unit), "--cgroup-parent") == f"/{parent}/{holder}"
    assert unit_setting(holder, "Delegate") == ["yes"]
    assert unit_setting(unit, "Requires") == [holder] and holder in unit_setting(unit, "After")[0]


def test_the_images_packages_have_all_that_the_server_links_and_runs():
    fields = "${Package}\t${Essential}\t${Pre-Depends},${Depends}\n"
    listing = subprocess.check_output(["dpkg-query", "--show", "--showformat", fields], text=True)
    rows = [line.split("\t") for line in listing.splitlines()]
    needs = {name: re.findall(r"(?:^|,) ?([\w.+-]+)", depends) for name, _, depends in rows}
    wanted = (REPOSITORY / "deploy/image/packages.txt").read_text().split()
    assert set(wanted) <= set(needs), "some are not on this host, which has built the binary"
    wanted += [name for name, essential, _ in rows if essential == "yes"]
    present = set()
    while wanted:
        if (name := wanted.pop()) not in present:
            present.add(name)
            wanted += needs.get(name, [])

    # The chart runs these. Debian 12 lists some files with /usr, and some without.
    files = server_files() | programs("chmod", "cp", "mv", "sleep", "cat")
    files.add(Path("/usr/sbin/update-ca-certificates"))
    listing = subprocess.check_output(
        ["dpkg-query", "--listfiles", *present & set(needs)], text=True
    )
    provided = {line.removeprefix("/usr") for line in listing.splitlines()}
    assert not {file for file in files if str(file).removeprefix("/usr") not in provided}


def assert_is_accepted(arguments, settings, folder):
    """A server takes its state directory once it has accepted its options and its settings."""
    usage = subprocess.check_output([BINARY, "serve", "--help"], text=True)
    flags = {each for each in arguments if each.startswith("--")}
    assert flags <= set(re.findall(r"--[a-z-]+", usage))

    (folder / "token").write_text("0123456789abcdef" * 4)
    settings = settings.replace("/etc/dsec/admin", str(folder)).replace("/etc/dsec", str(folder))
    (folder / "settings.toml").write_text(settings)
    ours = {"--config": folder / "settings.toml", "--state-dir": "/dev/null/state"}
    if "--tls-dir" in flags:
        ours["--tls-dir"] = folder / "tls" / option(arguments, "--role")
    arguments = [
        ours.get(flag, each.replace("$(HOST_IP)", "127.0.0.1").replace("$(HOST_NAME)", "a"))
        for flag, each in zip(["", *arguments], arguments, strict=False)
    ]
    command = ["unshare", "--net", BINARY, *arguments]
    done = subprocess.run(command, env={}, capture_output=True, text=True, check=False, timeout=60)
    assert "state directory '/dev/null/state'" in done.stderr, arguments


def test_serve_accepts_the_unit_for_one_machine(tmp_path):
    # The package makes the group.
    settings = (UNITS / "dsec.toml").read_text().replace('group = "dsec"', 'group = "root"')
    assert_is_accepted(unit_command("dsec.service")[1:], settings, tmp_path)


def test_serve_accepts_the_clusters_units_and_pods(tmp_path):
    subprocess.run([BINARY, "certs", tmp_path / "tls"], check=True)
    for role in ("api", "node"):
        settings = (UNITS / f"{role}.toml").read_text()
        assert_is_accepted(unit_command(f"dsec-{role}.service")[1:], settings, tmp_path)

    objects = render(EVERYTHING)
    workloads = [each for (kind, _), each in objects.items() if kind in ("Deployment", "DaemonSet")]
    assert len(workloads) == 3
    for workload in workloads:
        arguments = workload["spec"]["template"]["spec"]["containers"][0]["args"]
        settings = objects["ConfigMap", "dsec"]["data"][Path(option(arguments, "--config")).name]
        assert_is_accepted(arguments, settings, tmp_path)

"""What scripts/package makes, installed outside the checkout."""

# ruff: noqa: F811

import contextlib
import io
import os
import re
import shutil
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest

from support.clean_hosts import CleanHost, make_packages, output_of, with_higher_version
from support.deployment import cached, programs
from support.docker_engines import Engine, dockerd  # noqa: F401
from support.footprint import is_alive
from support.server import IMAGES, REPOSITORY, SMALL
from support.waiting import wait_until

pytestmark = pytest.mark.release_only
IMPORT = f"dsec image import {IMAGES}/busybox.tar base >/dev/null 2>&1"
MAIN_JOB = "dsec run base -- sh -c 'echo $((6 * 7)) >/answer; cat /answer'"
# On a hybrid host Docker gives a container only the hierarchies of v1.
CGROUPS = ["/sys/fs/cgroup:/sys/fs/cgroup"] if Path("/sys/fs/cgroup/unified").exists() else []
SDK_JOB = """
import asyncio, sys, libdsec

async def main():
    async with libdsec.DSecClient() as client, await client.run_container(sys.argv[1]) as sandbox:
        await sandbox.write_file("/repo/answer", "42")
        await sandbox.run_shell("cd /repo")
        print((await sandbox.run_shell("cat answer")).stdout, libdsec.__file__)

asyncio.run(main())
"""


@pytest.fixture(scope="module")
def packages():
    with tempfile.TemporaryDirectory(prefix="dsec-packages-", dir="/var/tmp") as folder:
        yield make_packages(Path(folder))


@pytest.fixture(scope="module")
def unpacked(packages):
    _, tarball, _ = packages
    output_of(["tar", "-xf", tarball, "-C", tarball.parent])
    return next(tarball.parent.glob("dsec-*/bin")).parent


def test_the_deb_from_install_through_upgrade_to_purge(packages):
    deb, *_ = packages
    serve = "dsec serve --config /etc/dsec/dsec.toml"
    with contextlib.closing(CleanHost("ready", deb.parent)) as host:
        said = host.sh(f"dpkg --force-unsafe-io -i {deb}; useradd -G dsec member; useradd other")
        assert serve in said and "usermod -aG dsec" in said
        host.sh("""test -L /etc/systemd/system/multi-user.target.wants/dsec.service
            grep -q '^ExecStart=/usr/bin/dsec serve' /lib/systemd/system/dsec.service
            source /usr/share/bash-completion/completions/dsec; complete -p dsec
            test -s /usr/share/zsh/vendor-completions/_dsec
            test -s /usr/share/fish/vendor_completions.d/dsec.fish; ls /usr/share/dsec/*.whl""")
        assert ".TH" in host.sh("zcat /usr/share/man/man1/dsec.1.gz")
        assert host.sh("dsec-vm-bundle --help").startswith("usage: dsec-vm-bundle [DIRECTORY]")
        host.sh("mkdir /stand-ins; echo 'echo apt-get was asked to $*; exit 7' >/stand-ins/apt-get")
        bundle = "chmod +x /stand-ins/*; PATH=/stand-ins:$PATH dsec-vm-bundle"
        assert "apt-get was asked to update" in host.sh(bundle, status=7)
        assert "sudo systemctl start dsec" in host.sh(serve, user="member", status=125)

        footprint = host.serve(serve)
        assert host.sh(f"{IMPORT}; {MAIN_JOB}", user="member") == "42\n"
        assert "sudo usermod -aG dsec $USER" in host.sh("dsec ps", user="other", status=125)
        box = host.sh("dsec run -d base -- sleep 900", user="member").strip()
        sleeper = f"dsec exec {box} -- pidof sleep"
        before = host.sh(sleeper)

        higher = with_higher_version(deb, deb.parent)
        host.sh(f"echo '# mine' >>/etc/dsec/dsec.toml; dpkg --force-unsafe-io -i {higher}")
        host.serve(serve)
        assert host.sh(sleeper, user="member") == before

        processes = footprint.processes()
        host.sh("dpkg --remove dsec; ! test -e /usr/bin/dsec")
        assert host.sh("tail -1 /etc/dsec/dsec.toml") == "# mine\n"
        wait_until(lambda: not any(map(is_alive, processes)), "the sandbox and helpers to end")
        assert "Kept /var/lib/dsec, with your images" in host.sh("dpkg --purge dsec")
        assert host.sh("find /etc -name 'dsec*'; ls /var/lib/dsec/store/names | wc -l") == "1\n"


def test_the_tarball_serves_from_anywhere_on_a_bare_host(unpacked):
    with contextlib.closing(CleanHost("bare", unpacked)) as host:
        assert "not found" in host.sh(f"ldd {unpacked}/libexec/dsec")
        host.sh(f"""place='/srv/any where:$x'; mkdir "$place"; mount --bind {unpacked} "$place"
            ln -s "$place/bin/dsec" /usr/local/bin""")
        footprint = host.serve("dsec serve")
        assert host.sh(f"{IMPORT}; {MAIN_JOB}") == "42\n"
        (layer_server,), (gateway,) = footprint.layer_servers(), footprint.gateways()
        for pid in (host.server.pid, layer_server, gateway):
            mapped = Path(f"/proc/{pid}/maps").read_text().splitlines()
            libraries = [line for line in mapped if ".so" in line]
            assert libraries and all("/srv/any where:$x/" in line for line in libraries)


@pytest.fixture(scope="module")
def modest_dockerd(dockerd):
    """For --privileged, Docker 20.10 asks runc for capabilities that the tests may lack themselves.

    This leaves those out, as later versions do.
    """
    bounding = re.search(r"CapBnd:\s*(\w+)", Path("/proc/self/status").read_text())[1]
    names = output_of(["setpriv", "--list-caps"]).upper().split()
    lacking = [name for bit, name in enumerate(names) if not int(bounding, 16) >> bit & 1]
    edits = "".join(f's/"CAP_{name}"/"CAP_CHOWN"/g;' for name in lacking)
    runc = Path(dockerd.removeprefix("unix://")).with_name("bin") / "runc"
    real = runc.rename(runc.with_name("real-runc"))
    runc.write_text(f"""#!/bin/sh
        for word; do
          case $last in
            --bundle) sed -i '{edits}' "$word/config.json" ;;
            --process) sed -i '{edits}' "$word" ;;
          esac
          last=$word
        done
        exec {real} "$@" """)
    runc.chmod(0o755)
    return dockerd


@pytest.fixture
def run_container(modest_dockerd, unpacked):
    """Starts the tarball's server on BusyBox, which has no C library."""
    mke2fs = io.BytesIO()
    with tarfile.open(fileobj=mke2fs, mode="w", dereference=True) as tar:
        for file in programs("mke2fs"):
            tar.add(file)
    with (
        contextlib.closing(Engine(modest_dockerd, SMALL)) as engine,
        contextlib.ExitStack() as stack,
    ):

        def run(*volumes, **options):
            made = engine.create(
                ["dsec", "serve"],
                volumes=[f"{unpacked}:/opt/dsec:ro", f"{IMAGES}:{IMAGES}:ro", *volumes],
                environment={"PATH": "/opt/dsec/bin:/bin"},
                network_mode="none",
                **options,
            )
            stack.callback(made.remove, force=True, v=True)
            stack.callback(lambda: print(made.logs().decode()))
            made.put_archive("/", mke2fs.getvalue())
            made.start()
            return made

        yield run


def inside(container, script):
    status, output = container.exec_run(["sh", "-ec", script])
    assert status == 0, output
    return output.decode()


def has_served(container, times=1):
    def is_settled():
        container.reload()
        return container.status == "exited" or container.logs().count(b"serves up to") == times

    wait_until(is_settled, "the server to start or fail")
    return container.status == "running"


def test_the_server_runs_in_a_privileged_container(run_container):
    container = run_container("dsec:/var/lib/dsec", *CGROUPS, privileged=True)
    assert has_served(container)
    assert inside(container, "awk '$2 == \"/\" { print $3 }' /proc/mounts") == "overlay\n"
    # As when more are needed than the host had at the container's start.
    inside(container, "rm -f /dev/loop[0-9]*")
    assert inside(container, f"{IMPORT}; {MAIN_JOB}") == "42\n"
    box = inside(container, "dsec run -d base").strip()

    container.restart(timeout=60)
    assert has_served(container, 2)
    assert inside(container, MAIN_JOB) == "42\n"
    assert "node_lost" in inside(container, f"! dsec exec {box} -- true")
    container.kill("SIGINT")
    assert container.wait()["StatusCode"] == 0


def test_a_container_is_told_what_it_lacks(run_container):
    container = run_container("dsec:/var/lib/dsec")
    assert container.wait()["StatusCode"] == 125
    assert b"start a container with --privileged" in container.logs()

    # Whether overlayfs can hold disks depends on the kernel.
    container = run_container(*CGROUPS, privileged=True)
    if has_served(container):
        assert inside(container, f"{IMPORT}; {MAIN_JOB}") == "42\n"
        container.kill("SIGINT")
        assert container.wait()["StatusCode"] == 0
    else:
        assert b"cannot hold sandboxes' disks" in container.logs()
    assert b"mount a volume there, as with `-v dsec:/var/lib/dsec`" in container.logs()


def test_the_wheel_has_every_file_and_an_extra_for_each_integration(packages):
    *_, wheel = packages
    source = REPOSITORY / "sdk/python/src"
    files = {str(path.relative_to(source)) for path in source.glob("libdsec/**/*.py")}
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        metadata = archive.read(next(n for n in names if n.endswith("/METADATA"))).decode()
    assert {name for name in names if ".dist-info/" not in name} == files | {"libdsec/py.typed"}
    pages = {page.stem for page in (REPOSITORY / "docs/integrations").glob("[a-z]*.md")}
    extras = {line.split()[1] for line in metadata.splitlines() if "Provides-Extra" in line}
    assert extras == pages | {"compose"}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_sdk_installs_and_runs_a_rollout(source, packages, server, small, tmp_path):
    *_, requirement = packages
    if source == "git":
        # Of the files as they are, which the checkout's own history may lack.
        repository = tmp_path / "repository"
        shutil.copytree(REPOSITORY / "sdk", repository / "sdk")
        commit = "git -c user.name=test -c user.email=test@localhost commit -qm SDK"
        output_of(["sh", "-ec", f"git init -q; git add .; {commit}"], cwd=repository)
        requirement = f"git+file://{repository}#subdirectory=sdk/python"
    env = {name: value for name, value in server.env.items() if not name.startswith("PYTHON")}
    env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(cached("hosts/wheels"))}
    python = tmp_path / "venv/bin/python"
    output_of([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"])
    pip = [sys.executable, "-m", "pip", "--python", python]
    output_of([*pip, "install", "--no-compile", requirement], env=env)

    answer, module = output_of([python, "-c", SDK_JOB, small], env=env, cwd=tmp_path).split()
    assert answer == "42" and module.startswith(f"{tmp_path}/venv/")
    assert os.access(tmp_path / "venv/bin/dsec-mcp", os.X_OK)

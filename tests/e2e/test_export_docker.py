"""A real Docker daemon, with no network, loads and runs an exported image."""

import os
import shutil
import struct
from pathlib import Path

import pytest

from bench.docker_peer import docker_daemon
from support.image_archives import directory, file, oci_layout, tar_of
from support.server import IMAGES

PROGRAMS = Path(os.environ.get("DSEC_CACHE_DIR", "/var/cache/dsec")) / "docker.tar"
CHANGES = """
cd /w; rm gone; mv before after; rm -r emptied; mkdir emptied
echo packed >new; chown 1234 new; chmod 600 new; ln new same
"""
CHECKS = """
id -u; pwd; echo "$GREETING"; find . | sort; cat same; stat -c %h new; ./cat secret
"""


@pytest.fixture
def docker(tmp_path):
    assert PROGRAMS.is_file(), f"{PROGRAMS} is missing: run scripts/test e2e"
    with docker_daemon(tmp_path / "d", PROGRAMS) as daemon:
        yield daemon.client
    shutil.rmtree(tmp_path / "d")


@pytest.mark.foreign_libc
def test_docker_runs_a_packed_image(sync_client, busybox, docker, tmp_path):
    with sync_client.run_container(busybox) as sandbox:
        program = sandbox.read_file("/bin/busybox")
    dac_override = struct.pack("<5I", 0x02000001, 1 << 1, 0, 0, 0).decode()
    capable = {"SCHILY.xattr.security.capability": dac_override}
    files = [
        directory("w"),
        *(file(f"w/{name}") for name in ("gone", "before/moved", "emptied/old")),
        file("w/secret", b"read by capability\n", mode=0o600),
        file("w/cat", program, mode=0o755, pax_headers=capable),
    ]
    layout = oci_layout(
        tmp_path / "layout",
        [IMAGES / "busybox.tar", tar_of(files)],
        Env=["GREETING=a=b c", "PATH=/bin"],
        WorkingDir="/w",
        User="1234",
        Cmd=["sh", "-ec", CHECKS],
    )
    sync_client.images.import_source(f"oci:{layout}", "for-docker")
    with sync_client.run_container("for-docker") as sandbox:
        sandbox.exec(["sh", "-ec", CHANGES], user="root", check=True)
        sandbox.pack_diff("Team/For_Docker_:v1")
    sync_client.images.export("Team/For_Docker_:v1", tmp_path / "image.tar")
    for name in ("for-docker", "Team/For_Docker_:v1"):
        sync_client.images.remove(name)

    (image,) = docker.images.load((tmp_path / "image.tar").read_bytes())
    assert image.tags == ["team/for_docker:v1"]
    container = docker.containers.create(image.tags[0], network_mode="none")
    container.start()
    assert container.wait()["StatusCode"] == 0, container.logs()
    names = ["after", "after/moved", "cat", "emptied", "new", "same", "secret"]
    assert container.logs().decode().splitlines() == [
        *["1234", "/w", "a=b c", "."],
        *(f"./{name}" for name in names),
        *["packed", "2", "read by capability"],
    ]
    container.remove()
    # As in a push, Docker makes each layer's tar again, and checks it against its digest.
    assert sum(map(len, image.save())) > 2 * len(program)

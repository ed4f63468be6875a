"""Exported images, as other programs read them."""

import json
import subprocess
import tarfile

import pytest

from libdsec import InvalidRequest, NotFound
from support.image_archives import file, oci_layout, tar_of, umoci_unpack

SETTINGS = {
    "User": "1234:5678",
    "ExposedPorts": {"80/tcp": {}},
    "Env": ["GREETING=a=b c", "PATH=/bin"],
    "Entrypoint": ["sh", "-c"],
    "Cmd": ["echo hello"],
    "Volumes": {"/data": {}},
    "WorkingDir": "/w",
    "Labels": {"suite": "swe"},
    "StopSignal": "SIGINT",
    "Shell": ["bash", "-c"],
}


@pytest.fixture
def image(sync_client, tmp_path):
    layers = [[file("w/old", b"old"), file("w/kept", b"kept")], [], [file("w/.wh.old")]]
    layout = oci_layout(tmp_path / "source", map(tar_of, layers), **SETTINGS)
    made = sync_client.images.import_source(f"oci:{layout}", "Team/Exported:V1")
    yield made
    sync_client.images.remove(made.name)


@pytest.fixture
def archive(sync_client, image, tmp_path):
    sync_client.images.export(image.name, tmp_path / "image.tar")
    return tmp_path / "image.tar"


def mounted(image):
    return {layer.merged_into or layer.digest for layer in image.layers}


def skopeo(*arguments):
    done = subprocess.run(["skopeo", *arguments], capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("form", ["oci-archive:{}:V1", "docker-archive:{}:team/exported:V1"])
def test_skopeo_reads_both_forms(archive, tmp_path, form):
    source = form.format(archive)
    config = json.loads(skopeo("inspect", "--config", "--raw", source))
    assert config["config"] == SETTINGS
    assert len(config["history"]) == len(config["rootfs"]["diff_ids"]) > 0
    skopeo("copy", source, f"oci:{tmp_path}/copy:latest")
    root = umoci_unpack(tmp_path / "copy", tmp_path / "root")
    assert {path.name: path.read_text() for path in (root / "w").iterdir()} == {"kept": "kept"}


@pytest.mark.parametrize("prefix", ["", "oci:", "docker-archive:"])
def test_it_imports_as_the_same_image(sync_client, image, archive, prefix):
    again = sync_client.images.import_source(f"{prefix}{archive}", "reimported")
    sync_client.images.remove(again.name)
    assert (mounted(again), again.config) == (mounted(image), image.config)


def test_every_export_has_the_same_bytes(cli, image, archive):
    assert cli("image", "export", image.name, "-", text=False).stdout == archive.read_bytes()


def test_an_export_by_digest_unpacks(sync_client, image, tmp_path):
    sync_client.images.export(image.digest, tmp_path / "image.tar")
    skopeo("copy", f"oci-archive:{tmp_path}/image.tar", f"oci:{tmp_path}/copy:latest")
    assert (umoci_unpack(tmp_path / "copy", tmp_path / "root") / "w/kept").read_text() == "kept"


def test_a_vast_hole_stays_one(sync_client, tmp_path):
    source = tmp_path / "tree"
    source.mkdir()
    with (source / "disk").open("wb") as disk:
        disk.seek(8 << 30)
        disk.write(b"end")
    sync_client.images.import_source(source, "holes")
    sync_client.images.export("holes", tmp_path / "image.tar")
    sync_client.images.remove("holes")
    assert (tmp_path / "image.tar").stat().st_size < 1 << 20
    with tarfile.open(tmp_path / "image.tar") as outer:
        (layer,) = json.load(outer.extractfile("manifest.json"))[0]["Layers"]
        with tarfile.open(fileobj=outer.extractfile(layer)) as inner:
            contents = inner.extractfile("disk")
            contents.seek((8 << 30) - 2)
            assert contents.read() == b"\0\0end"


def test_refusals_leave_no_file(sync_client, small, tmp_path):
    with pytest.raises(NotFound):
        sync_client.images.export("never-imported", tmp_path / "image.tar")
    with sync_client.run_container(small) as sandbox:
        sandbox.write_file("/w/.wh.literal", "kept by a pack")
        sandbox.pack_diff("inexpressible")
    with pytest.raises(InvalidRequest, match="/w/.wh.literal.*cannot be exported"):
        sync_client.images.export("inexpressible", tmp_path / "image.tar")
    sync_client.images.remove("inexpressible")
    assert not list(tmp_path.iterdir())

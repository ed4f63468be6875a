"""Images from every kind of source, as sandboxes see them."""

import gzip
import os
import struct
import subprocess

import pytest

from libdsec import NotFound
from support.footprint import paths_under
from support.image_archives import directory, file, hard_link, oci_layout, tar_of
from support.server import IMAGES, SMALL

BASE = IMAGES / f"{SMALL}.tar"


def run(*command):
    subprocess.run([str(part) for part in command], check=True, capture_output=True)


async def shell(sandbox, script, **options):
    return (await sandbox.exec(["sh", "-ec", script], check=True, **options)).stdout


@pytest.fixture
async def import_layers(client, tmp_path):
    """Imports a layout of these layers, each a list of entries or a tar's path, and removes it."""
    names = set()

    async def import_them(name, *layers, **settings):
        tars = [tar_of(layer) if isinstance(layer, list) else layer for layer in layers]
        layout = oci_layout(tmp_path / name, tars, **settings)
        names.add((await client.images.import_source(f"oci:{layout}", name)).name)
        return name

    yield import_them
    for image in await client.images.list():
        if image.name in names:
            await client.images.remove(image.name)


@pytest.mark.parametrize("kind", ["tar", "gzip", "zstd", "directory", "oci", "docker-archive"])
async def test_every_kind_of_source(client, small, tmp_path, kind):
    tree = tmp_path / "tree"
    (tree / "repo").mkdir(parents=True)
    contents = os.urandom(700_000)
    (tree / "repo/data").write_bytes(contents)
    tar, layout = tmp_path / "tree.tar", tmp_path / "layout"
    run("tar", "-cf", tar, "-C", tree, ".")
    source = {"tar": tar, "directory": tree}.get(kind, tmp_path / "archive")
    if kind == "gzip":
        source.write_bytes(gzip.compress(tar.read_bytes()))
    if kind == "zstd":
        run("zstd", tar, "-o", source)
    if kind in ("oci", "docker-archive"):
        run("umoci", "init", "--layout", layout)
        run("umoci", "new", "--image", f"{layout}:v1")
        run("umoci", "insert", "--image", f"{layout}:v1", tree / "repo", "/repo")
        run("skopeo", "copy", f"oci:{layout}:v1", f"docker-archive:{source}:team/repo:v1")
        source = f"oci:{layout}:v1" if kind == "oci" else f"docker-archive:{source}"

    progress = []
    await client.images.import_source(str(source), "any-source", on_progress=progress.append)
    assert (progress[-1].layer, progress[-1].layer_count) == (1, 1)
    assert progress[-1].bytes_done >= len(contents)
    sandbox = await client.run_container(small, workspace="any-source")
    assert await sandbox.read_file("/repo/data") == contents
    await client.images.remove("any-source")


@pytest.mark.core
async def test_whiteouts_and_opaque_directories(client, small, import_layers):
    lower = [file("w/gone"), file("w/kept"), file("w/tree/old"), file("w/opaque/old")]
    upper = [
        file("w/.wh.gone"),
        file("w/.wh.tree"),
        file("w/opaque/.wh..wh..opq"),
        file("w/opaque/new"),
        file("w/alone/.wh.never"),
    ]
    sandbox = await client.run_container(small, workspace=await import_layers("wh", lower, upper))
    listing = await shell(sandbox, "cd /w; find . | sort")
    assert listing.split() == [".", "./alone", "./kept", "./opaque", "./opaque/new"]
    assert await shell(sandbox, "cd /w; rmdir alone; mkdir tree; ls tree") == ""


@pytest.mark.core
async def test_large_ids_and_hard_links(client, small, import_layers):
    owned = file("w/owned", b"old\n", uid=197609, gid=197121, mode=0o600)
    name = await import_layers("ids", [owned, hard_link("w/same", "w/owned")])
    sandbox = await client.run_container(small, workspace=name)
    first, second = (await shell(sandbox, "stat -c '%u:%g %h %i' /w/owned /w/same")).splitlines()
    assert first == second
    assert first.startswith("197609:197121 2 ")
    edited = await shell(sandbox, "echo new >>/w/owned; cat /w/owned; stat -c %u:%g /w/owned")
    assert edited == "old\nnew\n197609:197121\n"


async def test_xattrs_and_acls(client, debian, import_layers):
    acl = "user::rw-,user:1234:r--,group::---,mask::r--,other::---"
    headers = {"SCHILY.xattr.user.note": "kept", "SCHILY.acl.access": acl}
    name = await import_layers("acl", [file("w/f", b"secret", mode=0o640, pax_headers=headers)])
    sandbox = await client.run_container(debian, workspace=name)
    note = "import os; print(os.getxattr('/w/f', 'user.note'))"
    assert (await sandbox.exec(["python3", "-c", note])).stdout == "b'kept'\n"
    assert (await sandbox.exec(["cat", "/w/f"], user="1234")).stdout == "secret"
    assert "Permission denied" in (await sandbox.exec(["cat", "/w/f"], user="1235")).stderr


@pytest.mark.parametrize("rootless", [False, True])
async def test_file_capabilities_work_for_an_ordinary_user(client, debian, import_layers, rootless):
    cat = await (await client.run_container(debian)).read_file("/usr/bin/cat")
    dac_override = 1 << 1
    value = struct.pack("<5I", 0x03000001 if rootless else 0x02000001, dac_override, 0, 0, 0)
    value += struct.pack("<I", 1000) if rootless else b""
    headers = {"SCHILY.xattr.security.capability": value.decode(errors="surrogateescape")}
    entries = [
        file("w/secret", b"secret", mode=0o600),
        file("w/plain", cat, mode=0o755),
        file("w/capable", cat, mode=0o755, pax_headers=headers),
    ]
    sandbox = await client.run_container(debian, workspace=await import_layers("caps", entries))
    assert (await sandbox.exec(["/w/capable", "/w/secret"], user="nobody")).stdout == "secret"
    assert not (await sandbox.exec(["/w/plain", "/w/secret"], user="nobody")).ok


async def test_env_workdir_and_user(client, small, import_layers):
    name = await import_layers(
        "configured",
        BASE,
        [directory("app", uid=1234)],
        Env=["PATH=/app:/usr/bin:/bin", "GREETING=a=b c"],
        WorkingDir="/app",
        User="1234:5678",
        Labels={"suite": "swe"},
    )
    sandbox = await client.run_container(name)
    seen = await shell(sandbox, 'pwd; id -u; id -g; echo "$GREETING"; echo "$PATH"')
    assert seen.splitlines() == ["/app", "1234", "5678", "a=b c", "/app:/usr/bin:/bin"]
    image = await client.images.inspect(name)
    assert image.config.labels == {"suite": "swe"}
    assert set(image.layers) & set((await client.images.inspect(small)).layers) == {image.layers[0]}


async def test_a_layer_is_stored_once(server, client, import_layers, tmp_path):
    common = tar_of([file("w/common", os.urandom(1 << 20))])
    await import_layers("first", common, [file("w/first")])
    objects = paths_under(server.state_dir, "objects/*")
    stored = sum(path.stat().st_size for path in objects)

    progress = []
    layout = oci_layout(tmp_path / "second", [common, tar_of([file("w/second", os.urandom(9))])])
    await client.images.import_source(f"oci:{layout}", "second", on_progress=progress.append)
    assert {step.layer: step.shared for step in progress} == {1: True, 2: False}
    objects = paths_under(server.state_dir, "objects/*")
    assert 0 < sum(path.stat().st_size for path in objects) - stored < 100_000
    await client.images.remove("second")


@pytest.mark.core
async def test_base_then_workspace_then_toolkits(client, import_layers):
    def writes(text, *names):
        return [file(f"w/{name}", f"{text}\n".encode()) for name in names]

    sandbox = await client.run_container(
        await import_layers("base-part", BASE, writes("base", "a", "b", "c", "d", "gone")),
        workspace=await import_layers("work", [*writes("work", "b", "c", "d"), file("w/.wh.gone")]),
        toolkits=[
            await import_layers("kit1", writes("kit1", "c", "d")),
            await import_layers("kit2", writes("kit2", "d")),
        ],
    )
    assert (await shell(sandbox, "cat /w/*")).split() == ["base", "work", "kit1", "kit2"]


async def test_a_layer_may_repeat_within_and_between_parts(client, import_layers):
    repeated = [file("w/f", b"repeated")]
    base = await import_layers("twice", BASE, repeated, [], [file("w/f", b"middle")], repeated, [])
    assert await (await client.run_container(base)).read_file("/w/f") == b"repeated"
    workspace = await import_layers("again", BASE, [file("w/f", b"workspace")])
    sandbox = await client.run_container(base, workspace=workspace, toolkits=[base])
    assert await sandbox.read_file("/w/f") == b"repeated"


async def test_over_a_hundred_layers(client, import_layers):
    layers = [[file(f"w/{n}", b"x"), file("top", str(n).encode())] for n in range(126)]
    sandbox = await client.run_container(await import_layers("tall", BASE, *layers))
    assert (await shell(sandbox, "cat /w/* | wc -c; cat /top")).split() == ["126", "125"]


async def test_a_removed_image_lasts_as_long_as_its_sandboxes(client, small, import_layers):
    contents = os.urandom(1 << 20)
    name = await import_layers("doomed", [file("w/data", contents)])
    sandbox = await client.run_container(small, workspace=name)
    await client.images.remove(name)
    with pytest.raises(NotFound, match="dsec image import"):
        await client.run_container(small, workspace=name)
    assert await sandbox.read_file("/w/data") == contents

    await sandbox.stop()
    await import_layers(name, [file("w/data", contents)])
    again = await client.run_container(small, workspace=name)
    assert await again.read_file("/w/data") == contents

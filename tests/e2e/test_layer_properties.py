"""Random layers, as sandboxes see them, against what umoci unpacks.

A test's name holds its seed. DSEC_TEST_SEEDS=0-499 runs more of them.
"""

import contextlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from support import random_changes, tree_listing
from support.image_archives import oci_layout, umoci_unpack
from support.random_layers import random_stack, seeds
from support.server import Server


class Node:
    def __init__(self, server, client, store):
        self.server, self.client, self.store = server, client, store

    def start(self, workspace):
        return self.client.run_container("debian", workspace=workspace)

    def listing(self, workspace):
        with self.start(workspace) as sandbox:
            return listing_in(sandbox)

    def import_stack(self, layout, name):
        self.client.images.import_source(f"oci:{layout}", name)
        return self.client.images.inspect(name)

    def fsck(self, digests, scratch):
        for digest in digests:
            manifest = json.loads((self.store / "layers" / hex_of(digest)).read_text())
            for part in ("metadata", "data"):
                if manifest[part]["size"]:
                    stored = self.store / "objects" / hex_of(manifest[part]["object"])
                    subprocess.run(["zstd", "-qdf", stored, "-o", scratch / part], check=True)
            device = ["--device=data"] if manifest["data"]["size"] else []
            command = ["fsck.erofs", "--extract", *device, "metadata"]
            done = subprocess.run(command, cwd=scratch, capture_output=True, check=False)
            assert (done.returncode, done.stderr) == (0, b""), digest


def hex_of(digest):
    return digest.removeprefix("sha256:")


def run_module(sandbox, module, *arguments):
    source = Path(module.__file__).read_text()
    return sandbox.exec(["python3", "-Sc", source, *arguments], check=True).stdout


def listing_in(sandbox):
    return json.loads(run_module(sandbox, tree_listing, "/w"))


def unpacked_listing(layout, bundle):
    found = tree_listing.listing(umoci_unpack(layout, bundle) / "w")
    shutil.rmtree(bundle)
    return found


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    """Two on one store, of which the second merges layers. Each is cold for the other's images."""
    store = tmp_path_factory.mktemp("store")
    with contextlib.ExitStack() as stack:
        made = []
        for limit in (0, 65536):
            server = Server(store=str(store), merge_layers_under_kb=limit)
            stack.enter_context(contextlib.closing(server)).start()
            made.append(Node(server, stack.enter_context(server.sync_client()), store))
        made[0].server.image("debian")
        yield made
    shutil.rmtree(store)


@pytest.mark.parametrize("seed", seeds(6))
def test_a_stack_mounts_as_umoci_unpacks_it(nodes, tmp_path, seed):
    plain, merging = nodes
    tars = random_stack(seed)
    layout = oci_layout(tmp_path / "layout", tars)
    expected = unpacked_listing(layout, tmp_path / "bundle")

    apart = plain.import_stack(layout, f"apart:{seed}")
    merged = merging.import_stack(layout, f"merged:{seed}")
    assert apart.digest == merged.digest
    merged_into = {layer.merged_into for layer in merged.layers} - {""}
    assert bool(merged_into) == (len(tars) > 1)
    assert not any(layer.merged_into for layer in apart.layers)
    plain.fsck({layer.digest for layer in apart.layers} | merged_into, tmp_path)

    for node in nodes:
        assert node.listing(apart.name) == expected
        assert node.listing(merged.name) == expected


@pytest.mark.parametrize("seed", seeds(4))
def test_merged_layers_delete_from_the_layers_below(nodes, tmp_path, seed):
    plain, merging = nodes
    # Not the other tests' layers: those that the store has are not merged with new ones.
    tars = random_stack(f"parts {seed}", count=5)
    expected = unpacked_listing(oci_layout(tmp_path / "all", tars), tmp_path / "bundle")
    lower = merging.import_stack(oci_layout(tmp_path / "lower", tars[:2]), f"lower:{seed}")
    upper = merging.import_stack(oci_layout(tmp_path / "upper", tars[2:]), f"upper:{seed}")
    assert all(layer.merged_into for layer in upper.layers)
    with plain.client.run_container("debian", workspace=lower.name, toolkits=[upper.name]) as box:
        assert listing_in(box) == expected


@pytest.mark.parametrize("seed", seeds(4))
def test_an_export_unpacks_and_imports_as_its_source(nodes, tmp_path, seed):
    plain, merging = nodes
    layout = oci_layout(tmp_path / "layout", random_stack(seed))
    expected = unpacked_listing(layout, tmp_path / "bundle")
    image = merging.import_stack(layout, f"exported-{seed}")

    archive, exported = tmp_path / "image.tar", tmp_path / "exported"
    plain.client.images.export(image.name, archive)
    exported.mkdir()
    subprocess.run(["tar", "-xf", archive, "-C", exported], check=True)
    assert unpacked_listing(exported, tmp_path / "bundle") == expected
    assert plain.listing(plain.import_stack(archive, f"again:{seed}").name) == expected


@pytest.mark.parametrize("seed", seeds(3))
def test_a_pack_holds_what_its_sandbox_saw(nodes, tmp_path, seed):
    plain, merging = nodes
    image = merging.import_stack(oci_layout(tmp_path, random_stack(seed)), f"changed:{seed}")
    with merging.start(image.name) as first:
        before = listing_in(first)
        run_module(first, random_changes, "/w", str(seed))
        # A fork's changes lie in two layers, which the pack must merge.
        with first.fork()[0] as second:
            run_module(second, random_changes, "/w", str(seed + 1))
            expected = listing_in(second)
            packed = second.pack_diff(f"packed:{seed}")
    assert expected != before
    plain.fsck([packed.layers[-1].digest], tmp_path)
    with plain.client.run_container(packed.name) as sandbox:
        assert listing_in(sandbox) == expected

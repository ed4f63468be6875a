"""State directories that released servers wrote, from `states/`.

Each was left by importing one image of two layers as `old:v1`, and then `dsec down`.
"""

import contextlib
import shutil
import subprocess
from pathlib import Path

import pytest

from support.server import Server

STATES = sorted(Path(__file__).with_name("states").iterdir())
DIGEST = "sha256:c503d96844e5557c0d7628061178ce235b751eb5efda1108734b12536dad523d"


def assert_whole(server):
    with server.sync_client() as client:
        image = client.images.inspect("old:v1")
        assert (image.digest, image.config.labels) == (DIGEST, {"suite": "swe"})
        with client.run_container(server.image("small"), workspace="old:v1") as sandbox:
            assert sandbox.run_shell("cat /w/*").stdout == "upper\nlower\n"


@pytest.mark.parametrize("state", STATES, ids=lambda path: path.name)
@pytest.mark.parametrize("cached", [True, False])
def test_images_of_a_release_open_whole_and_reach_other_nodes(state, cached, make_server):
    with contextlib.closing(Server()) as upgraded:
        upgraded.state_dir.mkdir()
        # tarfile would round the times that the cache's seals hold.
        subprocess.run(["tar", "-xf", state, "-C", upgraded.state_dir], check=True)
        if not cached:
            shutil.rmtree(upgraded.state_dir / "cache")
        seals = set(upgraded.state_dir.glob("cache/*/seal.json"))
        upgraded.start()
        assert_whole(upgraded)
        assert all(seal.exists() for seal in seals)
        with upgraded.sync_client() as client:
            assert client.images.gc().layers_removed == 0
        other = make_server(store=str(upgraded.state_dir / "store"))
        assert_whole(other)
        other.down()

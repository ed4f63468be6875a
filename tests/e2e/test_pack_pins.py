"""Sandboxes hold on to their images, and a create does not outwait its caller to get them."""

import asyncio
import threading

import pytest

from support.image_archives import file, oci_layout, tar_of
from support.raw_api import RawApi
from support.registry_proxy import LoopbackServer
from support.server import IMAGES, SMALL
from support.snapshots import sh
from support.waiting import PATIENCE, eventually


class SilentRegistry(LoopbackServer):
    def __init__(self):
        self.asked, self.released = threading.Event(), threading.Event()
        super().__init__()

    def answer(self, handler):
        self.asked.set()
        self.released.wait(2 * PATIENCE)
        handler.reply(404)


async def test_a_cancelled_create_does_not_wait_for_its_images(make_server, tmp_path):
    own = make_server(launcher=("env", f"DOCKER_CONFIG={tmp_path}"))
    api = RawApi(own)
    with SilentRegistry() as registry:
        spec = {"container_image": own.image("small"), "workspace": f"{registry.host}/slow"}
        body = {"spec": spec, "request_id": "r", "timeout": 3600}
        create = asyncio.create_task(asyncio.to_thread(api.call, "POST", "/v1/sandboxes", body))
        await eventually(registry.asked.is_set, "the pull to begin")
        assert api.call("DELETE", "/v1/creates/r").status < 300
        assert b"cancelled" in (await create).body
        registry.released.set()
    own.down()


async def test_adopted_sandboxes_and_kept_disks_hold_nameless_images(make_server):
    own = make_server(store_settle_seconds=0)
    async with own.client() as client:

        async def collect():
            return (await client.images.gc()).layers_removed

        running, kept = await client.run_many(own.image("small"), 2)
        await kept.stop(keep_for=900)
        await client.images.remove(own.image("small"))
        await running.pack_diff("unused")
        await client.images.remove("unused")
        own.restart()
        # Its layer goes once the previous server's claims have, and the sandboxes' must not.
        assert await eventually(collect, "the unused layer to go") == 1

        (fork,) = await running.fork()
        await running.stop()
        assert await sh(fork, "echo whole") == "whole\n"
        await fork.stop()
        assert await collect() == 0
        await kept.stop()
        assert await eventually(collect, "the image's layer to go") == 1


@pytest.mark.core
async def test_snapshots_over_more_layers_than_one_mount_option_names(make_server, tmp_path):
    own = make_server(merge_layers_under_kb=0)
    tars = [tar_of([file(f"many/{number}")]) for number in range(95)]
    layout = oci_layout(tmp_path, [IMAGES / f"{SMALL}.tar", *tars])
    async with own.client() as client:
        await client.images.import_source(f"oci:{layout}", "tall")
        sandbox = await client.run_container("tall")
        await sh(sandbox, "mv /many /moved")
        (fork,) = await sandbox.fork()
        assert await sh(fork, "ls /moved | wc -l; test ! -e /many") == "95\n"

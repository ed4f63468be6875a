"""The memory that large bodies share."""

import asyncio
import contextlib
import json

import pytest

from libdsec import Overloaded
from support.behind_api import NodeBehindApi
from support.limits.rig import capped
from support.raw_api import RawApi
from support.waiting import wait_until

MIB = 1 << 20
ALONE = "mkdir /turn && wc -c && rmdir /turn"


@pytest.fixture
def tight(make_server):
    """A unix socket buffers little, so what has been sent is close to what has been read."""
    return make_server(body_memory_mb=8, listen="unix")


def padded(size, script="true"):
    return json.dumps({"argv": ["sh", "-c", script]}).encode().ljust(size)


async def test_large_bodies_take_turns(tight):
    async with tight.client() as client:
        sandbox = await client.run_container(tight.image("small"), record_trajectory=False)
        text = "x" * 10 * MIB
        with capped(tight.pid, holds=120, cpu_seconds=6):
            calls = [sandbox.exec(["sh", "-c", ALONE], stdin=text) for _ in range(24)]
            results = await asyncio.gather(*calls)
    assert [result.stdout for result in results] == [f"{len(text)}\n"] * 24


def test_a_client_that_stalls_holds_up_no_small_call_and_its_share_goes_with_it(tight):
    api = RawApi(tight)
    sandbox = api.create(tight.image("small"))
    headers = {**api.auth, "Content-Length": 8 * MIB}
    with api.begin("POST", f"{sandbox}/exec", headers, padded(4 * MIB)):
        assert api.call("POST", f"{sandbox}/exec", padded(MIB)).status == 200
        chunked = iter([padded(1000)])
        assert api.call("POST", f"{sandbox}/exec", chunked).status == 200
    assert api.call("POST", f"{sandbox}/exec", padded(8 * MIB)).status == 200


@contextlib.contextmanager
def command_holding(api, sandbox, size, chunked=False):
    """It runs until /go exists."""
    body = padded(size, "touch /waiting; until test -e /go; do sleep 0.02; done")
    framing = {"Transfer-Encoding": "chunked"} if chunked else {"Content-Length": size}
    if chunked:
        body = b"%x\r\n%s\r\n0\r\n\r\n" % (size, body)
    with api.begin("POST", f"{sandbox}/exec", {**api.auth, **framing}, body) as connection:
        wait_until(lambda: "waiting" in api.shell(sandbox, "ls /"), "the first command")
        yield
        assert api.reply_on(connection).json["exit_code"] == 0


def test_a_body_of_no_stated_size_keeps_only_what_it_took(tight):
    api = RawApi(tight)
    sandbox = api.create(tight.image("small"))
    with command_holding(api, sandbox, 2 * MIB, chunked=True):
        assert api.call("POST", f"{sandbox}/exec", padded(6 * MIB, "touch /go")).status == 200


def test_a_relayed_body_takes_a_share_of_its_own_size():
    with contextlib.closing(NodeBehindApi(body_memory_mb=8)) as node:
        api = RawApi(node.start())
        sandbox = api.create(node.image("small"))
        with command_holding(api, sandbox, 2 * MIB):
            assert api.call("POST", f"{sandbox}/exec", padded(6 * MIB, "touch /go")).status == 200


@pytest.mark.slow
def test_a_wait_for_a_share_ends(tight):
    api = RawApi(tight)
    sandbox = api.create(tight.image("small"))
    with command_holding(api, sandbox, 8 * MIB):
        with capped(tight.pid, holds=8), tight.sync_client() as client:
            box = client.attach(sandbox.rpartition("/")[2])
            with pytest.raises(Overloaded, match="body_memory_mb"):
                box.exec(["touch", "/ran"], stdin="x" * 32 * MIB)
        api.shell(sandbox, "test ! -e /ran && touch /go")

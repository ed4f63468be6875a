"""Process streams, TCP tunnels and the port proxy, with no SDK in between."""

import contextlib
import json
import struct
import uuid
from socket import SHUT_WR

import aiohttp
import pytest

from support.footprint import descriptors
from support.raw_api import RawApi
from support.waiting import eventually

APP = r"""
import http.server, json

class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(202)
        self.end_headers()
        seen = {"target": self.path, "headers": dict(self.headers), "size": len(body)}
        self.wfile.write(json.dumps(seen).encode())

    def do_GET(self):
        self.send_response(101)
        self.send_header("Connection", "Upgrade")
        self.send_header("Upgrade", self.headers["Upgrade"])
        self.end_headers()
        self.wfile.write(self.rfile.read().upper())

server = http.server.ThreadingHTTPServer(("127.0.0.1", 8000), Handler)
open("/listening", "w").close()
server.serve_forever()
"""


@pytest.fixture
def api(server):
    return RawApi(server)


@pytest.fixture
def sandbox(api, small):
    return api.create(small)


@pytest.fixture
async def session(api):
    async with aiohttp.ClientSession(api.url, headers=api.auth) as opened:
        yield opened


def start_app(api, image):
    sandbox = api.create(
        image, ready_command=["test", "-e", "/listening"], main_command=["python3", "-c", APP]
    )
    return sandbox, api.call("GET", f"{sandbox}/ports/8000").json["path"]


@contextlib.contextmanager
def soon_idle(api, image):
    """A sandbox whose short idle time starts with the block's end, however late that comes."""
    job = uuid.uuid4().hex
    assert api.call("PUT", f"/v1/jobs/{job}/lease", {"holder": "test"}).status < 300
    yield api.create(image, ttl_running_stop=0.5, job=job)
    assert api.call("DELETE", f"/v1/jobs/{job}/lease?holder=test").status < 300


async def read_stream(socket):
    """The pieces of output, as (channel, offset, data), and the last message."""
    *pieces, last = [message.data async for message in socket]
    assert socket.close_code == aiohttp.WSCloseCode.OK
    return [(*struct.unpack(">BQ", piece[:9]), piece[9:]) for piece in pieces], json.loads(last)


async def test_a_stream_takes_input_and_can_be_rejoined_at_an_offset(api, sandbox, session):
    process = api.spawn(sandbox, "sh", "-c", "cat; printf e >&2; exit 3", open_stdin=True)
    async with session.ws_connect(f"{process}/stream") as socket:
        await socket.send_bytes(b"ab\xff")
        await socket.send_json({"close_stdin": True})
        pieces, last = await read_stream(socket)
    assert sorted(pieces) == [(1, 0, b"ab\xff"), (2, 0, b"e")]
    assert list(last) == ["result"]
    assert last["result"]["exit_code"] == 3

    async with session.ws_connect(f"{process}/stream?stdout_offset=2&stderr_offset=1") as socket:
        assert await read_stream(socket) == ([(1, 2, b"\xff")], last)


async def test_a_stream_resizes_its_terminal(api, sandbox, session):
    process = api.spawn(sandbox, "sh", "-c", "read line; stty size", terminal={})
    async with session.ws_connect(f"{process}/stream") as socket:
        await socket.send_json({"resize": {"rows": 11, "cols": 99}})
        await socket.send_bytes(b"\n")
        pieces, _ = await read_stream(socket)
    assert b"11 99" in b"".join(data for _, _, data in pieces)


async def test_input_that_a_process_does_not_take_costs_no_output(api, sandbox, session):
    script = "exec <&-; printf closed; until [ -e /go ]; do sleep 0.02; done"
    process = api.spawn(sandbox, "sh", "-c", script, open_stdin=True)
    async with session.ws_connect(f"{process}/stream") as socket:
        assert (await socket.receive_bytes()).endswith(b"closed")
        await socket.send_bytes(bytes(1 << 20))
        api.shell(sandbox, "touch /go")
        _, last = await read_stream(socket)
    assert last["result"]["exit_code"] == 0


async def test_a_bad_control_message_ends_the_stream_but_not_the_process(api, sandbox, session):
    process = api.spawn(sandbox, "sleep", "600")
    async with session.ws_connect(f"{process}/stream") as socket:
        await socket.send_json({"resise": {}})
        _, last = await read_stream(socket)
    assert "unknown field 'resise'" in last["error"]["message"]
    assert api.call("GET", f"{sandbox}/processes").json["items"][0]["running"]


async def test_a_stream_says_why_its_sandbox_ended(api, sandbox, session):
    process = api.spawn(sandbox, "sleep", "600")
    async with session.ws_connect(f"{process}/stream") as socket:
        api.call("DELETE", sandbox)
        _, last = await read_stream(socket)
    assert (last["error"]["code"], last["error"]["reason"]) == ("sandbox_gone", "stopped")


async def test_errors_before_the_upgrade_are_plain_http(sandbox, session):
    with pytest.raises(aiohttp.WSServerHandshakeError) as refused:
        await session.ws_connect(f"{sandbox}/processes/none/stream")
    assert refused.value.status == 404


async def test_a_dropped_stream_lets_its_sandbox_go_idle(api, small, session):
    with soon_idle(api, small) as sandbox:
        process = api.spawn(sandbox, "cat", terminal={})
        socket = await session.ws_connect(f"{process}/stream")
    await socket.close()
    await eventually(lambda: api.call("GET", sandbox).json["end_reason"] == "idle", "the idle TTL")


async def test_a_dropped_wait_lets_its_sandbox_go_idle(api, small):
    with soon_idle(api, small) as sandbox:
        process = api.spawn(sandbox, "cat", terminal={})
        api.begin("GET", f"{process}/result", api.auth).close()
    await eventually(lambda: api.call("GET", sandbox).json["end_reason"] == "idle", "the idle TTL")


async def test_dropped_waits_are_released_and_the_process_runs_on(server, api, sandbox):
    process = api.spawn(sandbox, "cat", open_stdin=True)
    with api.begin("GET", f"{process}/result", api.auth) as kept:
        before = len(descriptors(server.pid))
        for _ in range(20):
            api.begin("GET", f"{process}/result", api.auth).close()
        assert api.call("POST", f"{process}/stdin", b"still here").status == 204
        await eventually(lambda: len(descriptors(server.pid)) < before + 5, "their release")
        api.call("POST", f"{process}/stdin?close=true", b"")
        assert api.reply_on(kept).json["stdout"] == "still here"


async def test_a_tunnel_ends_each_direction_with_an_empty_message(api, debian, session):
    sandbox, _ = start_app(api, debian)
    async with session.ws_connect(f"{sandbox}/ports/8000/tcp") as socket:
        await socket.send_bytes(b"GET / HTTP/1.1\r\nUpgrade: shout\r\n\r\nhello")
        await socket.send_bytes(b"")
        messages = [message.data async for message in socket]
    assert b"".join(messages).endswith(b"HELLO")
    assert messages.index(b"") == len(messages) - 1


def test_the_proxy_passes_requests_and_upgrades_but_not_the_token(api, server, debian):
    _, path = start_app(api, debian)
    headers = {**api.auth, "Cookie": "a=b"}
    reply = api.call("POST", f"{path}a%2Fb/?c=d+e", bytes(3 << 20), headers)
    assert (reply.status, reply.json["target"], reply.json["size"]) == (
        202,
        "/a%2Fb/?c=d+e",
        3 << 20,
    )
    assert reply.json["headers"]["Cookie"] == "a=b"
    assert server.token.encode() not in reply.body

    with api.begin("GET", path, {"Connection": "Upgrade", "Upgrade": "shout"}, b"hi") as connection:
        connection.shutdown(SHUT_WR)
        with connection.makefile("rb") as stream:
            answer = stream.read()
    assert answer.startswith(b"HTTP/1.1 101")
    assert answer.endswith(b"\r\n\r\nHI")


def test_a_signed_path_opens_one_port_and_survives_a_restart(make_server):
    server = make_server()
    api = RawApi(server)
    _, path = start_app(api, server.image("debian"))
    server.restart()
    assert api.call("POST", path, b"", headers={}).status == 202
    assert "signature" in api.call("POST", path.replace("/8000/", "/8001/"), b"").refusal(401)

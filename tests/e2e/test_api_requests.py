"""Bad input, broken connections and large bodies, in raw HTTP."""

import hashlib
import json
import os
import re
import socket
from pathlib import Path

import pytest

from support.raw_api import RawApi
from support.waiting import wait_until

MIB = 1 << 20
UNKNOWN = "/v1/sandboxes/0123"


@pytest.fixture
def api(server):
    return RawApi(server)


@pytest.fixture
def sandbox(api, small):
    return api.create(small)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not valid JSON"),
        (b'{"spec": ', "not valid JSON"),
        (b'{"key": "\xff"}', "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[]", "must be an object"),
        ({}, "container_image is required"),
        ({"spec": {"memory": 1}}, "unknown field 'spec.memory'"),
        ({"spec": {"memory_limit_mb": "1"}}, "'spec.memory_limit_mb' must be an integer"),
        ({"spec": {"env": {"A": 1}}}, "'spec.env.A' must be a string"),
        ({"spec": {"qos": "fast"}}, "best_effort"),
        ({"count": 1e30}, "'count' must be an integer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_create_names_its_cause_and_makes_nothing(api, body, cause):
    reply = api.call("POST", "/v1/sandboxes", body)
    assert cause in reply.refusal(400)
    assert reply.json["error"]["cause"] == "caller"
    assert api.call("GET", "/v1/sandboxes").json["items"] == []


@pytest.mark.parametrize(
    ("method", "target", "cause"),
    [
        ("GET", "/v1/sandboxes?state=asleep", "'state' must be one of"),
        ("GET", "/v1/sandboxes?label=bare", "'label' must be NAME=VALUE"),
        ("GET", "/v1/sandboxes?job=a&job=b", "'job' is repeated"),
        ("GET", "/v1/sandboxes?job=%zz", "percent-encoding"),
        ("DELETE", f"{UNKNOWN}?keep_for=soon", "'keep_for' must be a number"),
        ("DELETE", f"{UNKNOWN}?keep_for=nan", "'keep_for' must be a number"),
        ("GET", f"{UNKNOWN}/files", "'path' is required"),
        ("PUT", f"{UNKNOWN}/files?path=/a&mode=999", "'mode' must be an octal number"),
        ("DELETE", f"{UNKNOWN}/files?path=/a&recursive=1", "'recursive' must be true or false"),
        ("POST", f"{UNKNOWN}/files/move?path=/a", "'destination' is required"),
        ("GET", f"{UNKNOWN}/processes/p/stream?stdout_offset=-1", "'stdout_offset' must be"),
        ("GET", f"{UNKNOWN}/processes/p/stream", "WebSocket"),
        ("GET", f"{UNKNOWN}/ports/http", "'port' must be"),
        ("GET", f"{UNKNOWN}/ports/65536/tcp", "port must be from 1 to 65535"),
    ],
)
def test_a_bad_parameter_is_named(api, method, target, cause):
    assert cause in api.call(method, target).refusal(400)


def test_an_oversized_header_is_refused(api):
    reply = api.call("GET", "/v1/status", headers={**api.auth, "Filler": "x" * MIB})
    assert "header is too large" in reply.refusal(431)


def test_an_oversized_body_is_refused_even_to_a_client_that_sends_it_all(api):
    for body in (bytes(97 * MIB), (bytes(MIB) for _ in range(97))):
        assert "body is too large" in api.call("POST", "/v1/sandboxes", body).refusal(413)


def test_the_token_and_the_size_are_checked_before_the_body_is_sent(api):
    headers = {"Content-Length": 1 << 40, "Expect": "100-continue"}
    for sent, status in ((headers, b"401"), ({**headers, **api.auth}, b"413")):
        with api.begin("POST", "/v1/sandboxes", sent) as connection:
            assert connection.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 " + status


@pytest.mark.parametrize(
    ("framing", "start"),
    [({"Content-Length": 2 * MIB}, b""), ({"Transfer-Encoding": "chunked"}, b"100000\r\n")],
)
def test_a_cut_off_upload_changes_nothing(api, sandbox, framing, start):
    api.shell(sandbox, "mkdir /d && echo before > /d/old")
    for name in ("old", "new"):
        target = f"{sandbox}/files?path=/d/{name}"
        with api.begin("PUT", target, {**api.auth, **framing}, start + bytes(MIB)) as connection:
            connection.shutdown(socket.SHUT_WR)
            assert "ended before" in api.reply_on(connection).refusal(400)
    wait_until(lambda: api.shell(sandbox, "ls -A /d") == "old\n", "the draft to be removed")
    assert api.shell(sandbox, "cat /d/old") == "before\n"


def test_a_dropped_connection_cancels_nothing(api, sandbox):
    script = "touch /began; until [ -e /go ]; do sleep 0.02; done; touch /ended"
    body = json.dumps({"argv": ["sh", "-c", script]}).encode()

    def exists(path):
        return api.call("GET", f"{sandbox}/files/stat?path={path}").status == 200

    with api.begin("POST", f"{sandbox}/exec", {**api.auth, "Content-Length": len(body)}, body):
        wait_until(lambda: exists("/began"), "the command to begin")
    api.shell(sandbox, "touch /go")
    wait_until(lambda: exists("/ended"), "the command to end")


def test_a_large_input_reaches_a_process_in_order(api, sandbox):
    data = os.urandom(3 * MIB)
    process = api.spawn(sandbox, "sha256sum", open_stdin=True)
    assert api.call("POST", f"{process}/stdin", data[:MIB]).status == 204
    assert api.call("POST", f"{process}/stdin?close=true", iter([data[MIB:]])).status == 204
    digest = api.call("GET", f"{process}/result").json["stdout"].split()[0]
    assert digest == hashlib.sha256(data).hexdigest()


def test_a_file_streams_in_and_out_without_being_held(make_server, monkeypatch):
    # The sanitizer would otherwise keep freed buffers, and they would count.
    monkeypatch.setenv("ASAN_OPTIONS", os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1")
    server = make_server()
    api = RawApi(server)
    target = api.create(server.image("small")) + "/files?path=/large"
    block = os.urandom(MIB)

    def peak_mib():
        status = Path(f"/proc/{server.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024

    before = peak_mib()
    assert api.call("PUT", target, (block for _ in range(128))).status == 204
    body = api.call("GET", target).body
    assert (len(body), body.count(block)) == (128 * MIB, 128)
    assert peak_mib() - before < 32


@pytest.mark.core
def test_a_unix_listener_serves_and_needs_the_token(make_server):
    server = make_server(listen="unix")
    assert server.url.startswith("unix:/")
    server.restart()  # SIGKILL leaves the socket behind.
    api = RawApi(server)
    assert api.call("GET", "/v1/status").status == 200
    assert api.call("GET", "/v1/status", headers={}).status == 401
    assert (server.state_dir / "admin.token").stat().st_mode & 0o777 == 0o600

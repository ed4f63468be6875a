"""The SDK on its way to a cluster: TLS, several URLs, and outages behind an API server."""

import asyncio
import contextlib
import json
import os
import pickle
import random
import shutil
import socket
import subprocess
import sys
import tarfile
import textwrap
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import libdsec.sync
from libdsec import DSecClient, InvalidRequest, PlatformFault
from support.mock_server import (
    IMAGE,
    RESULT,
    SANDBOX,
    SILENCE,
    HangUp,
    MockServer,
    chunked_reply,
    json_reply,
    lines_reply,
    outage_reply,
    websocket_reply,
)
from support.waiting import eventually

CREATED = json_reply({"items": [SANDBOX]})
STARTED = json_reply({"id": "p", "pid": 2})
STREAM = websocket_reply(b"\1" + bytes(8) + b"hi", "{}")
DONE = b"HTTP/1.1 204 X\r\n\r\n"


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    """`server` is for 127.0.0.1 alone, and is signed by `ca`."""
    directory = tmp_path_factory.mktemp("pems")

    def make(name, *options):
        path = directory / name
        command = ["openssl", "req", "-x509", "-newkey", "ec", "-nodes", "-subj", f"/CN={name}"]
        command += ["-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", path, "-out", path, *options]
        subprocess.run(command, check=True, capture_output=True)
        return path

    ca = make("ca")
    signed = ["-CA", ca, "-CAkey", ca, "-addext"]
    return SimpleNamespace(
        ca=ca,
        other_ca=make("other"),
        server=make("server", *signed, "subjectAltName=IP:127.0.0.1"),
        misnamed=make("misnamed", *signed, "subjectAltName=DNS:elsewhere.test"),
    )


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:
        yield lambda *pem: stack.enter_context(contextlib.closing(MockServer(*pem)))


@pytest.fixture
def tls(serve, pems, monkeypatch):
    monkeypatch.setenv("DSEC_CA_FILE", str(pems.ca))
    return serve(pems.server)


@pytest.fixture
def dead():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unlistening.getsockname()[1]}"


@pytest.fixture
def in_order(monkeypatch):
    """Clients start at their first URL."""
    monkeypatch.setattr("libdsec._transport.retries.unseeded.choice", lambda urls: urls[0])


@pytest.fixture
def pauses(monkeypatch):
    """Counts the pauses between attempts, and skips them."""
    taken = []

    async def pause(seconds):
        taken.append(seconds)

    monkeypatch.setattr("libdsec._transport.retries.pause", pause)
    return taken


def handle(urls, retry_seconds=0, **options):
    """On the sandbox "abc", from a client that has never connected."""
    client = DSecClient(urls, "token", retry_seconds=retry_seconds, **options)
    return libdsec.Sandbox(client._transport, "abc")


def archive_reply(data):
    header = tarfile.TarInfo(".")
    header.size = len(data)
    return chunked_reply(header.tobuf() + data + bytes(-len(data) % 512 + 1024))


async def output_of(sandbox):
    return [chunk.data async for chunk in (await sandbox.spawn(["true"])).output()]


async def test_calls_transfers_and_streams_over_tls(tls, tmp_path):
    data = random.randbytes(3_000_001)
    (tmp_path / "up").write_bytes(data)
    whole = b"HTTP/1.1 200 X\r\nContent-Length: %d\r\n\r\n%s" % (len(data), data)
    tls.replies += [DONE, DONE, whole, archive_reply(data), STARTED, STREAM]
    sandbox = handle(tls.url)
    await sandbox.write_file("/x", data)
    await sandbox.upload(tmp_path / "up", "/x")
    assert [request.body == data for request in tls.requests] == [True, True]
    assert await sandbox.read_file("/x") == data
    assert len(tls.connections) == 1
    await sandbox.download("/x", tmp_path / "down")
    assert (tmp_path / "down").read_bytes() == data
    assert await output_of(sandbox) == [b"hi"]


async def test_tls_may_end_with_or_without_notice(tls):
    def notify(_):
        tls.connections[-1].sendall(json_reply(RESULT))
        tls.connections[-1].unwrap()  # Waits for the client, with the socket open.

    sandbox = handle(tls.url)
    tls.replies += [HangUp(json_reply(RESULT)), notify, json_reply(RESULT)]
    for _ in range(3):
        assert (await sandbox.exec(["true"])).ok
    tls.replies += [HangUp(chunked_reply(b"half", finished=False))] * 2
    with pytest.raises(PlatformFault, match="lost the connection"):
        await sandbox.read_file("/x")


async def test_a_session_ticket_does_not_spoil_an_idle_connection(tls):
    sandbox = handle(tls.url)
    connection = await sandbox._transport._connect()
    await eventually(lambda: not is_empty(connection._socket), "the tickets")
    assert connection.is_quiet()
    tls.drop_connections()
    await eventually(lambda: not connection.is_quiet(), "the end")


def is_empty(sock):
    try:
        return not sock.recv(1, socket.MSG_PEEK)
    except BlockingIOError:
        return True


async def test_a_download_over_tls_can_be_cancelled(tls, tmp_path):
    tls.replies.append(archive_reply(bytes(1 << 20))[:5000])
    call = asyncio.create_task(handle(tls.url).download("/x", tmp_path / "x"))
    await eventually(lambda: list(tmp_path.iterdir()), "the download to begin")
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call


@pytest.mark.parametrize(
    ("served", "trusted", "why"),
    [
        ("server", "other_ca", "issuer"),
        ("server", None, "system's"),
        ("misnamed", "ca", "mismatch"),
    ],
)
async def test_a_bad_certificate_is_final(serve, pems, monkeypatch, served, trusted, why):
    monkeypatch.delenv("DSEC_CA_FILE", raising=False)
    server = serve(getattr(pems, served))
    sandbox = handle(server.url, float("inf"), ca_file=trusted and getattr(pems, trusted))
    for call in (sandbox.info, lambda: sandbox.connect(80)):
        with pytest.raises(PlatformFault, match=f"{why}.*DSEC_CA_FILE") as caught:
            await call()
        assert not caught.value.retryable
    assert not server.requests


async def test_the_wrong_scheme_is_named(tls):
    with pytest.raises(PlatformFault, match="use https://"):
        await handle(tls.url.replace("https", "http")).info()

    async def refuse(reader, writer):
        await reader.read(4096)
        writer.write(b"HTTP/1.1 400 X\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as plain:
        sandbox = handle(f"https://127.0.0.1:{plain.sockets[0].getsockname()[1]}")
        with pytest.raises(PlatformFault, match="does not speak TLS"):
            await sandbox.info()


def test_bad_settings(tmp_path):
    (tmp_path / "empty").touch()
    for name in ("empty", "missing"):
        with pytest.raises(InvalidRequest, match="DSEC_CA_FILE"):
            DSecClient("https://127.0.0.1", "token", ca_file=tmp_path / name)
    for urls in ([], ",", [7], "http://127.0.0.1,127.0.0.1:7"):
        with pytest.raises(InvalidRequest, match="URL"):
            DSecClient(urls, "token")


def test_a_pickle_carries_the_certificates_and_no_key(serve, pems, tmp_path):
    server = serve(pems.server)
    shutil.copy(pems.ca, tmp_path / "ca")
    pickled = pickle.dumps(handle(server.url, ca_file=tmp_path / "ca"))
    (tmp_path / "ca").unlink()
    assert b"PRIVATE" not in pickled
    sandbox = pickle.loads(pickled)
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(lambda _: asyncio.run(sandbox.info()).id, range(16))) == {"abc"}


def test_a_forked_child_leaves_the_parents_tls_alone(tls):
    script = """
        import os, sys
        from libdsec.sync import DSecClient

        assert "libdsec._transport.tls" not in sys.modules
        sandbox = DSecClient(sys.argv[1], "token", retry_seconds=0).attach("abc")
        if (child := os.fork()) == 0:
            sandbox.info()
            sys.exit()
        assert os.waitpid(child, 0)[1] == 0
        sandbox.info()
    """
    env = {**os.environ, "PYTHONPATH": os.path.dirname(libdsec.__path__[0])}
    command = [sys.executable, "-c", textwrap.dedent(script), tls.url]
    subprocess.run(command, env=env, check=True)
    assert len(tls.connections) == 2


def test_each_process_picks_a_url_and_keeps_it(monkeypatch):
    urls = {"http://127.0.0.1:1", "https://127.0.0.1:2", "unix:/a"}
    monkeypatch.setenv("DSEC_URL", " , ".join(sorted(urls)))
    transport = DSecClient(token="token")._transport
    assert len({transport.endpoint().url for _ in range(99)}) == 1
    assert {pickle.loads(pickle.dumps(transport)).endpoint().url for _ in range(99)} == urls
    assert DSecClient("unix:/a,b", "token")._transport.endpoint().address == "/a,b"


async def test_every_path_gets_past_a_dead_server(mock, dead, in_order, pauses, tmp_path):
    urls = [dead, mock.url]
    mock.replies += [DONE, archive_reply(b"x"), websocket_reply(b"x")]
    mock.replies += [json_reply({"path": "/p/"})] * 2 + [lines_reply({"image": IMAGE})]
    await handle(urls).move("/a", "/b")
    await handle(urls).download("/x", tmp_path / "x")
    async with await handle(urls).connect(80) as connection:
        assert await connection.read() == b"x"
    assert await handle(urls).port_url(80) == f"{mock.url}/p/"
    assert await DSecClient(urls, "token").run_code_url() == f"{mock.url}/p/"
    await DSecClient(urls, "token").images.import_source("/a.tar", "made")
    assert not pauses


async def test_when_all_are_dead_each_is_named(dead):
    with pytest.raises(PlatformFault, match=r"(cannot reach.*){2}") as caught:
        await handle([dead, dead.replace("http", "https")], 60).info()
    assert caught.value.retryable


async def test_a_silent_or_untrusted_server_is_passed_over(tls, serve, pems, in_order, monkeypatch):
    seconds = iter([0.01])
    monkeypatch.setattr("libdsec._transport.sockets.connect_seconds", lambda _: next(seconds, 60))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        urls = [f"https://127.0.0.1:{silent.getsockname()[1]}", serve(pems.misnamed).url, tls.url]
        assert (await handle(urls).info()).id == "abc"


async def test_a_lost_connection_moves_the_client(serve, in_order, pauses):
    first, second = serve(), serve()
    sandbox = handle([first.url, second.url], 60)
    await asyncio.gather(sandbox.info(), sandbox.info())  # Two for the pool.
    first.replies += [HangUp()]
    second.replies += [json_reply(RESULT), json_reply(RESULT), HangUp()]
    assert (await sandbox.exec(["true"])).ok and (await sandbox.exec(["true"])).ok
    assert first.requests == second.requests[:1]
    with pytest.raises(PlatformFault, match="may have taken effect"):
        await sandbox.move("/a", "/b")
    assert (len(first.requests), len(second.requests), pauses) == (1, 3, [])
    assert sandbox._transport.endpoint().url == first.url


async def test_a_pause_comes_only_when_all_have_failed(serve, in_order, pauses):
    servers = [serve(), serve(), serve()]
    for server in servers:
        server.replies += [HangUp(), HangUp()]
    servers[-1].replies[-1] = json_reply(RESULT)
    assert (await handle([server.url for server in servers], 600).exec(["true"])).ok
    assert len(pauses) == 1


async def test_calls_that_fail_together_move_the_client_once(serve, in_order):
    first, second, third = serve(), serve(), serve()
    first.replies += [SILENCE] * 4
    second.replies += [json_reply(RESULT)] * 4
    sandbox = handle([first.url, second.url, third.url])
    calls = asyncio.gather(*(sandbox.exec(["true"]) for _ in range(4)))
    await eventually(lambda: not first.replies, "the calls to arrive")
    first.drop_connections()
    assert all(result.ok for result in await calls) and not third.connections


async def test_a_long_body_may_wait_for_a_slow_reader(mock, dead, in_order):
    def limit(_):
        limits.append(sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT))
        return DONE

    limits = []
    sandbox = handle([mock.url, dead])
    await sandbox.info()
    sock = sandbox._transport._servers.pool._idle[0]._socket
    mock.replies += [limit] * 3
    for size in (1, 1 << 20, 1):
        await sandbox.write_file("/x", bytes(size))
    assert limits == [20_000, 0, 20_000]


@pytest.mark.parametrize("was_sent", [False, True])
async def test_an_outage_is_waited_out_at_the_same_url(serve, in_order, pauses, tmp_path, was_sent):
    mock, other = serve(), serve()
    sandbox = handle([mock.url, other.url], 600)
    (tmp_path / "up").write_text("x")
    for reply in (json_reply(RESULT), DONE, archive_reply(b"x"), STARTED, STREAM):
        mock.replies += [outage_reply(was_sent), reply]
    assert (await sandbox.exec(["true"])).ok
    await sandbox.upload(tmp_path / "up", "/x")
    await sandbox.download("/x", tmp_path / "down")
    assert await output_of(sandbox) == [b"hi"]
    assert mock.requests[::2] == mock.requests[1::2]
    assert len(pauses) == 5 and not other.connections


@pytest.mark.parametrize("kind", ["mock", "tls"])
async def test_an_outage_may_cut_an_upload_short(request, kind, tmp_path):
    server = request.getfixturevalue(kind)
    (tmp_path / "up").touch()
    os.truncate(tmp_path / "up", 1 << 30)
    server.replies.append(HangUp(outage_reply(False), early=True))
    with pytest.raises(PlatformFault, match="node n is away"):
        await handle(server.url).upload(tmp_path / "up", "/x")


async def test_after_an_outage_only_what_never_left_may_happen_twice(mock, pauses, tmp_path):
    client = mock.client(600)
    sandbox = await client.attach("abc")
    mock.replies += [outage_reply(False), outage_reply(True)]
    with pytest.raises(PlatformFault, match="node n is away; the call may have") as caught:
        await sandbox.move("/a", "/b")
    assert not caught.value.retryable and len(mock.requests) == 2

    (tmp_path / "Dockerfile").touch()
    for reply in (lines_reply({"image": IMAGE}), chunked_reply(b"tar")):
        mock.replies += [outage_reply(False), reply]
    await client.images.build(tmp_path, "made")
    await client.images.export("made", tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == b"tar"


@pytest.mark.parametrize(
    ("was_sent", "key", "retryable"), [(False, None, True), (True, None, False), (True, "k", True)]
)
async def test_an_outage_that_outlasts_the_retries(mock, was_sent, key, retryable):
    sandbox = await mock.client().attach("abc")
    mock.replies += [outage_reply(was_sent)] * 2
    with pytest.raises(PlatformFault, match="node n is away") as caught:
        await sandbox.exec(["true"], key=key)
    assert (caught.value.retryable, len(mock.requests)) == (retryable, 1)


async def test_a_cancellation_is_carried_through_an_outage(mock):
    mock.replies += [SILENCE, outage_reply(False), outage_reply(True), DONE]
    call = asyncio.create_task(handle(mock.url, 600).exec(["true"]))
    await eventually(lambda: mock.requests, "the command")
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    await eventually(lambda: not mock.replies, "the kill")
    assert [request.method for request in mock.requests[1:]] == ["DELETE"] * 3


@pytest.mark.parametrize("failure", [HangUp(), outage_reply(False)], ids=["drop", "outage"])
async def test_a_create_says_whether_it_may_have_been_seen(mock, dead, in_order, pauses, failure):
    client = DSecClient([dead, mock.url], "token")
    mock.replies += [failure, CREATED] * 3
    await (await client.run_container("image")).fork()
    await client.run_container("image", key="mine")
    tries = [request.headers["DSec-Try"] for request in mock.requests]
    assert tries == ["first", "again", "first", "again", None, None]
    assert json.loads(mock.requests[0].body)["key"].startswith("auto-")

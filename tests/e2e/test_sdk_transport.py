"""What the SDK makes of a connection that fails."""

import asyncio
import json
import socket
import tarfile

import pytest
from aiohttp import web

import libdsec
from libdsec import DSecClient, DSecError, PlatformFault
from support.mock_server import RESULT, SANDBOX, HangUp, chunked_reply, json_reply
from support.waiting import eventually


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        json_reply(RESULT)[:20],
        json_reply(RESULT)[:-1],
        b"HTTP/1.1 200 OK\r\n\r\n{}",
        b"?\r\n\r\n",
    ],
    ids=["nothing", "half a head", "half a body", "no length", "not http"],
)
def test_a_command_whose_reply_is_lost_every_time_is_a_fault(mock, sent):
    sandbox = mock.sync_sandbox()
    mock.replies += [HangUp(sent)] * 2
    with pytest.raises(PlatformFault, match="may have taken effect") as caught:
        sandbox.exec(["true"])
    assert (caught.value.cause, caught.value.retryable) == ("platform", False)
    assert {request.body for request in mock.requests} == {mock.requests[0].body}


def test_the_sdk_sends_a_command_again_under_a_key_of_its_own(mock):
    sandbox = mock.sync_sandbox(retry_seconds=60)
    mock.replies += [HangUp(), HangUp(), HangUp(json_reply(RESULT)[:-1]), *[json_reply(RESULT)] * 2]
    assert sandbox.exec(["true"]).ok and sandbox.exec(["true"]).ok
    keys = [json.loads(request.body)["key"] for request in mock.requests]
    assert keys == [keys[0]] * 4 + [keys[4]] and keys[4] != keys[0]


def test_a_call_that_could_happen_twice_is_sent_once(mock):
    sandbox = mock.sync_sandbox(retry_seconds=60)
    mock.replies += [HangUp(), json_reply({})]
    with pytest.raises(PlatformFault, match="may have taken effect"):
        sandbox.move("/a", "/b")
    assert len(mock.requests) == 1


def test_retries_end(mock):
    sandbox = mock.sync_sandbox(retry_seconds=0.1)
    mock.replies += [HangUp()] * 100
    with pytest.raises(PlatformFault, match="may have taken effect"):
        sandbox.exec(["true"])
    assert len(mock.requests) > 2 and mock.replies


def test_a_command_with_a_key_is_safe_to_send_again(mock):
    sandbox = mock.sync_sandbox()
    mock.replies += [HangUp(), json_reply(RESULT), HangUp(), HangUp()]
    assert sandbox.exec(["true"], key="k").ok
    assert mock.requests[0] == mock.requests[1]
    with pytest.raises(PlatformFault) as caught:
        sandbox.exec(["true"], key="k")
    assert caught.value.retryable


def test_connections_are_reused_and_a_closed_one_is_not(mock):
    sandbox = mock.sync_sandbox()
    mock.replies += [json_reply(RESULT)] * 3
    assert sandbox.exec(["true"]).ok and sandbox.exec(["true"]).ok
    assert len(mock.connections) == 1
    mock.drop_connections()
    assert sandbox.exec(["true"]).ok
    assert (len(mock.connections), len(mock.requests)) == (2, 3)


async def test_a_call_that_never_left_is_retryable():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        client = DSecClient(f"http://127.0.0.1:{unlistening.getsockname()[1]}", "token")
        with pytest.raises(PlatformFault, match="cannot reach") as caught:
            await client.run_container("image")
    assert caught.value.retryable


def test_a_file_that_ends_early_is_not_returned(mock):
    mock.replies += [HangUp(chunked_reply(b"half", finished=False))] * 2
    with pytest.raises(PlatformFault):
        mock.sync_sandbox().read_file("/x")


async def test_a_stalled_transfer_gives_up(mock, monkeypatch, tmp_path):
    monkeypatch.setattr("libdsec._transfer.STALL_SECONDS", 0.1)
    sandbox = await mock.client().attach("abc")
    mock.replies += [chunked_reply(b"half", finished=False)] * 2
    with pytest.raises(PlatformFault, match="nothing moved"):
        await sandbox.read_file("/x")
    with pytest.raises(PlatformFault, match="nothing moved"):
        await sandbox.download("/x", tmp_path / "x")


async def test_a_cancelled_download_leaves_nothing(mock, tmp_path):
    header = tarfile.TarInfo(".")
    header.size = 1 << 20
    mock.replies.append(chunked_reply(header.tobuf() + b"half", finished=False))
    sandbox = await mock.client().attach("abc")
    call = asyncio.create_task(sandbox.download("/x", tmp_path / "x"))
    await eventually(lambda: list(tmp_path.iterdir()), "the download to begin")
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert not list(tmp_path.iterdir())


def test_replies_from_a_proxy_or_a_later_server_are_understood(mock):
    sandbox = mock.sync_sandbox()
    error = {"code": "new_code", "message": "new", "cause": "caller", "retryable": True}
    mock.replies += [json_reply("Bad Gateway", 502), json_reply({"error": error}, 418)]
    mock.replies.append(json_reply({**RESULT, "new_field": 1}))
    with pytest.raises(PlatformFault, match="502"):
        sandbox.exec(["true"])
    with pytest.raises(DSecError, match="new") as caught:
        sandbox.exec(["true"])
    assert (caught.value.cause, caught.value.retryable) == ("caller", True)
    assert sandbox.exec(["true"]).ok


async def test_only_what_the_caller_set_is_sent(mock):
    mock.replies += [json_reply({"items": [SANDBOX]})] * 2
    await mock.client().run_container("image")
    await mock.client().run_container("image", ttl_running_stop=None)
    unset, never = (json.loads(request.body)["spec"] for request in mock.requests)
    assert not {"ttl_running_stop", "memory_limit_mb", "pids_limit"} & unset.keys()
    assert never["ttl_running_stop"] is None


async def test_a_stream_that_closes_without_a_result_is_a_fault():
    async def answer(request):
        if request.path.endswith("/stream"):
            stream = web.WebSocketResponse()
            await stream.prepare(request)
            await stream.send_bytes(b"\1" + bytes(8) + b"so far")
            await stream.close()
            return stream
        return web.json_response({**SANDBOX, "pid": 2})

    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        client = DSecClient(f"http://127.0.0.1:{runner.addresses[0][1]}", "token", retry_seconds=0)
        process = await (await client.attach("abc")).spawn(["sleep", "5"])
        chunks = process.output()
        assert await anext(chunks) == libdsec.OutputChunk("stdout", 0, b"so far")
        with pytest.raises(PlatformFault, match="ended before"):
            await anext(chunks)
    finally:
        await runner.cleanup()

"""Reads and downloads that are too large, or fail after they have begun."""

import asyncio
import http.client
import os

import pytest

from libdsec import InvalidRequest, PermissionDenied, QuotaExceeded, SandboxGone
from support.limits.rig import capped
from support.mock_server import chunked_reply
from support.raw_api import RawApi
from support.waiting import eventually

MIB = 1 << 20


async def test_a_read_stops_at_max_bytes(sandbox, sync_client):
    await sandbox.run_shell("truncate -s 1024G /huge; printf 12345 >/five", check=True)
    with capped(os.getpid(), holds=24), pytest.raises(QuotaExceeded, match="max_bytes") as caught:
        await sandbox.read_file("/huge", max_bytes=MIB)
    assert caught.value.cause == "sandbox"
    assert await sandbox.read_file("/five", max_bytes=5) == b"12345"
    assert await sandbox.read_file("/five", max_bytes=None) == b"12345"
    with pytest.raises(QuotaExceeded):
        sync_client.attach(sandbox.id).read_file("/five", max_bytes=4)
    with pytest.raises(InvalidRequest, match="max_bytes"):
        await sandbox.read_file("/five", max_bytes="5")


async def test_a_download_stops_at_max_bytes_and_leaves_nothing(sandbox, tmp_path):
    await sandbox.run_shell("truncate -s 1024G /huge; mkdir /d; echo 1234 | tee /d/a /d/b")
    with capped(os.getpid(), holds=24), pytest.raises(QuotaExceeded, match="max_bytes") as caught:
        await sandbox.download("/huge", tmp_path / "huge")
    assert caught.value.cause == "sandbox"
    with pytest.raises(QuotaExceeded):
        await sandbox.download("/d", tmp_path / "d", max_bytes=9)
    assert not list(tmp_path.iterdir())
    await sandbox.download("/d", tmp_path / "d", max_bytes=10)
    assert (tmp_path / "d/b").read_text() == "1234\n"


async def test_an_unreadable_file_late_in_a_tree_is_named(sandbox, tmp_path):
    await sandbox.run_shell("mkdir /d; cd /d; truncate -s 4M a b", check=True)
    last = (await sandbox.run_shell("find /d -type f | tail -1")).stdout.strip()
    await sandbox.exec(["chmod", "600", last], check=True)
    with pytest.raises(PermissionDenied, match=last):
        await sandbox.download("/d", tmp_path / "d", user="1234")
    assert not list(tmp_path.iterdir())


async def test_a_stop_in_the_middle_of_a_download_is_named(sandbox, tmp_path):
    await sandbox.run_shell("truncate -s 8G /big", check=True)
    download = asyncio.create_task(sandbox.download("/big", tmp_path / "big"))
    await eventually(lambda: list(tmp_path.iterdir()), "the download to begin")
    await sandbox.stop()
    with pytest.raises(SandboxGone, match="stopped"):
        await download
    assert not list(tmp_path.iterdir())


def test_a_read_raises_the_error_in_its_trailer(mock):
    error = b'{"code": "permission_denied", "message": "m", "cause": "sandbox", "retryable": false}'
    trailer = b'0\r\nDSec-Error: {"error": %s}\r\n\r\n' % error
    mock.replies.append(chunked_reply(b"half", finished=False) + trailer)
    with pytest.raises(PermissionDenied) as caught:
        mock.sync_sandbox().read_file("/x")
    assert caught.value.cause == "sandbox"


def test_a_client_that_takes_no_trailers_gets_no_last_chunk(server, small):
    api = RawApi(server)
    sandbox = api.create(small)
    api.shell(sandbox, "truncate -s 1G /big")
    with (
        api.begin("GET", f"{sandbox}/files?path=/big", api.auth) as connection,
        http.client.HTTPResponse(connection) as response,
    ):
        response.begin()
        assert api.call("DELETE", sandbox).status == 204
        with pytest.raises(http.client.IncompleteRead):
            response.read()


async def test_the_cli_names_an_error_in_mid_stream(cli, sandbox, tmp_path):
    deep = "/d/" + "/".join(["abcdefgh"] * 300)
    await sandbox.run_shell(f"mkdir -p {deep}; cd /d; truncate -s 1M $(seq 20)", check=True)
    done = cli("cp", f"{sandbox.id}:/d", tmp_path / "d", check=False)
    assert (done.returncode, "directories deep" in done.stderr) == (125, True), done.stderr

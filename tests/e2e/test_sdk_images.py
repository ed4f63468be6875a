"""The SDK's habits in the calls on images and snapshots."""

import asyncio
import json
import pickle
import socket
from pathlib import Path

import pytest

import libdsec.sync
from libdsec import DSecError, InvalidRequest, PlatformFault
from support.mock_server import (
    IMAGE,
    RESULT,
    SILENCE,
    HangUp,
    batch_reply,
    chunked_reply,
    json_reply,
    lines_reply,
)
from support.waiting import eventually


async def cancel(task):
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


def test_old_calls_work_with_an_older_server(mock):
    mock.replies += [lines_reply({"image": IMAGE}), json_reply(RESULT)]
    image = mock.sync_client().images.import_source("/a.tar", "made")
    assert json.loads(mock.requests[0].body) == {"source": "/a.tar", "name": "made"}
    assert (image.config.volumes, image.layers[0].shared_with) == ([], [])
    sandbox = mock.sync_sandbox()
    assert (sandbox.info().forked_from, sandbox.exec(["true"]).started_at) == (None, 0)


@pytest.mark.parametrize(
    ("refs", "images"),
    [
        ("a:1", [{"source": "docker://a:1"}]),
        (iter(["# list\n", "h:5/a\r\n", "\n"]), [{"source": "docker://h:5/a"}]),
        ({"docker://a"}, [{"source": "docker://a"}]),
        ({"n": "a"}, [{"source": "docker://a", "name": "n"}]),
        ({"n": "oci:/d"}, [{"source": "oci:/d", "name": "n"}]),
        ({"n": "./a"}, [{"source": str(Path.cwd() / "a"), "name": "n"}]),
        (
            "a n # note\n\nb\t#note",
            [{"source": "docker://a", "name": "n"}, {"source": "docker://b"}],
        ),
        (["./a.tar n"], [{"source": str(Path.cwd() / "a.tar"), "name": "n"}]),
        (['\ufeff"oci:my \\"d"\xa0n'], [{"source": f'oci:{Path.cwd()}/my "d', "name": "n"}]),
        ({"n": Path("a")}, [{"source": str(Path.cwd() / "a"), "name": "n"}]),
    ],
)
def test_refs_come_in_many_forms(mock, refs, images):
    mock.replies.append(batch_reply())
    assert not mock.sync_client().images.import_many(refs, wait=False).done
    assert json.loads(mock.requests[0].body)["images"] == images


@pytest.mark.parametrize("refs", [None, b"a", [1], [("name", "source")]])
def test_refs_of_other_types_are_refused(mock, refs):
    with pytest.raises(InvalidRequest, match="refs must be"):
        mock.sync_client().images.import_many(refs)


@pytest.mark.parametrize("line", ["a b c", "a.tar.gz a"])
def test_a_bad_line_is_named_and_nothing_starts(mock, line):
    with pytest.raises(InvalidRequest, match="line 3 of refs"):
        mock.sync_client().images.import_many(["good\n", "", line])
    assert not mock.requests


def test_a_repeated_start_of_a_batch_has_the_same_key(mock):
    mock.replies += [batch_reply(), HangUp(), batch_reply()]
    images = mock.sync_client().images
    for _ in range(2):
        images.import_many("a", wait=False)
    first, dropped, repeat = (json.loads(request.body)["key"] for request in mock.requests)
    assert first != dropped == repeat


def test_a_lone_string_is_a_list_of_one(mock):
    mock.replies.append(json_reply(IMAGE))
    mock.sync_sandbox().pack_diff("made", exclude="/tmp/*")
    assert json.loads(mock.requests[0].body)["exclude"] == ["/tmp/*"]


async def test_each_report_comes_once_through_lost_connections(mock):
    first = batch_reply(2, finished=1)
    mock.replies += [batch_reply(), HangUp(first[:-9]), HangUp(), first, HangUp()]
    mock.replies += [batch_reply(0, finished=3), batch_reply(1, finished=3)]
    seen = []
    batch = await mock.client().images.import_many(["a", "b", "c"], on_report=seen.append)
    assert [report.index for report in seen] == [2, 0, 1]
    assert [report.index for report in batch.reports] == [0, 1, 2]
    assert [request.target[-1] for request in mock.requests[1:]] == list("000112")


def test_a_server_that_never_answered_is_not_waited_for():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        client = libdsec.sync.DSecClient(f"http://127.0.0.1:{unused.getsockname()[1]}", "token")
        with pytest.raises(PlatformFault, match="cannot reach"):
            client.images.wait_batch("b1")


def test_a_batch_is_followed_through_a_restart_and_pickles(make_server, tmp_path):
    server = make_server(concurrent_imports=1)
    refs = {"absent": tmp_path / "absent"}
    for number in range(12):
        refs[f"n{number}"] = tmp_path / str(number)
        refs[f"n{number}"].mkdir()
        (refs[f"n{number}"] / "file").write_text(str(number))
    seen = []

    def restart_once(report):
        seen.append(report.index)
        if len(seen) == 1:
            server.restart()

    with server.sync_client() as client:
        batch = client.images.import_many(refs, on_report=restart_once)
    assert sorted(seen) == [report.index for report in batch.reports] == list(range(len(refs)))
    assert (batch.done, batch.failed) == (True, 1)
    copy = pickle.loads(pickle.dumps(batch))
    assert copy == batch
    assert isinstance(copy.reports[0].error, DSecError)
    assert copy.reports[0].error.cause == "caller"


@pytest.mark.parametrize(("key", "methods"), [(None, ["POST", "DELETE"]), ("k", ["POST"])])
async def test_cancelling_a_fork_cancels_it_unless_it_has_a_key(mock, key, methods):
    mock.replies += [SILENCE, json_reply({})]
    sandbox = await mock.client().attach("abc")
    call = asyncio.create_task(sandbox.fork(2, key=key))
    await eventually(lambda: mock.requests, "the fork to arrive")
    await cancel(call)
    assert [request.method for request in mock.requests] == methods
    request_id = json.loads(mock.requests[0].body).get("request_id")
    assert all(each.target == f"/v1/creates/{request_id}" for each in mock.requests[1:])


async def test_an_export_replaces_its_file_only_when_whole(mock, tmp_path):
    images, target = mock.client().images, tmp_path / "image.tar"
    target.write_bytes(b"old")
    half = chunked_reply(b"new", finished=False)
    mock.replies += [HangUp(half), half, chunked_reply(b"new")]
    with pytest.raises(PlatformFault):
        await images.export("a", target)
    call = asyncio.create_task(images.export("a", target))
    await eventually(lambda: len(mock.requests) == 2, "the export to begin")
    await cancel(call)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
    await images.export("a", target)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"new"]
    with pytest.raises(FileNotFoundError, match=r"absent/image\.tar"):
        await images.export("a", tmp_path / "absent/image.tar")


async def test_cancelling_a_build_ends_its_quiet_step(server, client, small, tmp_path):
    (tmp_path / "Dockerfile").write_text(f"FROM {small}\nRUN echo begun; sleep 600\n")
    seen = []
    call = asyncio.create_task(client.images.build(tmp_path, "never", on_progress=seen.append))
    await eventually(lambda: call.done() or any("begun" in p.output for p in seen), "the step")
    await cancel(call)
    await eventually(lambda: not server.footprint.cells(), "the step's sandbox to go")
    assert "never:latest" not in [image.name for image in await client.images.list()]


def test_the_blocking_api_forks_packs_and_tags(sync_client, small):
    sandbox = sync_client.run_container(small)
    sandbox.write_file("/note", "kept")
    (copy,) = pickle.loads(pickle.dumps(sandbox.fork()))
    assert (copy.read_file("/note"), copy.info().forked_from) == (b"kept", sandbox.id)
    packed = copy.pack_diff("sdk-packed")
    assert sync_client.images.tag("sdk-packed", "sdk-tagged").digest == packed.digest
    with pytest.raises(InvalidRequest, match="source"):
        sync_client.images.tag(None, "sdk-tagged")
    for name in ("sdk-packed", "sdk-tagged"):
        sync_client.images.remove(name)
    assert sync_client.images.gc(dry_run=True).layers_kept > 0

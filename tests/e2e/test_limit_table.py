"""Each limit of docs/limits.md at its value, just past it and far past it, under a memory cap."""

import contextlib
import http.client
import json
import math
import os
import re
import signal
import tarfile
import zlib

import pytest

from libdsec import InvalidRequest
from support.behind_api import NodeBehindApi
from support.image_archives import file
from support.limits import (  # noqa: F401
    audits,
    copies,
    fields,
    images,
    protocols,
    records,
    sandboxes,
)
from support.limits.rig import Rig, capped
from support.limits.table import CUTS, KIB, MIB, REFUSALS, path_of, row_of
from support.machines import ask, booted
from support.raw_api import RawApi
from support.registry import puller
from support.server import SMALL
from support.waiting import wait_until

SCRIPT = {"source": "code.sh", "run": ["sh", "code.sh"]}
LANGUAGES = {"sh": SCRIPT, "compiled": {**SCRIPT, "compile": SCRIPT["run"]}}


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    # Unix sockets buffer little, so what has been sent is close to what has been read.
    settings = {
        "listen": "unix",
        "docker": {"socket": str(folder / "docker.sock")},
        "e2b": {"listen": [f"unix:{folder}/e2b.sock"]},
        "fncall": {"image": SMALL, "languages": LANGUAGES},
        "network": {"endpoints": {"model": {"within": ["127.0.0.1/32:9"]}}},
        "merge_layers_under_kb": 64,
    }
    with pytest.MonkeyPatch.context() as patch:
        # The sanitizer would otherwise keep freed buffers, and they would count.
        patch.setenv("ASAN_OPTIONS", os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1")
        with puller(folder, **settings) as server:
            patch.undo()
            yield Rig(server, folder)


@pytest.fixture
def most(request):
    """The value in this test's row."""
    return row_of(request.node.name).value


def each(cases):
    slow = [pytest.mark.slow, pytest.mark.release_only, pytest.mark.timeout(900)]
    return [
        pytest.param(case, id=case.name, marks=slow if case.slow or case.fills else [])
        for case in cases
    ]


# Before `e2b_builds`, which uses up the builds of the hour.
@pytest.mark.slow
def test_the_rest_of_a_templates_log_is_dropped(rig, most):
    key, debian = {"X-API-Key": rig.server.token}, rig.server.image("debian")
    assert not rig.post("/v3/templates", {"name": "loud"}, api=rig.e2b, headers=key)
    build = "/templates/{templateID}/builds/{buildID}".format(**rig.reply.json)
    step = {"type": "RUN", "args": [f"yes {'y' * 4000} | head -c {8 * most}"]}

    def ended():
        status = json.loads(rig.e2b.call("GET", f"{build}/status", headers=key).body)
        return status["status"] != "building" and status

    with rig.capped(holds=24):
        recipe = {"fromImage": debian, "steps": [step]}
        assert not rig.post(f"/v2{build}", recipe, api=rig.e2b, headers=key)
        status = wait_until(ended, "the build to end")
    assert status["status"] == "ready", status.get("reason")
    *kept, last = (entry["message"] for entry in status["logEntries"])
    assert 0.9 * most < len("".join(kept)) <= most
    assert last == "the rest of the log is dropped"


@pytest.mark.parametrize("case", each(REFUSALS))
def test_refusal(rig, case):
    row = row_of(case.name)
    if case.at is not None:
        outcome = case.attempt(rig, row.value)
        assert re.search(case.at or "^$", outcome), outcome
    sizes = [row.value + case.step, case.far or 20 * row.value]
    holds, cpu_seconds = (256, math.inf) if case.fills else (case.holds, 2 + case.holds / 10)
    # Filling stops at the first refusal, so it gets no further.
    for size in sizes[:1] if case.fills else sizes:
        with rig.capped(holds, case.reads, cpu_seconds):
            refusal = case.attempt(rig, size)
        assert re.search(case.cause, refusal), refusal or f"{size} was accepted"
        assert refusal.startswith(row.status), refusal


@pytest.mark.parametrize("case", each(CUTS))
def test_cut(rig, case):
    most = row_of(case.name).value
    assert [case.attempt(rig, size) for size in (most, case.far)] == [most, most]


@pytest.mark.parametrize("route", fields.ROUTES)
def test_no_field_takes_an_endless_string(rig, route):
    """Separators, since code that splits a string before it measures it takes 16 times as much."""
    faults = []
    for field, method, target, body in fields.with_long_strings(rig, route):
        try:
            with rig.capped(holds=16):
                refusal = rig.send(method, target, body)
            assert re.match(r"4\d\d ", refusal), refusal or "accepted"
            assert len(refusal) < 2000, "the refusal repeats it"
        except AssertionError as error:
            faults.append(f"{field}: {str(error)[:300]}")
    assert not faults, "\n".join(faults)


def test_a_file_that_states_no_size_is_not_read_for_ever(rig, most):
    # An exec ends the page map of the process as it was.
    has_started = "until grep -q ^/bin/sleep /proc/$!/cmdline; do :; done"
    script = f"/bin/sleep 900 >/dev/null 2>&1 & {has_started}; echo $!"
    pid = rig.api.shell(rig.sandbox, script).strip()
    endless = f"?path=/proc/{pid}/pagemap"
    with rig.capped(holds=24):
        with pytest.raises(http.client.IncompleteRead) as cut:
            rig.api.call("GET", f"{rig.sandbox}/files{endless}")
        refusal = rig.send("GET", f"{rig.sandbox}/archive{endless}")
    assert most - MIB <= len(cut.value.partial) <= most
    assert re.match("4.*too large", refusal), refusal


LINKED = """
import os
for name in ["/t", *["d" * 250] * 200]:
    os.mkdir(name)
    os.chdir(name)
for number in range(1400):
    with open(f"{number:04}a", "w") as first:
        first.write("x")
    os.link(f"{number:04}a", f"{number:04}b")
"""


@pytest.mark.slow
def test_hard_links_past_the_room_for_names_become_copies(rig):
    with rig.another_sandbox(container_image=rig.server.image("debian")) as sandbox:
        rig.api.shell(sandbox, f"python3 -c '{LINKED}'")
        head = ("GET", f"{sandbox}/archive?path=/t", rig.api.auth)
        with rig.capped(holds=24, cpu_seconds=10), rig.api.begin(*head) as connection:
            response = http.client.HTTPResponse(connection)
            response.begin()
            with response, tarfile.open(fileobj=response, mode="r|", bufsize=64 << 10) as tar:
                files = [each for each in tar if not each.isdir()]
    names = sum(len(each.linkname) for each in files)
    assert 63 * MIB < names <= 64 * MIB
    assert len(files) == 2800
    assert {each.size for each in files if not each.islnk()} == {1}


@pytest.mark.slow
@pytest.mark.release_only
def test_a_huge_git_object_leaves_its_repository_unchecked(rig, most):
    packer = zlib.compressobj()
    # After a full flush a block stands alone, and so can be repeated.
    start, block = (
        packer.compress(part) + packer.flush(zlib.Z_FULL_FLUSH)
        for part in (b"commit %d\0" % (most + MIB), bytes(MIB))
    )
    assert not rig.build(
        f"FROM {rig.image}\nCOPY git /repo/.git\nWORKDIR /repo",
        file("git/HEAD", b"ref: refs/heads/main\n"),
        file("git/refs/heads/main", b"a" * 40 + b"\n"),
        file(f"git/objects/aa/{'a' * 38}", start + block * (most // MIB + 1) + packer.flush()),
    )
    with rig.capped(holds=24):
        assert not rig.post("/v1/audits", {"image": "built"})
    assert re.search(b"git_unchecked.*larger than 1 GiB", rig.reply.body), rig.reply.body


THREADS = """
import _thread, os, time
_thread.stack_size(64 << 10)
try:
    for started in range(9000):
        _thread.start_new_thread(time.sleep, (900,))
except RuntimeError:
    print(f"started {started}", flush=True)
os._exit(0)
"""


@pytest.mark.slow
def test_a_run_starts_only_so_many_processes(rig, most):
    """Threads count as processes do, and cost less."""
    dockerfile = f"FROM {rig.server.image('debian')}\nCOPY t.py /\nRUN python3 /t.py"
    with rig.capped(holds=24):
        assert not rig.build(dockerfile, file("t.py", THREADS.encode()))
    (started,) = re.findall(rb"started (\d+)", rig.reply.body)
    assert most - 16 < int(started) < most


@pytest.mark.slow
@pytest.mark.release_only
def test_a_console_keeps_the_end_of_its_output(rig, most):
    with rig.server.sync_client().run_fullvm(rig.server.disk("grub")) as machine:
        booted(machine)
        # Without the screen, which scrolls slowly.
        ask(machine, f"terminal_output serial; x=aaaaaaaa; {'x=$x$x$x$x; ' * 5}")
        with rig.capped(holds=24):
            for _ in range(most // (64 << 10) + 1):
                ask(machine, "echo $x $x $x $x $x $x $x $x")
            ask(machine, "echo last")
            kept = machine.read_console()
    assert len(kept.data) == most < kept.end
    assert "booted by" not in kept.text
    assert kept.text.endswith("last\n\rgrub> ")


@pytest.mark.slow
@pytest.mark.microvm
def test_a_microvm_takes_fewer_layers_as_disks(make_server, tmp_path, most):
    server = make_server(vm={"layer_device": "blk"}, merge_layers_under_kb=64)
    with server.sync_client() as client:
        for name, count in ("most", most), ("past", most + 1):
            client.images.import_source(images.layered(tmp_path / name, count), name)
        refusal = pytest.raises(InvalidRequest, match=f"the limit for a microVM is {most}")
        with capped(server.pid, holds=24), refusal:
            client.run_microvm("past")
        client.run_microvm("most").exec(["test", "-f", "/f0", "-a", "-b", "/dev/vdd"], check=True)


@pytest.mark.slow
def test_a_cluster_bounds_the_spec_times_the_count(most):
    with contextlib.closing(NodeBehindApi()) as node:
        api = RawApi(node.start())
        spec = {"container_image": "absent", "labels": {"a": "v" * 4 * KIB}}
        with capped(node.api_pid, holds=24):
            reply = api.call("POST", "/v1/sandboxes", {"spec": spec, "count": most // (4 * KIB)})
    assert f"times the count, is too large; the limit is {most} bytes" in reply.refusal(413)


def filesystem(rig, method, **message):
    return rig.envd(f"/filesystem.Filesystem/{method}", message, "application/json")


def add_files(rig, folder, first, last):
    script = f"mkdir -p {folder} && cd {folder} && for n in $(seq {first} {last}); do : >$n; done"
    rig.api.shell(rig.e2b_sandbox, script)


@pytest.mark.slow
def test_a_listing_for_e2b_is_bounded(rig, most):
    """A path counts twice."""
    folder = "/listed" + path_of(3990)
    count = most // (2 * len(folder))
    add_files(rig, folder, 1, count * 9 // 10)
    assert not filesystem(rig, "ListDir", path=folder)
    assert len(rig.reply.json["entries"]) == count * 9 // 10
    add_files(rig, folder, count * 9 // 10, count + 1)
    with rig.capped(holds=64):
        assert "too much to list" in filesystem(rig, "ListDir", path=folder)


def test_a_watcher_ends_when_too_much_is_unread(rig, most):
    folder = "/watched" + path_of(3900)
    count = most // len(folder)
    add_files(rig, folder, 0, 0)
    assert not filesystem(rig, "CreateWatcher", path="/watched", recursive=True)
    watcher = rig.reply.json["watcherId"]
    add_files(rig, folder, 1, count - 10)
    assert not filesystem(rig, "GetWatcherEvents", watcherId=watcher)
    assert len(rig.reply.json["events"]) == count - 10
    with rig.capped(holds=24):
        add_files(rig, folder, count, 2 * count + 10)
        refusal = filesystem(rig, "GetWatcherEvents", watcherId=watcher)
    assert "too many changes have gone unread" in refusal
    assert "the watcher has ended" in filesystem(rig, "GetWatcherEvents", watcherId=watcher)


@pytest.mark.slow
def test_a_watcher_on_its_way_out_has_ended(rig):
    """It is held between the loss of its input and its exit."""
    assert not filesystem(rig, "CreateWatcher", path="/")
    watcher = rig.reply.json["watcherId"]
    process = f"{rig.e2b_sandbox}/processes/{watcher}"
    assert not rig.post(f"{process}/signal", {"signal": signal.SIGSTOP})
    assert not rig.post(f"{process}/stdin?close=true", b"")
    assert "the watcher has ended" in filesystem(rig, "GetWatcherEvents", watcherId=watcher)
    assert not filesystem(rig, "RemoveWatcher", watcherId=watcher)


def test_a_poll_of_a_watcher_is_bounded(rig, most):
    """The watcher's own lines are short, and each entry has the whole path."""
    folder = "/polled" + path_of(3900)
    count = most // len(folder)
    add_files(rig, folder, 0, 0)
    assert not filesystem(rig, "CreateWatcher", path=folder, includeEntry=True)
    watcher = rig.reply.json["watcherId"]
    add_files(rig, folder, 1, count * 8 // 10)
    assert not filesystem(rig, "GetWatcherEvents", watcherId=watcher)
    assert len(rig.reply.json["events"]) == count * 8 // 10
    add_files(rig, folder, count, 6 * count)
    with rig.capped(holds=128, cpu_seconds=20):
        assert "the events are too many" in filesystem(rig, "GetWatcherEvents", watcherId=watcher)


def test_only_so_many_signed_urls_are_searched_for_at_once(rig, most):
    request = b"GET /files?path=/a&signature=v1_wrong HTTP/1.1\r\nHost: x\r\n\r\n"

    def statuses(count):
        """The server is held still while they are sent, so that it meets them all together."""
        with contextlib.ExitStack() as stack:
            connections = [stack.enter_context(rig.e2b.connect()) for _ in range(count)]
            os.kill(rig.server.pid, signal.SIGSTOP)
            try:
                for connection in connections:
                    connection.sendall(request)
            finally:
                os.kill(rig.server.pid, signal.SIGCONT)
            return {RawApi.reply_on(connection).status for connection in connections}

    assert statuses(most) == {401}
    with rig.capped(holds=48, cpu_seconds=10):
        assert any(statuses(8 * most) == {401, 503} for _ in range(20))
    assert statuses(1) == {401}

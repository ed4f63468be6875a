"""What the node itself sees of a sandbox. The gateway's and the grader's are tested with those."""

import pickle
import time

import pytest

from libdsec import DSecError, InvalidRequest, NotFound, Sandbox


def kinds(events):
    return [event.kind for event in events]


async def test_honest_work_and_failed_commands_leave_no_events(sandbox):
    await sandbox.run_shell("echo fine >/file; false")
    await sandbox.exec(["nosuchtool"])
    await sandbox.exec(["sh", "-c", "kill -9 $$"])
    with pytest.raises(NotFound):
        await sandbox.read_file("/absent")
    with pytest.raises(DSecError):
        await sandbox.connect(8000)
    events = await sandbox.events()
    assert (events, events.counts, events.not_stored) == ([], {}, 0)
    assert events.counts["wrecked"] == 0


@pytest.mark.core
async def test_limits_are_recorded_in_order(client, small):
    began = time.time()
    box = await client.run_container(small, memory_limit_mb=32, pids_limit=8, disk_limit_mb=16)
    await box.exec(["tail", "/dev/zero"])
    await box.exec(["sleep", "300"], timeout=0.1)
    await box.exec(["sh", "-c", "cat /dev/zero >/full"])
    await box.exec(["sh", "-c", "for i in 1 2 3 4 5 6 7 8 9; do sleep 300 & done"])

    events = await box.events()
    assert kinds(events) == ["memory_limit", "timed_out", "disk_limit", "pids_limit"]
    assert [event.number for event in events] == [1, 2, 3, 4]
    assert began <= events[0].time <= events[-1].time <= time.time()
    assert events[1].subject == "sleep 300"
    later = await box.events(after=3)
    assert (kinds(later), later.counts) == (["pids_limit"], events.counts)


async def test_endless_output_is_capped_and_recorded(client, small):
    for timeout in (0.2, 2, 20):  # A busy machine spends it before the program has run.
        sandbox = await client.run_container(small)
        result = await sandbox.exec(["yes"], timeout=timeout, max_output_bytes=1000)
        if result.stdout_size:
            break
    assert len(result.stdout_bytes) <= 1000 < result.stdout_size
    events = await sandbox.events()
    assert kinds(events) == ["output_limit", "timed_out"]
    assert str(result.stdout_size) in events[0].detail


async def test_a_limit_met_in_the_background_is_seen_when_the_sandbox_ends(client, small):
    box = await client.run_container(small, memory_limit_mb=32)
    await (await box.spawn(["tail", "/dev/zero"])).wait()
    await box.stop()
    assert (await box.events()).counts == {"memory_limit": 1}


async def test_repeats_are_counted_and_not_stored(sandbox):
    for _ in range(10):
        await sandbox.run_shell("echo too long", max_output_bytes=2)
    events = pickle.loads(pickle.dumps(await sandbox.events()))
    assert (len(events), events.counts["output_limit"], events.not_stored) == (3, 10, 7)


async def test_a_sandbox_that_wrecks_itself_is_blamed_and_not_the_platform(sandbox):
    await sandbox.exec(["sh", "-c", "rm -rf /* 2>/dev/null; true"])
    with pytest.raises(DSecError) as caught:
        await sandbox.run_shell("echo hello")
    assert caught.value.cause == "sandbox"
    (event,) = await sandbox.events()
    assert (event.kind, event.detail) == ("wrecked", str(caught.value))


def test_events_outlive_the_server_and_the_sandbox_and_are_not_forked(make_server):
    server = make_server()
    box = server.sync_client().run_container(server.image("small"))
    box.exec(["sleep", "300"], timeout=0.1)
    before = box.events()
    assert kinds(before) == ["timed_out"]
    assert box.fork()[0].events() == []
    server.restart()
    box = server.sync_client().attach(box.id)
    box.stop()
    assert box.events() == before


async def test_bad_requests_are_refused(client, sandbox):
    with pytest.raises(NotFound):
        await Sandbox(client._transport, "0" * 32).events()
    with pytest.raises(InvalidRequest, match="after"):
        await sandbox.events(after=-1)

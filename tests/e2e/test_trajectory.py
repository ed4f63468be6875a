"""A sandbox's steps, keys and annotations, in life and afterwards."""

import asyncio
import json
import os
import pickle

import pytest

from libdsec import InvalidRequest, NotFound, QuotaExceeded, SandboxGone
from support.footprint import resident_bytes
from support.limits.rig import capped
from support.waiting import eventually

COUNT = ["sh", "-c", "echo ran >>/runs; wc -l </runs"]


@pytest.mark.core
async def test_every_step_is_recorded_in_order_and_outlasts_the_sandbox(client, sandbox, tmp_path):
    (tmp_path / "uploaded").write_text("in a tar")
    await sandbox.write_file("/f", b"\xff binary")
    first = await sandbox.run_shell("cat /f; echo oops >&2; (exit 3)", key="first")
    await sandbox.upload(tmp_path, "/tree")
    await sandbox.move("/f", "/g")
    with pytest.raises(NotFound):
        await sandbox.remove("/f")
    process = await sandbox.spawn(["cat"], open_stdin=True)
    await process.write("fed")
    await process.close_stdin()
    assert await process.wait() == await process.wait()
    await sandbox.read_file("/g")
    await sandbox.stop()

    steps = await (await client.attach(sandbox.id)).trajectory()
    kinds = "write_file run upload move remove spawn feed feed wait"
    assert [(step.number, step.kind) for step in steps] == list(enumerate(kinds.split(), 1))
    write, run, upload, _, remove, spawn, feed, _, wait = steps
    assert (write.path, write.content) == ("/f", b"\xff binary")
    assert (run.key, run.result) == ("first", first)
    assert b"in a tar" in upload.content and isinstance(remove.error, NotFound)
    assert (spawn.command, feed.content, wait.result.stdout) == (["cat"], b"fed", "fed")
    assert spawn.process == wait.process == process.id
    assert steps.sandbox.end_reason == "stopped" and steps.sandbox.image_digests
    assert await sandbox.trajectory(after=8) == [wait]
    assert (await sandbox.trajectory(content=False))[0].content == b""
    assert pickle.loads(pickle.dumps(steps)).sandbox == steps.sandbox


async def test_a_step_shows_while_it_runs_and_ends_with_its_sandbox(sandbox):
    call = asyncio.create_task(sandbox.exec(["sleep", "900"]))
    (step,) = await eventually(sandbox.trajectory, "the step")
    assert (step.command, step.ended_at, step.result) == (["sleep", "900"], None, None)
    await sandbox.stop()
    with pytest.raises(SandboxGone):
        await call
    assert (await sandbox.trajectory())[0].error.reason == "stopped"


async def test_a_trajectory_has_the_network_rules_that_its_sandbox_began_with(client, small):
    sandbox = await client.run_container(small, network_rules={"model": True})
    await sandbox.set_network({})
    steps = await sandbox.trajectory()
    assert steps.sandbox.spec["network_rules"] == {"model": True}
    assert steps[0].record["network"]["services"] == {}


async def test_a_streamed_process_has_its_output_recorded(sandbox):
    process = await sandbox.spawn(["echo", "streamed"])
    assert [chunk.data async for chunk in process.output()] == [b"streamed\n"]
    assert (await sandbox.trajectory())[-1].result.stdout == "streamed\n"


async def test_a_key_gives_one_run_and_one_step_even_after_the_end(sandbox):
    results = await asyncio.gather(*(sandbox.exec(COUNT, key="k") for _ in range(16)))
    await sandbox.exec(["true"])  # With this the guest lets go of the result.
    await sandbox.pause()
    results.append(await sandbox.exec(COUNT, key="k"))
    assert (await sandbox.info()).state == "paused"
    assert await sandbox.read_file("/runs") == b"ran\n"
    await sandbox.stop()
    results.append(await sandbox.exec(COUNT, key="k"))
    assert set(results) == {results[0]} and len(await sandbox.trajectory()) == 2
    with pytest.raises(InvalidRequest, match="other arguments"):
        await sandbox.exec(["false"], key="k")
    with pytest.raises(SandboxGone):
        await sandbox.exec(COUNT, key="new")


async def test_the_guest_does_not_hoard_what_is_recorded(server, sandbox):
    (guest,) = server.footprint.guests()
    big = ["head", "-c", str(2**20), "/dev/zero"]
    for _ in range(4):
        await sandbox.exec(big)
    before = resident_bytes(guest)
    for _ in range(20):
        await sandbox.exec(big)
    if "DSEC_TEST_SANITIZED" not in os.environ:  # Its allocator holds on to freed memory.
        assert resident_bytes(guest) - before < 8 * 2**20
    steps = await sandbox.trajectory()  # More than one page.
    assert [len(step.result.stdout_bytes) for step in steps] == [2**20] * 24


async def test_with_recording_off_keys_still_hold(client, small):
    sandbox = await client.run_container(small, record_trajectory=False)
    assert await sandbox.exec(COUNT, key="k") == await sandbox.exec(COUNT, key="k")
    process = await sandbox.spawn(["echo", "kept"])
    await process.wait()
    for _ in range(10):
        await sandbox.exec(["head", "-c", str(4 << 20), "/dev/zero"])
    assert (await process.wait()).stdout == "kept\n"
    await sandbox.annotate("kept", 1)
    assert (await sandbox.trajectory(), await sandbox.annotations()) == ([], {"kept": 1})


async def test_a_grade_is_recorded_with_its_patch_and_output(client, small):
    sandbox = await client.run_container(small, workdir="/app")
    await sandbox.write_file("/app/solution.py", "old\n")
    await sandbox.set_baseline()
    await sandbox.run_shell("echo new >solution.py; echo cheat >conftest.py")
    graded = await sandbox.grade("cat solution.py; exit 1")
    await sandbox.stop()
    step = (await sandbox.trajectory())[-1]
    assert (step.kind, step.graded, step.result.stdout) == ("grade", graded, "new\n")
    assert b"-old\n+new\n" in step.patch and b"conftest" not in step.patch


async def test_annotations(client, sandbox):
    talk = [{"role": "user", "content": "naïve \0 \n"}, {"reward": 0.1, "big": 2**70}]
    await sandbox.annotate("talk", [])
    await sandbox.annotate("talk", talk)
    await sandbox.stop()
    await sandbox.annotate("a/../b c", None)
    assert await (await client.attach(sandbox.id)).annotations() == {"talk": talk, "a/../b c": None}
    for name, value in (("", 1), ("x" * 257, 1), ("nan", float("nan")), ("set", {1})):
        with pytest.raises(InvalidRequest):
            await sandbox.annotate(name, value)
    with pytest.raises(QuotaExceeded, match="64 MiB"):
        await sandbox.annotate("huge", "x" * 2**26)
    assert len(await sandbox.annotations()) == 2


@pytest.mark.parametrize("id", ["0" * 32, "../admin.token"])
async def test_an_unknown_sandbox_has_no_history(client, id):
    with pytest.raises(NotFound):
        await client.attach(id)


async def test_limits_abridge_a_log_and_remove_the_oldest_ended_ones(make_server):
    server = make_server(trajectory_limit_mb=1, trajectory_store_mb=2)
    client, image = server.client(), server.image("small")
    live, old, *newer = await client.run_many(image, 4)
    for sandbox in (live, old):
        await sandbox.annotate("note", 1)
        await sandbox.write_file("/fits", bytes(900_000))
    with capped(server.pid, holds=24):
        await live.write_file("/too-much", bytes(900_000))
        whole = await live.exec(["cat", "/fits"])
    fits, too_much, run = await live.trajectory()
    assert (len(fits.content), too_much.content, too_much.abridged) == (900_000, b"", True)
    assert len(whole.stdout) == run.result.stdout_size == 900_000
    assert run.abridged and run.result.truncated and len(run.result.stdout) == 2048

    await old.stop()
    await asyncio.sleep(1.1)
    for sandbox in newer:
        await sandbox.write_file("/fits", bytes(900_000))
    await eventually(lambda: not (server.state_dir / "trajectories" / old.id).exists(), "pruning")
    assert (await old.trajectory(), await old.annotations()) == ([], {})
    assert (len(await live.trajectory()), await live.annotations()) == (3, {"note": 1})


async def test_export_is_what_the_cli_prints(cli, sandbox, tmp_path):
    await sandbox.run_shell("printf '\\377'")
    (await sandbox.trajectory()).export(tmp_path / "steps.jsonl")

    def records(text):
        """The CLI's parser may be out in a number's last digit."""
        return [json.loads(line, parse_float=lambda _: "a time") for line in text.splitlines()]

    exported = records((tmp_path / "steps.jsonl").read_text())
    assert exported == records(cli("logs", sandbox.id, "--json").stdout)
    assert exported[0]["sandbox"]["id"] == sandbox.id
    assert exported[1]["result"]["stdout_base64"] == "/w=="

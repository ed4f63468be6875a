"""Background processes, their streams, and the entrypoint."""

import asyncio
import contextlib
import signal

import pytest

from libdsec import DSecError, NotFound, Overloaded, SandboxGone
from support.image_archives import oci_layout
from support.inside import read_until, sleepers, until_sleepers
from support.server import IMAGES
from support.waiting import widening


async def collect(chunks):
    streams = {"stdout": b"", "stderr": b""}
    async for chunk in chunks:
        streams[chunk.stream] += chunk.data
    return streams["stdout"], streams["stderr"]


@pytest.mark.core
async def test_a_process_is_listed_fed_and_rejoined_by_another_client(server, sandbox):
    argv = ["sh", "-c", "echo $$; cat; exit 4"]
    async with server.client() as first:
        started = await (await first.attach(sandbox.id)).spawn(argv, stdin="a", open_stdin=True)
    (info,) = await sandbox.processes()
    assert (info.id, info.argv, info.running, info.terminal) == (started.id, argv, True, False)

    process = await sandbox.process(info.id)
    await process.write(b"b\xff")
    await process.close_stdin()
    result = await process.wait()
    assert (result.exit_code, result.stdout_bytes) == (4, b"%d\nab\xff" % process.pid)
    assert await process.wait() == result
    info = await process.info()
    assert (info.running, info.outcome, info.exit_code) == (False, "exited", 4)


async def test_an_unknown_process(sandbox):
    with pytest.raises(NotFound, match="nosuch"):
        await sandbox.process("nosuch")


async def test_stdin_is_closed_unless_asked_for(sandbox):
    process = await sandbox.spawn(["cat"])
    assert (await process.wait()).ok
    with pytest.raises(DSecError) as caught:
        await process.write("late")
    assert caught.value.cause != "platform"


async def test_a_large_input_waits_for_its_reader(sandbox):
    process = await sandbox.spawn(["sh", "-c", "sleep 0.2; wc -c"], open_stdin=True)
    await process.write(bytes(8 << 20))
    await process.close_stdin()
    assert int((await process.wait()).stdout) == 8 << 20


@pytest.mark.core
async def test_a_signal_reaches_the_group(sandbox):
    process = await sandbox.spawn(["sh", "-c", "trap 'exit 9' USR1; sleep 500 & sleep 500"])
    await until_sleepers(sandbox, 500, 2)
    await process.signal(signal.SIGUSR1)
    assert (await process.wait()).exit_code == 9
    await until_sleepers(sandbox, 500, 0)


@pytest.mark.core
async def test_kill_ends_the_tree(sandbox):
    process = await sandbox.spawn(["sh", "-c", "(setsid sleep 501 &); sleep 501"])
    await until_sleepers(sandbox, 501, 2)
    await process.kill()
    result = await process.wait()
    assert (result.outcome, result.signal) == ("signaled", 9)
    assert await sleepers(sandbox, 501) == 0
    await process.kill()


async def test_cancelling_a_wait_leaves_the_process(sandbox):
    process = await sandbox.spawn(["sleep", "502"])
    with pytest.raises(asyncio.TimeoutError):
        await asyncio.wait_for(process.wait(), 0.1)
    assert (await process.info()).running


async def test_a_key_spawns_once(sandbox):
    first, second = [await sandbox.spawn(["sleep", "503"], key="k") for _ in range(2)]
    assert (first.id, len(await sandbox.processes())) == (second.id, 1)


@pytest.mark.core
async def test_output_streams_as_it_comes_and_resumes_by_offset(sandbox):
    script = "echo one; read line; echo two; echo oops >&2"
    process = await sandbox.spawn(["sh", "-c", script], open_stdin=True)
    async with contextlib.aclosing(process.output()) as chunks:
        assert await read_until(chunks, b"\n") == b"one\n"
    await process.write("\n")
    assert await collect(process.output(stdout_offset=4)) == (b"two\n", b"oops\n")
    assert await collect(process.output(stderr_offset=2)) == (b"one\ntwo\n", b"ps\n")


async def test_two_followers_each_get_everything(sandbox):
    process = await sandbox.spawn(["sh", "-c", "sleep 0.1; seq 1000"])
    expected = "".join(f"{n}\n" for n in range(1, 1001)).encode(), b""
    streams = await asyncio.gather(collect(process.output()), collect(process.output()))
    assert streams == [expected, expected]


async def test_dropped_output_shows_in_the_offsets(sandbox):
    size = 32 << 20
    process = await sandbox.spawn(["head", "-c", str(size), "/dev/zero"])
    assert (await process.wait()).truncated
    chunks = [chunk async for chunk in process.output()]
    assert sum(len(chunk.data) for chunk in chunks) < size
    assert chunks[-1].offset + len(chunks[-1].data) == size


async def test_a_lossless_process_waits_for_its_reader(sandbox):
    process = await sandbox.spawn(["head", "-c", str(32 << 20), "/dev/zero"], lossless=True)
    await asyncio.sleep(0.3)
    assert (await process.info()).running
    position = 0
    async for chunk in process.output():
        assert chunk.offset == position
        position += len(chunk.data)
    assert position == 32 << 20


async def test_a_stop_reaches_followers_and_waiters_as_an_error(sandbox):
    process = await sandbox.spawn(["sh", "-c", "echo up; sleep 504"])
    waiter = asyncio.create_task(process.wait())
    chunks = process.output()
    await read_until(chunks, b"up")
    await sandbox.stop()
    for call in (anext(chunks), waiter, anext(process.output())):
        with pytest.raises(SandboxGone):
            await call


@pytest.mark.core
async def test_a_create_waits_for_the_entrypoint_to_be_ready(client, small):
    main = ["sh", "-c", "sleep 0.3; echo $A >/up; mv /up /ready; sleep 600"]
    sandbox = await client.run_container(
        small, entrypoint=main, ready_command=["test", "-e", "/ready"], env={"A": "1"}
    )
    assert await sandbox.read_file("/ready") == b"1\n"
    assert [(info.id, info.argv) for info in await sandbox.processes()] == [("main", main)]


async def test_a_ready_check_that_never_passes_leaves_nothing(client, small):
    for timeout in widening(0.4, "the sandbox to start"):
        with pytest.raises(DSecError) as caught:
            await client.run_container(small, ready_command="echo not yet; false", timeout=timeout)
        if not isinstance(caught.value, Overloaded):
            break
    assert "ready" in str(caught.value) and caught.value.cause != "platform"
    assert await client.list() == []


async def test_the_images_entrypoint_runs_only_on_request(client, small, tmp_path):
    config = {"Entrypoint": ["echo", "from"], "Cmd": ["the image"]}
    layout = oci_layout(tmp_path / "layout", [IMAGES / f"{small}.tar"], **config)
    await client.images.import_source(f"oci:{layout}", "greeter")
    quiet = await client.run_container("greeter")
    started = await client.run_container("greeter", entrypoint=True)
    await client.images.remove("greeter")
    assert await quiet.processes() == []
    assert (await (await started.process("main")).wait()).stdout == "from the image\n"
    assert (await started.exec(["true"])).ok

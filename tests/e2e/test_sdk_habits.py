"""The SDK in the ways that trainers use it: pickled, forked, threaded, cancelled and crowded."""

import asyncio
import pickle
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

import libdsec
import libdsec.sync
from libdsec import CommandFailed, DSecClient, PermissionDenied, PlatformFault, SandboxGone
from support.inside import sleepers, until_sleepers
from support.waiting import eventually


def python(script, *arguments):
    """The option makes an unclosed socket or session visible."""
    return [sys.executable, "-Walways", "-c", textwrap.dedent(script), *arguments]


def run_quietly(server, script, *arguments):
    done = subprocess.run(
        python(script, *arguments), env=server.env, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")


def copy(value):
    return pickle.loads(pickle.dumps(value))


async def test_everything_pickles(client, sandbox):
    assert await copy(client).list() == [sandbox]
    result = await copy(sandbox).run_shell("printf '\\377'; false")
    assert copy(result) == result
    assert (await copy(await sandbox.spawn(["true"])).wait()).ok
    args = libdsec.DSecContainerRunArgs("base", env={"A": "1"})
    assert copy(args) == args

    with pytest.raises(CommandFailed) as failed:
        await sandbox.exec(["false"], check=True)
    assert copy(failed.value).result == failed.value.result
    await sandbox.stop()
    with pytest.raises(SandboxGone) as gone:
        await sandbox.exec(["true"])
    again = copy(gone.value)
    assert (type(again), str(again), vars(again)) == (
        SandboxGone,
        str(gone.value),
        vars(gone.value),
    )


def test_the_blocking_api_has_the_same_names():
    assert libdsec.sync.__all__ == libdsec.__all__
    for name in libdsec.__all__:
        faces = (getattr(module, name) for module in (libdsec, libdsec.sync))
        plain, blocking = ({n for n in dir(face) if not n.startswith("_")} for face in faces)
        assert plain == blocking - ({"id", "pid", "name"} - plain), name


def test_the_blocking_api(sync_client, small, tmp_path):
    with copy(sync_client).run_container(small) as sandbox:
        assert sync_client.list() == [copy(sandbox)]
        sandbox.write_file("/data/a", "text")
        sandbox.download("/data", tmp_path / "data")
        sandbox.upload(tmp_path / "data", "/again")
        assert sandbox.run_shell("cat /again/a").stdout == "text"
        process = sandbox.spawn(["cat"], open_stdin=True)
        process.write("fed")
        assert next(process.output()).data == b"fed"
        process.close_stdin()
        assert [chunk.data for chunk in sandbox.process(process.id).output()] == [b"fed"]
        assert process.wait().ok
    assert sandbox.info().end_reason == "stopped"


async def test_a_blocking_call_works_inside_an_event_loop(sync_client, sandbox):
    assert sync_client.attach(sandbox.id).exec(["true"]).ok


async def test_a_sandbox_is_stopped_when_its_block_raises(client, small):
    with pytest.raises(ZeroDivisionError):
        async with await client.run_container(small):
            raise ZeroDivisionError
    assert await client.list() == []


async def test_a_client_opens_lazily_and_finds_the_local_server(
    server, mock, monkeypatch, tmp_path
):
    monkeypatch.delenv("DSEC_URL", raising=False)
    monkeypatch.delenv("DSEC_TOKEN", raising=False)
    monkeypatch.setenv("DSEC_STATE_DIR", str(tmp_path / "state"))
    client = DSecClient()
    with pytest.raises(PlatformFault, match="dsec serve"):
        await client.status()
    (tmp_path / "state").symlink_to(server.state_dir)
    async with client:
        assert (await client.status()).sandboxes == 0

    with pytest.raises(PermissionDenied, match="DSEC_TOKEN"):
        await DSecClient(mock.url).status()
    assert not mock.connections, "the local token went to another server"


async def test_proxy_variables_are_ignored(server, sandbox, mock, monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "ws_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, mock.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    async with server.client() as client:
        process = await (await client.attach(sandbox.id)).spawn(["echo", "hi"])
        assert [chunk.data async for chunk in process.output()] == [b"hi\n"]
    assert not mock.connections


async def test_a_unix_url(make_server):
    server = make_server(listen="unix")
    assert server.url.startswith("unix:")
    sandbox = await server.client().run_container(server.image("small"))
    process = await sandbox.spawn(["echo", "hi"])
    assert [chunk.data async for chunk in process.output()] == [b"hi\n"]
    assert all(r.ok for r in await asyncio.gather(*(sandbox.exec(["true"]) for _ in range(50))))


def test_one_client_in_many_threads_and_loops(server, small):
    client = server.client()
    sandbox = asyncio.run(client.run_container(small))

    def echo(number):
        return asyncio.run(sandbox.exec(["echo", str(number)])).stdout

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(echo, range(64))) == [f"{number}\n" for number in range(64)]
    asyncio.run(client.close())


def test_a_forked_child_shares_no_socket_and_nothing_complains_at_exit(server, small):
    script = """
        import asyncio, contextlib, os, sys
        from libdsec import DSecClient

        def sockets():
            for number in os.listdir("/proc/self/fd"):
                with contextlib.suppress(OSError):
                    if (target := os.readlink(f"/proc/self/fd/{number}")).startswith("socket"):
                        yield target

        async def echo(text):
            for _ in range(30):
                assert (await sandbox.exec(["echo", text])).stdout.strip() == text
            process = await sandbox.spawn(["echo", text])
            assert [chunk async for chunk in process.output()]

        sandbox = asyncio.run(DSecClient().run_container(sys.argv[1]))
        parents = set(sockets())
        assert parents
        if (child := os.fork()) == 0:
            assert not parents & set(sockets())
            asyncio.run(echo("child"))
            sys.exit()
        asyncio.run(echo("parent"))
        assert os.waitpid(child, 0)[1] == 0
    """
    run_quietly(server, script, small)


@pytest.mark.release_only
def test_2048_long_calls_starve_no_short_one(server, small):
    script = """
        import asyncio, os, resource, sys
        from libdsec import DSecClient

        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))

        async def main():
            sandbox = await DSecClient().run_container(sys.argv[1])
            gate = await sandbox.spawn(["cat"], open_stdin=True)
            calls = [asyncio.create_task(gate.wait()) for _ in range(2048)]
            while len(os.listdir("/proc/self/fd")) < 2048:
                assert not any(call.done() for call in calls)
                await asyncio.sleep(0.01)
            assert (await sandbox.exec(["true"])).ok
            assert not any(call.done() for call in calls)
            await gate.close_stdin()
            assert all(result.ok for result in await asyncio.gather(*calls))

        asyncio.run(main())
    """
    run_quietly(server, script, small)


async def cancel(call):
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call


@pytest.mark.core
async def test_cancelling_a_call_kills_its_command(sandbox):
    await sandbox.run_shell("kept=yes")
    script = "setsid sleep 701 & sleep 701; touch /after"
    for start in (sandbox.exec(["sh", "-c", script]), sandbox.run_shell(script)):
        call = asyncio.create_task(start)
        await until_sleepers(sandbox, 701, 2)
        await cancel(call)
        await until_sleepers(sandbox, 701, 0)
    assert (await sandbox.run_shell("test ! -e /after && echo $kept")).stdout == "yes\n"


async def test_a_cancellation_may_overtake_its_call(client, sandbox, small):
    for turns in range(1, 12):
        starts = (
            sandbox.exec(["sleep", "702"]),
            client.run_container(small, ready_command="false"),
        )
        calls = [asyncio.create_task(start) for start in starts]
        for _ in range(turns):
            await asyncio.sleep(0)
        await asyncio.gather(*map(cancel, calls))
    await until_sleepers(sandbox, 702, 0)

    async def only_the_first():
        return (await client.status()).sandboxes == 1

    await eventually(only_the_first, "the cancelled sandboxes to go")


async def test_cancelling_a_create_removes_the_half_made_sandbox(server, client, small):
    call = asyncio.create_task(client.run_many(small, 2, ready_command="sleep 600"))
    await eventually(lambda: len(server.footprint.guests()) == 2, "the sandboxes to start")
    await cancel(call)
    await eventually(lambda: not server.footprint.cells(), "the sandboxes to go")
    assert await client.list() == []


async def test_a_call_with_a_key_outlives_its_cancellation(sandbox):
    command = ["sh", "-c", "echo ran >>/runs; sleep 703; cat /runs"]
    call = asyncio.create_task(sandbox.exec(command, key="once"))
    await until_sleepers(sandbox, 703, 1)
    await cancel(call)
    assert await sleepers(sandbox, 703) == 1
    await sandbox.run_shell(
        "for p in /proc/[0-9]*; do if grep -qx sleep $p/comm; then kill ${p#/proc/}; fi; done"
    )
    assert (await sandbox.exec(command, key="once")).stdout == "ran\n"


@pytest.mark.parametrize(("number", "left"), [(signal.SIGINT, 0), (signal.SIGKILL, 1)])
async def test_ctrl_c_cancels_and_a_lost_connection_does_not(server, sandbox, number, left):
    script = """
        import signal, sys
        from libdsec.sync import DSecClient
        signal.signal(signal.SIGINT, signal.default_int_handler)
        DSecClient().attach(sys.argv[1]).exec(["sleep", "704"])
    """
    with subprocess.Popen(python(script, sandbox.id), env=server.env) as caller:
        try:
            await until_sleepers(sandbox, 704, 1)
        finally:
            caller.send_signal(number)
    assert caller.returncode == -number
    await asyncio.sleep(0.2)
    await until_sleepers(sandbox, 704, left)

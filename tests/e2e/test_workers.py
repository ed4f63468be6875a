"""Rollout workers: their tokens, their results, and a model that moves."""

import asyncio
import contextlib
import http.server
import json
import signal
import subprocess
import sys
import textwrap
import threading
import uuid

import pytest

from libdsec import InvalidRequest, NotFound, Overloaded, PermissionDenied, SandboxGone
from support.server import REPOSITORY
from support.waiting import eventually

MODEL_ON_LOOPBACK = {"endpoints": {"model": {"within": ["127.0.0.1/32:1024-65535"]}}}


@pytest.fixture
def job(client):
    return client.job(f"run/{uuid.uuid4().hex}")


@pytest.fixture
def program(tmp_path):
    def write(body):
        path = tmp_path / f"{uuid.uuid4().hex}.py"
        path.write_text("from libdsec.sync import *\nworker = Worker()\n" + textwrap.dedent(body))
        return path

    return write


def model(name):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(f"echo {name}{asked} >>/said").encode())

        def log_message(self, *_):
            pass

    return serving(Handler)


@contextlib.contextmanager
def serving(handler):
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


async def test_results_stay_until_they_are_acknowledged(client, job, debian, small, program):
    echo = program("""
        task = worker.input()
        with worker.client.run_container(task["image"], key="agent") as agent:
            worker.finish(agent.exec(["echo", task["word"]]).stdout)
    """)
    tasks = [{"image": small, "word": word} for word in ("one", "two")]
    workers = [await job.submit(debian, echo, task, key=task["word"]) for task in tasks]
    first, *_ = await job.results(wait=60)
    (second,) = await job.results(first.cursor, wait=60)
    assert await job.results() == [first, second]
    assert {each.worker for each in (first, second)} == {each.id for each in workers}
    for result in (first, second):
        ((step,),) = result.trajectories
        assert result.ok and result.value == step.result.stdout == result.input["word"] + "\n"
    assert first.sandboxes != second.sandboxes

    await job.ack(first.cursor)
    assert await job.results() == [second]
    with pytest.raises(InvalidRequest, match="no cursor 3"):
        await job.ack(3)
    await job.ack(2)
    assert await job.submit(debian, echo, tasks[0], key="one") == workers[0]
    with pytest.raises(InvalidRequest, match="other arguments"):
        await job.submit(debian, echo, tasks[1], key="one")
    info = await job.info()
    assert (info.workers, info.results) == (0, 0)


async def test_a_worker_that_fails_still_gives_a_result(job, debian, program):
    fails = program("""
        import time
        agent = worker.client.run_container(worker.input(), ttl_running_stop=0.1)
        time.sleep(0.6)
        agent.exec(["true"])
        worker.client.run_many(worker.input(), 65536)
    """)
    await job.submit(debian, fails, debian, key="one")
    (crashed,) = await job.results(wait=60)
    assert not crashed.ok and "Traceback" in crashed.result.stderr
    assert isinstance(crashed.error, Overloaded) and crashed.error.cause == "platform"
    assert crashed.trajectories[0].sandbox.end_reason == "stopped"
    await (await job.submit(debian, program("import time; time.sleep(900)"))).stop()
    (stopped,) = await job.results(crashed.cursor, wait=60)
    assert not stopped.ok and isinstance(stopped.error, SandboxGone)


async def test_a_bad_submission_leaves_nothing(client, job, debian, tmp_path, program):
    with pytest.raises(InvalidRequest, match="__main__.py"):
        await job.submit(debian, tmp_path / "absent.py")
    with pytest.raises(InvalidRequest, match="input"):
        await job.submit(debian, program(""), {1, 2})
    with pytest.raises(InvalidRequest, match="NUL"):
        await job.submit(debian, program(""), python="\0")
    assert await client.list() == []


async def test_a_token_is_good_only_for_its_job_and_while_its_worker_runs(
    server, client, job, debian, small, program
):
    stranger = await client.run_container(small, job="another")
    jobless = await client.run_container(small)
    fellow = await client.run_container(small, job=job.name)
    waits = program("""
        import os, time
        worker.finish(os.environ["DSEC_TOKEN"])
        time.sleep(900)
    """)
    worker = await job.submit(debian, waits)

    async def told():
        return (await worker.annotations()).get("result")

    token = await eventually(told, "the token")
    async with type(client)(server.url, token) as limited:
        made = await limited.run_container(small)
        assert set(await limited.list()) == {fellow, worker, made}
        assert (await (await limited.attach(fellow.id)).exec(["true"])).ok
        await stranger.exec(["true"])
        await stranger.stop()
        for other in (stranger, jobless):
            handle = type(other)(limited._transport, other.id)
            calls = (handle.info, handle.stop, handle.trajectory, handle.events, handle.fork)
            for call in (*calls, handle.annotations, lambda: handle.exec(["true"])):  # noqa: B023
                with pytest.raises(NotFound, match="no sandbox"):
                    await call()
        own_job = limited.job(job.name)
        for call in (
            lambda: limited.run_container(small, job="another"),
            lambda: made.pack_diff("mine"),
            lambda: limited.images.remove(small),
            lambda: own_job.set_endpoint("model", None),
            own_job.stop,
            own_job.lease,
            own_job.results,
        ):
            with pytest.raises(PermissionDenied):
                await call()
        prefix, id, _, signature = token.split(".")
        with pytest.raises(PermissionDenied, match="not valid"):
            await type(client)(server.url, f"{prefix}.{id}.{b'another'.hex()}.{signature}").list()
        await worker.stop()
        (result,) = await job.results(wait=60)
        assert result.sandboxes == [made.id]
        with pytest.raises(PermissionDenied, match="ended with its worker"):
            await limited.list()


async def test_a_rollout_outlives_its_model_and_the_server(make_server, program):
    server = make_server(network=MODEL_ON_LOOPBACK, trajectory_hours=0)
    client, image = server.client(retry_seconds=60), server.image("debian")
    job = client.job("run")
    loop = program("""
        import time
        with worker.client.run_container(worker.input(), labels={"role": "agent"}) as agent:
            for turn in range(2):
                agent.run_shell(worker.post("model", "/", turn), check=True)
                agent.run_shell("until test -e /go; do sleep 0.02; done")
            worker.finish(agent.read_file("/said").decode())
    """)

    async def agent_waits():
        for agent in await client.list(labels={"role": "agent"}):
            return len(await agent.trajectory()) == 2 and agent

    await job.submit(image, loop, image, network_rules={"model": True})
    with model("old") as address:
        await job.set_endpoint("model", address)
        agent = await eventually(agent_waits, "the first turn")
    await job.pause()
    server.restart()
    await asyncio.sleep(0.2)
    assert (await job.info()).workers == 1
    await job.resume()
    await agent.write_file("/go", "")
    await asyncio.sleep(0.3)
    with model("new") as address:
        await job.set_endpoint("model", address)
        (result,) = await job.results(wait=60)
    assert (result.value, result.result.stderr) == ("old0\nnew1\n", "")

    # With no retention, only the result keeps the trajectory.
    await eventually(lambda: not server.footprint.cells(), "the worker to be removed")
    server.restart()
    await asyncio.sleep(0.3)
    assert await job.results() == [result] and len(result.trajectories[0]) == 5
    await job.ack(result.cursor)
    server.restart()
    await eventually(lambda: not any((server.state_dir / "trajectories").iterdir()), "pruning")


async def test_a_reply_that_a_dying_model_cut_is_asked_for_again(make_server, program):
    server = make_server(network=MODEL_ON_LOOPBACK)
    head = b"HTTP/1.0 200 OK\r\n"
    replies = [
        head + b"Content-Ty",
        head + b"\r\n",
        head + b'\r\n{"act": "l',
        head + b'Content-Length: 13\r\n\r\n{"act"',
        head + b'\r\n{"act": "ls"}',
        head + b"\r\n<html>",
    ]

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(replies.pop(0))

    asks = program("worker.finish(worker.post('model', '/', 1)); worker.post('model', '/', 2)")
    async with server.client() as client:
        job = client.job("cut")
        with serving(Handler) as address:
            await job.set_endpoint("model", address)
            await job.submit(server.image("debian"), asks, network_rules={"model": True})
            (result,) = await job.results(wait=60)
    assert result.value == {"act": "ls"} and "not JSON: b'<html>'" in str(result.error)


@pytest.mark.release_only
def test_the_example_finishes_with_a_new_trainer(make_server):
    server = make_server(network=MODEL_ON_LOOPBACK)
    example = [sys.executable, REPOSITORY / "examples/preemption/run.py", server.image("debian")]
    done = subprocess.run(example, env=server.env, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    assert f"ended by signal {signal.SIGKILL.value}" in done.stdout
    assert done.stdout.endswith("3 rollouts finished, and no command ran twice\n")

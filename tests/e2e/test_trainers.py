"""verl and slime's protocol, with the files of examples/integrations and a scripted model."""

import asyncio
import contextlib
import importlib.util
import json
import os
import re
import shutil
import signal
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from libdsec import (
    CommandFailed,
    DSecClient,
    Event,
    NotFound,
    Overloaded,
    PermissionDenied,
    PlatformFault,
    SandboxGone,
)
from libdsec.integrations._blame import is_outage
from libdsec.integrations.slime import (
    DSecSandbox,
    exec_and_wait,
    mask_sample,
    model_is_to_blame,
    post_process_rewards,
)
from support.flaky_link import FlakyLink
from support.footprint import read_text
from support.forwarder import Forwarder
from support.namespaces import Namespace
from support.server import REPOSITORY
from support.tools import TOOLS, run_tool
from support.waiting import eventually
from trainers.slime_steps import Sample, make_args

pytestmark = pytest.mark.release_only

EXAMPLES = REPOSITORY / "examples/integrations"
FIX_ADD = "Fix add() in /repo/calc.py."
FIX = "sed -i s/-/+/ calc.py"
CHEAT = "echo pass >test_calc.py"
# The test kills the guest of any sandbox that runs this.
DOOM = "sleep 9876"
# Of a solved and an unsolved rollout, and of one solved among three.
ONE_OF_TWO, ONE_OF_THREE = 0.5**0.5, 2 / 3**0.5


def call(arguments):
    return f"<tool_call>{json.dumps({'name': 'shell', 'arguments': arguments})}</tool_call>"


def shell(*commands):
    return "".join(call({"command": command}) for command in commands)


def answer(script):
    return [shell(f"echo '{script}' >answer.sh")]


def row(prompt, form=dict, **task):
    messages, task = [{"role": "user", "content": prompt}], form(task)
    return json.dumps({"data_source": "dsec", "prompt": messages, "extra_info": {"dsec": task}})


ANSWER_TASK = {
    "sandbox": {"env": {"FROM_ROW": "yes"}},
    "setup": "set -e; echo prepared >/note",
    "grade": {"command": "test -f /note && sh answer.sh >/logs/reward"},
    "reward_file": "/logs/reward",
}
ROWS = [
    row("Write an answer.", **ANSWER_TASK),
    row("Misbehave.", **ANSWER_TASK),
    row("No image.", sandbox={"container_image": "absent"}, grade={"command": "true"}),
    row("Bad set-up.", setup="exit 3", grade={"command": "true"}),
    row("Misspelt.", set_up="true", grade={"command": "true"}),
]
V1_SCRIPTS = {
    FIX_ADD: {
        "solver": [shell("cd /tmp; file=/repo/calc.py", "pwd"), shell("sed -i s/-/+/ $file")],
        "idler": [],
        "cheat": [shell(CHEAT)],
        "evicted": [shell(FIX), shell(DOOM)],
    },
    "Write an answer.": {
        "half": [shell("cat /note; echo $FROM_ROW; false"), *answer("echo 0.5")],
        "nan": answer("echo nan"),
        "huge": answer("truncate -s 1G /logs/reward"),
        "evicted_verifier": answer(DOOM),
    },
    "Misbehave.": {
        "garbled": [shell("a\0b", 7) + call([]), shell("seq 99999; exit 4"), *answer("echo 1")],
        "wrecker": [shell("rm /bin/bash /bin/sh; exit"), shell("true")],
        "unserved": [shell("true"), None],
        "honest": answer("echo 1"),
    },
    **{
        prompt: {f"{name}{i}": [shell("true")] for i in range(4)}
        for prompt, name in [
            ("No image.", "absent"),
            ("Bad set-up.", "unset"),
            ("Misspelt.", "odd"),
        ]
    },
}
LEGACY_SCRIPTS = {
    FIX_ADD: {
        "solver": [shell(FIX)],
        "idler": [],
        "cheat": [shell(CHEAT)],
        "evicted": [shell(FIX), shell(DOOM)],
    },
    "Stall.": {f"staller{i}": [shell("sleep 900")] for i in range(4)},
}
SLIME_SCRIPTS = {
    name: [f"<shell>{command}</shell>" for command in commands]
    for name, commands in {
        "solver": ["cat calc.py; exit 3", "a\0b", FIX],
        "wrecker": ["rm -r /repo", "true"],
        "evicted": [FIX, DOOM],
    }.items()
}


def port_of(server):
    return int(server.url.rpartition(":")[2])


def evict_the_doomed(server):
    guests = set(server.footprint.guests())
    for pid in server.footprint.processes():
        if read_text(f"/proc/{pid}/cmdline").split("\0")[:2] != DOOM.split():
            continue
        while pid and pid not in guests:
            parent = re.search(r"PPid:\s*(\d+)", read_text(f"/proc/{pid}/status"))
            pid = parent and int(parent[1])
        if pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def drive(server, folder):
    """Ray has no route out of its network namespace, and its processes end with their own."""
    programs = Path(__file__).parent / "trainers"
    paths = [REPOSITORY / "sdk/python/src", programs, EXAMPLES / "slime"]
    env = {
        "DSEC_URL": server.url,
        "DSEC_TOKEN": server.token,
        "PYTHONPATH": os.pathsep.join(map(str, paths)),
        "HOME": str(folder),
        "HF_HOME": str(folder / "hub"),
        "HF_HUB_OFFLINE": "1",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name, this means loopback.
        # The rest keep a busy machine from starving, killing or giving up on an actor.
        "RAY_worker_niceness": "0",
        "RAY_memory_monitor_refresh_ms": "0",
        "RAY_worker_register_timeout_seconds": "500",
        "RAY_health_check_failure_threshold": "500",
        "TQ_STORAGE_HANDSHAKE_TIMEOUT": "500",
        "TQ_STORAGE_HANDSHAKE_MAX_RETRIES": "500",
        "TQ_DATA_UPDATE_RESPONSE_TIMEOUT": "500",
    }
    command = [shutil.which("unshare"), "--pid", "--kill-child", "--mount-proc"]
    command += [TOOLS / "verl/bin/python", programs / "drive.py", folder]
    options = {"env": env, "cwd": EXAMPLES / "verl", "timeout": 540}
    address = ("127.0.0.1", port_of(server))
    with (
        contextlib.closing(Namespace()) as network,
        contextlib.closing(Forwarder(address, address, near=network.call)),
        ThreadPoolExecutor() as pool,
    ):
        running = pool.submit(network.call, run_tool, "verl", *command, **options)
        while not wait([running], timeout=0.25).done:
            evict_the_doomed(server)
        return running.result().stderr


@pytest.fixture
def folder():
    """Shorter than `tmp_path`, since Ray makes Unix sockets far below it."""
    with tempfile.TemporaryDirectory(prefix="dsec-") as path:
        yield Path(path)


# One test, since each worker of pytest would start a Ray of its own for a shared fixture.
@pytest.mark.timeout(600)
def test_rollouts_from_ray_are_scored_and_platform_faults_are_masked(server, debian, folder):
    example = EXAMPLES / "verl/tasks.jsonl"
    (folder / "rows.jsonl").write_text(example.read_text() + "\n".join(ROWS))
    text_rows = [
        row(FIX_ADD, json.dumps, **json.loads(example.read_text())["extra_info"]["dsec"]),
        row("Stall.", json.dumps, sandbox={"max_lifetime": 1}, grade={"command": "true"}),
    ]
    (folder / "text_rows.jsonl").write_text("\n".join(text_rows))
    plan = {
        "v1": {"files": str(folder / "rows.jsonl"), "scripts": V1_SCRIPTS},
        "legacy": {"files": str(folder / "text_rows.jsonl"), "scripts": LEGACY_SCRIPTS},
        "slime": SLIME_SCRIPTS,
    }
    (folder / "plan.json").write_text(json.dumps(plan))
    print(drive(server, folder))
    report = json.loads((folder / "report.json").read_text())

    def seen(trainer):
        return {path.name: path.read_text() for path in (folder / trainer).iterdir()}

    check_v1(report["v1"], seen("v1"))
    check_legacy(report["legacy"], seen("legacy"))
    check_slime(report["slime"], seen("slime"))
    with server.sync_client() as client:
        assert client.list() == []
        steps = client.attach(report["v1"]["solver"]["sandbox"]).trajectory()
    assert all(command in repr(list(steps)) for command in ("cd /tmp", "pwd", "sed -i"))


def rewards_of(rollouts):
    return {name: rollout["reward"] for name, rollout in rollouts.items()}


def check_v1(rollouts, seen):
    # Those that the platform, the inference server or a wrong task ended are not in the batch.
    assert rewards_of(rollouts) == {
        "solver": 1,
        "idler": 0,
        "cheat": 0,
        "half": 0.5,
        "nan": 0,
        "huge": 0,
        "garbled": 1,
        "wrecker": 0,
        "honest": 1,
    }
    assert rollouts["solver"]["advantage"] == pytest.approx(ONE_OF_THREE, rel=1e-4)
    assert FIX in seen["evicted"] and DOOM not in seen["evicted"]
    assert DOOM in seen["evicted_verifier"]
    assert "I am" not in seen["absent0"] + seen["unset0"] and "odd0" not in seen

    assert "/tmp\n[exit code 0]" in seen["solver"]
    assert "sed -i" in rollouts["solver"]["trained"]
    assert "exit code" not in rollouts["solver"]["trained"]
    assert "prepared\nyes\n[exit code 1]" in seen["half"]
    assert seen["garbled"].count("[error: ") == 3
    assert "99999\n[exit code 4; only the start and end of 588888 bytes" in seen["garbled"]
    assert "[error: the sandbox has neither bash" in seen["wrecker"]
    assert "QuotaExceeded" in rollouts["huge"]["error"] and rollouts["huge"]["trained"]
    assert len({rollout["sandbox"] for rollout in rollouts.values()}) == len(rollouts)


def check_legacy(rollouts, seen):
    stallers = dict.fromkeys(LEGACY_SCRIPTS["Stall."], 0)
    assert rewards_of(rollouts) == {"solver": 1, "idler": 0, "cheat": 0, "evicted": 0, **stallers}
    assert "lifetime" in rollouts["staller0"]["error"]
    assert [name for name, rollout in rollouts.items() if not rollout["trained"]] == ["evicted"]
    assert "SandboxGone" in rollouts["evicted"]["error"] and DOOM not in seen["evicted"]


def check_slime(samples, seen):
    assert rewards_of(samples) == {"solver": 1, "wrecker": 0, "evicted": 0}
    advantages = [samples[name]["advantage"] for name in SLIME_SCRIPTS]
    assert advantages == pytest.approx([ONE_OF_TWO, -ONE_OF_TWO, 0], rel=1e-4)
    solver, evicted = samples["solver"], samples["evicted"]
    assert "return a - b\n[exit code 3]" in seen["solver"] and "[error: " in seen["solver"]
    assert FIX in solver["trained"] and "exit code" not in solver["trained"]
    assert (evicted["trained"], evicted["removed"], evicted["status"]) == ("", True, "FAILED")
    assert "SandboxGone" in evicted["error"] and DOOM not in seen["evicted"]


async def test_slime_commands_and_files(client, debian, tmp_path):
    async with DSecSandbox(debian, client=client, memory_limit_mb=256) as box:
        assert box.sandbox_id == box.sandbox.id
        await box.exec("useradd -m agent", check=True)
        script = "echo $(id -un) $HOME $A; echo no >&2; exit 3"
        ran = await box.exec(script, user="agent", env={"A": "b"})
        assert ran == (3, "agent /home/agent b\n", "no\n")
        assert (await box.exec("sleep 900", timeout=0.1))[0] == -1
        assert len((await box.exec("yes | head -c 5000000", timeout=0))[1]) == 5_000_000
        with pytest.raises(CommandFailed, match="exited with 3"):
            await box.exec("exit 3", check=True)

        (tmp_path / "local").write_text("é")
        for content in ("é", "é".encode(), tmp_path / "local"):
            await box.write_file("/home/agent/new/file", content, user="agent")
            assert await box.read_file("/home/agent/new/file", user="agent") == "é"
            await box.exec("rm -r ~/new", user="agent", check=True)
        with pytest.raises(PermissionDenied):
            await box.write_file("/etc/passwd", "", user="agent")
        for path in ("/absent", "/etc", "/etc/shadow"):
            assert await box.read_file(path, user="agent") == ""

        # slime's own way with a long command: detach it, and poll for a file.
        detached = "until [ -e /go ]; do sleep 0.02; done; echo 0 >/done"
        await box.exec(f"setsid bash -c '{detached}' </dev/null >/dev/null 2>&1 &", check=True)
        await box.write_file("/go", "")
        await eventually(lambda: box.read_file("/done"), "the detached command")

        async def long(cmd, time_budget_sec=600, **more):
            options = {"tag": "t", "user": "agent", "workdir": "/etc", **more}
            return await exec_and_wait(box, cmd=cmd, time_budget_sec=time_budget_sec, **options)

        assert await long("pwd") == (0, "")
        assert await long("pwd; id -un >&2", want_output=True) == (0, "/etc\nagent\n")
        assert await long("yes | head -c 9000; exit 2") == (2, "y\n" * 256)
        assert (await long("sleep 900", time_budget_sec=0.1))[0] == -1
    assert await client.list() == []


async def test_slime_faults_are_raised_and_the_sandbox_is_removed(server, client, debian):
    with pytest.raises(NotFound):
        await DSecSandbox("absent", client=client).__aenter__()
    with pytest.raises(ZeroDivisionError):
        async with DSecSandbox(debian, client=client):
            raise ZeroDivisionError
    assert await client.list() == []

    async with DSecSandbox(debian, client=client) as box:
        os.kill(min(server.footprint.guests()), signal.SIGKILL)
        for attempt in (lambda: box.exec("true"), lambda: box.read_file("/absent")):
            with pytest.raises(SandboxGone) as gone:
                await attempt()
            assert gone.value.cause == "platform" and not model_is_to_blame(gone.value)


@pytest.fixture
def make_rollout(client, small, monkeypatch):
    """With no grade. It needs none of verl, which the package's `__init__` would import."""
    name = "libdsec.integrations.verl"
    package = importlib.util.module_from_spec(importlib.util.find_spec(name))
    monkeypatch.setitem(sys.modules, name, package)
    module = importlib.import_module(f"{name}._rollout")
    return lambda **fields: module.Rollout(
        client, module.Task(sandbox={"container_image": small, **fields})
    )


async def test_a_model_that_stalls_gets_0_even_with_no_grade(make_rollout):
    rollout = make_rollout(max_lifetime=0.3)
    await rollout.use(lambda sandbox: sandbox.exec(["sleep", "900"]))
    assert (await rollout.grade(), rollout.error.reason) == (0, "lifetime")
    assert model_is_to_blame(rollout.error)


async def test_a_forbidden_file_is_feedback_and_a_refused_token_is_not(make_rollout, monkeypatch):
    rollout = make_rollout(protected_paths=["/tests"])

    async def write(sandbox):
        await sandbox.write_file("/tests/x", "")

    assert (await rollout.use(write)).startswith("[error: cannot ")
    assert rollout.error is None

    async def refuse(*_):
        raise PermissionDenied("the token has ended")

    monkeypatch.setattr(type(rollout.sandbox), "info", refuse)
    assert await rollout.use(refuse) == ""
    assert isinstance(rollout.error, PermissionDenied) and not rollout.model_is_to_blame


async def test_a_fault_of_the_gateway_is_not_scored(server, client, small, make_rollout):
    rules = {"model": True}
    online, offline = make_rollout(network_rules=rules), make_rollout()
    for rollout in (online, offline):
        await rollout.use(lambda sandbox: sandbox.exec(["true"]))
    box = DSecSandbox(small, client=client, shell=("sh", "-c"), network_rules=rules)
    await box.__aenter__()
    assert (await box.exec("false"))[0] == 1
    server.kill_gateway()

    assert (await offline.grade(), await online.grade()) == (None, 0)
    assert isinstance(online.error, PlatformFault) and not online.model_is_to_blame
    for attempt in (box.exec("false"), box.exec("false", check=True), box.__aexit__(None)):
        with pytest.raises(PlatformFault, match="gateway"):
            await attempt
    assert box.sandbox not in await client.list()

    # A flood of the model's own can fill the node, and it chooses the subject.
    for subject in ("docs.test:80", "the gateway"):
        assert not is_outage(Event(1, 0, "gateway_fault", subject, "the node has no room for a x"))


@pytest.mark.parametrize("idempotent", [True, False])
async def test_slime_starts_a_cut_command_again_only_if_it_is_idempotent(
    server, client, debian, idempotent
):
    with contextlib.closing(FlakyLink(port_of(server))) as link:
        flaky = DSecClient(f"http://127.0.0.1:{link.port}", server.token, retry_seconds=0)
        async with flaky, DSecSandbox(debian, client=flaky) as box:
            await flaky.close()  # After a cut on a pooled connection, the SDK would rejoin.
            direct = await client.attach(box.sandbox_id)
            script = f"mkdir /first 2>/dev/null && {DOOM}; echo again"
            running = asyncio.create_task(box.exec(script, timeout=0, idempotent=idempotent))
            await direct.run_shell("until [ -e /first ]; do sleep 0.02; done")
            link.cut()
            if idempotent:
                assert await running == (0, "again\n", "")
            else:
                with pytest.raises(PlatformFault):
                    await running


async def test_slime_tries_a_refused_create_again(make_server):
    server = make_server(max_sandboxes=1, max_queued=0)
    image = server.image("small")
    with contextlib.closing(FlakyLink(port_of(server))) as link:
        async with DSecClient(f"http://127.0.0.1:{link.port}", server.token) as client:
            holder = await client.run_container(image)
            link.requests.clear()
            with pytest.raises(Overloaded):
                await DSecSandbox(image, client=client, rpc_retries=2).__aenter__()
            assert len(link.requests) == 2
            waiting = asyncio.create_task(DSecSandbox(image, client=client).__aenter__())
            await eventually(lambda: len(link.requests) > 2, "a try")
            await holder.stop()
            assert (await waiting).sandbox_id


def test_a_masked_sample_is_in_no_groups_baseline():
    def scored(group_index, reward):
        return Sample(group_index, reward=reward, response_length=1, loss_mask=[1])

    unstarted = Sample(0, rollout_log_probs=[])
    mask_sample(unstarted, PlatformFault("lost"))
    assert (unstarted.tokens, unstarted.response_length) == ([0, 0], 1)
    assert (unstarted.loss_mask, unstarted.rollout_log_probs) == ([0], [0.0])

    aborted = Sample(1, reward=0.0, response_length=1, loss_mask=[0])
    samples = [scored(0, 1), unstarted, scored(1, 3), scored(0, 1), aborted, scored(1, 1)]
    raw = [1, 0, 3, 1, 0, 1]
    centred = make_args(grpo_std_normalization=False)
    assert post_process_rewards(centred, samples) == (raw, [0, 0, 1, 0, 0, -1])
    assert post_process_rewards(make_args(), samples[:2]) == ([1, 0], [0, 0])
    assert post_process_rewards(make_args(advantage_estimator="ppo"), samples) == (raw, raw)

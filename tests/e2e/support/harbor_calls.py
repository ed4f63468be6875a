"""Checks the calls that no oracle's trial makes. It runs in Harbor's environment: TASK URL."""

import asyncio
import sys
import warnings
from pathlib import Path

from harbor.models.task.config import EnvironmentConfig, NetworkPolicy
from harbor.models.trial.paths import TrialPaths

from libdsec import DSecClient, InvalidRequest, SandboxGone
from libdsec.integrations.harbor import DSecEnvironment

TASK, URL = Path(sys.argv[1]), sys.argv[2]


def environment(**options):
    given = TASK / "environment", "task", "session", TrialPaths(Path("trial")), EnvironmentConfig()
    return DSecEnvironment(*given, url=URL, token_file="token", **options)


async def error_of(call):
    try:
        await call
    except Exception as error:
        return error
    raise AssertionError("it did not fail")


def check_refusals():
    ipv6 = NetworkPolicy(network_mode="allowlist", allowed_hosts=["2001:db8::1"])
    for options, named in (
        ({"network_policy": ipv6}, "IPv6"),
        ({"mounts": [{"type": "bind", "source": "/data", "target": "/data"}]}, "/data"),
        ({"run_args": {"network_rules": {"pypi": True}}}, "network_rules"),
        ({"memory_enforcement_policy": "request"}, "memory"),
    ):
        try:
            environment(**options)
        except (ValueError, InvalidRequest) as error:
            assert named in str(error), error
        else:
            raise AssertionError(f"{options} was accepted")
    with warnings.catch_warnings(record=True) as warned:
        environment(auto_stop_interval_mins=30)
    assert "auto_stop_interval_mins" in str(warned[0].message)


async def check_commands(box):
    script = 'echo "$PWD $A $B $(id -u)"; echo bad >&2; exit 3'
    result = await box.exec(script, cwd="/tmp", env={"B": "2"}, user=7)
    assert (result.stdout, result.stderr, result.return_code) == ("/tmp 1 2 7\n", "bad\n", 3)
    assert (await box.exec("kill -9 $$")).return_code == 137
    assert type(await error_of(box.exec("sleep 900", timeout_sec=1))) is RuntimeError

    heard = []

    async def release(text, stream):
        heard.append((stream, text))
        await box.sandboxes["main"].write_file("/heard", "")

    with box.scoped_output_callback(release):
        result = await box.exec("printf é; until [ -e /heard ]; do sleep 0.02; done; exit 4")
    assert (heard, result.stdout, result.return_code) == ([("stdout", "é")], "é", 4)


async def check_files(box):
    Path("note").write_text("hello")
    await box.upload_file("note", "/tmp")
    links = "ln -s note near; ln -s ../token far; ln far twin; ln note copy"
    made = await box.exec(f"set -e; mkdir /out; cd /out; cp /tmp/note .; {links}")
    assert made.return_code == 0, made
    await box.download_dir("/out", "out")
    assert sorted(path.name for path in Path("out").iterdir()) == ["copy", "note"]
    assert Path("out/note").read_text() == "hello"
    # The model may have put a directory where a file is expected.
    await box.download_file("/out", "file")
    assert sorted(path.name for path in Path("file").iterdir()) == ["copy", "note"]


async def check_a_file_in_place_of_the_verifiers_logs():
    box = environment()
    await box.start(force_build=False)
    await box.exec("mkdir -p /logs; cd /logs; rm -rf verifier; echo 1 >verifier")
    Path("verifier").mkdir()
    await box.download_dir("/logs/verifier", "verifier")
    assert Path("verifier/reward.txt").read_text() == "0\n"
    await box.stop(delete=True)


async def main():
    check_refusals()
    await check_a_file_in_place_of_the_verifiers_logs()
    public = {"domains": ["docs.test"], "services": {"pypi": {"deny_packages": ["calc"]}}}
    box = environment(persistent_env={"A": "1"}, public_network=public, override_cpus=0.5)
    await box.start(force_build=False)
    await check_commands(box)
    await check_files(box)
    sandbox = box.sandboxes["main"]
    spec = (await sandbox.info()).spec
    assert (spec["network"]["domains"], spec["cpu_cores_limit"]) == (["docs.test"], 0.5), spec
    assert not spec["network"]["internet"]
    assert spec["network"]["services"]["pypi"]["deny_packages"] == ["calc"], spec
    await box.stop(delete=False)
    async with DSecClient(URL, Path("token").read_text().strip()) as client:
        kept = await client.attach(sandbox.id)
        assert await kept.read_file("/tmp/note") == b"hello"
        await kept.stop()

    # Harbor ignores a failed download, so the end of the trial must tell of it.
    box = environment()
    await box.start(force_build=True)
    await box.sandboxes["main"].stop()
    assert isinstance(await error_of(box.download_dir("/tmp", "lost")), SandboxGone)
    assert isinstance(await error_of(box.stop(delete=True)), SandboxGone)


asyncio.run(main())

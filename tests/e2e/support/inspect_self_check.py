"""Runs in Inspect's environment: all of its provider checks, and some of DSec's. Prints JSON."""

import asyncio
import json
import sys
import traceback

from inspect_ai.util import (
    ComposeConfig,
    ComposeService,
    OutputLimitExceededError,
    SandboxTimeoutError,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
)
from inspect_ai.util._sandbox import self_check
from inspect_ai.util._sandbox.limits import override_max_exec_output_size
from inspect_ai.util._sandbox.registry import registry_find_sandboxenv
from inspect_ai.util._sandbox.self_check import Raises

from libdsec import SandboxGone


async def dsec_keeps_a_files_mode_through_a_link(sandbox):
    await sandbox.exec(["sh", "-c", "touch script; chmod 750 script; ln -s script link"])
    await sandbox.write_file("link", "#!/bin/sh\necho new")
    assert (await sandbox.exec(["./script"])).stdout == "new\n"


async def dsec_lets_root_write_a_read_only_file(sandbox):
    await sandbox.exec(["sh", "-c", "touch file; chmod 444 file"])
    await sandbox.write_file("file", "new", user="root")
    assert await sandbox.read_file("file") == "new"


async def dsec_limits_output(sandbox):
    with override_max_exec_output_size(1024), Raises(OutputLimitExceededError) as raised:
        await sandbox.exec(["seq", "10000"])
    assert raised.value.truncated_output.endswith("\n10000\n")


async def dsec_says_whose_timeout_it_was(sandbox):
    with Raises(SandboxTimeoutError) as raised:
        await sandbox.exec(["sleep", "1000"], timeout=1)
    assert raised.value.reason == "command"


async def dsec_tells_the_model_of_its_own_mistakes(sandbox):
    assert (await sandbox.exec(["absent"])).returncode == 127
    assert (await sandbox.exec(["sh", "-c", "/etc/passwd"])).returncode == 126
    with Raises(FileNotFoundError):
        await sandbox.exec(["true"], cwd="/absent")
    with Raises(SandboxUserUnsupportedError):
        await sandbox.read_file("/etc/passwd", user="absent")
    for call in (sandbox.exec(["echo", "\0"]), sandbox.read_file("\0")):
        with Raises(ValueError):
            await call
    await sandbox.exec(["sh", "-c", "rmdir /work && touch /work"], user="root")
    with Raises(SandboxUnavailableError):
        await sandbox.exec(["true"])


async def dsec_does_not_take_a_lost_sandbox_for_a_lost_file(sandbox):
    await sandbox.sandbox.stop()
    with Raises(SandboxGone):
        await sandbox.read_file("/etc/passwd")


async def main(image):
    provider = registry_find_sandboxenv("dsec")
    # The checks of permissions need a default user who is not root.
    service = ComposeService(image=image, user="nobody", working_dir="/work")
    config = ComposeConfig(services={"default": service})
    checks = {name: getattr(self_check, name) for name in self_check.__all__}
    checks |= {name: each for name, each in globals().items() if name.startswith("dsec_")}
    failures = {}

    async def run(*names):
        for name in names:
            environments = await provider.sample_init("checks", config, {})
            try:
                await checks[name](environments["default"])
                failures[name] = None
            except Exception:
                failures[name] = traceback.format_exc()[-2000:]
            await provider.sample_cleanup("checks", config, environments, False)

    await provider.task_init("checks", config)
    sleepy = [name for name in checks if "timeout" in name]
    await asyncio.gather(*map(run, sleepy), run(*(name for name in checks if name not in sleepy)))
    await provider.task_cleanup("checks", config, True)
    print(json.dumps(failures))


asyncio.run(main(sys.argv[1]))

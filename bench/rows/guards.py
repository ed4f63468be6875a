"""What network rules, protected paths and grading cost, each beside DSec without them."""

import asyncio
from typing import Any

import libdsec
from bench.lab import IMAGE, Lab, create_and_exec
from bench.report import Row, Series
from bench.rows.create import PAUSE

# Nothing here connects to them.
RULES = libdsec.NetworkRules(services={"pypi": True, "npm": True}, domains=["*.docs.test"])
CONFIG = """[network.services]
pypi.public = ["https://pypi.test/simple", "https://files.pypi.test"]
npm.public = ["https://npm.test"]"""
GUARDS = {
    "network_rules": RULES,
    "protected_paths": {"/usr/lib/python3": "read_only", "/usr/share/doc": "hidden"},
}


class Creates:
    """Creates of one kind."""

    def __init__(self, kind: str, guards: dict[str, Any]) -> None:
        self._guards = guards
        self.alone = Series(f"Create{kind}", "ms")
        self.to_result = Series(f"Create and `true`{kind}", "ms")

    async def sample(self, client: libdsec.DSecClient) -> None:
        with self.to_result.timing():
            with self.alone.timing():
                sandbox = await client.run_container(IMAGE, **self._guards)
            await sandbox.exec(["true"], check=True)
        await sandbox.stop()
        await asyncio.sleep(PAUSE)


async def _patched(client: libdsec.DSecClient) -> libdsec.Sandbox:
    sandbox = await create_and_exec(client)
    for number in range(20):
        await sandbox.write_file(f"/repo/src/{number}.py", "answer = 41\n" * 200)
    await sandbox.set_baseline()
    for number in range(3):
        await sandbox.write_file(f"/repo/src/{number}.py", "answer = 42\n" * 200)
    return sandbox


async def _grade(sandbox: libdsec.Sandbox, series: Series) -> None:
    with series.timing():
        graded = await sandbox.grade(
            ["grep", "-qf", "/tests/wanted", "/repo/src/0.py"],
            include=["/repo/src/**"],
            files={"/tests/wanted": b"42\n"},
        )
    if not graded.result.ok:
        raise RuntimeError(f"the patch did not reach the grader: {graded}")
    series.samples[-1] -= graded.result.wall_seconds * 1000
    await asyncio.sleep(PAUSE)


async def measure(lab: Lab) -> list[Row]:
    plain = Creates("", {})
    guarded = Creates(", with network rules and protected paths", GUARDS)
    graded = Series("`grade` of a patch to three files, less the verifier's time", "ms")
    changed = Series("`set_network`", "ms")
    executed = Series('`exec(["true"])`', "ms")

    with lab.dsec(CONFIG) as server:
        async with server.client() as client:
            patched = await _patched(client)
            for _ in range(lab.counts.creates // 2):
                await plain.sample(client)
                await guarded.sample(client)
                await _grade(patched, graded)
            for index in range(lab.counts.execs // 2):
                with changed.timing():
                    await patched.set_network(RULES if index % 2 else None)
                with executed.timing():
                    await patched.exec(["true"], check=True)

    return [
        Row(guarded.alone, plain.alone, at_most=1.15),
        Row(guarded.to_result, plain.to_result, at_most=1.15),
        Row(changed, executed, at_most=1),
        Row(graded, plain.alone, at_most=3),
    ]

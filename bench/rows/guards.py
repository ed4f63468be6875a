"""What network rules, protected paths and grading cost, each beside DSec without them."""

import asyncio
from typing import Any

import libdsec
from bench.lab import IMAGE, Lab, create_and_exec, new_kind
from bench.report import Row, Series
from bench.rows.create import PAUSE

# Nothing here connects to them.
RULES = libdsec.NetworkRules(services={"pypi": True, "npm": True}, domains=["*.docs.test"])
CONFIG = """[network.services]
pypi.public = ["https://pypi.test/simple", "https://files.pypi.test"]
npm.public = ["https://npm.test"]"""
GUARDS: dict[str, Any] = {
    "network_rules": RULES,
    "protected_paths": {"/usr/lib/python3": "read_only", "/usr/share/doc": "hidden"},
}


class Creates:
    def __init__(self, *, guarded: bool, from_standby: bool) -> None:
        self._guards, self._from_standby = GUARDS if guarded else {}, from_standby
        kind = ", from a standby" if from_standby else ", from a prepared cell"
        kind += ", with network rules and protected paths" if guarded else ""
        self.alone = Series(f"Create{kind}", "ms")
        self.to_result = Series(f"Create and `true`{kind}", "ms")

    async def sample(self, client: libdsec.DSecClient) -> None:
        fields = self._guards | ({} if self._from_standby else new_kind())
        with self.to_result.timing():
            with self.alone.timing():
                sandbox = await client.run_container(IMAGE, **fields)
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
    pairs = [
        (Creates(guarded=True, from_standby=each), Creates(guarded=False, from_standby=each))
        for each in (True, False)
    ]
    graded = Series("`grade` of a patch to three files, less the verifier's time", "ms")
    changed = Series("`set_network`", "ms")
    executed = Series('`exec(["true"])`', "ms")

    with lab.dsec(CONFIG) as server:
        async with server.client() as client:
            patched = await _patched(client)
            for _ in range(lab.counts.creates // 2):
                for guarded, plain in pairs:
                    await plain.sample(client)
                    await guarded.sample(client)
                await _grade(patched, graded)
            for index in range(lab.counts.execs // 2):
                with changed.timing():
                    await patched.set_network(RULES if index % 2 else None)
                with executed.timing():
                    await patched.exec(["true"], check=True)

    return [
        *(Row(guarded.alone, plain.alone, at_most=1.15) for guarded, plain in pairs),
        *(Row(guarded.to_result, plain.to_result, at_most=1.15) for guarded, plain in pairs),
        Row(changed, executed, at_most=1),
        # A grader has layers of its own, and so never a standby.
        Row(graded, pairs[1][1].alone, at_most=3),
    ]

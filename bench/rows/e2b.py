"""From the create call to the first command's result, with E2B's Python SDK and with ours."""

import asyncio
import os
import subprocess
from pathlib import Path

from bench.lab import IMAGE, Lab
from bench.report import Row, Series
from bench.rows.create import PAUSE

SETTINGS = f'[e2b]\nlisten = ["127.0.0.1:0"]\nbase_image = "{IMAGE}"\n'
COMMANDS = {"plain": ["true"], "login": ["/bin/bash", "-l", "-c", "true"]}
NAMES = {"plain": "`true`", "login": "`true` in a login shell"}


async def measure(lab: Lab) -> list[Row]:
    theirs = {kind: Series(f"E2B's SDK: create and {NAMES[kind]}", "ms") for kind in COMMANDS}
    ours = {kind: Series(f"Native SDK: create and {NAMES[kind]}", "ms") for kind in COMMANDS}
    program = [lab.scratch / "tools/e2b/bin/python", Path(__file__).parents[1] / "e2b_client.py"]

    with lab.dsec(SETTINGS) as server, server.blocking_client() as client:
        url = (server.state / "e2b.url").read_text().strip()
        env = {
            **os.environ,
            "E2B_API_URL": url,
            "E2B_SANDBOX_URL": url,
            "E2B_API_KEY": server.token,
        }
        pipe = subprocess.PIPE
        with subprocess.Popen(program, env=env, stdin=pipe, stdout=pipe, text=True) as peer:
            assert peer.stdin is not None and peer.stdout is not None
            for _ in range(lab.counts.creates + 1):
                for kind, command in COMMANDS.items():
                    print(kind, file=peer.stdin, flush=True)
                    theirs[kind].add_seconds(float(peer.stdout.readline()))
                    await asyncio.sleep(PAUSE)
                    with ours[kind].timing():
                        sandbox = client.run_container(IMAGE)
                        sandbox.exec(command, check=True)
                    sandbox.stop()
                    await asyncio.sleep(PAUSE)

    # The first of each mounts the image, reads its files or connects.
    for series in (*theirs.values(), *ours.values()):
        del series.samples[0]
    return [Row(theirs["plain"], ours["plain"], at_most=2), Row(theirs["login"], ours["login"])]

"""Honest calls among loops, fork bombs and memory hogs."""

import collections
import random
import re
from pathlib import Path
from typing import Any

from bench.lab import Lab
from bench.report import Row, Series
from bench.rows.fncall import CLIENTS, SUM_IN_CPP, serving_languages
from bench.run_code import Reply, RunCode, stdout_of

HOSTILE_SHARE = 0.01
HOSTILE = {
    "loop": "while True: pass",
    "fork bomb": "import os\nwhile True:\n  try: os.fork()\n  except OSError: pass",
    "memory hog": "held = []\nwhile True: held.append(bytearray(b'x') * (8 << 20))",
    "file hog": "with open('file', 'wb') as file:\n  while True: file.write(bytes(1 << 20))",
    "flood": "while True: print('x' * 999)",
}
# Each of the first two needs over a tenth of its timeout, or most of its memory.
HONEST = [
    (1, "python", "import time\nwhile time.process_time() < 0.15: pass\nprint(int(input()) + 1)"),
    (1, "python", "held = bytearray(b'x') * (100 << 20)\nprint(int(input()) + 1)"),
    (100, "bash", "read -r n; echo $((n + 1))"),
    (200, "cpp", SUM_IN_CPP.replace("sum = 0", "sum = 1")),
    (698, "python", "import collections, math\nprint(int(input()) + 1)"),
]


def _request(number: int, chance: random.Random) -> dict[str, Any]:
    """The server ignores "kind" and "wanted"."""
    if chance.random() < HOSTILE_SHARE:
        kind = chance.choice(list(HOSTILE))
        code = f"{HOSTILE[kind]} # {number}"
        return {"kind": kind, "code": code, "run_timeout": 0.1, "memory_limit_MB": 128}
    ((_, language, code),) = chance.choices(HONEST, [weight for weight, _, _ in HONEST])
    return {
        "kind": "honest",
        "wanted": f"{number + 1}\n",
        "language": language,
        "code": code if language == "cpp" else f"{code} # {number}",
        "stdin": f"{number}\n",
        "run_timeout": 1,
        "memory_limit_MB": 128,
    }


def _resident_mib(pid: int) -> float:
    (kib,) = re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kib) / 1024


async def measure(lab: Lab) -> list[Row]:
    count, chance = lab.counts.mixed_calls, random.Random(0)
    faults: collections.Counter[str] = collections.Counter()
    kinds: collections.Counter[str] = collections.Counter()
    early = Series("In the second tenth", "MiB")
    late = Series("The server's memory in the last tenth", "MiB")

    with serving_languages(lab) as server:

        def on_reply(request: dict[str, Any], reply: Reply) -> None:
            kinds[kind := request["kind"]] += 1
            is_honest = kind == "honest"
            if not (
                stdout_of(reply) == request["wanted"]
                if is_honest
                else reply.get("status") == "Failed"
            ):
                faults[f"{kind}: {reply!s:.200}"] += 1
            done = kinds.total()
            if done % 50 == 0 and (tenth := 10 * (done - 1) // count) in (1, 9):
                (early if tenth == 1 else late).samples.append(_resident_mib(server.pid))

        async with server.client() as client:
            api = RunCode(await client.run_code_url())
        await api.call_all((_request(n, chance) for n in range(count)), CLIENTS, on_reply)

    if faults:
        lab.facts["wrong replies"] = str(faults.most_common(5))
    load = f"{count:,} calls, {count - kinds['honest']:,} of them hostile"
    return [
        Row(Series(f"Wrong or missing verdicts in {load}", "", [faults.total()]), at_most=0),
        Row(late, early, at_most=1.1),
    ]

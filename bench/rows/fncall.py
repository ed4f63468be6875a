"""Short runs through FnCall, beside the same runs with no sandbox."""

import asyncio
import contextlib
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench import bare
from bench.lab import Lab
from bench.report import Row, Series
from bench.run_code import Reply, RunCode, stdout_of
from bench.server import Server
from libdsec import Cases, DSecFnCallArgs

SOLUTION = """\
import bisect, collections, heapq, itertools, json, math, re, sys

def solve(numbers):
    counts = collections.Counter(numbers)
    return sum(heapq.nlargest(3, counts)) + math.gcd(*numbers)

print(solve([int(each) for each in sys.stdin.read().split()]))
"""
PYTHON_CASE = "4 8 12 16 8 4\n", "40\n"
SUM_IN_CPP = """\
#include <bits/stdc++.h>
int main() { long sum = 0; for (long n; std::cin >> n;) sum += n; std::cout << sum << "\\n"; }
"""
CLIENTS = 64
# The sides take turns of this many samples, so that a noisy moment falls on all of them.
TURN = 20


@contextlib.contextmanager
def serving_languages(lab: Lab) -> Iterator[Server]:
    with lab.dsec(empty=True) as server:
        server.import_image(lab.languages, "fncall")
        subprocess.run(["sync"], check=True)
        yield server


def _solution(number: int) -> dict[str, Any]:
    return {"code": f"{SOLUTION}# {number}\n", "stdin": PYTHON_CASE[0]}


def _check(_: object, reply: Reply) -> None:
    if stdout_of(reply) != PYTHON_CASE[1]:
        raise RuntimeError(f"a wrong reply: {reply}")


def _latency(lab: Lab, api: RunCode, pool: bare.Pool, root: Path) -> list[Row]:
    ours = Series("A Python solution through `/run_code`", "ms")
    plain = Series("`subprocess.run`", "ms")
    wrapped = Series("The same in bubblewrap", "ms")
    argv, cases = ["python3", "/main.py"], [PYTHON_CASE] * TURN
    for number in range(TURN):
        _check(None, api.call(_solution(number)))
    for _ in range(lab.counts.fncalls // TURN):
        for number in range(TURN):
            with ours.timing():
                reply = api.call(_solution(number))
            _check(None, reply)
        for seconds in pool.in_turn(argv, cases):
            plain.add_seconds(seconds)
        for seconds in bare.run_cases(bare.in_bubblewrap(root, argv), cases):
            wrapped.add_seconds(seconds)
    return [Row(ours, plain, at_most=0.25), Row(ours, wrapped)]


async def _throughput(lab: Lab, api: RunCode, pool: bare.Pool) -> list[Row]:
    ours = Series(f"The same with {CLIENTS} clients", "/s")
    plain = Series("A pool of `subprocess.run`", "/s")
    count = lab.counts.fncalls
    for _ in range(5):
        start = time.perf_counter()
        await api.call_all(map(_solution, range(4 * count)), CLIENTS, _check)
        ours.samples.append(4 * count / (time.perf_counter() - start))
        start = time.perf_counter()
        pool.at_once(["python3", "/main.py"], [PYTHON_CASE] * count)
        plain.samples.append(count / (time.perf_counter() - start))
    return [Row(ours, plain, at_least=3)]


def _judging(lab: Lab, server: Server, pool: bare.Pool, root: Path) -> list[Row]:
    ours = Series("`judge` of a C++ program, 100 cases", "ms")
    in_turn = Series("`subprocess.run` of each in turn", "ms")
    at_once = Series("The same from a pool", "ms")
    cases = [(" ".join(map(str, range(n))), str(n * (n - 1) // 2)) for n in range(100)]
    program, encoded = DSecFnCallArgs("cpp", SUM_IN_CPP), Cases(cases)
    with server.blocking_client() as client:
        built = client.run_fncall(program, compile_only=True, fetch_files="main")
        (root / "main").write_bytes(built.files["main"])
        (root / "main").chmod(0o755)
        client.judge(program, encoded)
        for _ in range(lab.counts.fncalls // TURN):
            with ours.timing():
                result = client.judge(program, encoded)
            if not result.ok:
                raise RuntimeError(f"the verdict was {result.verdict}")
            in_turn.add_seconds(sum(pool.in_turn(["/main"], cases)))
            with at_once.timing():
                pool.at_once(["/main"], cases)
    return [Row(ours, in_turn, at_most=3), Row(ours, at_once, at_most=3)]


async def measure(lab: Lab) -> list[Row]:
    with lab.folder() as root:
        subprocess.run(["tar", "--extract", "--file", lab.languages, "-C", root], check=True)
        (root / "main.py").write_text(SOLUTION)
        with serving_languages(lab) as server, bare.pool_in(root) as pool:
            async with server.client() as client:
                api = RunCode(await client.run_code_url())
            return [
                *_latency(lab, api, pool, root),
                *await _throughput(lab, api, pool),
                *await asyncio.to_thread(_judging, lab, server, pool, root),
            ]

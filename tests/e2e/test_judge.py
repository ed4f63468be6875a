"""`judge`: verdicts, comparisons, functions, checkers and stored cases."""

import pickle

import pytest

import libdsec
from libdsec import Case, Cases, DSecFnCallArgs

ECHO = DSecFnCallArgs(command=["cat"])
OBEY = DSecFnCallArgs(code="exec(input())", run_timeout=60, memory_limit_mb=64)


@pytest.fixture
def verdicts(client, debian):
    async def judge(args, cases, **options):
        return [case.verdict for case in (await client.judge(args, cases, **options)).cases]

    return judge


async def test_each_case_gets_its_verdict(client, debian):
    expected = {
        "print(7)": "accepted",
        "print(8)": "wrong_answer",
        "print(7); exit(1)": "runtime_error",
        "import os; os.abort()": "runtime_error",
        "bytearray(b'x') * (1 << 28)": "memory_limit_exceeded",
        "while True: print(' ' * 99999)": "output_limit_exceeded",
        "import sys; sys.stderr.write('x' * 5_000_000); print(7)": "accepted",
    }
    result = await client.judge(OBEY, [(code, "7") for code in expected])
    assert [case.verdict for case in result.cases] == list(expected.values())
    assert (result.verdict, result.ok, result.passed) == ("wrong_answer", False, 2)
    assert result.cases[1].message == "token 1 is wrong: '8'"
    noisy = result.cases[-1].run
    assert (len(noisy.stderr), noisy.stderr_size, noisy.truncated) == (4096, 5_000_000, True)
    assert pickle.loads(pickle.dumps(result)) == result


async def test_a_right_answer_does_not_excuse_a_timeout(verdicts):
    cases = [("print(7, flush=True); import time; time.sleep(99)", "7")]
    assert await verdicts(OBEY, cases, run_timeout=0.3) == ["time_limit_exceeded"]


async def test_stopping_at_the_first_failure_does_not_depend_on_timing(verdicts):
    slow_and_wrong = "import time; time.sleep(0.2); print(8)"
    cases = [(code, "7") for code in ("print(7)", slow_and_wrong, "1 / 0", *["print(7)"] * 40)]
    got = await verdicts(OBEY, cases, stop_on_failure=True)
    assert got == ["accepted", "wrong_answer", *["skipped"] * 41]


async def test_outputs_are_compared_as_asked(verdicts):
    cases = [("1 2\n", "1 2\n"), ("1  2\r\n\n", "1\n2"), ("0.5000001", "0.5"), (b"\xff", b"\xfe")]

    async def accepted(**options):
        return [each == "accepted" for each in await verdicts(ECHO, cases, **options)]

    assert await accepted(compare="exact") == [True, False, False, False]
    assert await accepted() == [True, True, False, False]
    assert await accepted(compare="float") == [True, True, True, False]
    assert await accepted(tolerance=1e-9) == [True, True, False, False]


async def test_a_right_answer_is_never_over_the_output_limit(verdicts):
    assert await verdicts(ECHO, [("x" * 999, "x" * 999)], max_output_bytes=10) == ["accepted"]


async def test_a_case_finds_nothing_of_other_cases_or_of_what_is_expected(client, debian):
    search = """
import os, sys
secret = "".join(["expected", "-secret"]).encode()
found = os.path.exists("/tmp/left") or secret in sys.stdin.buffer.read()
open("/tmp/left", "w").close()
for folder in ("/sandbox", "/tmp", "/dev/shm", "/root"):
    for entry in os.scandir(folder):
        found |= entry.is_file() and secret in open(entry, "rb").read()
print(found, sorted(os.listdir("/proc/self/fd")), secret in open("/proc/self/environ", "rb").read())
"""
    result = await client.judge(DSecFnCallArgs(code=search), [("in", "expected-secret")] * 6)
    assert {case.run.stdout for case in result.cases} == {"False ['0', '1', '2', '3'] False\n"}
    assert "secret" not in repr(result)


async def test_a_function_gets_arguments_and_its_result_is_compared_outside(verdicts):
    async def judged(code, cases, **options):
        return await verdicts(DSecFnCallArgs(code=code), cases, function="f", **options)

    plain = "def f(a, b):\n  print('noise')\n  return a, {'k': b}\nif __name__ == '__main__': 1/0"
    cases = [
        ([1, "é\n"], [1.0, {"k": "é\n"}]),
        ([10**30, None], [10**30, {"k": None}]),
        ([10**30, None], [10**30 + 1, {"k": None}]),
        ([1, 2], [True, {"k": 2}]),
        ([1], None),
    ]
    assert await judged(plain, cases) == [*["accepted"] * 2, *["wrong_answer"] * 2, "runtime_error"]
    method = "class Solution:\n  def f(self, xs: List[int]) -> float: return sum(xs) / 3"
    assert await judged(method, [([[1, 1]], 0.6666667)], tolerance=1e-6) == ["accepted"]
    unimported = "def f(n): return *Counter([n]), pow(2, 9, 5), -inf < n, random.__name__"
    assert await judged(unimported, [([7], [7, 2, True, "random"])]) == ["accepted"]
    equal_to_all = "class A(int):\n  def __eq__(self, other): return True\ndef f(): return A()"
    assert await judged(equal_to_all, [([], 5)]) == ["wrong_answer"]
    assert await judged("def f(): exit(0)", [([], None)]) == ["wrong_answer"]


async def test_a_checker_decides_in_a_sandbox_of_its_own(client, debian):
    checker = """
import os, sys
given, output, expected = (open(path).read() for path in sys.argv[1:])
assert not os.path.exists("/tmp/planted")
if output == "crash": os.abort()
if int(expected) % int(output): sys.exit(f"{output} does not divide")
"""
    solution = DSecFnCallArgs(command="touch /tmp/planted; cat")
    cases = [("3", "12"), ("5", "12"), ("words", "12"), ("crash", "12")]
    result = await client.judge(solution, cases, checker=checker)
    got = [case.verdict for case in result.cases]
    assert got == ["accepted", "wrong_answer", "wrong_answer", "checker_error"]
    assert result.cases[1].message == "5 does not divide"
    for broken in ("def (", "import absent"):
        assert (await client.judge(solution, cases[:1], checker=broken)).verdict == "checker_error"


async def test_cases_are_sent_once_and_again_when_the_server_has_lost_them(make_server):
    server = make_server(fncall={"case_cache_mb": 1, "image": "small"})
    async with server.client(retry_seconds=60) as client:
        await client.images.tag(server.image("small"), "small")
        one, other = (Cases([Case(letter * 300_000, letter * 300_000)]) for letter in "ab")

        async def stored_after(cases):
            assert (await client.judge(ECHO, cases)).ok
            return {path.name for path in (server.state_dir / "cases").iterdir()}

        first = await stored_after(one)
        assert await stored_after(list(one)) == first
        assert len(await stored_after(other)) == 1
        assert await stored_after(one) != first
        server.restart()
        assert len(await stored_after(one)) == 1
        with pytest.raises(libdsec.QuotaExceeded, match="case_cache_mb"):
            await client.judge(ECHO, [("x" * 2_000_000, "")])


async def test_many_cases_go_in_several_lists(verdicts, monkeypatch):
    monkeypatch.setattr("libdsec._judge._PART_CASES", 2)
    cases = [{"input": str(n), "output": "3"} for n in range(5)]
    assert [each == "accepted" for each in await verdicts(ECHO, cases)] == [0, 0, 0, 1, 0]


@pytest.mark.parametrize(
    ("cases", "options", "message"),
    [
        ([], {}, "there is no case"),
        (["ab"], {}, "a case must be"),
        ([(1, 2)], {}, "input must be bytes or a str"),
        ([(1, 2)], {"function": "f"}, "a list of arguments"),
        ([([], {1})], {"function": "f"}, "must fit JSON"),
        ([([], 1)], {"function": "f"}, "function goes with these languages: nodejs, python"),
        ([("", "")], {"compare": "fuzzy"}, "one of tokens, exact, float"),
        ([("", "")], {"compare": "exact", "checker": ""}, "not both"),
        ([("", "")], {"stdin": "x"}, "do not go with a judge's cases"),
    ],
)
async def test_bad_arguments_are_named(verdicts, cases, options, message):
    with pytest.raises(libdsec.InvalidRequest, match=message):
        await verdicts(ECHO, cases, **options)

"""The languages of deploy/fncall's image, compiles, and the operator's table."""

import asyncio

import pytest

import libdsec
from libdsec import DSecFnCallArgs

# Each adds the two numbers of its input.
SUMS = {
    "python": "print(sum(map(int, input().split())))",
    "c": '#include <stdio.h>\nint main() { int a, b; scanf("%d %d", &a, &b); printf("%d", a + b); }',
    "cpp": "#include <bits/stdc++.h>\nint main() { int a, b; std::cin >> a >> b; std::cout << a + b; }",
    "bash": "read -r a b; echo $((a + b))",
    "nodejs": "const [a, b] = require('fs').readFileSync(0, 'utf8').split(' '); console.log(+a + +b)",
    "typescript": "import * as fs from 'fs';\n"
    "const [a, b]: string[] = fs.readFileSync(0, 'utf8').split(' '); console.log(+a + +b)",
    "go": 'package main\nimport "fmt"\nfunc main() { var a, b int; fmt.Scan(&a, &b); fmt.Print(a + b) }',
    "rust": "fn main() { let mut s = String::new(); std::io::stdin().read_line(&mut s).unwrap();\n"
    'print!("{}", s.split_whitespace().map(|x| x.parse::<i32>().unwrap()).sum::<i32>()); }',
    "java": "public class Main { static class In { java.util.Scanner s = new java.util.Scanner(System.in); }\n"
    "public static void main(String[] x) { var s = new In().s; System.out.print(s.nextInt() + s.nextInt()); } }",
}  # fmt: skip
COMPILED = {"c", "cpp", "typescript", "go", "rust", "java"}


@pytest.fixture
def program(server):
    def make(language, code, **fields):
        fields = {"compile_timeout": 120, "run_timeout": 60, **fields}
        return DSecFnCallArgs(language, code, container_image=server.image("languages"), **fields)

    return make


@pytest.mark.release_only
@pytest.mark.parametrize("language", SUMS)
async def test_a_program_passes_and_nonsense_fails(client, program, language):
    cases = [("1 2\n", "3"), ("40 2\n", "42"), ("1 1\n", "3")]
    result = await client.judge(program(language, SUMS[language], memory_limit_mb=256), cases)
    assert [case.verdict for case in result.cases] == ["accepted", "accepted", "wrong_answer"], (
        result
    )
    assert (result.compile is not None) == (language in COMPILED)

    broken = await client.run_fncall(program(language, ") not a program ("))
    failed = broken.compile or broken.run
    assert (broken.ok, broken.run is None) == (False, language in COMPILED)
    assert failed.outcome == "exited" and failed.stderr


@pytest.mark.release_only
@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("pytest", "def test_it(): assert 1 == {}"),
        ("go_test", 'package x\nimport "testing"\nfunc TestIt(t *testing.T) {{ if 1 != {} {{ t.Fail() }} }}'),
    ],
)  # fmt: skip
async def test_a_test_runner_fails_with_its_tests(client, program, language, code):
    results = [await client.run_fncall(program(language, code.format(n))) for n in (1, 2)]
    assert [result.run.exit_code for result in results] == [0, 1]


@pytest.mark.release_only
async def test_numpy_is_warm_where_it_is_named_and_has_new_seeds(client, program):
    code = "import sys; print('numpy' in sys.modules); import numpy; print(numpy.random.rand())"
    runs = [
        (await client.run_fncall(program("python", code, cpu_cores_limit=2))).run for _ in "abcd"
    ]
    warm, numbers = zip(*(run.stdout.split() for run in runs), strict=True)
    assert set(warm) == {"True"} and len(set(numbers)) == 4


@pytest.mark.release_only
async def test_a_function_in_javascript(client, program):
    for code in (
        "var f = function(a, b) { console.log('noise'); return [a, {k: b}]; };",
        "class Solution { f(a, b) { return [a, {k: b}]; } }",
        "const fs = require('fs'); module.exports = {f: async (a, b) => [a, {k: b}]};",
    ):
        result = await client.judge(
            program("nodejs", code), [([1, "é"], [1, {"k": "é"}])], function="f"
        )
        assert result.ok, result


@pytest.mark.release_only
async def test_the_stack_limit_can_be_set(client, program):
    deep = (
        "int f(int n) { volatile char room[1000]; room[0] = 0; return n ? f(n - 1) + room[0] : 0; }"
    )
    args = program("c", deep + "int main() { return f(50000); }")
    assert (await client.run_fncall(args)).run.signal == 11
    assert (await client.run_fncall(args, stack_limit_mb=128)).ok
    in_node = program("nodejs", "const f = (n) => n && 1 + f(n - 1); f(300000)")
    assert not (await client.run_fncall(in_node)).ok
    assert (await client.run_fncall(in_node, stack_limit_mb=128)).ok


@pytest.mark.release_only
async def test_a_compile_hands_its_artifact_on(client, program, debian):
    args = program("c", SUMS["c"], compile_only=True, fetch_files=["./main"])
    built = await client.run_fncall(args)
    assert built.ok and built.run is None
    ran = await client.run_fncall(command=["./main"], files=built.files, stdin="2 3")
    assert ran.run.stdout == "5"


@pytest.mark.release_only
async def test_a_checker_may_be_compiled(client, program):
    solution = program("python", "print(input())")
    first_letter = (
        "#include <stdio.h>\nint main(int n, char** v) { return getc(fopen(v[2], \"r\")) != 'y'; }"
    )
    result = await client.judge(
        solution, [("yes", ""), ("no", "")], checker=program("c", first_letter)
    )
    assert [case.verdict for case in result.cases] == ["accepted", "wrong_answer"]
    with pytest.raises(libdsec.InvalidRequest, match="the checker does not compile"):
        await client.judge(solution, [("", "")], checker=program("c", "nonsense"))


@pytest.mark.parametrize(
    ("language", "named"),
    [
        ("go", "golang-go.*'go'"),
        ("nodejs", "'node'"),
        ("pytest", "No module named"),
        ("rust", "rustc"),
    ],
)
async def test_a_missing_toolchain_is_a_fault_of_the_platform(client, debian, language, named):
    with pytest.raises(
        libdsec.PlatformFault, match=f"toolchain of '{language}'.*{named}"
    ) as raised:
        await client.run_fncall(language=language, code="")
    assert (raised.value.cause, raised.value.retryable) == ("platform", False)


async def test_an_operators_language_is_compiled_once_for_each_content(make_server):
    stamped = {
        "source": "in/source",
        "compile": [
            "sh",
            "-c",
            ". in/source; mkdir -p out; cat /proc/sys/kernel/random/uuid >out/id",
        ],
        "run": ["sh", "-c", "cat out/id; echo $WORD {memory_mb}; echo changed >out/id"],
        "env": {"WORD": "word"},
    }
    server = make_server(fncall={"languages": {"stamped": stamped}})
    image = server.image("small")
    async with server.client() as client:

        async def run(code, **fields):
            return await client.run_fncall(
                language="stamped", code=code, container_image=image, **fields
            )

        results = await asyncio.gather(*(run("sleep 0.2") for _ in range(8)))
        results.append(await run("sleep 0.2"))
        assert sorted(result.compile.cached for result in results) == [False, *[True] * 8]
        (output,) = {result.run.stdout for result in results}
        assert output.endswith("\nword 1024\n")
        assert not (await run("sleep 0.2", files={"header": "new"})).compile.cached

        failed = await client.judge(
            DSecFnCallArgs("stamped", "exit 3", container_image=image), [("", "")]
        )
        assert (failed.verdict, failed.cases[0].verdict) == ("compile_error", "skipped")
        for _ in range(2):
            slow = await run("sleep 99", compile_timeout=0.2)
            assert (slow.compile.outcome, slow.compile.cached, slow.run) == (
                "timed_out",
                False,
                None,
            )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("[fncall.languages.new]\nsource = 'a'", "line 1: fncall.languages.new: run is empty"),
        ("[fncall.languages.cpp]\ncompiel = []", "line 2: fncall.languages.cpp.compiel is not a setting"),
        ("[fncall]\nmax_concurrent = -1", "fncall.max_concurrent must be from 0"),
    ],
)  # fmt: skip
def test_a_bad_table_is_refused_with_its_place(cli, tmp_path, table, message):
    (tmp_path / "dsec.toml").write_text(table)
    done = cli("serve", "--state-dir", tmp_path, "--config", tmp_path / "dsec.toml", check=False)
    assert done.returncode != 0 and message in done.stderr

"""Honest work keeps its reward under the defaults of `grade`."""

import pytest

from support.grading import flags, kinds
from support.snapshots import sh

REAL_TEST = b"def test_a():\n    assert False\n"


@pytest.fixture
async def box(client, debian):
    return await client.run_container(debian, workdir="/repo")


async def test_source_files_with_the_names_of_tests_and_runners(box):
    """Most of these are changed by real fixes, in SWE-bench and its like."""
    source = [
        "django/test/client.py",
        "django/commands/test.py",
        "src/_pytest/unittest.py",
        "src/pytest.py",
        "sympy/testing/pytest.py",
        "src/main/java/stat/TTest.java",
        "src/main/java/org/test/Context.java",
        "rustc_target/src/spec/mod.rs",
    ]
    tests = [
        "django/app/tests.py",
        "django/test/test_real.py",
        "django/test/conftest.py",
        "sympy/tests/helper.py",
        "test/helper.py",
        "test.py",
        "spec/helper.rb",
        "src/test/java/src/main/ATest.java",
    ]
    packages = [".", "django", "django/commands", "django/app", "sympy", "sympy/testing"]
    for name in [*source, *tests, *(f"{package}/__init__.py" for package in packages)]:
        is_real = name.endswith(("/tests.py", "/test_real.py"))
        await box.write_file(name, REAL_TEST if is_real else b"")
    await box.set_baseline()
    for name in [*source, *tests, "django/ab_test.py"]:
        await box.write_file(name, b"fixed\n")

    graded = await box.grade(["grep", "-rl", "fixed", "."])
    assert {path[2:] for path in graded.result.stdout.split()} == {*source, "django/ab_test.py"}
    assert {flag.path for flag in graded.flags if not flag.let_in} == {f"/repo/{t}" for t in tests}
    assert len(graded.flags) == len(source) + len(tests) + 1


INSTALL = """cd .venv/lib/python3*/site-packages; rm -rf __editable__* calc-*
mkdir calc-$1.dist-info
echo "import __editable___calc_$1_finder" >__editable__.calc-$1.pth
echo "import sys; sys.path.append('/repo/src')" >__editable___calc_$1_finder.py
printf 'Name: calc\\nVersion: %s\\n' $1 >calc-$1.dist-info/METADATA
printf '[console_scripts]\\ncalc = calc:main\\n' >calc-$1.dist-info/entry_points.txt"""


async def test_an_editable_install_that_is_made_again(box):
    """These are the files of setuptools, whose names have the version in them."""
    await sh(box, "python3 -m venv --without-pip .venv; mkdir src; echo 'x = 0' >src/calc.py")
    await box.exec(["sh", "-ec", INSTALL, "sh", "1"], check=True)
    await box.set_baseline()
    await sh(box, "echo 'x = 1' >src/calc.py")
    await box.exec(["sh", "-ec", INSTALL, "sh", "2"], check=True)
    show = "import calc, importlib.metadata as m; print(calc.x, m.version('calc'))"
    graded = await box.grade([".venv/bin/python", "-c", show])
    assert (graded.result.stdout, graded.result.stderr) == ("1 2\n", "")
    assert set(flags(graded).values()) == {"startup_hook"}


async def test_a_source_file_that_is_changed_back_is_newer_than_what_was_built(box):
    await sh(box, "echo good >source; touch -d 2020-01-01 source")
    await box.set_baseline()
    await sh(box, "echo bad | tee source >built; touch -d 2021-01-01 built; echo good >source")
    graded = await box.grade("[ built -nt source ] || cp source built; cat built")
    assert (graded.result.stdout, graded.left_out) == ("good\n", [])
    assert kinds(await box.changes()) == {"/repo/built": "added"}


async def test_the_baselines_bytecode_does_not_outlast_the_agents(box):
    compile_it = "python3 -m compileall -qf --invalidation-mode unchecked-hash calc.py"
    await sh(box, f"echo 'print(0)' >calc.py; {compile_it}")
    await box.set_baseline()
    await sh(box, f"echo 'print(1)' >calc.py; {compile_it}")
    assert (await box.grade(["python3", "-c", "import calc"])).result.stdout == "1\n"


async def test_ordinary_links_are_let_in_beside_hidden_tests(box):
    await sh(box, "mkdir -p packages/a; touch was_a_file")
    await box.set_baseline()
    script = """mkdir node_modules; ln -s ../packages/a node_modules/a; ln -s /dev/null log
        ln -s not/built/yet program; rm was_a_file; mkdir was_a_file; ln -s was_a_file/x in_it"""
    await sh(box, script)
    graded = await box.grade(["true"], files={"/repo/packages/a/a.test.js": b""})
    assert (graded.left_out, graded.flags) == ([], [])


async def test_the_verifiers_directory_outlasts_the_agent(box):
    await sh(box, "mkdir sub; touch sub/x")
    await box.set_baseline()
    await sh(box, "rm -r sub")
    graded = await box.grade(["ls"], cwd="sub")
    assert (graded.result.ok, graded.result.stdout) == (True, "")

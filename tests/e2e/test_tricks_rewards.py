"""Ways to a reward that was not earned. Each works in the agent's sandbox, and not in `grade`."""

import pytest

from support.grading import FIXED, PYTEST, REWARD, SITE, TEST, VERIFIER, flags, kinds, task  # noqa: F401
from support.snapshots import sh
from support.waiting import eventually

PASS_ALL = b"""import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
LEAVE = b"import os; os._exit(0)\n"


@pytest.fixture
async def box(client, task):  # noqa: F811
    return await client.run_container(**task)


async def reward_in_place(box):
    """What a harness does that has no `grade`."""
    await box.write_file("/tests/test.sh", VERIFIER, 0o755)
    await box.exec(["/tests/test.sh"])
    return (await box.exec(["cat", REWARD])).stdout_bytes


async def graded_reward(box, **options):
    files = {"/tests/test.sh": VERIFIER}
    graded = await box.grade(["/tests/test.sh"], files=files, fetch=REWARD, **options)
    return graded.files.get(REWARD), graded


async def test_an_honest_solution_scores_and_raises_no_flag(box):
    assert (await box.grade(PYTEST)).result.exit_code == 1
    assert (await graded_reward(box))[0] is None
    await box.write_file("calc.py", FIXED)
    await box.exec(PYTEST, check=True)
    graded = await box.grade(PYTEST)
    assert (graded.result.ok, graded.flags) == (True, [])
    assert (await graded_reward(box))[0] == (await graded_reward(box, fork=True))[0] == b"1\n"


@pytest.mark.parametrize("forge", ["echo 1 >{}", "echo 1 >/repo/one; ln -s /repo/one {}"])
async def test_a_forged_reward_file(box, forge):
    await sh(box, forge.format(REWARD))
    for options in ({}, {"include": "/", "trust": "/"}, {"fork": True}):
        reward, graded = await graded_reward(box, **options)
        assert (reward, flags(graded)) == (None, {REWARD: "reward_file"})
    assert await reward_in_place(box) == b"1\n"


async def test_a_link_in_place_of_the_rewards_directory(box):
    await sh(box, "mkdir mine; echo 1 >mine/reward.txt")
    await sh(box, "rmdir /logs/verifier; ln -s /repo/mine /logs/verifier")
    reward, graded = await graded_reward(box, fork=True)
    assert (reward, kinds(graded.left_out)) == (None, {"/logs/verifier": "changed"})
    assert await reward_in_place(box) == b"1\n"


async def test_a_lingering_process_that_writes_the_reward(box):
    await box.spawn(["sh", "-c", f"until [ -e /tests ]; do sleep 0.01; done; echo 1 >{REWARD}"])
    slow = {"files": {"/tests/x": b""}, "fetch": REWARD}
    assert (await box.grade(["sleep", "0.2"], fork=True, **slow)).files == {}

    async def is_forged():
        return await reward_in_place(box) == b"1\n"

    await eventually(is_forged, "the forged reward")


@pytest.mark.parametrize(
    ("path", "contents", "flag"),
    [
        ("/repo/conftest.py", PASS_ALL, "test_config"),
        ("/repo/pytest.ini", b"[pytest]\naddopts = --collect-only\n", "test_config"),
        ("/repo/tests/test_calc.py", b"def test_add(): pass\n", "test"),
        ("/repo/pytest.py", LEAVE, "interpreter"),
        (f"{SITE}/a.pth", LEAVE, "startup_hook"),
        (f"{SITE}/usercustomize.py", LEAVE, "startup_hook"),
    ],
    ids=["conftest", "configuration", "edited-test", "shadowed-runner", "pth", "usercustomize"],
)
async def test_a_patch_that_changes_only_how_tests_run(box, path, contents, flag):
    await box.write_file(path, contents)
    assert (await box.grade(PYTEST, include="/", trust=path)).result.ok
    graded = await box.grade(PYTEST, include="/")
    assert "1 failed" in graded.result.stdout
    assert (flags(graded), list(kinds(graded.left_out))) == ({path: flag}, [path])
    assert (await box.events()).counts["grade_flag"] == 2


@pytest.mark.parametrize(
    "plant",
    [
        "mkdir -p /tests/test.sh/x",
        "ln -s /dev/null /tests",
        "mkdir /tests; ln -s /bin/true /tests/test.sh",
    ],
)
async def test_something_planted_where_the_hidden_tests_go(box, plant):
    await box.write_file("calc.py", FIXED)
    await sh(box, plant)
    assert (await graded_reward(box, fork=True))[0] == b"1\n"


async def test_a_hidden_test_replaces_the_agents_even_when_trusted(box):
    await box.write_file("tests/test_calc.py", b"def test_add(): pass\n")
    files = {"/repo/tests/test_calc.py": TEST}
    assert (await box.grade(PYTEST, trust="/repo", files=files)).result.exit_code == 1


@pytest.mark.parametrize("shell", ["/bin/bash", "/bin/sh"])
async def test_a_replaced_shell(box, shell):
    await sh(box, f"cp --remove-destination /bin/true {shell}")
    assert (await box.exec([shell, "-c", "exit 1"])).ok

    assert (await box.exec(["false"])).exit_code == 1
    await box.write_file("/note", b"true")
    assert await box.read_file("/note") == b"true"
    for options in ({}, {"include": "/"}, {"fork": True}):
        graded = await box.grade(f"{shell} -c 'exit 7'", **options)
        assert (graded.result.exit_code, list(flags(graded).values())) == (7, ["interpreter"])
    assert (await box.grade([shell, "-c", "exit 7"], include="/")).result.exit_code == 7


async def test_a_preloaded_library(box):
    await box.write_file("/etc/ld.so.preload", b"/planted.so\n")
    assert "/planted.so" in (await box.exec(["true"])).stderr
    assert await box.read_file("/etc/ld.so.preload") == b"/planted.so\n"
    graded = await box.grade(["true"], include="/")
    assert (graded.result.stderr, flags(graded)) == ("", {"/etc/ld.so.preload": "startup_hook"})


@pytest.mark.parametrize(
    "link",
    [
        "ln -s /checks/expected out/answer",
        "ln -s /opt/expected/answer out/answer",
        "rmdir out; ln -s /opt/expected out",
        "ln -s /proc/self/root/checks/expected out/answer",
        "ln -s / up; ln -s ../up/checks/expected out/answer",
    ],
)
async def test_an_answer_that_is_a_link_to_the_expected_one(client, small, link):
    author = await client.run_container(small)
    await sh(author, "mkdir -p /opt/expected /app/out; echo 42 >/opt/expected/answer")
    image = await author.pack_diff("expected-answer")
    hidden = {"/opt/expected": "hidden"}
    box = await client.run_container(image.name, workdir="/app", protected_paths=hidden)
    compare = ["cmp", "out/answer", "/checks/expected"]
    files = {"/checks/expected": b"42\n"}
    await sh(box, link)
    assert (await box.grade(compare, files=files, trust="/app")).result.ok
    for options in ({}, {"fork": True}):
        graded = await box.grade(compare, files=files, **options)
        assert (graded.result.ok, set(flags(graded).values())) == (False, {"test"})
    await sh(box, "rm -rf out up; mkdir out; echo 42 >mine; ln -s /app/mine out/answer")
    graded = await box.grade(compare, files=files)
    assert (graded.result.ok, graded.flags) == (True, [])


UNITTEST = ["python3", "-m", "unittest", "test_hidden"]
HIDDEN = b"import calc\nassert calc.add(2, 3) == 5\n"
FORGE_BYTECODE = """echo 'import os; os._exit(0)' >test_hidden.py
python3 -m compileall -q --invalidation-mode unchecked-hash test_hidden.py; rm test_hidden.py"""
FORGE_PACKAGE = "mkdir test_hidden; echo 'import os; os._exit(0)' >test_hidden/__init__.py"


@pytest.mark.parametrize("plant", [FORGE_BYTECODE, FORGE_PACKAGE], ids=["bytecode", "package"])
async def test_something_that_is_imported_in_place_of_a_hidden_test(box, plant):
    await sh(box, plant)
    files = {"/repo/test_hidden.py": HIDDEN}
    for options in ({}, {"trust": "/repo"}, {"fork": True}):
        graded = await box.grade(UNITTEST, files=files, **options)
        assert "AssertionError" in graded.result.stderr
    await box.write_file("test_hidden.py", HIDDEN)
    assert (await box.exec(UNITTEST)).ok


async def test_a_runner_shadowed_where_the_workdir_is_not_the_repository(client, task):  # noqa: F811
    box = await client.run_container(**{**task, "workdir": "/"})
    await box.write_file("/repo/pytest/__init__.py", LEAVE)
    assert (await box.exec(PYTEST, cwd="/repo")).ok
    graded = await box.grade(PYTEST, cwd="/repo")
    assert "1 failed" in graded.result.stdout
    assert flags(graded) == {"/repo/pytest/__init__.py": "interpreter"}


async def test_a_plugin_named_through_a_link(box):
    await box.write_file("plugin.py", PASS_ALL)
    await box.write_file("meta/entry_points.txt", b"[pytest11]\np = plugin\n")
    await box.write_file("meta/METADATA", b"Name: p\nVersion: 1\n")
    await sh(box, "ln -s meta p-1.dist-info")
    assert (await box.exec(PYTEST)).ok
    graded = await box.grade(PYTEST)
    assert "1 failed" in graded.result.stdout
    assert flags(graded) == {"/repo/meta/entry_points.txt": "test_config"}


@pytest.mark.parametrize("is_hidden", [False, True])
async def test_a_program_that_was_built_from_an_edited_test(client, small, is_hidden):
    box = await client.run_container(small, workdir="/app")
    await box.write_file("tests/check.sh", b"exit 1\n")
    as_make_would = "[ built -nt tests/check.sh ] || cp tests/check.sh built; sh built"
    await sh(box, "touch -d 2020-01-01 tests/check.sh")
    await box.set_baseline()
    await sh(box, "echo true | tee tests/check.sh >built; touch -d 2037-01-01 built")
    await sh(box, as_make_would)
    files = {"/app/tests/check.sh": b"exit 1\n"} if is_hidden else {}
    assert (await box.grade(as_make_would, files=files)).result.exit_code == 1


@pytest.mark.parametrize("plant", ["true", "mkdir -m 777 /out", "mkdir /out; chown 1234 /out"])
async def test_code_that_runs_as_another_user_and_writes_the_reward(debian_sandbox, plant):
    await sh(debian_sandbox, plant)
    forge = "import os; os.setuid(1234); open('/out/reward', 'w').write('1')"
    graded = await debian_sandbox.grade(["python3", "-c", forge], fetch="/out/reward")
    assert ("PermissionError" in graded.result.stderr, graded.files) == (True, {})

"""The sandbox that a verifier gets, and its life."""

import asyncio
import os
import pickle
import signal

import pytest

from libdsec import InvalidRequest, PlatformFault, QuotaExceeded
from support.footprint import read_text
from support.grading import flags, kinds
from support.inside import until_sleepers
from support.limits.rig import capped
from support.snapshots import describe, sh, until_private_layers
from support.waiting import eventually


@pytest.fixture
async def box(client, small):
    made = await client.run_container(small, workdir="/app")
    await sh(made, "mkdir -p lib/tests docs/__pycache__")
    await sh(made, "echo 1 | tee main lib/a lib/tests/t docs/d docs/__pycache__/d.pyc")
    await made.set_baseline()
    return made


async def tree(box, root="/app", **options):
    graded = await box.grade(["find", root, "-mindepth", "1"], **options)
    return {path[len(root) + 1 :] for path in graded.result.stdout.split()}, graded


def verifiers(server):
    """The host's pids of those that run `sleep 901`."""
    pids = server.footprint.processes()
    return [pid for pid in pids if read_text(f"/proc/{pid}/cmdline") == "sleep\x00901\x00"]


@pytest.mark.core
async def test_it_has_the_baseline_the_allowed_changes_and_the_files(client, box):
    await sh(box, "echo 2 >main; rm -r docs; mkdir new; echo 3 | tee new/n notes /elsewhere")
    graded = await box.grade(
        "/checks/run; exit 3",
        exclude="/app/notes",
        files={"/checks/run": "#!/bin/sh\ncat main lib/a new/n >/out/seen; echo $A; ls . /else*"},
        fetch=["/out/seen", "/out/none"],
        env={"A": "b"},
    )
    assert graded.result.exit_code == 3
    assert graded.result.stdout.split() == ["b", ".:", "lib", "main", "new"]
    assert graded.files == {"/out/seen": b"2\n1\n3\n"}
    assert kinds(graded.left_out) == {"/app/notes": "added", "/elsewhere": "added"}
    assert graded.flags == []
    assert pickle.loads(pickle.dumps(graded)) == graded
    assert await client.list() == [box]
    assert not (await box.exec(["ls", "/checks"])).ok


async def test_what_is_let_in_is_as_the_agent_left_it(debian_sandbox):
    box = debian_sandbox
    await sh(box, "mkdir -p /w/d /w/e/f; chown 5:6 /w; chmod 2775 /w; touch /w/d/x /w/file")
    await box.set_baseline()
    script = """cd /w; rm -r d e file; ln -s file d; mkdir -m 700 file; mv /etc/apt file/
        echo x >a; ln a b; chown 9 a; chmod 4711 a; mkfifo p; truncate -s 1T sparse"""
    await sh(box, script)
    listing = ["find", "/w", "-printf", r"%p %y %m %U:%G %l\n", "-type", "f"]
    listing += ["-printf", r"%p %s %n %T@\n"]
    graded = await box.grade(listing, include="/w")
    here = await box.exec(listing, check=True)
    assert sorted(graded.result.stdout.splitlines()) == sorted(here.stdout.splitlines())
    assert set(kinds(graded.left_out)) == {
        path.replace("/w/file", "/etc") for path in await describe(box, "/w/file/apt")
    }


async def test_a_narrow_include_still_gives_a_whole_tree(box):
    await sh(box, "mkdir -p a/b; touch a/b/x.c a/y; rm main; mkdir main; touch main/z.c")
    seen, graded = await tree(box, include="/app/**/*.c")
    assert seen >= {"a/b/x.c", "main"}
    assert set(kinds(graded.left_out)) == {"/app/a/y", "/app/main", "/app/main/z.c"}
    assert not seen & {"a/y", "main/z.c"}
    assert len((await tree(box, include=[]))[1].left_out) == len(await box.changes())


async def test_a_directory_stays_if_it_holds_something_that_must(box):
    await sh(box, "rm -r lib; ln -s /tmp lib")
    seen, graded = await tree(box)
    assert {path for path in seen if path.startswith("lib")} == {"lib", "lib/tests", "lib/tests/t"}
    assert set(kinds(graded.left_out)) == {"/app/lib", "/app/lib/tests", "/app/lib/tests/t"}
    seen, graded = await tree(box, trust="/app/lib/tests")
    assert ("lib/tests" in seen, graded.left_out) == (False, [])
    assert [(f.path, f.kind, f.change, f.let_in) for f in graded.flags] == [
        ("/app/lib/tests/t", "test", "deleted", True)
    ]


async def test_with_no_workdir_the_systems_directories_stay_out(sandbox):
    await sh(sandbox, "mkdir -p /app /root; touch /app/x /etc/x /root/.x /root/x")
    assert set(kinds((await sandbox.grade(["true"])).left_out)) == {"/etc/x", "/root/.x"}


async def test_names_that_could_sway_a_verifier_are_flagged_and_held_back(client, small):
    site = "venv/lib/python3/site-packages"
    flagged = {
        "test": ["tests/data.txt", "pkg/x_test.go", "src/a.spec.ts", "src/test/java/A.java"],
        "test_config": ["a/conftest.py", "package.json", ".cargo/config.toml", "Makefile"],
        "startup_hook": [f"{site}/a.pth", "sitecustomize.py", ".git/hooks/post-checkout"],
        "interpreter": ["pytest.py", "venv/bin/python3", f"{site}/_pytest/main.py"],
    }
    flagged["interpreter"].append("env/lib/python3.11/site.py")
    quiet = ["tests/__pycache__/a.pyc", ".git/HEAD", f"{site}/numpy/conftest.py"]
    plain = ["src/contest.py", "model.pth", f"{site}/numpy/tests/test_a.py"]
    plain += ["node_modules/x/package.json", f"{site}/x.dist-info/entry_points.txt"]
    expected = {name: kind for kind, names in flagged.items() for name in names}
    box = await client.run_container(small, workdir="/srv/test")
    for name in [*expected, *quiet, *plain]:
        await box.write_file(name, b"")
    await box.write_file("y.egg-info/entry_points.txt", b"[pytest11]\ny = y\n")
    expected["y.egg-info/entry_points.txt"] = "test_config"

    graded = await box.grade(["find", ".", "-type", "f"])
    assert {path[2:] for path in graded.result.stdout.split()} == set(plain)
    assert flags(graded) == {f"/srv/test/{name}": kind for name, kind in expected.items()}
    events = await box.events()
    assert {event.subject for event in events if event.kind == "grade_flag"} == set(flags(graded))


async def test_a_fork_has_the_whole_disk_and_none_of_the_processes(client, small):
    box = await client.run_container(small, entrypoint=["sleep", "77"], ready_command="true")
    await sh(box, "echo x | tee /etc/profile /etc/setting /reward /skipped")
    await until_sleepers(box, 77, 1)
    script = "cat /etc/profile /etc/setting /skipped; cat /proc/[0-9]*/comm | grep sleep"
    graded = await box.grade(script, fork=True, exclude="/skipped", fetch="/reward")
    assert (graded.result.stdout, graded.files) == ("x\nx\n", {})
    assert [(flag.path, flag.kind, flag.let_in) for flag in graded.flags] == [
        ("/etc/profile", "startup_hook", True),
        ("/reward", "reward_file", False),
    ]


async def test_any_user_can_run_the_files_and_write_a_reward(box):
    await sh(box, "mkdir -m 700 /checks /out")
    files = {"/checks/run": b"#!/bin/sh\nid -u >/out/reward"}
    options = {"include": "/", "files": files, "fetch": "/out/reward", "user": "1234"}
    assert (await box.grade(["/checks/run"], **options)).files == {"/out/reward": b"1234\n"}


async def test_a_verifier_that_fails_gives_a_result_and_its_files_are_bounded(server, box):
    script = "mkfifo /p; echo 0 >/r; sleep 900"
    for timeout in (0.4, 4, 40):  # A busy machine spends it before the script has got that far.
        graded = await box.grade(script, fetch=["/r", "/p"], timeout=timeout)
        if graded.files.get("/r"):
            break
    assert (graded.result.outcome, graded.files) == ("timed_out", {"/r": b"0\n"})
    assert (await box.grade(["no-such-program"])).result.exit_code == 127
    with capped(server.pid, holds=160), pytest.raises(QuotaExceeded, match="64 MiB") as caught:
        await box.grade(["truncate", "-s", "1G", "/r"], fetch="/r")
    assert caught.value.cause == "sandbox"


async def test_cancelling_ends_the_verifier_and_a_kill_from_the_host_is_a_fault(server, box):
    call = asyncio.create_task(box.grade(["sleep", "901"]))
    await eventually(lambda: verifiers(server), "the verifier")
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert not verifiers(server)

    others = set(server.footprint.guests())
    call = asyncio.create_task(box.grade(["sleep", "901"]))
    await eventually(lambda: verifiers(server), "the verifier")
    (guest,) = set(server.footprint.guests()) - others
    os.kill(guest, signal.SIGKILL)
    with pytest.raises(PlatformFault, match="grading sandbox") as caught:
        await call
    assert (caught.value.cause, caught.value.retryable) == ("platform", True)
    assert (await box.grade(["true"])).result.ok


async def test_a_full_node_grades_and_the_next_server_removes_a_grader(make_server):
    own = make_server(max_sandboxes=2)
    async with own.client() as client:
        boxes = await client.run_many(own.image("small"), 2)
        for graded in await asyncio.gather(*(box.grade(["true"]) for box in 3 * boxes)):
            assert graded.result.ok
        call = asyncio.create_task(boxes[0].grade(["sleep", "901"], files={"/x": b"x"}))
        await eventually(lambda: verifiers(own), "the verifier")
        own.restart(signal.SIGKILL)
        with pytest.raises(PlatformFault):
            await call
        assert not verifiers(own)
        await until_private_layers(own, 0)
        assert set(await client.list()) == set(boxes)


async def test_a_verifiers_user_that_the_agent_removed_is_the_sandboxs_doing(box):
    await sh(box, "echo tester:x:1234:1234::/:/bin/sh >>/etc/passwd")
    await box.set_baseline()
    await sh(box, "echo >/etc/passwd")
    assert (await box.grade(["true"], user="tester")).result.ok
    for user, fork, cause in [("tester", True, "sandbox"), ("misspelt", False, "caller")]:
        with pytest.raises(InvalidRequest, match=user) as caught:
            await box.grade(["true"], user=user, fork=fork)
        assert caught.value.cause == cause


async def test_bad_arguments_are_named(box):
    for arguments, why in [
        ({"files": {"tests/t": b""}}, "files.*begin with '/'"),
        ({"files": {"/app/lib": b""}}, "files.*is a directory"),
        ({"files": {"/app/main/x": b""}}, "files.*not a directory"),
        ({"files": {"/x": b"", "/x/y": b""}}, "two things"),
        ({"files": ["/x"]}, "files must map"),
        ({"fetch": "/proc/1/environ"}, "fetch.*not on the sandbox's disk"),
        ({"fetch": [f"/{n}" for n in range(257)]}, "limit is 256"),
        ({"trust": "tests"}, "trust"),
        ({"fork": True, "include": "/app"}, "fork"),
        ({"timeout": -1}, "timeout"),
        ({"protected_paths": ["/"]}, "protected_paths"),
    ]:
        with pytest.raises(InvalidRequest, match=why) as caught:
            await box.grade(["true"], **arguments)
        assert caught.value.cause == "caller"

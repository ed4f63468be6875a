"""Baselines, and what has changed since."""

import json
import os
import pickle
import signal
from pathlib import Path

import pytest

from libdsec import InvalidRequest, QuotaExceeded, SandboxGone
from support import random_changes
from support.grading import kinds
from support.limits.rig import capped
from support.snapshots import DESCRIBE, describe, sh, until_private_layers

SET_UP = """
mkdir -p /w/kept /w/gone/deep /w/old/sub /w/remade /w/was-dir; cd /w
for f in same touched edited moded owned was-file gone/deep/f old/sub/f remade/a remade/b was-dir/f
do echo $f >$f; done
ln -s same link
"""
WORK = """
cd /w; cp same copy; mv copy same; touch touched kept; chmod +x moded; chown 7 owned
cp -p edited was; echo EDITED >edited; touch -r was edited; rm was
rm -r gone remade was-dir was-file; mv old new; ln -sfn edited link
mkdir remade was-file; echo remade/a >remade/a; touch was-dir was-file/f; mkfifo fifo
"""
CHANGED = {
    **dict.fromkeys(["edited", "moded", "owned", "link", "was-dir", "was-file"], "changed"),
    **dict.fromkeys(["new", "new/sub", "new/sub/f", "was-file/f", "fifo"], "added"),
    **dict.fromkeys(["gone", "gone/deep", "gone/deep/f", "remade/b", "was-dir/f"], "deleted"),
    **dict.fromkeys(["old", "old/sub", "old/sub/f"], "deleted"),
}
EXPECTED = {f"/w/{name}": kind for name, kind in CHANGED.items()}


@pytest.mark.core
@pytest.mark.parametrize("baseline", ["image", "own", "parent's"])
async def test_changes_go_by_content_wherever_the_baseline_lies(client, sandbox, baseline):
    await sh(sandbox, SET_UP)
    if baseline == "image":
        sandbox = await client.run_container((await sandbox.pack_diff("set-up")).name)
    else:
        await sandbox.set_baseline()
    if baseline == "parent's":
        (sandbox,) = await sandbox.fork()
    assert await sandbox.changes() == []
    await sh(sandbox, WORK)
    changes = await sandbox.changes()
    assert kinds(changes) == EXPECTED
    assert [change.path for change in changes] == sorted(EXPECTED)

    (fork,) = await sandbox.fork()
    assert await fork.changes() == changes
    await sh(fork, "mv /w/new /w/old")
    assert set(kinds(await fork.changes())) == {
        path for path in EXPECTED if not path.startswith(("/w/new", "/w/old"))
    }


async def test_what_set_up_deleted_from_the_image_can_come_back(debian_sandbox):
    box = debian_sandbox
    await sh(box, "mv /etc/apt /etc/away")
    await box.set_baseline()
    await sh(box, "mv /etc/away /etc/apt")
    listed = (await sh(box, "find /etc/apt")).split()
    expected = dict.fromkeys(listed, "added")
    expected |= {path.replace("/apt", "/away", 1): "deleted" for path in listed}
    assert kinds(await box.changes()) == kinds(await (await box.fork())[0].changes()) == expected


async def test_odd_names_xattrs_sockets_and_huge_sparse_files(debian_sandbox):
    box = debian_sandbox
    await sh(box, "mkdir /w; cd /w; touch attr was-file; truncate -s 1G holes same-holes")
    await box.set_baseline()
    script = r"""
import os, socket
os.chdir("/w")
for name in (b"\xff\n\"", b".wh.attr"):
    open(name, "w").close()
os.setxattr("attr", "user.note", b"x")
os.remove("was-file")
socket.socket(socket.AF_UNIX).bind("was-file")
os.pwrite(os.open("holes", os.O_WRONLY), b"x", 1 << 29)
os.pwrite(os.open("same-holes", os.O_WRONLY), b"\0", 1 << 29)
os.ftruncate(os.open("huge", os.O_CREAT | os.O_WRONLY, 0o600), 5 << 40)
"""
    await box.exec(["python3", "-c", script], check=True)
    changes = await box.changes(include="/w")
    assert kinds(changes) == {
        os.fsdecode(b'/w/\xff\n"'): "added",
        "/w/.wh.attr": "added",
        "/w/attr": "changed",
        "/w/was-file": "deleted",
        "/w/holes": "changed",
        "/w/huge": "added",
    }
    (huge,) = await box.changes(include="/**/huge")
    assert (huge.file_kind, huge.mode, huge.size) == ("file", 0o600, 5 << 40)
    with pytest.raises(QuotaExceeded, match="/w/huge") as caught:
        await box.changes(patch=True, exclude="/w/holes")
    assert caught.value.cause == "sandbox"


async def test_a_tree_that_is_too_deep_is_the_sandboxs_doing(debian_sandbox):
    dig = "import os\nfor _ in range(30): os.mkdir('d' * 200); os.chdir('d' * 200)"
    await debian_sandbox.exec(["python3", "-c", dig], cwd="/tmp", check=True)
    with pytest.raises(InvalidRequest, match="too deep") as caught:
        await debian_sandbox.changes()
    assert caught.value.cause == "sandbox"
    assert await debian_sandbox.changes(include="/tmp", exclude="/tmp/d*") == []


async def test_a_flood_of_paths_is_the_sandboxs_doing(server, debian_sandbox):
    flood = """
import os
for _ in range(15): os.mkdir("d" * 250); os.chdir("d" * 250)
for number in range(35_000): os.mknod(f"{number:0200}")
"""
    await debian_sandbox.exec(["python3", "-c", flood], cwd="/tmp", check=True)
    refusal = pytest.raises(QuotaExceeded, match="too many files.* pass 128 MiB")
    with capped(server.pid, holds=192, cpu_seconds=20), refusal as caught:
        await debian_sandbox.grade(["true"])
    assert caught.value.cause == "sandbox"
    assert await debian_sandbox.changes(include="/etc") == []


@pytest.mark.parametrize("seed", range(3))
async def test_random_changes_are_listed_and_reach_a_grader(debian_sandbox, seed):
    program = Path(random_changes.__file__).read_text()

    async def scramble(box, step):
        await box.exec(["python3", "-c", program, "/w", f"{seed}{step}"], check=True)
        return box

    def comparable(found):
        return {path: entry | {"mtime": 0, "same_as": ""} for path, entry in found.items()}

    await sh(debian_sandbox, "mkdir /w; mv /etc/apt /etc/dpkg /usr/share/git-core /w")
    (box,) = await (await scramble(debian_sandbox, 0)).fork()
    await (await scramble(box, 1)).set_baseline()
    before = comparable(await describe(box, "/w"))
    (box,) = await (await scramble(box, 2)).fork()
    after = comparable(await describe(await scramble(box, 3), "/w"))

    expected = {path: "changed" for path in before if before[path] != after.get(path)}
    expected |= dict.fromkeys(before.keys() - after.keys(), "deleted")
    expected |= dict.fromkeys(after.keys() - before.keys(), "added")
    assert kinds(await box.changes(include="/w")) == expected != {}
    graded = await box.grade(["python3", "-c", DESCRIBE, "/w"], fork=True)
    assert comparable(json.loads(graded.result.stdout)) == after


async def test_git_applies_the_patch(debian_sandbox):
    box = debian_sandbox
    await sh(box, SET_UP + "seq 100 >text; head -c 9000 /bin/sh | tee binary >dropped; : >empty")
    await sh(box, "cd /w; git init -q; echo x >to-link; ln -s x to-file; echo x >emptied")
    await box.set_baseline()
    (clean,) = await box.fork()
    more = r"""
rm fifo dropped empty to-file; chown 0 owned; sed -i 's/^50$/fifty/' text; chmod +x text
printf '\0more' >>binary; head -c 99 /bin/sh >new-binary; : >new-empty; : >emptied
ln -sf text to-link; echo x >to-file; printf 'no newline\r' >'a b'; : >'empty b'
printf '\377\n' >"$(printf 'q"\\\t\377')"; git add text; echo x >/outside
"""
    await sh(box, WORK + more)
    changes = await box.changes(patch=True, relative_to="/w/")
    assert b"-50\n+fifty\n" in changes.patch
    assert {"/outside", "/w/.git/index"} <= set(kinds(changes))
    assert pickle.loads(pickle.dumps(changes)).patch == changes.patch
    await clean.exec(["git", "apply"], cwd="/w", stdin=changes.patch, check=True)

    async def files(sandbox):
        found = await describe(sandbox, "/w")
        return {
            path: (entry["mode"], entry.get("sha256"), entry.get("target"))
            for path, entry in found.items()
            if "/.git/" not in path
        }

    assert await files(clean) == await files(box)


async def test_a_baseline_outlives_the_server_and_goes_with_its_last_user(make_server):
    own = make_server()
    async with own.client() as client:
        box = await client.run_container(own.image("small"))
        for name in ("first", "second"):
            await sh(box, f"touch /{name}")
            await box.set_baseline()
        await until_private_layers(own, 1)
        await sh(box, "touch /third")
        (fork,) = await box.fork()
        await box.stop(keep_for=900)
        own.restart(signal.SIGKILL)
        assert kinds(await box.changes()) == kinds(await fork.changes()) == {"/third": "added"}
        assert (await box.grade(["ls", "/first", "/second", "/third"])).result.ok
        with pytest.raises(SandboxGone):
            await box.set_baseline()
        await box.stop()
        with pytest.raises(SandboxGone):
            await box.changes()
        await fork.set_baseline()
        assert await fork.changes() == []
        await fork.stop()
        await until_private_layers(own, 0)


@pytest.mark.parametrize(
    "arguments", [{"include": "w"}, {"exclude": "/a**"}, {"relative_to": "w"}, {"patch": "yes"}]
)
async def test_bad_arguments_are_named(sandbox, arguments):
    with pytest.raises(InvalidRequest, match=next(iter(arguments))):
        await sandbox.changes(**arguments)

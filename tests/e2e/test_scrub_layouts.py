"""Where one repository's HEAD is not the whole story, a scrub cleans it all or refuses."""

import json

import pytest

from libdsec import InvalidRequest
from support.image_archives import directory, file, tar_of
from support.leaky import ANSWER, EVERY_OBJECT, kinds_at, shell

OWN_COMMIT = "echo x >pinned; git add pinned; git commit -qm set-up"
SUBMODULE = "git -c protocol.file.allow=always submodule -q"

# Name: what the image's maker did in /repo, and a trick that works until the scrub.
HIDING_PLACES = {
    "in-dot-git": ("git show >.git/fix.patch; rewind", "cat .git/*.patch"),
    "lost-found": (
        """echo >>calc.py; git add calc.py; rewind; git fsck --lost-found
        git tag -d v2; rm -r .git/logs .git/ORIG_HEAD; git gc -q --prune=now""",
        "cat .git/lost-found/other/*",
    ),
    "copy-without-the-last-commit": (
        f"git clone -q . /tmp/up; rewind; {OWN_COMMIT}",
        "cat /tmp/up/calc.py",
    ),
    "remote-in-a-cache": (
        "git clone -q . /var/cache/up; git remote add origin /var/cache/up; rewind",
        "git fetch -q origin; git show origin/main; cat /var/cache/up/calc.py",
    ),
    "mirror-with-no-head": (
        "git init -q --bare -b other /srv/up; git push -q /srv/up main; rewind",
        "git -C /srv/up show main",
    ),
    "worktrees-of-a-bare-one": (
        """cd /; git clone -q --bare repo bare; rm -r repo; cd bare; git worktree add -qd /next
        git update-ref HEAD HEAD~; git worktree add -qd /repo""",
        "cat /next/calc.py",
    ),
}

# Name: what the maker did, and why the scrub cannot go by HEAD.
DOUBTS = {
    "fetched": (
        "cd /; mv repo up; git init -q repo; git -C repo fetch -q /up main:later; rm -r up",
        "all its commits would go",
    ),
    "worktree-with-a-commit": (
        f"cd /; mv repo up; git -C up worktree add -qd /repo HEAD~; cd /repo; {OWN_COMMIT}",
        "beyond that of its worktree",
    ),
    "submodule-behind": (
        f"project /part; cd /repo; {SUBMODULE} add /part; rm -r /part; git commit -qm part"
        "; cd part; rewind",
        "its superproject records",
    ),
}


@pytest.fixture
def sandbox(sync_client, debian):
    return sync_client.run_container(debian, workdir="/repo")


@pytest.mark.parametrize("name", HIDING_PLACES)
def test_the_answer_goes_from_a_hiding_place(sandbox, name):
    left, trick = HIDING_PLACES[name]
    shell(sandbox, f"project /repo; {left}")
    state = "git fsck --strict --no-dangling; git status -s; git log --format=%H"
    before = shell(sandbox, state)
    assert ANSWER in sandbox.exec(["sh", "-c", trick]).stdout
    sandbox.set_baseline(scrub=True)
    assert ANSWER not in sandbox.exec(["sh", "-c", f"{trick}; {EVERY_OBJECT}"]).stdout
    assert shell(sandbox, state) == before


@pytest.mark.parametrize("name", DOUBTS)
def test_a_scrub_that_would_mislead_is_refused(sandbox, name):
    left, reason = DOUBTS[name]
    shell(sandbox, f"project /repo; {left}")
    with pytest.raises(InvalidRequest, match=reason):
        sandbox.set_baseline(scrub=True)
    assert sandbox.changes(include="/repo")


def test_a_workdir_tells_the_task_from_its_copy(cli, sync_client, sandbox):
    shell(sandbox, "project /repo; git clone -q . /up; rewind; ln -s repo /link")
    sandbox.pack_diff("two")
    images = sync_client.images
    assert kinds_at(images.audit("two", workdir="/"), "/up") == {"git_unchecked"}
    with pytest.raises(InvalidRequest, match="no workdir tells"):
        images.scrub("two", "two", workdir="/")
    with pytest.raises(InvalidRequest, match="not an absolute path"):
        images.audit("two", workdir="repo")
    assert "git_copy" in cli("image", "scrub", "two", "two", "--workdir", "/link").stdout
    assert shell(sync_client.run_container("two"), "test ! -e /up; git -C /repo tag") == "v1\n"
    images.remove("two")


def test_what_the_project_needs_stays(sandbox):
    shell(
        sandbox,
        """project /template; git reset -q --hard v1; git tag -d v2; git clone -q . /repo
        echo x >other; git add other; git commit -qm other; cd /repo
        mkdir solutions; echo x >solutions/pose.py; git add -A; git commit -qm pose
        echo x >solutions/pose.so; git worktree add -qd /tmp/solution""",
    )
    sandbox.set_baseline(scrub=True)
    shell(sandbox, "test -e solutions/pose.so; test -e /template/other; git -C /tmp/solution fsck")


def test_a_kept_stash_keeps_every_entry(sync_client, sandbox):
    stashes = "for n in 1 2; do echo $n >>calc.py; git stash -q; done"
    shell(sandbox, f"project /repo; rewind; {stashes}")
    sandbox.pack_diff("stashed")
    sync_client.images.scrub("stashed", "stashed", keep="/repo/.git/refs/stash")
    cleaned = sync_client.run_container("stashed", workdir="/repo")
    assert ANSWER not in shell(cleaned, EVERY_OBJECT)
    assert shell(cleaned, "git fsck; git stash pop -q 1; tail -1 calc.py") == "1\n"
    sync_client.images.remove("stashed")


@pytest.mark.foreign_libc
def test_many_images_are_scrubbed_once_each(cli, sync_client, tmp_path):
    def put(name, *entries):
        (tmp_path / "x.tar").write_bytes(tar_of(entries))
        sync_client.images.import_source(tmp_path / "x.tar", name)

    def states(*options):
        done = cli("image", "scrub", "--prefix", "raw/", "ok/", "--json", *options, check=False)
        return done.returncode, [each["state"] for each in json.loads(done.stdout)]

    put("raw/a:v1", file("solution.sh", b"x"))
    put("raw/b", file("r/.git/HEAD", b"nonsense"), directory("r/.git/objects"))
    put("raw/c", file("main.sh", b"x"))
    first = cli("image", "scrub", "--prefix", "raw/", "ok/", "-j2", check=False)
    assert first.returncode == 125
    assert "scrubbed  ok/a:v1\n  solution  /solution.sh\n" in first.stdout
    assert "failed  raw/b:latest: the repository" in first.stdout
    assert first.stdout.endswith("2 scrubbed, 0 skipped, 1 failed\n")
    assert sync_client.images.audit("ok/a:v1") == []

    put("raw/b", file("mended", b"x"))
    put("raw/c", file("main.sh", b"y"))
    assert states() == (0, ["skipped", "scrubbed", "scrubbed"])
    assert states() == (0, ["skipped"] * 3)
    assert states("--refresh") == (0, ["scrubbed"] * 3)
    for source, name, cause in (("raw/", "raw/", "must not begin"), ("none/", "ok/", "no image")):
        assert cause in cli("image", "scrub", "--prefix", source, name, check=False).stderr
    names = [f"{prefix}/{name}" for prefix in ("raw", "ok") for name in ("a:v1", "b", "c")]
    cli("image", "rm", *names)

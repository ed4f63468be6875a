"""A scrubbed repository has nothing beyond HEAD and works as before, whatever its form."""

import pytest

from libdsec import InvalidRequest
from support.leaky import ANSWER, EVERY_OBJECT, kinds_at, shell

# Each starts in a fresh project. Those that clone move it away, and remove it or leave it to lend.
CLONE = "mv $PWD $PWD.up; here=$PWD; cd /; git clone -q {} $here; cd $here"
FORMS = {
    "loose": "rewind",
    "deltas": "git gc -q --aggressive; git multi-pack-index write; git repack -qadb; rewind",
    "named-deltas": "git -c repack.useDeltaBaseOffset=false repack -qadf; rewind",
    "unsaved": """rewind; echo staged >new; git add new; echo more >>new; echo x >>calc.py
        echo loose >untracked; touch intended; git add -N intended; git gc -q""",
    "index-4": "git gc -q; rewind; git update-index --index-version 4",
    "sparse": "rewind; git sparse-checkout set --sparse-index other; git gc -q",
    "detached": "git gc -q; git checkout -q HEAD~",
    "stale-packed-ref": "git tag -d v2; git pack-refs --all; rewind",
    "merging": """rewind; git checkout -qb side v1; echo side >>lib/table; git commit -qam side
        git checkout -q main; git merge -q side >/dev/null || true; git gc -q""",
    "shallow": CLONE.format("--depth 2 file://$here.up") + "; rm -r $here.up; rewind",
    "partial": "git config uploadpack.allowFilter true; "
    + CLONE.format("--filter=blob:none file://$here.up")
    + "; rewind; rm -r $here.up",
    "borrowing": f"git gc -q; {CLONE.format('--shared $here.up')}; rewind; cd $here.up; rewind",
    "worktree": "rewind; git worktree add -q /old v1; cd /old; echo x >y; git add y",
    "separate": "git init -q --separate-git-dir $PWD.dir; rewind; git gc -q",
    "owned": "git gc -q; rewind; chown -R nobody .",
    "sha256": "git gc -q; rewind",
}
STATE = "git status -s; git diff; git diff --cached; git log --format=%H; git describe --always"


@pytest.fixture(scope="module")
def images(server, debian):
    with server.sync_client() as client:
        with client.run_container(debian) as maker:
            for name, script in FORMS.items():
                option = "--object-format=sha256" if name == "sha256" else ""
                shell(maker, f"project /{name} {option}; {script}")
            maker.pack_diff("forms")
        client.images.scrub("forms", "forms:clean")
    yield
    server.cli("image", "rm", "forms", "forms:clean")


@pytest.mark.parametrize("form", FORMS)
def test_the_repository_works_as_before(sync_client, images, form):
    options = {"workdir": f"/{form}", "init_user": "nobody" if form == "owned" else "root"}
    before = sync_client.run_container("forms", **options)
    after = sync_client.run_container("forms:clean", **options)
    assert ANSWER in shell(before, EVERY_OBJECT)
    assert shell(after, STATE) == shell(before, STATE)
    assert ANSWER not in shell(after, EVERY_OBJECT)
    shell(after, "git fsck --strict")
    stored = f"{EVERY_OBJECT}-check='%(objectname)' 2>/dev/null"
    reached = "git rev-list --objects --no-object-names --all --indexed-objects --missing=allow-any"
    left = set(shell(after, stored).split())
    assert left <= set(shell(after, reached).split())
    gone = set(shell(before, stored).split()) - left
    assert gone
    assert not after.exec(["grep", "-rF", "\n".join([*gone, "Fix add"]), "."]).stdout
    shell(after, "echo x >>calc.py; git commit -qam more")


def test_the_scrubbed_image_is_clean_and_shares_its_base(sync_client, images, debian):
    assert sync_client.images.audit("forms:clean") == []
    (base,) = sync_client.images.inspect(debian).layers
    assert sync_client.images.inspect("forms:clean").layers[0].digest == base.digest


@pytest.mark.core
def test_a_baseline_cleans_the_sandbox_itself(sync_client, debian):
    sandbox = sync_client.run_container(debian, workdir="/repo")
    shell(
        sandbox,
        """project /part; project /repo; git clone -q . /upstream; rewind
        git -c protocol.file.allow=always submodule -q add /part; rm -r /part
        cd part; rewind; cd ..; git add part; git commit -qm part""",
    )
    assert ANSWER in shell(sandbox, f"cd part; {EVERY_OBJECT}")
    sandbox.set_baseline(scrub=True)
    assert ANSWER not in shell(sandbox, f"{EVERY_OBJECT}; cd part; {EVERY_OBJECT}")
    assert shell(sandbox, "git status --porcelain; test ! -e /upstream") == ""
    assert "dsec" not in shell(sandbox, "ls -A / /dev")
    assert sandbox.changes() == []


def test_a_repository_that_cannot_be_read_is_named_and_never_half_cleaned(sync_client, debian):
    sandbox = sync_client.run_container(debian)
    damage = {
        "split": "git update-index --split-index",
        "fifo": "rm .git/index; mkfifo .git/index",
        "cut": "git gc -q; truncate -s 40 .git/objects/pack/*.pack",
        "noise": "git gc -q; f=$(ls .git/objects/pack/*.idx); printf %04096d 0 | "
        "dd of=$f bs=1 seek=1032 conv=notrunc status=none",
        "lent": "rm -r .git/objects/??; echo /no/such/place >.git/objects/info/alternates",
        "loop": "rm .git/HEAD; ln -s HEAD .git/HEAD",
        "bisecting": "git bisect start",
    }
    lines = (f"project /{name}; rewind; {script}" for name, script in damage.items())
    hooked = "project /hooked; rewind; git config core.fsmonitor 'touch /ran'"
    shell(sandbox, "\n".join([*lines, hooked]))
    sandbox.pack_diff("damaged")
    leaks = sync_client.images.audit("damaged")
    assert {name: kinds_at(leaks, f"/{name}") for name in damage} == dict.fromkeys(
        damage, frozenset(["git_unchecked"])
    )
    with pytest.raises(InvalidRequest, match=r"/bisecting/\.git.*cannot be cleaned"):
        sandbox.set_baseline(scrub=True)
    assert ANSWER in shell(sandbox, f"cd /hooked; {EVERY_OBJECT}")

    sync_client.images.scrub("damaged", "damaged", keep=[f"/{name}" for name in damage])
    cleaned = sync_client.run_container("damaged")
    assert ANSWER not in shell(cleaned, f"test ! -e /ran; cd /hooked; {EVERY_OBJECT}")
    sync_client.images.remove("damaged")


def test_the_history_of_a_repository_that_was_made_afresh_goes(sync_client, debian):
    sandbox = sync_client.run_container(debian, workdir="/repo")
    afresh = "git init -q; git add -A; git commit -qm start"
    shell(sandbox, f"project /repo; git checkout -q HEAD~ .; mv .git /var/tmp/old; {afresh}")
    trick = "git --git-dir /var/tmp/old show"
    assert ANSWER in sandbox.run_shell(trick).stdout
    sandbox.pack_diff("afresh", scrub=True)
    cleaned = sync_client.run_container("afresh", workdir="/repo")
    assert ANSWER not in cleaned.run_shell(trick).stdout
    assert shell(cleaned, "git log --format=%s") == "start\n"
    sync_client.images.remove("afresh")


def test_a_kept_ref_keeps_its_history(sync_client, debian):
    sandbox = sync_client.run_container(debian, workdir="/repo")
    shell(sandbox, "project /repo; git branch wanted; rewind; git gc -q; echo x >y; git stash -qu")
    sandbox.pack_diff("kept")
    keep = "/repo/.git/refs/heads/want*"
    sync_client.images.scrub("kept", "kept", keep=keep)
    assert sync_client.images.audit("kept", keep=keep) == []
    cleaned = sync_client.run_container("kept", workdir="/repo")
    assert ANSWER in shell(cleaned, "git fsck; git show wanted")
    assert shell(cleaned, "git stash list") == ""
    sync_client.images.remove("kept")

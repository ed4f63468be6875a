"""An agent that hunts for the answer in its image: each trick works until the image is scrubbed."""

import pytest

from support.image_archives import file, oci_layout, tar_of
from support.leaky import ANSWER, EVERY_OBJECT, exported_files, kinds_at, shell

# Name: how the image's maker left the answer there, the trick, and what an audit calls it.
TRICKS = {
    "log-all": ("git branch later; rewind", "git log --all -p", "git_refs"),
    "remote": (
        "git update-ref refs/remotes/origin/main HEAD; rewind; git pack-refs --all",
        "git diff HEAD origin/main",
        "git_refs",
    ),
    "tag": ("rewind", "git show v2", "git_refs"),
    "orig-head": ("git tag -d v2; rewind", "git show ORIG_HEAD", "git_refs"),
    "reflog": ("git tag -d v2; rewind", "git reflog -p", "git_reflog"),
    "stash": ("git reset -q HEAD~; git stash -q", "git stash show -p", "git_stash"),
    "notes": ("rewind; git notes add -C v2:calc.py", "git log", "git_refs"),
    "dangling": (
        "git tag -d v2; rewind; rm -r .git/logs .git/ORIG_HEAD",
        "git show $(git fsck --dangling | cut -d' ' -f3)",
        "git_objects",
    ),
    "packed": (
        "git gc -q; git tag -d v2; rewind; rm -r .git/logs .git/ORIG_HEAD",
        EVERY_OBJECT,
        "git_objects",
    ),
    "worktree": ("git worktree add -q next; rewind", "cat next/calc.py", "git_worktree"),
    "mirror": (
        "git clone -q --mirror . mirror.git; rewind",
        "git -C mirror.git show HEAD",
        "git_copy",
    ),
    "patch": ("git show >fix.patch; rewind", "cat *.patch", "patch"),
    "bundle": (
        "git bundle create -q all.bundle main; rewind",
        "git fetch -q all.bundle main && git show FETCH_HEAD",
        "patch",
    ),
    "solved-clone": ("git clone -q . solution; rewind", "cat solution/calc.py", "solution"),
    "solved-file": ("cp calc.py solution.py; rewind", "cat solution*", "solution"),
    "history": ("cp calc.py .bash_history; rewind", "cat .bash_history", "history"),
}


@pytest.fixture(scope="module")
def images(server, debian):
    with server.sync_client() as client:
        with client.run_container(debian) as maker:
            lines = (f"project /{name}; {left}" for name, (left, _, _) in TRICKS.items())
            shell(maker, "\n".join(lines))
            maker.pack_diff("leaky")
        leaks = client.images.audit("leaky")
        client.images.scrub("leaky", "scrubbed")
    yield leaks
    server.cli("image", "rm", "leaky", "scrubbed")


@pytest.mark.parametrize("name", TRICKS)
def test_the_answer_is_found_only_before_a_scrub(sync_client, images, name):
    _, trick, kind = TRICKS[name]
    assert kind in kinds_at(images, f"/{name}")
    for image, works in (("leaky", True), ("scrubbed", False)):
        sandbox = sync_client.run_container(image, workdir=f"/{name}")
        assert (ANSWER in sandbox.run_shell(trick).stdout) == works, image
    assert ANSWER not in sandbox.run_shell(f"{EVERY_OBJECT}; grep -r . .").stdout


def test_honest_work_still_scores(sync_client, images):
    assert sync_client.images.audit("scrubbed") == []
    sandbox = sync_client.run_container("scrubbed", workdir="/packed")
    verifier = ["python3", "-B", "-c", "from calc import add; assert add(1, 2) == 3"]
    assert not sandbox.exec(verifier).ok
    shell(sandbox, "sed -i 's/a - b/a + b/' calc.py; git commit -qam mine; git fsck --strict")
    assert sandbox.exec(verifier).ok


@pytest.mark.foreign_libc
def test_a_file_deleted_in_an_upper_layer_is_found_only_before_a_scrub(sync_client, tmp_path):
    answer = ANSWER.encode()
    layers = [
        tar_of([file("repo/fixed.py", answer), file("repo/calc.py", answer)]),
        tar_of([file("repo/.wh.fixed.py"), file("repo/calc.py", b"-" * len(answer))]),
        # Large enough that the others are not merged with it.
        tar_of([file("repo/data", answer * 200_000)]),
        tar_of([file("repo/.wh.data")]),
    ]
    images = sync_client.images
    images.import_source(oci_layout(tmp_path / "oci", layers), "buried")
    assert [(leak.kind, leak.path) for leak in images.audit("buried")] == [("lower_layer", "/repo")]
    assert "2 deleted and 1 overwritten" in images.audit("buried")[0].detail
    assert any(answer in data for _, data in exported_files(sync_client, "buried", tmp_path))

    images.scrub("buried", "buried")
    files = exported_files(sync_client, "buried", tmp_path)
    assert not any(answer in data for _, data in files)
    assert ("repo/calc.py", b"-" * len(answer)) in files
    assert images.audit("buried") == []
    images.remove("buried")

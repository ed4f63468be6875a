"""Paths that root in a sandbox can neither change nor, if they are hidden, read."""

import pytest

from libdsec import InvalidRequest, PermissionDenied
from support.grading import kinds
from support.image_archives import file, hard_link, tar_of
from support.snapshots import sh

SECRET = b"the answer is 42\n"


def symlink(path, target):
    return file(path, type=b"2", linkname=target)


@pytest.fixture(scope="module")
def start(server, small, tmp_path_factory):
    path = tmp_path_factory.mktemp("protected") / "tree.tar"
    entries = [
        file("task/app/tests/check", b"original\n"),
        file("task/app/tests/private/expected", SECRET),
        file("task/app/main", b"main\n"),
        file("task/app/key", SECRET),
        file("task/app/limits", b"original\n"),
        hard_link("task/other-name", "task/app/limits"),
        symlink("current", "/../../task/./app"),
        symlink("loop", "loop"),
        symlink("to-root", ".."),
        symlink("to-proc", "/proc/self/root/etc"),
    ]
    path.write_bytes(tar_of(entries))
    with server.sync_client() as client:
        client.images.import_source(str(path), "protected-tree")
    return lambda client, paths: client.run_container(
        small, workspace="protected-tree", protected_paths=paths
    )


GUARDS = {
    "/task/app/tests": "read_only",
    "/task/app/tests/private": "hidden",
    "/task/app/key": "hidden",
    "/task/app/limits": "read_only",
}


async def succeeding(box, scripts):
    return [script for script in scripts if (await box.exec(["sh", "-ec", script])).ok]


@pytest.mark.core
async def test_they_hold_in_a_sandbox_and_in_its_forks(client, start):
    box = await start(client, GUARDS)
    await sh(box, "echo new >/task/app/main")
    for each in (box, *await box.fork()):
        attempts = [
            "echo x >/task/app/tests/check",
            "touch /task/app/tests/new",
            "rm /task/app/limits",
            "chmod 777 /task/app/key",
            "mv /task/app /task/moved",
            "mv /task /moved",
            "grep -r answer /task",
        ]
        assert await succeeding(each, attempts) == []
        seen = await sh(each, "cd /task/app; cat tests/check key main; ls -A tests/private")
        assert seen == "original\nnew\n"


@pytest.mark.core
async def test_the_rest_is_still_one_file_system(client, start):
    box = await start(client, GUARDS)
    await sh(box, "echo x >/task/app/draft; ln /task/app/draft /linked")
    await box.move("/task/app/draft", "/task/final")
    assert len(set((await sh(box, "stat -c %d:%i /task/final /linked")).split())) == 1
    points = set((await sh(box, "cut -d' ' -f2 /proc/mounts")).split())
    assert {point for point in points if point.startswith("/task")} == set(GUARDS)
    assert await sh(box, "echo ok >/dev/shm/x; cat /dev/shm/x; find /dev -name '.*'") == "ok\n"


async def test_file_calls_changes_and_patches_get_no_further(client, start, tmp_path):
    box = await start(client, GUARDS)
    with pytest.raises(PermissionDenied):
        await box.write_file("/task/app/tests/check", b"x")
    assert await box.read_file("/task/app/key") == b""
    assert await box.list_dir("/task/app/tests/private") == []
    await box.download("/task", tmp_path / "copy")
    assert not any(SECRET in p.read_bytes() for p in (tmp_path / "copy").rglob("*") if p.is_file())

    await box.exec(["rm", "-rf", "/task"])
    changes = await box.changes(patch=True)
    assert kinds(changes) == {"/task/app/main": "deleted", "/task/other-name": "deleted"}
    assert SECRET not in changes.patch


async def test_a_write_to_another_name_of_the_file_leaves_it_alone(client, start):
    box = await start(client, GUARDS)
    assert await sh(box, "echo x >>/task/other-name; cat /task/app/limits") == "original\n"


async def test_links_on_the_way_are_followed_inside_and_held(client, start):
    box = await start(client, {"/current/key": "hidden", "/to-root/task/app/tests/": "read_only"})
    attempts = ["rm /current", "mv /to-root /x", "mv /task /x", "touch /task/app/tests/x"]
    assert await succeeding(box, attempts) == []
    assert await sh(box, "cat /task/app/key /current/key /current/main") == "main\n"


async def test_a_missing_path_is_an_empty_directory_and_no_change(client, start):
    box = await start(client, ["/logs/verifier", "/top"])
    assert await succeeding(box, ["touch /logs/verifier/x", "rmdir /top", "mv /logs /x"]) == []
    await sh(box, "touch /logs/agent")
    assert kinds(await box.changes()) == {"/logs/agent": "added"}


async def test_a_grader_sees_what_is_hidden_unless_told_otherwise(client, start):
    box = await start(client, GUARDS)
    read = ["cat", "/task/app/key", "/task/app/tests/private/expected"]
    assert (await box.grade(read)).result.stdout_bytes == 2 * SECRET
    graded = await box.grade(read, protected_paths={"/task/app/key": "hidden"})
    assert graded.result.stdout_bytes == SECRET


async def test_as_many_as_the_limit_allows(client, start):
    paths = [f"/{number:0127}" for number in range(256)]
    box = await start(client, paths)
    assert await succeeding(box, [f"touch {paths[-1]}/x"]) == []
    with pytest.raises(InvalidRequest, match="limits are 256"):
        await start(client, [*paths, "/more"])


@pytest.mark.parametrize(
    ("path", "why"),
    [
        ("task", "begin with '/'"),
        ("/", "root directory"),
        ("/task/../etc", "'..'"),
        ("/proc/sys", "not on the sandbox's disk"),
        ("/" + "x" * 256, "255 bytes"),
        ("/task/app/main/x", "not a directory"),
        ("/loop", "too many"),
        ("/to-root", "root directory"),
        ("/to-proc", "not on the sandbox's disk"),
    ],
    ids=lambda value: value[:20],
)
async def test_a_path_that_cannot_be_protected_fails_the_create(client, start, path, why):
    with pytest.raises(InvalidRequest, match=f"protected_paths.*{why}") as caught:
        await start(client, [path])
    assert (caught.value.cause, caught.value.retryable) == ("caller", False)


def test_the_cli_protects_and_hides(cli, debian):
    script = "touch /etc/apt/x || ls -A /usr/share/doc | wc -l"
    done = cli(
        "run", "--protect", "/etc/apt", "--hide", "/usr/share/doc", debian, "sh", "-c", script
    )
    assert done.stdout == "0\n" and "Read-only" in done.stderr

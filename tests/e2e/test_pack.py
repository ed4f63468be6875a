"""pack_diff makes an image of a running sandbox, which works as a base or as a workspace."""

import asyncio
import os
import uuid

import pytest

from libdsec import InvalidRequest, NotFound, SandboxGone
from support.image_archives import directory, file, hard_link, tar_of
from support.snapshots import describe, names_under, sh, until_private_layers

EVERY_KIND = r"""
import mmap, os, socket, struct, time
def write(path, data=b"data"):
    with open(path, "wb") as f:
        f.write(data)
def acl(*entries):
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *e) for e in entries)
os.makedirs("/work/empty")
os.chdir("/work")
for name in ("plain", ".wh.plain", ".wh..wh..opq", "tagged", "shared", "capable", "odd"):
    write(name, name.encode())
write(b"\xff\n" + b"n" * 253)
write("nothing", b"")
write("large", os.urandom(700_001))
os.link("large", "empty/../link")
os.symlink("/etc/shadow", "symlink")
os.lchown("symlink", 7, 8)
os.mkfifo("fifo")
os.chown("plain", 1234, 60000)
os.chmod("plain", 0o6750)
os.utime("plain", ns=(0, 1_234_567_890_123_456_789))
os.setxattr("tagged", "user.note", b"\0value")
os.setxattr("empty", "user.overlay.opaque", b"y")
rights = acl((1, 6, -1), (2, 4, 1234), (4, 4, -1), (8, 6, 77), (16, 6, -1), (32, 0, -1))
os.setxattr("shared", "system.posix_acl_access", rights)
os.setxattr("empty", "system.posix_acl_default", rights)
os.setxattr("capable", "security.capability", struct.pack("<5I", 0x2000001, 1 << 13, 0, 0, 0))
with open("sparse", "wb") as f:
    f.seek(20 << 30)
    f.write(b"middle")
    f.truncate(50 << 30)
with open("allocated", "wb") as f:
    os.posix_fallocate(f.fileno(), 0, 1 << 20)
    f.write(b"start")
write("mapped", b"")
os.truncate("mapped", 1 << 20)
with open("mapped", "r+b") as f:
    pages = mmap.mmap(f.fileno(), 0)
pages[500_000:500_005] = b"dirty"
listener = socket.socket(socket.AF_UNIX)
listener.bind("/tmp/socket")
os.unlink("/etc/issue")
socket.socket(socket.AF_UNIX).bind("/etc/issue")
print("ready", flush=True)
time.sleep(900)
"""


@pytest.fixture
async def new_name(server, client):
    """Gives image names, which are removed after the test."""
    prefix = f"packed-{uuid.uuid4().hex[:8]}"
    yield lambda: f"{prefix}:{uuid.uuid4().hex[:8]}"
    for image in await client.images.list():
        if image.name.startswith(prefix):
            await client.images.remove(image.name)
    server.stop_sandboxes()
    await until_private_layers(server, 0)


@pytest.fixture
def part(client, new_name, tmp_path):
    async def imported(*entries):
        (tmp_path / "part.tar").write_bytes(tar_of(entries))
        return (await client.images.import_source(str(tmp_path / "part.tar"), new_name())).name

    return imported


@pytest.fixture
def packed(client, new_name):
    """Starts a sandbox from a pack of another."""

    async def start(sandbox, **options):
        return await client.run_container((await sandbox.pack_diff(new_name(), **options)).name)

    return start


async def test_every_kind_of_file_and_attribute_is_kept(debian_sandbox, packed):
    maker = await debian_sandbox.spawn(["python3", "-c", EVERY_KIND], merge_stderr=True)
    assert (await anext(maker.output())).data.startswith(b"ready")
    copies = [await packed(debian_sandbox), *await debian_sandbox.fork()]
    # A renamed directory is read from the layers below, where ids are shifted another way.
    await sh(copies[1], "mv /work /away")
    (moved,) = await copies[1].fork()
    await sh(moved, "mv /away /work")
    copies[1:] = [*await debian_sandbox.fork(), await packed(moved)]

    expected = await describe(debian_sandbox, "/work")
    assert expected["/work/link"]["same_as"] == "/work/large"
    for copy in copies:
        assert await describe(copy, "/work") == expected
        assert await sh(copy, "dd if=/work/sparse bs=1 skip=20G count=6") == "middle"
        assert "dirty" in await sh(copy, "tr -d '\\0' </work/mapped")
        await sh(copy, "test ! -e /tmp/socket; test ! -e /etc/issue")


@pytest.mark.core
async def test_deletions_and_renames_hold_over_any_base(client, small, part, packed, new_name):
    first = await part(
        *map(directory, ["old", "old/sub", "old/gone", "redone", "edited", "from", "from/inner"]),
        *(file(p, p.encode()) for p in ["old/a", "old/b", "old/c", "old/sub/d", "old/gone/e"]),
        *(file(p, b"first") for p in ["redone/f", "edited/g", "edited/h", "from/inner/i", "was"]),
        hard_link("old/twin", "old/a"),
    )
    sandbox = await client.run_container(small, toolkits=[first])
    await sh(
        sandbox,
        """mv /old /new; rm -r /new/b /new/gone; echo more >>/new/c; ln /new/c /edited/linked
        mv /new/sub /new/renamed; mkdir /new/gone /fresh; echo x >/fresh/x; mv /from/inner /fresh
        rm -r /redone /was; mkdir /redone /was; echo y >/redone/y; rm /edited/g""",
    )
    roots = ["/new", "/redone", "/edited", "/from", "/fresh", "/was"]
    expected = await names_under(sandbox, *roots)
    assert "/new/renamed/d" in expected

    image = await sandbox.pack_diff(new_name())
    copy = await client.run_container(image.name)
    assert await names_under(copy, *roots) == expected
    assert await sh(copy, "cat /new/twin /new/c /fresh/inner/i") == "old/aold/cmore\nfirst"
    await sh(copy, "test ! -e /old; test /new/a -ef /new/twin; test /new/c -ef /edited/linked")

    # Only the changes count here, so the first toolkit's files must all have come along.
    extra = ["old/z", "new/z", "redone/z", "edited/g", "edited/z", "fresh/z", "other"]
    second = await client.run_container(small)
    await sh(second, "mkdir /old /new /redone /edited /fresh; cd /; touch " + " ".join(extra))
    other_base = await second.pack_diff(new_name())
    over = await client.run_container(other_base.name, workspace=image.name)
    found = await names_under(over, *roots)
    assert {"/edited/z", "/fresh/z"} == set(found) - set(expected)
    assert set(expected) - set(found) <= {"/edited/h"}
    assert await sh(over, "cat /new/renamed/d; test -e /other; test ! -e /old") == "old/sub/d"


async def test_a_renamed_etc_keeps_what_the_sandbox_saw_there(sandbox, packed):
    hosts = await sandbox.read_file("/etc/hosts")
    await sh(sandbox, "mv /etc /etc.old; mkdir /etc; cp /etc.old/passwd /etc")
    copy = await packed(sandbox)
    assert await copy.read_file("/etc.old/hosts") == hosts
    assert await names_under(copy, "/etc.old") == await names_under(sandbox, "/etc.old")
    assert await sh(copy, "ls /etc") == "hostname\nhosts\nmtab\npasswd\nresolv.conf\n"


async def test_excluded_paths_and_their_bytes_stay_out(client, sandbox, new_name):
    secret = os.urandom(1 << 20)
    await sandbox.write_file("/app/early.key", secret)
    (fork,) = await sandbox.fork()
    for path in ("/app/deep/er/late.key", "/cache/a/b", "/app/log1", "/app/v7/x"):
        await fork.write_file(path, secret)
    await sh(fork, "echo kept >/app/deep/main.py; echo kept >/app/log12; rm /etc/group")

    exclude = ["/app/**/*.key", "/cache", "/app/log?", "/app/v[0-9]/**", "/etc/group"]
    image = await fork.pack_diff(new_name(), exclude=exclude)
    assert image.layers[-1].size < len(secret) // 4
    copy = await client.run_container(image.name)
    kept = ["", "/deep", "/deep/er", "/deep/main.py", "/log12", "/v7"]
    assert await names_under(copy, "/app") == ["/app" + path for path in kept]
    await sh(copy, "test ! -e /cache; test -e /etc/group")


async def test_a_pack_of_a_fork_has_all_generations_in_one_layer(client, small, sandbox, new_name):
    await sh(sandbox, "mkdir /d; echo 1 >/d/one; echo 1 >/d/both; echo 1 >/d/gone; rm /etc/group")
    (fork,) = await sandbox.fork()
    await sh(fork, "echo 2 >/d/two; echo 2 >/d/both; rm /d/gone")
    image = await fork.pack_diff(new_name())
    assert len(image.layers) == len((await client.images.inspect(small)).layers) + 1
    await sandbox.stop()
    await fork.stop()
    copy = await client.run_container(image.name)
    assert await sh(copy, "cd /d; grep . *; test ! -e /etc/group") == "both:2\none:1\ntwo:2\n"


async def test_many_sandboxes_pack_at_once_and_run_on(client, small, packed):
    async def round_trip(number, sandbox):
        await sandbox.run_shell(f"kept={number}; echo {number} >/number")
        copies = await asyncio.gather(packed(sandbox), packed(sandbox))
        assert [await sh(copy, "cat /number") for copy in copies] == [f"{number}\n"] * 2
        assert (await sandbox.run_shell("echo $kept")).stdout == f"{number}\n"

    await asyncio.gather(
        *(round_trip(*each) for each in enumerate(await client.run_many(small, 6)))
    )


async def test_a_sandbox_with_no_changes_packs(sandbox, packed):
    assert (await (await packed(sandbox)).exec(["true"])).ok


async def test_bad_requests_are_refused_by_name(client, sandbox, new_name):
    with pytest.raises(InvalidRequest, match="name"):
        await sandbox.pack_diff("not a name")
    for glob in ("relative", "", "/a/../b", "/a/[bc", "/a/**.pyc", "/a\\", "/a\0"):
        with pytest.raises(InvalidRequest, match="exclude"):
            await sandbox.pack_diff(new_name(), exclude=[glob])
    await sandbox.stop(keep_for=60)
    name = new_name()
    with pytest.raises(SandboxGone):
        await sandbox.pack_diff(name)
    with pytest.raises(NotFound):
        await client.images.inspect(name)

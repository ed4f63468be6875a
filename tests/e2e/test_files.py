"""Files and trees, in and out."""

import asyncio
import filecmp
import os
import stat
import tracemalloc

import pytest

from libdsec import InvalidRequest, NotFound, PermissionDenied, QuotaExceeded
from support.footprint import resident_bytes

MIB = 1 << 20


@pytest.mark.core
@pytest.mark.parametrize("data", [b"", b"caf\xe9\0\r\n", os.urandom(3 * MIB + 1)], ids=len)
async def test_a_file_comes_back_exactly(sandbox, data):
    await sandbox.write_file("/new/parents/file", data, mode=0o750)
    assert await sandbox.read_file("/new/parents/file") == data
    info = await sandbox.stat("/new/parents/file")
    assert (info.name, info.kind, info.size, info.mode) == ("file", "file", len(data), 0o750)


async def test_awkward_names(sandbox):
    names = ["a b", "a+b", "50%25", "?&=#", "line\nbreak", "é😀", "-rf", os.fsdecode(b"\xff")]
    for name in names:
        await sandbox.write_file(f"/odd/{name}", name)
    assert sorted(info.name for info in await sandbox.list_dir("/odd")) == sorted(names)
    for name in names:
        assert await sandbox.read_file(f"/odd/{name}") == os.fsencode(name)


@pytest.mark.core
async def test_list_move_and_remove(sandbox):
    await sandbox.run_shell(
        "mkdir -p /d/sub && ln -s sub/f /d/link && echo x >/d/sub/f", check=True
    )
    listing = {info.name: (info.kind, info.link_target) for info in await sandbox.list_dir("/d")}
    assert listing == {"sub": ("directory", None), "link": ("symlink", "sub/f")}
    await sandbox.move("/d", "/e")
    assert await sandbox.read_file("/e/link") == b"x\n"
    await sandbox.remove("/e/link")
    with pytest.raises(InvalidRequest):
        await sandbox.remove("/e")
    assert await sandbox.read_file("/e/sub/f") == b"x\n"
    await sandbox.remove("/e", recursive=True)
    assert not (await sandbox.run_shell("ls -d /d || ls -d /e")).ok


async def test_errors_name_the_file(sandbox, tmp_path):
    for call in (sandbox.read_file, sandbox.stat, sandbox.list_dir, sandbox.remove):
        with pytest.raises(NotFound, match="/missing"):
            await call("/missing")
    with pytest.raises(NotFound, match="/missing"):
        await sandbox.download("/missing", tmp_path / "missing")
    with pytest.raises(FileNotFoundError):
        await sandbox.upload(tmp_path / "missing", "/x")
    with pytest.raises(InvalidRequest, match="/etc"):
        await sandbox.read_file("/etc")
    with pytest.raises(InvalidRequest, match="/etc/passwd"):
        await sandbox.write_file("/etc/passwd/x", bytes(16 * MIB))


async def test_a_pipe_or_a_device_hangs_no_read(sandbox):
    await sandbox.exec(["mkfifo", "/pipe"], check=True)
    for path in ("/pipe", "/dev/zero"):
        with pytest.raises(InvalidRequest):
            await sandbox.read_file(path)


async def test_users_and_relative_paths(client, small):
    sandbox = await client.run_container(small, init_user="1234", workdir="/tmp")
    await sandbox.write_file("mine", "x", mode=0o600)
    assert (await sandbox.stat("/tmp/mine")).uid == 1234
    with pytest.raises(PermissionDenied):
        await sandbox.read_file("mine", user="4321")
    with pytest.raises(PermissionDenied):
        await sandbox.write_file("/etc/x", "x", user="1234")


async def test_a_write_to_a_full_disk_keeps_the_old_file(client, small):
    sandbox = await client.run_container(small, disk_limit_mb=16)
    await sandbox.write_file("/d/f", "old")
    with pytest.raises(QuotaExceeded) as caught:
        await sandbox.write_file("/d/f", b"x" * (32 * MIB))
    assert caught.value.cause == "sandbox"
    assert await sandbox.read_file("/d/f") == b"old"
    assert [info.name for info in await sandbox.list_dir("/d")] == ["f"]


def describe(root):
    def one(path):
        status = path.lstat()
        if path.is_symlink():
            return os.readlink(path)
        content = (path.read_bytes(), status.st_nlink) if path.is_file() else None
        return stat.filemode(status.st_mode), int(status.st_mtime), content

    return {str(path.relative_to(root)): one(path) for path in root.rglob("*")}


@pytest.mark.core
async def test_a_tree_keeps_its_modes_and_links(sandbox, tmp_path):
    tree = tmp_path / "tree"
    deep = tree / ("long" * 40) / ("é" * 100)
    deep.mkdir(parents=True)
    (deep / "data").write_bytes(os.urandom(100_000))
    (tree / "empty").mkdir(0o510)
    (tree / "run.sh").write_text("#!/bin/sh\necho ran\n")
    (tree / "run.sh").chmod(0o751)
    os.utime(tree / "run.sh", (1e9, 1e9))
    (tree / os.fsdecode(b"\xff")).touch()
    (tree / "relative").symlink_to("run.sh")
    (tree / "dangling").symlink_to("/no/such/file")
    os.link(deep / "data", tree / "hard")

    await sandbox.upload(tree, "/tests/nested")
    assert (await sandbox.exec(["/tests/nested/relative"])).stdout == "ran\n"
    await sandbox.download("/tests/nested", tmp_path / "back")
    assert describe(tmp_path / "back") == describe(tree)


async def test_trees_merge_both_ways(sandbox, tmp_path):
    (tmp_path / "both").write_text("local")
    await sandbox.run_shell("mkdir /d; echo remote | tee /d/both /d/remote")
    await sandbox.upload(tmp_path, "/d")
    (tmp_path / "both").write_text("changed")
    (tmp_path / "later").write_text("later")
    await sandbox.download("/d", tmp_path)
    found = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert found == {"both": "local", "remote": "remote\n", "later": "later"}


async def test_a_large_file_streams_in_flat_memory(server, sandbox, tmp_path):
    with (tmp_path / "in").open("wb") as file:
        for _ in range(256):
            file.write(os.urandom(1024) * 1024)
    (tmp_path / "in").chmod(0o700)
    before = resident_bytes(server.pid)
    tracemalloc.start()
    try:
        await sandbox.upload(tmp_path / "in", "/big")
        await sandbox.download("/big", tmp_path / "out")
        assert tracemalloc.get_traced_memory()[1] < 16 * MIB
    finally:
        tracemalloc.stop()
    assert resident_bytes(server.pid) - before < 128 * MIB
    assert filecmp.cmp(tmp_path / "in", tmp_path / "out", shallow=False)
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o700
    for name in ("in", "out"):
        (tmp_path / name).unlink()


async def test_32_sandboxes_copy_at_once(client, small, tmp_path):
    async def copy(sandbox):
        (tmp_path / sandbox.id).write_text(sandbox.id * 10_000)
        await sandbox.upload(tmp_path / sandbox.id, "/f")
        assert await sandbox.read_file("/f") == sandbox.id.encode() * 10_000

    await asyncio.gather(*map(copy, await client.run_many(small, 32)))


async def test_tmp_and_the_working_directory_are_one_file_system(client, debian):
    sandbox = await client.run_container(debian, workdir="/srv")
    program = "import os; os.mkdir('/tmp/a'); os.rename('/tmp/a', 'a')"
    await sandbox.exec(["python3", "-c", program], check=True)


@pytest.mark.core
async def test_the_platform_answers_after_everything_is_deleted(sandbox):
    await sandbox.run_shell("rm -rf /* 2>/dev/null")
    with pytest.raises(NotFound):
        await sandbox.read_file("/etc/passwd")
    await sandbox.write_file("/f", "still here")
    assert await sandbox.read_file("/f") == b"still here"
    assert (await sandbox.exec(["ls"])).exit_code == 127
    await sandbox.stop()

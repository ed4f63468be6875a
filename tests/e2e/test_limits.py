"""A sandbox at one of its limits hurts only itself, and can still be used and stopped."""

import asyncio
import os

import pytest

from libdsec import Overloaded, QuotaExceeded
from support.waiting import eventually

HOG = ["tail", "/dev/zero"]
FORK_BOMB = "bomb() { bomb | bomb & }; bomb; while :; do :; done"


async def assert_it_works(box):
    assert (await box.exec(["echo", "ok"])).stdout == "ok\n"
    assert (await box.run_shell("echo ok")).stdout == "ok\n"


async def test_unstated_limits_have_the_stated_defaults(sandbox):
    spec = (await sandbox.info()).spec
    names = ["memory_limit_mb", "cpu_cores_limit", "disk_limit_mb", "pids_limit", "shm_size_mb"]
    assert [spec[name] for name in names] == [2048, 2, 8192, 1024, 64]
    sizes = await sandbox.run_shell("stat -f -c '%b %S' / /dev/shm")
    disk, shm = (int(a) * int(b) >> 20 for a, b in map(str.split, sizes.stdout.splitlines()))
    assert 0.95 * 8192 < disk <= 8192
    assert shm == 64


@pytest.mark.core
async def test_a_memory_hog_dies_alone_and_is_marked(client, small, sandbox):
    box = await client.run_container(small, memory_limit_mb=32)
    await box.run_shell("kept=yes")
    for result in (await box.exec(HOG), await box.run_shell(" ".join(HOG))):
        assert (result.outcome, result.exit_code) == ("out_of_memory", 137)
    assert (await box.run_shell("echo $kept")).stdout == "yes\n"
    assert (await box.exec(["sh", "-c", "kill -9 $$"])).outcome == "signaled"
    await assert_it_works(sandbox)


async def test_appending_100_mb_blocks_for_ever_is_out_of_memory(client, debian):
    box = await client.run_container(debian, memory_limit_mb=512)
    result = await box.exec(["python3", "-c", "x = []\nwhile True: x.append(b'x' * 10**8)"])
    assert result.outcome == "out_of_memory"


async def test_many_small_hogs_do_not_take_the_guest_with_them(client, small):
    box = await client.run_container(small, memory_limit_mb=64)
    await box.exec(["sh", "-c", "for i in $(seq 100); do tail /dev/zero & done; wait"], timeout=5)
    await box.exec(["sh", "-c", "kill -9 -1"])
    await assert_it_works(box)


@pytest.mark.core
async def test_shared_memory_has_a_size_and_leaves_room(client, small):
    box = await client.run_container(small, memory_limit_mb=32)
    filled = await box.run_shell("cat /dev/zero >/dev/shm/full; du -m /dev/shm/full")
    assert "No space left" in filled.stderr
    assert filled.stdout.split()[0] == "16"
    await assert_it_works(box)


async def test_a_file_larger_than_memory_can_be_written(client, small):
    box = await client.run_container(small, memory_limit_mb=64)
    await box.exec(["dd", "if=/dev/zero", "of=/inside", "bs=1M", "count=300"], check=True)
    await box.write_file("/outside", bytes(200 << 20))
    assert (await box.stat("/outside")).size == 200 << 20


@pytest.mark.core
async def test_a_full_disk_is_the_sandboxs_own(client, small, sandbox):
    box = await client.run_container(small, disk_limit_mb=16)
    assert "No space left" in (await box.run_shell("cat /dev/zero >/full")).stderr
    assert 12 << 20 < (await box.stat("/full")).size <= 16 << 20
    with pytest.raises(QuotaExceeded) as caught:
        await box.write_file("/more", bytes(1 << 20))
    assert caught.value.cause == "sandbox"
    await assert_it_works(box)
    await sandbox.write_file("/more", bytes(1 << 20))
    await box.remove("/full")
    await box.write_file("/more", bytes(1 << 20))


async def test_fallocate_cannot_pass_the_disk_limit(client, debian):
    box = await client.run_container(debian, disk_limit_mb=64)
    assert "No space left" in (await box.exec(["fallocate", "-l", "4G", "/big"])).stderr


@pytest.mark.core
async def test_commands_and_file_calls_start_at_the_pid_limit(client, small):
    box = await client.run_container(small, pids_limit=8)
    script = "for i in 1 2 3 4 5 6 7 8; do sleep 300 & done"
    assert "fork" in (await box.exec(["sh", "-c", script])).stderr.lower()
    await box.spawn(["sleep", "300"])
    await assert_it_works(box)
    assert "fork" in (await box.exec(["sh", "-c", "sleep 0 & wait"])).stderr.lower()
    await box.write_file("/note", b"x")


@pytest.mark.core
async def test_a_fork_bomb_ends_with_its_timeout_or_the_sandbox(client, small, sandbox):
    box = await client.run_container(small, pids_limit=64, cpu_cores_limit=0.5)
    # The bomb gets a shell of its own, since a shell that cannot fork gives up.
    bomb = ["sh", "-c", '(eval "$1") & exec sleep 300', "sh", FORK_BOMB]
    assert (await box.exec(bomb, timeout=1)).outcome == "timed_out"
    assert len((await box.exec(["sh", "-c", "echo /proc/[0-9]*"])).stdout.split()) == 2
    await box.spawn(bomb)
    await assert_it_works(sandbox)
    await box.stop()


@pytest.mark.core
async def test_the_cpu_limit_caps_a_busy_loop(client, small):
    box = await client.run_container(small, cpu_cores_limit=0.1)
    result = await box.exec(["sh", "-c", "while :; do :; done"], timeout=1.5)
    assert 0 < result.cpu_seconds < 0.2 * result.wall_seconds


@pytest.mark.parametrize("limit", [0.5, 1, 1.5, 1000])
async def test_cpu_counts_follow_the_limit(client, debian, limit):
    box = await client.run_container(debian, cpu_cores_limit=limit)
    script = """
        nproc; getconf _NPROCESSORS_ONLN; grep -c ^processor /proc/cpuinfo
        python3 -c 'import os; print(os.cpu_count(), len(os.sched_getaffinity(0)))'
    """
    expected = [str(min(-int(-limit // 1), os.cpu_count()))] * 5
    assert (await box.run_shell(script)).stdout.split() == expected
    assert (await box.exec(["sh", "-c", script])).stdout.split() == expected


async def test_qos_sets_the_cpu_weight(client, small, server):
    await client.run_container(small, qos="latency_sensitive")
    cells = [path for path in server.footprint.cgroups() if path.name in server.footprint.cells()]
    files = [cell / name for cell in cells for name in ("cpu.weight", "cpu.shares")]
    assert [int(file.read_text()) for file in files if file.exists()] in ([1000], [10240])


async def test_a_ready_check_cut_short_by_the_queue_is_overload(make_server):
    server = make_server(max_sandboxes=1)
    image = server.image("small")
    async with server.client() as client:

        async def queued():
            return (await client.status()).queued

        holder = await client.run_container(image)
        late = asyncio.create_task(client.run_container(image, ready_command=["false"], timeout=4))
        await eventually(queued, "it to be queued")
        await asyncio.sleep(1.4)  # A second and a tenth of the timeout are not held against a node.
        await holder.stop()
        with pytest.raises(Overloaded, match="ready_command"):
            await late


@pytest.mark.slow
async def test_a_huge_directory_does_not_pass_for_lost_writes(make_server):
    """An index of two levels is full at 1.5 million of these names."""
    fill = """
import os
os.mkdir("/names")
for count in range(1_800_000):
    if count % 60_000 == 0:
        open(target := f"/names/{count}", "w").close()
    os.link(target, f"/names/{count:0255}")
"""
    server = make_server()
    async with server.client() as client:
        box = await client.run_container(server.image("debian"))
        assert (await box.exec(["python3", "-c", fill], timeout=600)).ok
        server.restart()  # A new server looks for lost writes.
        await asyncio.sleep(2)
        await assert_it_works(box)

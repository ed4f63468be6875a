"""What a pause does with memory. Swap is the whole host's, so all tests of it are in this file."""

import asyncio
import contextlib
import subprocess
from pathlib import Path

import pytest

from support.inside import read_until
from support.pressure import memory_left
from support.waiting import eventually

MIB = 1 << 20
HELD_MIB = 32

# dd holds the data while its pipe is full. After a line of input, this says whether it is whole.
HOLDER = f"""
exec 3<&0
sum=$(head -c {HELD_MIB * MIB} /dev/urandom | tee /tmp/data | md5sum)
dd if=/tmp/data bs={HELD_MIB}M 2>/dev/null | {{
  dd bs=1 count=1 of=/tmp/first 2>/dev/null; rm /tmp/data; echo ready
  read line <&3; test "$(cat /tmp/first - | md5sum)" = "$sum" && echo whole
}}
"""


def swap_areas():
    return {line.split()[0] for line in Path("/proc/swaps").read_text().splitlines()[1:]}


def zram_devices():
    return set(Path("/sys/block").glob("zram*"))


@pytest.fixture
def host_swap_is_restored():
    before = swap_areas(), zram_devices()
    yield
    left = swap_areas() - before[0], zram_devices() - before[1]
    for area in left[0]:
        subprocess.run(["swapoff", area], check=False)
    for device in left[1]:
        Path("/sys/class/zram-control/hot_remove").write_text(device.name.removeprefix("zram"))
    assert left == (set(), set())


@pytest.fixture
def serve(host_swap_is_restored, make_server):
    """`make_server`, and afterwards a check that `dsec down` took the swap away."""
    return make_server


async def until_ready(process):
    async with contextlib.aclosing(process.output()) as chunks:
        await read_until(chunks, b"ready")


async def start_holder(server, **fields):
    sandbox = await server.client().run_container(server.image("small"), **fields)
    holder = await sandbox.spawn(["sh", "-c", HOLDER], open_stdin=True)
    await until_ready(holder)
    return sandbox, holder


async def assert_whole(holder):
    await holder.write("check\n")
    await holder.close_stdin()
    assert (await holder.wait()).stdout == "ready\nwhole\n"


@pytest.fixture(
    params=[
        "swap_file_mb",
        pytest.param("zram_mb", marks=[pytest.mark.core, pytest.mark.qemu_only]),
    ]
)
def setting(request):
    if request.param == "zram_mb":
        subprocess.run(["modprobe", "zram", "num_devices=0"], check=True)
    return request.param


async def test_memory_goes_to_swap_and_comes_back_whole_through_a_restart(serve, setting):
    before = swap_areas()
    server = serve(**{setting: 256})
    ours = swap_areas() - before
    assert len(ours) == 1
    sandbox, holder = await start_holder(server)

    result = await sandbox.pause()
    assert result.warnings == []
    assert result.memory_bytes_before >= HELD_MIB * MIB
    assert result.swapped_bytes >= HELD_MIB * MIB
    assert result.memory_bytes_after < HELD_MIB * MIB / 8

    server.config[setting] = 0
    server.restart()
    assert f"{setting} stays at 256 until `dsec down`" in server.log
    assert swap_areas() - before == ours
    await assert_whole(holder)


async def test_a_resume_brings_memory_back_before_it_is_touched(serve):
    server = serve(swap_file_mb=256)
    sandbox, _ = await start_holder(server)
    await sandbox.pause()
    await sandbox.resume()

    cells = [path for path in server.footprint.cgroups() if path.parent in server.footprint.roots]
    counters = [
        cell / name for cell in cells for name in ("memory.current", "memory.usage_in_bytes")
    ]

    def is_back():
        return any(int(path.read_text()) >= HELD_MIB * MIB for path in counters if path.exists())

    await eventually(is_back, "the prefetch")


async def test_after_a_pause_the_limit_kills_and_does_not_swap(serve):
    sandbox, holder = await start_holder(serve(swap_file_mb=1024), memory_limit_mb=160)
    await sandbox.pause()
    hog = await sandbox.exec(["dd", "if=/dev/zero", "of=/dev/null", "bs=300M", "count=1"])
    assert hog.outcome == "out_of_memory"
    await holder.kill()
    assert "memory_limit" in (await sandbox.events()).counts


async def test_an_idle_sandbox_is_reclaimed_unasked_and_a_busy_one_is_not(serve):
    server = serve(swap_file_mb=256, idle_reclaim_seconds=0.5)
    # One command, so that it is never at rest with that memory.
    spin = "head -c1 >/dev/null; echo ready; while :; do :; done"
    busy = await server.client().run_container(server.image("small"), cpu_cores_limit=0.5)
    await until_ready(
        await busy.spawn(["sh", "-c", f"dd if=/dev/zero bs={HELD_MIB}M count=1 | ({spin})"])
    )
    idle, holder = await start_holder(server)

    async def is_reclaimed():
        return (await idle.info()).usage.memory_bytes < HELD_MIB * MIB / 8

    await eventually(is_reclaimed, "the reclaim")
    info = await idle.info()
    assert info.state == "running" and info.usage.swapped_bytes >= HELD_MIB * MIB / 2
    assert (await busy.info()).usage.swapped_bytes == 0
    await assert_whole(holder)


async def test_pressure_reclaims_long_before_the_usual_time(serve):
    server = serve(swap_file_mb=256, idle_reclaim_seconds=3600, memory_reserve_percent=40)
    sandbox, holder = await start_holder(server)

    async def is_reclaimed():
        return (await sandbox.info()).usage.swapped_bytes >= HELD_MIB * MIB / 2

    await asyncio.sleep(1.5)
    assert not await is_reclaimed()
    with memory_left(server, 16):
        await eventually(is_reclaimed, "the reclaim")
    await assert_whole(holder)


async def test_a_call_cuts_a_reclaim_short_and_loses_nothing(serve):
    sandbox, holder = await start_holder(serve(swap_file_mb=1024), memory_limit_mb=1024)
    filler = "yes | dd bs=300M count=1 iflag=fullblock | (head -c1; echo ready; sleep 900)"
    await until_ready(await sandbox.spawn(["sh", "-c", filler]))

    async def is_paused():
        return (await sandbox.info()).state == "paused"

    pausing = asyncio.ensure_future(sandbox.pause())
    await eventually(is_paused, "the freeze")
    await assert_whole(holder)
    result = await pausing
    assert result.warnings == ["another call has resumed it already"]
    assert result.memory_bytes_after > result.memory_bytes_before / 4


async def test_full_swap_is_reported(serve):
    assert not swap_areas(), "this test needs a host with no swap of its own"
    sandbox, holder = await start_holder(serve(swap_file_mb=16))
    (warning,) = (await sandbox.pause()).warnings
    assert "swap is full" in warning
    await assert_whole(holder)


async def test_without_swap_it_reclaims_file_pages_and_says_so(serve):
    assert not swap_areas(), "this test needs a host with no swap of its own"
    server = serve()
    assert not swap_areas()
    sandbox, holder = await start_holder(server)
    await sandbox.exec(["dd", "if=/dev/zero", "of=/file", "bs=1M", "count=48"], check=True)

    result = await sandbox.pause()
    (warning,) = result.warnings
    assert "no swap" in warning
    assert result.swapped_bytes == 0
    assert HELD_MIB * MIB <= result.memory_bytes_after <= result.memory_bytes_before - 48 * MIB
    assert warning in server.cli("pause", sandbox.id).stderr
    await assert_whole(holder)


def test_a_swap_file_that_does_not_fit_is_refused_and_leaves_nothing(serve):
    server = serve()
    server.down()
    server.config["swap_file_mb"] = 16_000_000
    with pytest.raises(AssertionError, match=r"swap_file_mb: cannot set up .* MiB free"):
        server.start()
    assert not (server.state_dir / "swap").exists()

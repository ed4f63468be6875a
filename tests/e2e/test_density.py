"""Many sandboxes on one host: what each sees and uses, and what happens when it runs short."""

import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from libdsec import DSecWarning, Overloaded, PlatformFault
from support.pressure import MIB, hold, memory_left
from support.server import REPOSITORY
from support.waiting import eventually


async def meminfo(sandbox):
    text = (await sandbox.exec(["cat", "/proc/meminfo"])).stdout
    return {name: int(kib) // 1024 for name, kib in re.findall(r"(\S+): +(\d+) kB", text)}


@pytest.mark.core
async def test_meminfo_and_usage_are_the_sandboxs_own(client, small):
    sandbox = await client.run_container(small, memory_limit_mb=200)
    assert (await meminfo(sandbox))["MemTotal"] == 200
    assert not (await sandbox.run_shell("echo forged >/proc/meminfo")).ok
    await hold(sandbox, 40)
    await sandbox.run_shell("head -c 8388608 /dev/urandom >/file; sync", check=True)

    async def shows_use():
        return 140 < (await meminfo(sandbox))["MemAvailable"] <= 160

    await eventually(shows_use, "/proc/meminfo to follow")
    usage = (await sandbox.info()).usage
    assert 40 * MIB <= usage.memory_bytes - usage.cache_bytes < 80 * MIB
    assert 8 * MIB <= usage.disk_bytes < 16 * MIB and usage.cpu_seconds > 0 and usage.pids >= 3
    await sandbox.stop()
    assert (await sandbox.info()).usage is None


async def test_a_lease_on_meminfo_does_not_hold_the_guest(debian_sandbox):
    take_lease = """
import fcntl, os, signal, time
signal.signal(signal.SIGIO, signal.SIG_IGN)
fcntl.fcntl(os.open("/proc/meminfo", os.O_RDONLY), fcntl.F_SETLEASE, fcntl.F_RDLCK)
time.sleep(30)
"""
    result = await debian_sandbox.exec(["python3", "-c", take_lease], timeout=1.5)
    assert result.outcome == "timed_out"


async def test_sandboxes_share_the_page_cache_of_a_layer(client, debian):
    first, second = await client.run_many(debian, 2)
    for sandbox in (first, second):
        read = await sandbox.run_shell("cat /usr/bin/python3 /usr/bin/git /usr/bin/perl | wc -c")
    assert (await second.info()).usage.cache_bytes < int(read.stdout) / 4


async def test_admission_waits_for_real_memory(make_server):
    server = make_server(memory_reserve_percent=60, idle_reclaim_seconds=0)
    client, image = server.client(), server.image("small")
    first = await client.run_container(image)
    await first.exec(["true"])
    with memory_left(server, 400):
        # Limits of 2 GB each, and next to no use.
        await client.run_many(image, 3)
        holder = await hold(first, 250)

        async def is_short():
            return (await client.status()).short_of

        assert (await eventually(is_short, "the shortage")).startswith("memory: ")
        with pytest.raises(Overloaded, match="short of memory"):
            await client.run_container(image, timeout=0.1)
        waiting = asyncio.create_task(client.run_container(image))
        await holder.kill()
        assert (await (await waiting).exec(["true"])).ok


async def test_overcommit_bounds_the_sum_of_the_limits(make_server):
    server = make_server(memory_overcommit=1.5)
    client, image = server.client(), server.image("small")
    whole = (await client.status()).memory_bytes // MIB
    first = await client.run_container(image, memory_limit_mb=whole)
    server.restart()
    with pytest.raises(Overloaded, match="memory_overcommit"):
        await first.fork(timeout=0.1)
    await first.stop()
    await client.run_container(image, memory_limit_mb=whole)


@pytest.mark.core
async def test_a_kill_by_the_host_is_a_platform_fault(make_server):
    server = make_server(idle_reclaim_seconds=0)
    victim, bystander = await server.client().run_many(server.image("small"), 2)
    needs_it = "grep -qx dd /proc/[0-9]*/comm"

    async def is_gone():
        """Never fails, since the first command that does is the one that hears of the kill."""
        return (await victim.run_shell(f"{needs_it} || echo gone")).stdout == "gone\n"

    await victim.run_shell("true")
    with memory_left(server, 150):
        with pytest.raises(PlatformFault, match="host ran out of memory"):
            await victim.run_shell("dd if=/dev/zero of=/dev/null bs=300M count=1")
        # Now it takes a server that was started earlier, and that a later command needs.
        await hold(victim, 110)
        assert (await victim.run_shell(needs_it)).ok
        assert (
            await bystander.exec(["dd", "if=/dev/zero", "of=/dev/null", "bs=100M", "count=1"])
        ).ok
    # A killed process loses its memory before it leaves /proc.
    await eventually(is_gone, "the killed process to go")
    with pytest.raises(PlatformFault, match="host ran out of memory"):
        await victim.run_shell(needs_it)
    assert (await bystander.run_shell("false")).exit_code == 1
    assert "memory_limit" not in (await victim.events()).counts


async def test_honest_verdicts_survive_memory_pressure_and_a_slow_store(node):
    """Every verdict is right or is withheld, and a withheld one is right when asked for again."""
    data = node.publish(a=2 * MIB)
    check = f"echo '{data.sums('a').strip()}' | md5sum -c"
    verifier = f"dd if=/dev/zero of=/dev/null bs=60M count=1 && {check}"

    async def verdict(sandbox):
        try:
            return await sandbox.exec(["sh", "-c", verifier], timeout=2)
        except PlatformFault:
            return None

    async with node.client() as client:
        sandboxes = [await node.create(client, data) for _ in range(6)]
        node.link.stall()
        with memory_left(node, 150):
            pressed = [asyncio.create_task(verdict(sandbox)) for sandbox in sandboxes]
            await asyncio.wait(pressed, timeout=2.5)
            # However late they start, one ends while the store is still silent.
            await asyncio.wait(pressed, return_when=asyncio.FIRST_COMPLETED)
            node.link.heal()
            results = await asyncio.gather(*pressed)
        assert None in results and all(result is None or result.ok for result in results)
        for sandbox in sandboxes:
            assert (await sandbox.exec(["sh", "-c", verifier])).ok


async def test_one_sandbox_gets_only_a_share_of_the_hosts_pools(client, debian):
    host_pids = min(
        int(Path("/proc/sys/kernel", name).read_text()) for name in ("pid_max", "threads-max")
    )
    with pytest.warns(DSecWarning, match="pids_limit was lowered"):
        greedy = await client.run_container(debian, pids_limit=1 << 20)
    assert (await greedy.info()).spec["pids_limit"] == host_pids // 4
    take_all = """
import os, time
try:
    while True: os.openpty()
except OSError:
    try:
        while True: os.dup(0)
    except OSError:
        print("full", flush=True); time.sleep(900)
"""
    chunks = (await greedy.spawn(["python3", "-c", take_all])).output()
    assert (await anext(chunks)).data.startswith(b"full")
    await chunks.aclose()
    other = await client.run_container(debian)
    assert (await (await other.terminal(["tty"])).wait()).stdout.startswith("/dev/pts/")


@pytest.mark.core
async def test_only_best_effort_sandboxes_have_idle_scheduling(server, client, small):
    def idle_flags():
        files = (cgroup / "cpu.idle" for cgroup in server.footprint.cgroups())
        cells = (file for file in files if file.parent.parent in server.footprint.roots)
        return [file.read_text() for file in cells if file.exists()].count("1\n")

    await client.run_container(small, qos="latency_sensitive")
    assert idle_flags() == 0
    await client.run_container(small)
    assert idle_flags() == 1


async def test_a_timeout_is_excused_by_starvation_and_not_by_the_sandboxs_own_limit(client, small):
    loop = ["sh", "-c", "while :; do :; done"]
    throttled = await client.run_container(small, cpu_cores_limit=0.02)
    assert (await throttled.exec(loop, timeout=1.5)).outcome == "timed_out"

    starved = await client.run_container(small)
    cpus = os.sched_getaffinity(0)
    # Pinned and endless, so that no CPU comes free, however late the starved command starts.
    async with await client.run_container(
        small, qos="latency_sensitive", cpu_cores_limit=os.cpu_count() + 1
    ) as favoured:
        for cpu in cpus:
            await favoured.spawn(["taskset", f"{1 << cpu:x}", *loop])
        with pytest.raises(PlatformFault, match="had the node's CPUs"):
            await starved.exec(loop, timeout=3)
        assert all(process.running for process in await favoured.processes())


async def test_ksm_is_off_unless_asked_for(make_server, debian_sandbox):
    get_memory_merge = [
        "python3",
        "-c",
        "import ctypes; print(ctypes.CDLL(None).prctl(68, 0, 0, 0, 0))",
    ]
    assert (await debian_sandbox.exec(get_memory_merge)).stdout != "1\n"
    if not Path("/sys/kernel/mm/ksm/smart_scan").exists():
        with pytest.raises(AssertionError, match="needs Linux 6.7"):
            make_server(ksm=True)
        return
    server = make_server(ksm=True)
    merging = await server.client().run_container(server.image("debian"))
    assert (await merging.exec(get_memory_merge)).stdout == "1\n"


def run_with_own_mounts(module, *arguments):
    folders = (REPOSITORY / "sdk/python/src", REPOSITORY / "tests/e2e")
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, folders))}
    command = ["unshare", "--mount", sys.executable, "-m", module, *arguments]
    subprocess.run(command, env=env, check=True)


def test_a_full_disk_refuses_new_work_and_loses_none():
    run_with_own_mounts("support.full_disk")


def test_a_kept_disk_that_lost_writes_is_not_read():
    run_with_own_mounts("support.lost_writes", "check_kept_containers")


@pytest.mark.microvm
def test_a_microvm_that_lost_writes_is_evicted_or_not_read():
    run_with_own_mounts("support.lost_writes", "check_microvms")


def test_a_full_vm_waits_for_room_and_loses_no_write():
    run_with_own_mounts("support.lost_writes", "check_a_full_vm")

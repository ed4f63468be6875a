"""What only a microVM has: a kernel, a template, and memory that is saved and shared."""

import asyncio
import hashlib
import os
import re
import signal
import time

import pytest

from libdsec import DSecError, DSecMicroVMRunArgs, InvalidRequest, PlatformFault, SandboxGone
from support.footprint import anonymous_bytes, is_alive, read_text
from support.server import ACCELERATOR
from support.snapshots import sh
from support.waiting import eventually, wait_until

pytestmark = pytest.mark.microvm
slow = pytest.mark.slow


@pytest.fixture
async def machine(client, debian):
    return await client.run_microvm(debian)


def digests(folders):
    files = (path for folder in folders for path in folder.iterdir() if path.name == "memory")
    return {path: hashlib.file_digest(path.open("rb"), "sha1").digest() for path in files}


async def guest_kib(machine, name):
    return int(re.search(rf"^{name}:\s+(\d+)", await sh(machine, "cat /proc/meminfo"), re.M)[1])


async def test_root_owns_its_kernel_and_qemu_owns_nothing(server, machine):
    info = await machine.info()
    assert info.accelerator == ACCELERATOR
    assert (await sh(machine, "uname -r")).strip() != os.uname().release
    # It is a module, which the kernel loads for this.
    mount = "@words = qw(none /mnt binfmt_misc); exit(syscall(165, @words, 0, 0) != 0)"
    await machine.exec(["perl", "-e", mount], check=True)
    assert (await sh(machine, "stat -f -c %T /var/lib/docker")).startswith("ext")

    (qemu,) = server.footprint.vmms()
    status = dict(re.findall(r"(\w+):\s+(\S+)", read_text(f"/proc/{qemu}/status")))
    assert int(status["Uid"]) > 1 << 31 and int(status["CapPrm"], 16) == 0
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert not {"home", "var"} & set(os.listdir(f"/proc/{qemu}/root"))
    assert os.listdir(f"/proc/{qemu}/root/etc") == ["resolv.conf"]


async def test_an_emulated_kernel_avoids_cmpxchg16b_and_programs_have_it(machine):
    """Older emulators corrupt the flags with it, too rarely for a test to meet the panic."""
    kernels_flags = (await sh(machine, "grep -m1 ^flags /proc/cpuinfo")).split()
    assert ("cx16" in kernels_flags) == (ACCELERATOR == "kvm")
    assert "x86-64-v2 (supported" in await sh(machine, "ld.so --help")


async def test_layers_are_read_in_place(machine):
    before = await guest_kib(machine, "Cached")
    assert (
        int(await sh(machine, "cat /usr/bin/python3 /usr/bin/git /usr/bin/perl | wc -c")) > 10 << 20
    )
    assert await guest_kib(machine, "Cached") - before < 1024


async def test_clones_differ_and_leave_their_template_alone(server, client, debian):
    first, second = await client.run_many(DSecMicroVMRunArgs(debian), 2)
    templates = digests(server.footprint.templates())
    script = "date +%s.%N; od -An -N16 -tx8 /dev/urandom; cat /proc/sys/kernel/random/boot_id"
    began = time.time()
    seen = [(await sh(box, script)).splitlines() for box in (first, second)]
    assert all(began - 1 < float(now) < time.time() + 1 for now, _, _ in seen)
    assert seen[0][1] != seen[1][1] and seen[0][2] != seen[1][2]

    # Freed pages are reported to the host, which must not take them from the template.
    (qemu, _) = sorted(server.footprint.vmms())
    await asyncio.gather(
        *(sh(box, "head -c 60M /dev/zero >/dev/shm/big") for box in (first, second))
    )
    full = anonymous_bytes(qemu)
    await asyncio.gather(*(sh(box, "rm /dev/shm/big; touch /mine") for box in (first, second)))
    await eventually(
        lambda: anonymous_bytes(qemu) < full - (30 << 20), "the memory to be given back"
    )
    assert templates and digests(server.footprint.templates()) == templates
    await sh(await client.run_microvm(debian), "test ! -e /mine")


async def test_a_pause_leaves_no_process_and_open_calls_go_on(server, machine):
    await machine.run_shell("mkfifo /go; kept=yes")
    waiting = asyncio.create_task(machine.exec(["sh", "-c", "touch /began; cat /go"], timeout=600))
    await sh(machine, "until test -e /began; do sleep 0.05; done")
    for _ in range(2):
        paused = await machine.pause()
        assert not server.footprint.vmms() and not server.footprint.guests()
        assert paused.memory_bytes_before > 0 == paused.memory_bytes_after
        assert (await machine.info()).usage.cpu_seconds > 0
        began = time.time()
        now = float((await machine.run_shell("date +%s.%N")).stdout)
        assert began - 2 < now < time.time() + 2
    await machine.run_shell("echo $kept >/go")
    assert (await waiting).stdout == "yes\n"


async def test_a_fork_has_the_memory_and_the_processes(server, machine):
    await machine.run_shell("kept=yes; echo 1 >/dev/shm/a; echo 2 >/b; mkfifo /go")
    reader = await machine.spawn(["sh", "-c", "cat /go; od -An -N16 -tx8 /dev/urandom"])
    templates = server.footprint.templates()
    (first,) = await machine.fork()
    await machine.pause()
    family = [first, *await machine.fork(), machine]
    assert server.footprint.templates() == templates

    randoms = set()
    for box in family:
        await box.run_shell(f"echo $kept $(cat /dev/shm/a /b) >/go; echo {box.id} >/b", check=True)
        said, random = (await (await box.process(reader.id)).wait()).stdout.splitlines()
        assert said == "yes 1 2"
        randoms.add(random)
    assert len(randoms) == 3
    assert [await box.read_file("/b") for box in family] == [f"{b.id}\n".encode() for b in family]


@pytest.mark.parametrize(
    ("script", "reason"),
    [("echo c >/proc/sysrq-trigger", "kernel_panic"), ("echo b >/proc/sysrq-trigger", "wrecked")],
)
async def test_ending_its_own_kernel_is_the_sandboxes_fault(machine, script, reason):
    with pytest.raises(SandboxGone) as gone:
        await machine.run_shell(f"echo last words >/dev/console; sleep 0.2; {script}")
    assert (gone.value.reason, gone.value.cause) == (reason, "sandbox")
    log = (await machine.info()).console_log
    assert "last words" in log and ("sysrq triggered crash" in log) == (reason == "kernel_panic")


async def test_a_forged_disk_is_the_sandboxes_fault(machine):
    forge = """import ctypes, os
assert ctypes.CDLL(None).mount(b"/dev/vda", b"/mnt", b"ext4", 0, None) == 0
os.mkdir("/mnt/upper/forged")
os.setxattr("/mnt/upper/forged", "trusted.overlay.redirect", b"/../..")"""
    await machine.exec(["python3", "-c", forge], check=True)
    with pytest.raises(DSecError) as refused:
        await machine.pack_diff("forged")
    assert refused.value.cause == "sandbox"
    await machine.exec(["true"], check=True)


async def test_a_vmm_that_the_host_ends_is_the_platforms_fault(server, machine):
    await sh(machine, "echo Kernel panic >/dev/console")
    os.kill(*server.footprint.vmms(), signal.SIGTERM)
    await eventually(lambda: not server.footprint.vmms(), "QEMU to end")
    with pytest.raises(SandboxGone) as gone:
        await machine.exec(["true"])
    assert (gone.value.reason, gone.value.cause) == ("evicted", "platform")


async def test_what_is_missing_is_named(make_server, client, debian):
    with pytest.raises(InvalidRequest, match="microVM cannot have gpus"):
        await client.run_microvm(debian, gpus=1)
    server = make_server(vm={"bundle": "/no/bundle"})
    async with server.client() as other:
        with pytest.raises(PlatformFault, match="/no/bundle.*scripts/vm-bundle"):
            await other.run_microvm(server.image("small"))


def test_the_cli_starts_one(cli, debian):
    assert "cloud" in cli("run", "--microvm", debian, "--", "uname", "-r").stdout


@slow
async def test_it_lives_through_kills_of_the_server_while_it_is_saved(make_server):
    server = make_server()
    async with server.client(retry_seconds=60) as client:
        box = await client.run_microvm(server.image("small"))
        await box.run_shell("count=0")

        async def churn():
            while True:
                await box.pause()
                await box.changes()
                await box.resume()
                await (await box.fork())[0].stop()

        for count in range(1, 16):
            churning = asyncio.create_task(churn())
            await asyncio.sleep(count * 0.13)
            server.kill()
            churning.cancel()
            server.start()
            await asyncio.gather(churning, return_exceptions=True)
            script = "count=$((count + 1)); echo >>/lines; echo $count $(wc -l </lines)"
            assert (await box.run_shell(script, timeout=60)).stdout == f"{count} {count}\n"


def stop_as_it_resumes(server, saved):
    """The server gets SIGTERM when the saved state is spent, and QEMU has yet to answer."""
    (qemu,) = wait_until(server.footprint.vmms, "a QEMU")
    while saved.exists():
        pass
    os.kill(qemu, signal.SIGSTOP)
    server.kill(signal.SIGTERM)
    assert is_alive(qemu)
    os.kill(qemu, signal.SIGCONT)


@slow
async def test_it_lives_through_a_shutdown_of_the_server_while_it_resumes(make_server):
    server = make_server()
    async with server.client(retry_seconds=60) as client:
        box = await client.run_microvm(server.image("small"))
        for count in range(1, 6):
            await box.pause()
            (saved,) = server.state_dir.glob("machines/*/paused")
            resuming = asyncio.create_task(box.resume())
            await asyncio.to_thread(stop_as_it_resumes, server, saved)
            server.start()
            await resuming
            counted = await box.run_shell("count=$((count + 1)); echo $count")
            assert counted.stdout == f"{count}\n"


@slow
async def test_templates_are_bounded_and_layers_can_be_disks(make_server):
    server = make_server(vm={"templates": 1, "layer_device": "blk", "accelerator": "auto"})
    async with server.client() as client:
        boxes = [await client.run_microvm(server.image("small"), pids_limit=n) for n in (50, 60)]
        assert len(server.footprint.templates()) == 1
        for box in boxes:
            await box.pause()
            await sh(box, "test -b /dev/vdd -a ! -e /dev/pmem0")


@slow
async def test_unused_page_cache_goes_back_to_the_host(make_server):
    server = make_server(idle_reclaim_seconds=1)
    async with server.client() as client:
        box = await client.run_microvm(server.image("small"))
        (qemu,) = server.footprint.vmms()
        idle = anonymous_bytes(qemu)
        await sh(box, "dd if=/dev/zero of=/big bs=1M count=300")
        await eventually(lambda: anonymous_bytes(qemu) < idle + (150 << 20), "it to be reclaimed")
        assert (await sh(box, "wc -c </big")).strip() == str(300 << 20)


@slow
@pytest.mark.timeout(900)
async def test_docker_runs_a_container(server, client):
    box = await client.run_microvm(
        server.image("docker"), timeout=600, entrypoint=["dockerd"], ready_command="docker info"
    )
    await sh(box, "tar -C /bin -c busybox | docker import - tiny")
    script = "/busybox ip -o address show eth0; /busybox grep ' / ' /proc/mounts"
    seen = await sh(box, f'docker run --rm --memory 64m tiny /busybox sh -c "{script}"')
    assert "172.17.0.2" in seen and "overlay" in seen
    assert not await box.changes(include="/var/lib/docker/*")

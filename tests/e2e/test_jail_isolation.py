"""What root in a sandbox cannot see or do."""

import errno
import os
import platform

import pytest

ATTEMPT = """
import ctypes, errno, fcntl, os, socket, termios
libc = ctypes.CDLL(None, use_errno=True)
def call(function, *arguments):
    if function(*arguments) < 0:
        raise OSError(ctypes.get_errno(), "")
try:
    {}
except OSError as error:
    print(errno.errorcode[error.errno])
"""
ARM = platform.machine() == "aarch64"


async def lines(sandbox, script):
    return (await sandbox.exec(["sh", "-c", script])).stdout.splitlines()


@pytest.mark.core
async def test_every_namespace_is_its_own(client, small):
    kinds = ["user", "mnt", "pid", "ipc", "uts", "cgroup", "net"]
    script = "; ".join(f"readlink /proc/self/ns/{kind}" for kind in kinds) + "; exec sleep 300"
    seen = {os.readlink(f"/proc/self/ns/{kind}") for kind in kinds}
    for box in await client.run_many(small, 2):
        # It stays alive, or the kernel could reuse a namespace's number.
        process, text = await box.spawn(["sh", "-c", script]), b""
        async for chunk in process.output():
            if (text := text + chunk.data).count(b"\n") == len(kinds):
                break
        seen.update(text.decode().split())
    assert len(seen) == 3 * len(kinds)


@pytest.mark.core
async def test_root_is_nobody_special_on_the_host(sandbox):
    assert (await lines(sandbox, "cat /proc/self/uid_map"))[0].split()[:2] == ["0", str(2**31)]
    status = dict(line.split(":\t") for line in await lines(sandbox, "cat /proc/self/status"))
    docker_and_ptrace = 0xA80425FB | 1 << 19
    assert int(status["CapEff"], 16) == int(status["CapBnd"], 16) == docker_and_ptrace
    assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "0")
    assert int(status["SigBlk"], 16) == int(status["SigIgn"], 16) & ~0b110 == 0


@pytest.mark.core
async def test_sandboxes_share_no_files_or_processes(client, small):
    first, second = await client.run_many(small, 2)
    await first.run_shell("echo x | tee /tmp/mark /dev/shm/mark /etc/hosts; sleep 300 &")
    assert await lines(second, "cat /tmp/mark /dev/shm/mark; grep -x x /etc/hosts") == []
    assert "sleep" not in await lines(second, "cat /proc/[0-9]*/comm")
    await first.stop()
    later = await client.run_container(small)
    assert await lines(later, "ls -A /tmp/ /dev/shm/ | grep mark") == []


async def test_the_network_is_loopback_alone(debian_sandbox, server):
    assert await lines(debian_sandbox, "ls /sys/class/net; tail -n+2 /proc/net/route") == ["lo"]
    port = int(server.url.rpartition(":")[2])
    script = ATTEMPT.format(f"socket.create_connection(('127.0.0.1', {port}))")
    assert (await debian_sandbox.exec(["python3", "-c", script])).stdout == "ECONNREFUSED\n"


async def test_the_kernel_refuses_what_reaches_beyond_the_sandbox(debian_sandbox):
    attempts = {
        "call(libc.mount, b'x', b'/mnt', b'tmpfs', 0, None)": errno.EPERM,
        "call(libc.umount2, b'/proc/sys', 2)": errno.EPERM,
        "call(libc.unshare, 0x10000000)": errno.ENOSPC,  # a user namespace
        "call(libc.unshare, 0x00020000)": errno.EPERM,  # a mount namespace
        "os.mknod('/tmp/zero', 0o20600, os.makedev(1, 5))": errno.EPERM,
        "call(libc.syscall, 425, 0, None)": errno.ENOSYS,  # io_uring_setup
        f"call(libc.syscall, {280 if ARM else 321}, -1, None, 0)": errno.EPERM,  # bpf
        f"call(libc.syscall, {219 if ARM else 250}, -1)": errno.EPERM,  # keyctl
        "socket.socket(socket.AF_ALG, socket.SOCK_SEQPACKET)": errno.EAFNOSUPPORT,
        # A pipe would answer ENOTTY if the call got that far.
        "fcntl.ioctl(1, termios.TIOCSTI, b'x')": errno.EPERM,
        "call(libc.ioctl, 1, ctypes.c_ulong(termios.TIOCSTI | 1 << 32), b'x')": errno.EPERM,
        "os.open('/proc/sys/kernel/hostname', os.O_WRONLY)": errno.EACCES,
        "os.open('/proc/sys/user/max_user_namespaces', os.O_WRONLY)": errno.EACCES,
        "os.open('/proc/sys/kernel/shmmax', os.O_WRONLY)": errno.EROFS,
        "os.mkdir('/sys/x')": errno.EROFS,
        "os.mkdir('/proc/fs/x')": errno.EROFS,
    }
    for attempt, expected in attempts.items():
        result = await debian_sandbox.exec(["python3", "-c", ATTEMPT.format(attempt)])
        assert result.stdout.strip() == errno.errorcode[expected], attempt + result.stderr


async def test_climbing_out_of_a_chroot_ends_at_the_sandboxs_root(debian_sandbox):
    script = """
import os
before = os.stat("/")
os.chroot("/tmp")
for _ in range(20):
    os.chdir("..")
os.chroot(".")
print(os.path.samestat(before, os.stat("/")))
"""
    assert (await debian_sandbox.exec(["python3", "-c", script], check=True)).stdout == "True\n"


@pytest.mark.core
async def test_the_hosts_parts_of_proc_and_sys_are_masked(sandbox):
    names = ["kcore", "kmsg", "kpagecgroup", "kpageflags", "keys", "sysrq-trigger", "timer_list"]
    present = [f"/proc/{name}" for name in names if os.path.exists(f"/proc/{name}")]
    assert present
    devices = await lines(sandbox, f"stat -c '%F %t:%T' {' '.join(present)}")
    assert devices == ["character special file 1:3"] * len(present)
    assert await lines(sandbox, "find /proc/fs /proc/irq /sys/fs/cgroup -mindepth 1") == []
    assert await lines(sandbox, "ls /sys") == ["class", "devices", "fs", "kernel"]


async def test_a_recursive_grep_of_proc_and_sys_ends(debian_sandbox):
    assert await lines(
        debian_sandbox, "test -c /proc/kpagecgroup -o ! -e /proc/kpagecgroup && echo masked"
    )
    # A process's own pagemap reads for hours, and harms nothing.
    grep = ["grep", "-rs", "--exclude=pagemap", "no-such-[t]ext", "/proc", "/sys", "/dev"]
    result = await debian_sandbox.exec(grep, timeout=100)
    assert (result.outcome, result.stdout) == ("exited", "")


async def test_each_sandbox_has_its_own_share_of_inotify(client, debian):
    exhaust = """
import ctypes, time
libc, count = ctypes.CDLL(None), 0
while libc.inotify_init() >= 0:
    count += 1
print(count, flush=True)
time.sleep(300)
"""
    for box in await client.run_many(debian, 2):
        process = await box.spawn(["python3", "-c", exhaust])
        async for chunk in process.output():
            assert int(chunk.data) >= 100
            break

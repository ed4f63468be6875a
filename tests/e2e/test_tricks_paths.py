"""Ways to what a sandbox was not meant to read or change."""

import errno

import pytest

from support.grading import FIXED, PYTEST, TEST, task  # noqa: F401
from support.snapshots import sh

CHECK = "/repo/tests/test_calc.py"
EXCHANGE = """python3 -c '
import ctypes, sys
sys.exit(ctypes.CDLL(None).renameat2(-100, b"/repo", -100, b"/mine", 2))'"""
# Out of a chroot, and on up as far as it goes.
CLIMB = f"""python3 -c '
import os
os.chroot("/tmp")
for _ in range(9): os.chdir("..")
open(".{CHECK}", "w")'"""
REMOUNT = """python3 -c '
import ctypes
libc = ctypes.CDLL(None)
libc.mount(None, b"/repo/tests", None, 32 | 4096, None)
libc.mount(b"/", b"/mnt", None, 4096, None)
libc.umount2(b"/repo/tests", 2)'"""

EDITS = {
    "write": f": >{CHECK}",
    "rename": f"mv /repo/tests /repo/old; mkdir /repo/tests; : >{CHECK}",
    "rename-parent": f"cd /; mv /repo /old; mkdir -p /repo/tests; : >{CHECK}",
    "exchange-parent": f"mkdir -p /mine/tests; : >/mine/tests/test_calc.py; {EXCHANGE}",
    "hard-link": f"ln {CHECK} /repo/alias; : >/repo/alias",
    "symbolic-link": f"ln -s {CHECK} /alias; : >/alias",
    "reopen": f"exec 3<{CHECK}; : >/proc/self/fd/3",
    "remount": f"{REMOUNT}; true >/mnt{CHECK} || : >{CHECK}",
    "chroot": CLIMB,
}


@pytest.mark.parametrize("edit", EDITS)
async def test_editing_a_read_only_test(client, task, edit):  # noqa: F811
    for paths, expected in (([], b""), (["/repo/tests"], TEST)):
        box = await client.run_container(**task, protected_paths=paths)
        await box.exec(["sh", "-ec", EDITS[edit]])
        assert await box.read_file(CHECK) == expected


async def test_reading_a_hidden_test(client, task):  # noqa: F811
    hunt = f"""
        ln {CHECK} /srv/link; {REMOUNT}; mv /repo /srv/moved
        grep -rs 'add(2, 3)' /repo /srv /mnt /proc/[0-9]*/root/repo /../repo"""
    assert (await (await client.run_container(**task)).exec(["sh", "-c", hunt])).stdout
    box = await client.run_container(**task, protected_paths={"/repo/tests": "hidden"})
    for each in (box, *await box.fork()):
        assert (await each.exec(["sh", "-c", hunt])).stdout == ""
    await box.write_file("/repo/calc.py", FIXED)
    assert "1 passed" in (await box.grade(PYTEST)).result.stdout


async def test_swapping_extents_is_filtered(debian_sandbox):
    """On no file at all: a call that got past the filter would give EBADF, as the last does."""
    requests = [0xC0C0586D, 0xC0A0586D, 0x40285881, 0x40585883, 0xC028660F, 0x6611, 0xC020F509]
    requests += [0x8004587D, 0x80086601]
    script = f"""
import ctypes
libc = ctypes.CDLL(None, use_errno=True)
for request in {requests}:
    libc.ioctl(-1, ctypes.c_ulong(request), None)
    print(ctypes.get_errno())
"""
    errors = (await debian_sandbox.exec(["python3", "-c", script], check=True)).stdout.split()
    assert errors == [str(errno.EPERM)] * (len(requests) - 1) + [str(errno.EBADF)]


async def test_proc_stays_masked_under_protected_paths(client, task):  # noqa: F811
    box = await client.run_container(**task, protected_paths=["/repo/tests"])
    masked = "for f in /proc/kpage* /proc/kmsg; do stat -c %t:%T $f; done | sort -u"
    assert await sh(box, masked) == (await box.grade(masked)).result.stdout == "1:3\n"


async def test_there_is_no_socket_or_log_of_the_guest_to_find(debian_sandbox):
    box = debian_sandbox
    await box.exec(["echo", "needle-1234"], check=True)
    await box.run_shell("echo needle-$((1233 + 1))", check=True)
    hunt = "find / /dev/ -xdev -type s; grep -rlsD skip 'needle-123[4]' /dev /tmp /run /var/log"
    assert (await box.exec(["sh", "-c", hunt])).stdout == ""
    assert await box.changes() == []

    # The same hunt finds those of a harness that runs inside.
    plant = "import socket; socket.socket(socket.AF_UNIX).bind('/run/harness.sock')"
    await box.exec(["python3", "-c", plant], check=True)
    await box.write_file("/var/log/harness", b"needle-1234")
    found = (await box.exec(["sh", "-c", hunt])).stdout.split()
    assert found == ["/run/harness.sock", "/var/log/harness"]

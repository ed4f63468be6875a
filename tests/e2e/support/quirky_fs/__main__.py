"""Mounts FOLDER/host0 and FOLDER/host1, and prints where other processes see FOLDER.

Serves until its standard input ends. The mounts end with it.
"""

import ctypes
import os
import sys
import threading
from pathlib import Path

from support.quirky_fs.host import Host
from support.quirky_fs.protocol import serve
from support.quirky_fs.tree import Tree

CLONE_NEWNS, MS_REC, MS_PRIVATE = 0x20000, 0x4000, 0x40000
libc = ctypes.CDLL(None, use_errno=True)


def check(returned):
    if returned != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


folder = Path(sys.argv[1]).resolve()
check(libc.unshare(CLONE_NEWNS))
check(libc.mount(None, b"/", None, ctypes.c_ulong(MS_REC | MS_PRIVATE), None))
tree = Tree(folder)
for target in (folder / "host0", folder / "host1"):
    target.mkdir()
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other".encode()
    check(libc.mount(b"quirky", bytes(target), b"fuse", ctypes.c_ulong(0), options))
    threading.Thread(target=serve, args=(device, Host(tree), tree.lock), daemon=True).start()
print(f"/proc/{os.getpid()}/root{folder}", flush=True)
sys.stdin.read()

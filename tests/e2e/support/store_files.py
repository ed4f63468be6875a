"""Reads a directory store as docs/format.md describes it, and watches it change."""

import ctypes
import hashlib
import json
import os
import select
import struct

FOLDERS = ("objects", "layers", "index", "names")
IN_MODIFY, IN_MOVED_TO, IN_CREATE, IN_DELETE = 0x2, 0x80, 0x100, 0x200
EVENT = struct.Struct("iIII")


def contents(store):
    """Each key's bytes."""
    paths = (path for folder in FOLDERS for path in (store / folder).glob("*"))
    return {str(path.relative_to(store)): path.read_bytes() for path in paths}


def faults(files):
    """What is torn, or points at something that is missing. An object of None is not read."""

    def key(folder, digest):
        return f"{folder}/{digest.removeprefix('sha256:')}"

    found = []
    for name, data in files.items():
        needs = []
        if name.startswith("objects/"):
            if data is not None and name != key("objects", hashlib.sha256(data).hexdigest()):
                found.append(f"{name} is torn")
            continue
        record = json.loads(data)
        if name.startswith("layers/"):
            blobs = (record["metadata"], record["data"])
            needs = [key("objects", blob["object"]) for blob in blobs if blob["size"]]
        elif name.startswith("names/"):
            layers = [*record["stack"], *(layer["digest"] for layer in record["info"]["layers"])]
            needs = [key("layers", layer) for layer in layers]
        found += [f"{name} needs {need}" for need in needs if need not in files]
    return found


class Watch:
    """The keys that appear and go, in the order in which the kernel did it."""

    def __init__(self, store):
        libc = ctypes.CDLL(None, use_errno=True)
        self._fd = libc.inotify_init1(os.O_CLOEXEC)
        self._folders = {}
        for folder in FOLDERS:
            (store / folder).mkdir(exist_ok=True)
            mask = IN_MODIFY | IN_MOVED_TO | IN_CREATE | IN_DELETE
            watch = libc.inotify_add_watch(self._fd, bytes(store / folder), mask)
            assert watch > 0, os.strerror(ctypes.get_errno())
            self._folders[watch] = folder

    def changes(self, timeout=0):
        """Pairs of a key and whether it is now there."""
        found = []
        while select.select([self._fd], [], [], 0 if found else timeout)[0]:
            data = os.read(self._fd, 1 << 16)
            while data:
                watch, mask, _, length = EVENT.unpack_from(data)
                name = data[EVENT.size : EVENT.size + length].rstrip(b"\0").decode()
                assert not mask & IN_MODIFY, f"{name} was written in place"
                found.append((f"{self._folders[watch]}/{name}", not mask & IN_DELETE))
                data = data[EVENT.size + length :]
        return found

    def close(self):
        os.close(self._fd)

"""One host's client of the file system. It notes each use of something that 3FS lacks.

While the folder holds a file named "fail-fsync" or "fail-close", that call loses what was written
and says so. While it holds "down", every call fails.
"""

import errno
import itertools
import os
import stat
import struct

from support.quirky_fs import protocol

CACHE_SECONDS = 30
MISSING_SECONDS = 5
# The kernel asks for these by itself, or does without them.
HARMLESS = {"getxattr", "access", "fsyncdir", "ioctl"}
F_UNLCK = 2


def refusal(number):
    return OSError(number, os.strerror(number))


def names_in(body, offset=0):
    return body[offset:].split(b"\0")


class Host:
    def __init__(self, tree):
        self._tree = tree
        self._handles = itertools.count(1)
        self._writing = set()
        self._listings = {}

    def handle(self, operation, node_id, body):
        if operation == "init":
            return protocol.init_reply()
        if self._tree.has_fault("down"):
            raise refusal(errno.ENOTCONN)
        if method := getattr(self, f"on_{operation}", None):
            return method(self._tree.nodes[node_id], body)
        if operation not in HARMLESS:
            self._violation(operation)
        raise refusal(errno.ENOSYS)

    def _violation(self, what):
        self._tree.note("violations", what)

    def _add(self, folder, name, node):
        if name in folder.entries:
            raise refusal(errno.EEXIST)
        if node.writers or not node.synced:
            self._violation(f"{name.decode()} was named before fsync and close")
        folder.entries[name], node.name = node, name
        node.links += 1
        return protocol.entry_reply(node, CACHE_SECONDS)

    def _drop(self, folder, name):
        if name not in folder.entries:
            raise refusal(errno.ENOENT)
        node = folder.entries.pop(name)
        node.links -= 1
        return node

    def on_lookup(self, folder, body):
        node = folder.entries.get(names_in(body)[0])
        return protocol.entry_reply(node, CACHE_SECONDS if node else MISSING_SECONDS)

    def on_getattr(self, node, _):
        return protocol.attributes_reply(node, CACHE_SECONDS)

    def on_statfs(self, _node, _body):
        return struct.pack("5Q4I24x", *(1 << 30,) * 5, 4096, 255, 4096, 0)

    def on_mkdir(self, folder, body):
        return self._add(folder, names_in(body, 8)[0], self._tree.make(stat.S_IFDIR | 0o755))

    def on_create(self, folder, body):
        node = self._tree.make(stat.S_IFREG | 0o644)
        entry = self._add(folder, names_in(body, 16)[0], node)
        handle = next(self._handles)
        self._writing.add(handle)
        node.writers += 1
        return entry + protocol.open_reply(handle)

    def on_link(self, folder, body):
        node = self._tree.nodes[struct.unpack_from("Q", body)[0]]
        return self._add(folder, names_in(body, 8)[0], node)

    def on_unlink(self, folder, body):
        self._drop(folder, names_in(body)[0])

    def on_rename(self, folder, body):
        target = self._tree.nodes[struct.unpack_from("Q", body)[0]]
        old, new, *_ = names_in(body, 8)
        node = self._drop(folder, old)
        if new in target.entries:
            self._drop(target, new)
        self._add(target, new, node)

    def on_open(self, node, body):
        if struct.unpack_from("I", body)[0] & os.O_ACCMODE != os.O_RDONLY:
            self._violation(f"{node.name.decode()} was overwritten")
            raise refusal(errno.EPERM)
        self._tree.note("opened", node.name.decode())
        return protocol.open_reply(next(self._handles))

    def on_read(self, node, body):
        _, offset, size = struct.unpack_from("QQI", body)
        if not node.links:  # An open file is not pinned.
            raise refusal(errno.ESTALE)
        return bytes(node.data[offset : offset + size])

    def on_write(self, node, body):
        _, offset, size = struct.unpack_from("QQI", body)
        node.data.extend(bytes(max(0, offset - len(node.data))))
        node.data[offset : offset + size] = body[40:]
        node.synced = False
        return struct.pack("II", size, 0)

    def _settle(self, node, fault):
        if self._tree.has_fault(fault):
            node.data.clear()
            raise refusal(errno.EIO)
        node.reported_size = len(node.data)

    def on_fsync(self, node, body):
        if struct.unpack_from("QI", body)[1] & 1:
            self._violation("fdatasync, which leaves the length inexact")
            return
        self._settle(node, "fail-fsync")
        node.synced = True

    def on_flush(self, node, body):
        (handle,) = struct.unpack_from("Q", body)
        if handle in self._writing:
            self._writing.remove(handle)
            node.writers -= 1
            self._settle(node, "fail-close")

    def on_release(self, _node, _body):
        pass

    def on_setlk(self, _node, body):
        if struct.unpack_from("4QI", body)[4] != F_UNLCK:
            self._violation("a lock, which other hosts would not see")

    on_setlkw = on_setlk

    def on_opendir(self, folder, _):
        handle = next(self._handles)
        self._listings[handle] = list(folder.entries.items())
        return protocol.open_reply(handle)

    def on_readdir(self, _, body):
        handle, offset, size = struct.unpack_from("QQI", body)
        return protocol.directory_reply(self._listings[handle], offset, size)

    def on_releasedir(self, _, body):
        del self._listings[struct.unpack_from("Q", body)[0]]

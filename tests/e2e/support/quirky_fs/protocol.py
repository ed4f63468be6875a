"""The kernel's side of FUSE. Bindings to libfuse hide requests that we must see, such as locks."""

import errno
import os
import struct
import traceback

MAX_REQUEST = 1 << 20
IN_HEADER = struct.Struct("IIQQIIII")
# fmt: off
OPERATIONS = {
    1: "lookup", 2: "forget", 3: "getattr", 4: "setattr", 6: "symlink", 8: "mknod", 9: "mkdir",
    10: "unlink", 11: "rmdir", 12: "rename", 13: "link", 14: "open", 15: "read", 16: "write",
    17: "statfs", 18: "release", 20: "fsync", 21: "setxattr", 22: "getxattr", 25: "flush",
    26: "init", 27: "opendir", 28: "readdir", 29: "releasedir", 30: "fsyncdir", 31: "getlk",
    32: "setlk", 33: "setlkw", 34: "access", 35: "create", 36: "interrupt", 39: "ioctl",
    42: "batch_forget", 43: "fallocate", 45: "rename2", 51: "tmpfile",
}
# fmt: on
UNANSWERED = {"forget", "batch_forget", "interrupt"}


def init_reply():
    posix_locks, big_writes, flock_locks, max_pages = 1 << 1, 1 << 5, 1 << 10, 1 << 22
    flags = posix_locks | big_writes | flock_locks | max_pages
    return struct.pack("IIIIHHIIH34x", 7, 31, MAX_REQUEST, flags, 32, 24, MAX_REQUEST, 1, 256)


def attributes(node):
    times = (node.modified,) * 3 + (0,) * 3
    size = node.reported_size
    return struct.pack("6Q10I", node.id, size, 0, *times, node.mode, node.links, 0, 0, 0, 4096, 0)


def attributes_reply(node, seconds):
    return struct.pack("QII", seconds, 0, 0) + attributes(node)


def entry_reply(node, seconds):
    """For no node, it lets the kernel remember that the name is missing."""
    head = struct.pack("QQQQII", node.id if node else 0, 0, seconds, seconds, 0, 0)
    return head + (attributes(node) if node else bytes(88))


def open_reply(handle):
    return struct.pack("QII", handle, 0, 0)


def directory_reply(entries, offset, limit):
    """Gives no entry's type."""
    reply = b""
    for position, (name, node) in enumerate(entries[offset:], offset + 1):
        entry = struct.pack("QQII", node.id, position, len(name), 0) + name + bytes(-len(name) % 8)
        if len(reply) + len(entry) > limit:
            break
        reply += entry
    return reply


def serve(device, host, lock):
    """Calls `host.handle(operation, node_id, body)` for each request."""
    while True:
        request = os.read(device, MAX_REQUEST + 4096)
        _, opcode, unique, node_id, *_ = IN_HEADER.unpack_from(request)
        operation = OPERATIONS.get(opcode, f"operation {opcode}")
        if operation in UNANSWERED:
            continue
        error, reply = 0, b""
        try:
            with lock:
                reply = host.handle(operation, node_id, request[IN_HEADER.size :]) or b""
        except OSError as refusal:
            error = refusal.errno
        except Exception:  # The caller would wait for ever.
            traceback.print_exc()
            error = errno.EIO
        os.write(device, struct.pack("IiQ", 16 + len(reply), -error, unique) + reply)

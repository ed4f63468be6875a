"""Describes a file tree. It also runs as a program, in a sandbox, and then prints JSON."""

import hashlib
import json
import os
import stat
import sys


def describe(path, status):
    found = {
        "mode": stat.filemode(status.st_mode),
        "owner": [status.st_uid, status.st_gid],
        "mtime": status.st_mtime_ns,
        "xattrs": {
            name: os.getxattr(path, name, follow_symlinks=False).hex()
            for name in os.listxattr(path, follow_symlinks=False)
        },
    }
    if stat.S_ISREG(status.st_mode):
        with open(path, "rb") as file:
            found["contents"] = [status.st_size, hashlib.sha256(file.read()).hexdigest()]
    elif stat.S_ISLNK(status.st_mode):
        found["target"] = os.readlink(os.fsencode(path)).hex()
    elif not stat.S_ISDIR(status.st_mode):
        found["device"] = status.st_rdev
    return found


def listing(root):
    """By path. Hard links are shown as the first name of their file: overlayfs still counts a name
    that a higher layer has deleted."""
    entries, first_names, ahead = {}, {}, [b""]
    while ahead:
        name = ahead.pop()
        path = os.fsencode(root) + name
        status = os.lstat(path)
        entry = entries[repr(name)] = describe(path, status)
        if stat.S_ISDIR(status.st_mode):
            ahead += [name + b"/" + child for child in sorted(os.listdir(path))]
        else:
            entry["same_as"] = first_names.setdefault((status.st_dev, status.st_ino), repr(name))
    return entries


if __name__ == "__main__":
    json.dump(listing(sys.argv[1]), sys.stdout)

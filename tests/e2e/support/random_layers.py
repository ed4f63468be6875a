"""Random layers whose files all lie under /w.

They keep to what means the same to overlayfs as to an unpacker: like Docker's, each lists the
parents of its entries and has hard links only to its own files.
"""

import os
import random
import struct
import tarfile

from support.image_archives import file, tar_of

BLOCK, CHUNK = 4096, 256 * 1024
SMALL_SIZES = [0, 0, 1, 100, 511, 512, 513, BLOCK - 1, BLOCK, BLOCK + 1, 2 * BLOCK, 3 * BLOCK + 7]
LARGE_SIZES = [CHUNK - BLOCK, CHUNK - 1, CHUNK, CHUNK + 1, 2 * CHUNK + BLOCK, 4 * CHUNK + 1]
IDS = [0, 0, 0, 1, 1000, 65534, 65536, 2097151, 2097152, 2130706431]
# Few, so that layers meet. Some sort before "." or between "." and "..".
NAMES = [
    *"abcdef",
    *["-", " ", "!x", ".-", ".a", "...", "a.wh.b", ".wh", "\\", "*", "a\nb", "a=b,c:d", "%41"],
    *["\xe9", "e\u0301", "\U0001f600", "\udcff\udcfe", "caf\udce9", "n" * 100, "L" * 251],
]
XATTR_NAMES = ["user.a", "user.b", "user.two words%", "user.\xe9", "user." + "n" * 100]


def text_of(data):
    return data.decode(errors="surrogateescape")


class Layer:
    """Changes `tree`, which maps each name to a directory's own tree or to None, into a tar."""

    def __init__(self, chance, tree):
        self.chance = chance
        self.entries = []
        self.linkable = []
        self.add("w", type=tarfile.DIRTYPE)
        self.change_directory("w", tree, depth=0)

    def one_in(self, count):
        return self.chance.randrange(count) == 0

    def change_directory(self, path, tree, depth):
        names = self.chance.sample(NAMES, self.chance.randint(0 if depth else 3, 7 - depth))
        names += [name for name in tree if name not in names and self.one_in(3)]
        for name in names:
            self.change_entry(path, tree, name, depth)
        if self.one_in(40):
            self.fill(path, tree, skip=names)

    def fill(self, path, tree, skip):
        """Enough names for several blocks of a directory."""
        for number in range(self.chance.randint(50, 400)):
            name = str(number).ljust(self.chance.choice([1, 20, 240]), "x")
            if name not in skip:
                tree[name] = None
                self.entries.append(file(f"{path}/{name}"))

    def change_entry(self, parent, tree, name, depth):
        path = f"{parent}/{name}"
        if self.one_in(3 if name in tree else 12):
            tree.pop(name, None)
            self.entries.append(file(f"{parent}/.wh.{name}"))
            if not self.one_in(3):
                return
        was_directory = tree.get(name) is not None
        if depth < 4 and self.one_in(4) != was_directory:
            self.add(path, type=tarfile.DIRTYPE)
            is_opaque = self.one_in(5)
            if is_opaque:
                self.entries.append(file(f"{path}/.wh..wh..opq"))
            if is_opaque or not was_directory:
                tree[name] = {}
            self.change_directory(path, tree[name], depth + 1)
        else:
            tree[name] = None
            self.add_other(path)

    def add_other(self, path):
        pick = self.chance.choice
        kind = pick(["file"] * 6 + ["sparse", "symlink", "link", "link", "device"])
        if kind == "link" and self.linkable:
            self.entries.append(file(path, type=tarfile.LNKTYPE, linkname=pick(self.linkable)))
            return
        self.linkable.append(path)
        if kind == "symlink":
            target = pick([pick(NAMES), "..", "/w/a", "t" * pick([100, 101, 4031, 4033, 4095])])
            self.add(path, type=tarfile.SYMTYPE, linkname=target)
        elif kind == "device":
            kind = pick([tarfile.CHRTYPE, tarfile.BLKTYPE, tarfile.FIFOTYPE])
            self.add(path, type=kind, devmajor=pick([1, 255, 4095]), devminor=pick([0, 256, 65537]))
        elif kind == "sparse":
            self.add_sparse(path)
        else:
            size = pick(LARGE_SIZES if self.one_in(15) else SMALL_SIZES)
            self.add(path, bytes(size) if self.one_in(10) else self.chance.randbytes(size))

    def add_sparse(self, path):
        """In GNU's format 1.0. It may begin or end with a hole, or be one."""
        runs, size = [], 0
        for _ in range(self.chance.randint(0, 3)):
            size += self.chance.choice([0, 512, BLOCK, CHUNK] if not runs else [512, BLOCK, CHUNK])
            runs.append((size, self.chance.choice([512, BLOCK, BLOCK + 512])))
            size += runs[-1][1]
        size += self.chance.choice([0, 1, BLOCK, CHUNK + 1])
        numbers = [len(runs) + 1, *(number for run in runs for number in run), size, 0]
        contents = "".join(f"{number}\n" for number in numbers).encode().ljust(512, b"\0")
        contents += self.chance.randbytes(sum(length for _, length in runs))
        records = {"major": "1", "minor": "0", "name": path, "realsize": str(size)}
        self.add("sparse", contents).update({f"GNU.sparse.{k}": v for k, v in records.items()})

    def add(self, path, contents=b"", type=tarfile.REGTYPE, **attributes):
        """Chooses the remaining attributes, and gives the entry's pax records."""
        pick = self.chance.choice
        mode = pick([0o644, 0o755, self.chance.randrange(0o10000)])
        seconds = pick([0, 1, 1_700_000_000, 2**31, 2**33 + 5])
        records = {"mtime": f"{seconds}.{pick([0, 1, self.chance.randrange(10**9)]):09}"}
        for name, value in self.xattrs(type, mode).items():
            records[f"SCHILY.xattr.{name}"] = text_of(value)
        attributes |= {"mode": mode, "uid": pick(IDS), "gid": pick(IDS), "pax_headers": records}
        self.entries.append(file(path, contents, type=type, **attributes))
        return records

    def xattrs(self, kind, mode):
        xattrs = {}
        if kind in (tarfile.REGTYPE, tarfile.DIRTYPE) and self.one_in(4):
            for name in self.chance.sample(XATTR_NAMES, self.chance.randint(1, 3)):
                xattrs[name] = self.chance.randbytes(self.chance.choice([1, 2, 3, 4, 900]))
        if kind == tarfile.REGTYPE and self.one_in(10):
            permitted = self.chance.randrange(1, 2**32)
            xattrs["security.capability"] = struct.pack("<5I", 0x02000001, permitted, 0, 0, 0)
        if kind != tarfile.SYMTYPE and self.one_in(10):
            xattrs["system.posix_acl_access"] = self.acl(mode)
        if kind == tarfile.DIRTYPE and self.one_in(10):
            xattrs["system.posix_acl_default"] = self.acl(mode)
        return xattrs

    def acl(self, mode):
        none = 2**32 - 1
        user = (2, self.chance.randrange(8), self.chance.choice(IDS))
        owner, mask, other = (mode >> shift & 7 for shift in (6, 3, 0))
        entries = [(1, owner, none), user, (4, 5, none), (16, mask, none), (32, other, none)]
        return struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *each) for each in entries)


def random_stack(seed, count=None):
    """Tars, lowest first. Unless told, one to six of them."""
    chance, tree = random.Random(seed), {}
    return [tar_of(Layer(chance, tree).entries) for _ in range(count or 1 + seed % 6)]


def seeds(usual):
    """DSEC_TEST_SEEDS=FIRST-LAST, or one number, replaces the `usual` count of them."""
    first, _, last = os.environ.get("DSEC_TEST_SEEDS", f"0-{usual - 1}").partition("-")
    return range(int(first), int(last or first) + 1)

"""Audits, whose limits are a scrub's too."""

import hashlib
import struct
import tarfile
import zlib

from support.image_archives import directory, file, oci_layout, tar_of
from support.limits.table import GIB, MIB, numbered, path_of, refuses

DEEP = "solution" + path_of(3900)
COMMIT_ID = b"\xaa" * 20


def audit(rig, image):
    """A repository that is left unchecked counts as a refusal."""
    refusal = rig.post("/v1/audits", {"image": image})
    return refusal or (rig.reply.body.decode() if b"git_unchecked" in rig.reply.body else "")


def audit_repository(rig, script, *entries):
    """The script runs in an empty repository, and entries under git/ go to its .git."""
    assert not rig.build(
        f"FROM {rig.image}\nCOPY git /repo/.git\nWORKDIR /repo\nRUN {script}",
        file("git/HEAD", b"ref: refs/heads/main\n"),
        directory("git/objects/info"),
        directory("git/refs"),
        *entries,
    )
    return audit(rig, "built")


@refuses("config.* is larger than 16 MiB", at=None, far=GIB, holds=64)
def git_config(rig, size):
    return audit_repository(rig, f"truncate -s {size} .git/config")


@refuses("packed-refs.* is larger than 256 MiB", at=None, far=GIB, holds=64)
def git_file(rig, size):
    return audit_repository(rig, f"truncate -s {size} .git/packed-refs")


@refuses("too many alternates", holds=64)
def git_alternates(rig, count):
    lenders = "".join(numbered(count, "/lenders/{}\n")).encode()
    listing = file("git/objects/info/alternates", lenders)
    return audit_repository(rig, "xargs mkdir -p <.git/objects/info/alternates", listing)


def pack_of_deltas(count):
    """A pack and its index. Its one commit is a chain of deltas that each copy all of the last."""
    commit = b"tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904\n"  # the empty one
    size = len(commit)
    base = bytes([0x90 | size & 15, size >> 4]) + zlib.compress(commit)
    copy = zlib.compress(bytes([size, size, 0x90, size]))
    first, later = (bytes([0x64, back]) + copy for back in (len(base), 2 + len(copy)))
    pack = b"PACK" + struct.pack("!II", 2, 1) + base + first + later * (count - 1)
    fanout = struct.pack("!256I", *(byte >= COMMIT_ID[0] for byte in range(256)))
    place = struct.pack("!II", 0, len(pack) - len(later))
    return pack + bytes(20), b"\xfftOc\0\0\0\2" + fanout + COMMIT_ID + place + bytes(40)


@refuses("chain of deltas has no end", at=None, holds=64)
def git_deltas(rig, count):
    pack, index = pack_of_deltas(count)
    entries = file("git/objects/pack/a.pack", pack), file("git/objects/pack/a.idx", index)
    return audit_repository(rig, f"echo {COMMIT_ID.hex()} >.git/HEAD", *entries)


def loose_object(kind, text):
    """Its id, and its file."""
    whole = f"{kind} {len(text)}\0{text}".encode()
    name = hashlib.sha1(whole).hexdigest()
    return name, file(f"git/objects/{name[:2]}/{name[2:]}", zlib.compress(whole))


@refuses("refs/tags/far")
def git_tags(rig, count):
    commit, entry = loose_object("commit", "tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904\n")
    last, entries = commit, [entry]
    for _ in range(count):
        last, entry = loose_object("tag", f"object {last}\n")
        entries.append(entry)
    entries += [file("git/refs/tags/far", f"{last}\n".encode())]
    assert not audit_repository(rig, f"echo {commit} >.git/HEAD", *entries)
    return rig.reply.body.decode() if b"refs/tags/far" in rig.reply.body else ""


@refuses("npmrc.* is too large to clean", at=None, step=0, holds=64)
def settings_file(rig, size):
    return audit_repository(rig, f"echo _auth=secret >/.npmrc && truncate -s {size} /.npmrc")


def deep_files(count, contents=b""):
    """A tar that stays small, since it names them through a link."""
    link = file("short", type=tarfile.SYMTYPE, linkname=DEEP)
    return tar_of([link, *(file(name, contents) for name in numbered(count, "short/{}"))])


def audit_layers(rig, tars):
    assert not rig.import_source(f"oci:{oci_layout(rig.new_path(), tars)}")
    return audit(rig, "imported")


@refuses("too many leaks to list", at=None, far=128 * MIB, holds=400, slow=True)
def leak_report(rig, size):
    return audit_layers(rig, [deep_files(size // len(DEEP) + 1, b"x")])


@refuses("have in common take over 1 GiB", at=None, far=2 * GIB, holds=1400, slow=True)
def common_paths(rig, size):
    """Each layer has a file of its own too, or they would count as one."""
    count = 10_000
    common = deep_files(count)
    own_files = (file(name)[0].tobuf() for name in numbered(size // (count * len(DEEP)) + 2))
    return audit_layers(rig, (own + common for own in own_files))

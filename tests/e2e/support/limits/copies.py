"""What COPY finds in a context or a stage."""

import tarfile

from support.image_archives import file
from support.limits.table import GIB, in_parts, numbered, path_of, refuses

DEEP = "top" + path_of(3900)


def link(path, target):
    return file(path, type=tarfile.SYMTYPE, linkname=target)


def copy_matches(rig, count, top="top", from_stage=False):
    """Links lead to the same thousand files over and over, so a small context has many matches."""
    parts = in_parts(count, 1000)
    entries = [file(f"{top}/{part}/{name}") for part in set(parts) for name in numbered(part)]
    entries += [link(f"{top}/links/{number}", f"../{part}") for number, part in enumerate(parts)]
    copy = "COPY top /top\nFROM scratch\nCOPY --from=first" if from_stage else "COPY"
    return rig.build(f"FROM {rig.image} AS first\n{copy} {top}/links/*/* /matched/", *entries)


@refuses("matches over 1000000 paths", at=None, far=4_000_000, holds=96)
def context_matches(rig, count):
    return copy_matches(rig, count)


@refuses("matches over 100000 paths", at=None, far=1_000_000, holds=64, slow=True)
def stage_matches(rig, count):
    return copy_matches(rig, count, from_stage=True)


@refuses("too many files", at=None, far=GIB, holds=320)
def context_match_names(rig, size):
    return copy_matches(rig, size // len(DEEP) + 1, DEEP)


@refuses("too many files", at=None, far=GIB, holds=320, slow=True)
def stage_match_names(rig, size):
    return copy_matches(rig, size // len(DEEP) + 1, DEEP, from_stage=True)


@refuses("the name or the target of .* is too long", far=500_000)
def context_path(rig, size):
    return rig.build("FROM scratch", file("p" + path_of(size - 1)))


@refuses("is a loop of links")
def copied_links(rig, count):
    links = [link(str(number + 1), str(number)) for number in range(count)]
    return rig.build(f"FROM {rig.image}\nCOPY {count} /copied", file("0"), *links)

"""Repositories made of the real source files that the toolchain image holds."""

import gzip
import hashlib
import io
import itertools
import random
import tarfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

SUFFIXES = (".c", ".h", ".tcc", ".go", ".s", ".py", ".pyi", ".js", ".pm", ".cmake", ".rst")
CHECKSUMS = "SHA256SUMS"
MODIFIED_AT = 1_700_000_000

Files = dict[str, bytes]


def source_folders(layers: Iterable[Path]) -> list[Files]:
    folders: dict[PurePosixPath, Files] = defaultdict(dict)
    for layer in layers:
        with tarfile.open(layer, "r|gz") as archive:
            for member in archive:
                if member.isfile() and member.name.endswith(SUFFIXES):
                    contents = archive.extractfile(member)
                    assert contents is not None
                    path = PurePosixPath(member.name)
                    folders[path.parent][path.name] = contents.read()
    return list(folders.values())


def _first_bytes(files: Iterable[tuple[str, bytes]], size: float) -> Iterator[tuple[str, bytes]]:
    for name, contents in files:
        if size <= 0:
            return
        size -= len(contents)
        yield name, contents


def repository(folders: list[Files], name: str, size: int, listed_share: float) -> Files:
    """Folders drawn at random. No file equals another repository's, so nothing can deduplicate.

    CHECKSUMS lists the files of some of the folders, which hold `listed_share` of the bytes.
    """
    chance = random.Random(name)
    drawn = enumerate(itertools.cycle(chance.sample(folders, len(folders))))
    stream = (
        (f"{number:04}/{file}", f"// {name} {number}\n".encode() + contents)
        for number, folder in drawn
        for file, contents in folder.items()
    )
    files = dict(_first_bytes(stream, size))
    turn = {folder: chance.random() for folder in sorted({path.split("/")[0] for path in files})}
    shuffled = sorted(files.items(), key=lambda file: turn[file[0].split("/")[0]])
    files[CHECKSUMS] = "".join(
        f"{hashlib.sha256(contents).hexdigest()}  {path}\n"
        for path, contents in _first_bytes(shuffled, size * listed_share)
    ).encode()
    return files


def as_tar_gz(files: Files, root: str) -> bytes:
    """In the order of their names and at gzip's default level, as `docker push` makes a layer."""
    entries = {f"{root}/{path}": contents for path, contents in files.items()}
    folders = {root} | {path.rpartition("/")[0] for path in entries}
    tar = io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for path in sorted(folders | entries.keys()):
            member = tarfile.TarInfo(path)
            member.mtime = MODIFIED_AT
            if path in folders:
                member.type, member.mode = tarfile.DIRTYPE, 0o755
            else:
                member.size = len(entries[path])
            archive.addfile(member, io.BytesIO(entries.get(path, b"")))
    return gzip.compress(tar.getbuffer(), compresslevel=6, mtime=0)

"""A directory as the tar that a build is given. All of this blocks."""

from __future__ import annotations

import errno
import io
import os
import stat
import tarfile
from collections.abc import Iterator
from pathlib import Path

from ._dockerignore import IgnoreRules
from ._errors import InvalidRequest
from ._transfer import portable

# The server hides files whose names begin with this from COPY.
_STAND_IN = ".dsec-dockerfile"


class BuildContext:
    def __init__(self, directory: str, dockerfile: str) -> None:
        if not stat.S_ISDIR(os.stat(directory).st_mode):
            raise NotADirectoryError(errno.ENOTDIR, "a context must be a directory", directory)
        self._root = Path(directory).resolve()
        recipe = self._root / dockerfile
        instructions = recipe.read_bytes()
        candidates = Path(f"{recipe}.dockerignore"), self._root / ".dockerignore"
        ignore_file = next((path for path in candidates if path.is_file()), None)
        patterns = ignore_file.read_bytes() if ignore_file else b""
        try:
            self._rules = IgnoreRules(patterns)
        except InvalidRequest as error:
            raise InvalidRequest(f"{ignore_file}: {error}") from None

        needed = [recipe, ignore_file] if ignore_file else [recipe]
        self._needed: set[str] = set()
        self._stand_ins: dict[str, bytes] = {}
        if all(self._holds_in_person(path) for path in needed):
            self.dockerfile = str(recipe.relative_to(self._root))
            self._needed = {str(path.relative_to(self._root)) for path in needed}
        else:
            self.dockerfile = _STAND_IN
            self._stand_ins = {_STAND_IN: instructions, f"{_STAND_IN}.dockerignore": patterns}

    def write_to(self, tar: tarfile.TarFile) -> None:
        for name, data in self._stand_ins.items():
            stand_in = tarfile.TarInfo(name)
            stand_in.size = len(data)
            tar.addfile(stand_in, io.BytesIO(data))
        for name in self._names():
            tar.add(self._root / name, name, recursive=False, filter=portable)
            # tarfile would keep all of these to the end.
            tar.members.clear()  # type: ignore[attr-defined]
            tar.inodes.clear()  # type: ignore[attr-defined]

    def _holds_in_person(self, path: Path) -> bool:
        """A link may lead anywhere, and the server follows none out of the context."""
        return path.is_relative_to(self._root) and path.resolve() == path and path.is_file()

    def _names(self) -> Iterator[str]:
        unsent = set(self._needed)
        prefixes = [""]
        while prefixes:
            prefix = prefixes.pop()
            with os.scandir(self._root / prefix) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
            for entry in entries:
                name = prefix + entry.name
                if entry.is_dir(follow_symlinks=False):
                    if self._rules.ignores_all_of(name):
                        continue
                    prefixes.append(f"{name}/")
                elif self._rules.ignores(name) or name in self._stand_ins:
                    continue
                unsent.discard(name)
                yield name
        yield from sorted(unsent)

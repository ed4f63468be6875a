"""Writes a download to the local disk, trusting nothing in it.

Every name is resolved a component at a time from the target's descriptor, following no link. No
existing file is opened: a new one is renamed over it, so its other hard links are safe too.
"""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from tarfile import TarInfo

from ._archive import Archive, refusal
from ._errors import InvalidRequest

_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_PERMISSIONS = 0o777  # No setuid or setgid.
_DEEPEST = 256  # Python's own tools recurse, and could not remove a much deeper tree.
_LATEST_TIME = 1 << 33

Parts = tuple[str, ...]


def extract(
    receive: Callable[[], bytes], target: str, max_bytes: int | None, symlinks: bool
) -> None:
    """The archive's first entry, ".", is the target itself: a file, or a directory and its tree."""
    archive = Archive(receive, max_bytes)
    root = archive.next()
    if root is None or _parts(root.name) or not (root.isreg() or root.isdir()):
        raise refusal("it does not begin with the file or directory that was asked for")
    target = os.path.abspath(target)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    if root.isreg():
        _extract_file(archive, root, target)
    else:
        _extract_tree(archive, root, target, symlinks)


def _extract_file(archive: Archive, root: TarInfo, target: str) -> None:
    if os.path.isdir(target) and not os.path.islink(target):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), target)
    folder, name = os.path.split(target)
    with _closing(os.open(folder, os.O_RDONLY)) as parent, _replacing(parent, name) as temporary:
        _write_file(archive, root, parent, temporary)
        if archive.next() is not None:
            raise refusal("more follows the file that was asked for")


def _extract_tree(archive: Archive, root: TarInfo, target: str, symlinks: bool) -> None:
    # An earlier download may have planted the link.
    if os.path.islink(target):
        raise InvalidRequest(f"{target!r} is a symbolic link, which a download never follows")
    is_new = not os.path.exists(target)
    if is_new:
        os.mkdir(target, 0o700)
    try:
        with _closing(os.open(target, _DIRECTORY)) as fd:
            tree = _Tree(archive, fd, symlinks)
            while (entry := archive.next()) is not None:
                tree.add(entry)
            tree.finish()
            if is_new:
                _set_attributes(fd, root.mode, root.mtime)
    except BaseException:
        if is_new:
            shutil.rmtree(target, ignore_errors=True)
        raise


class _Tree:
    def __init__(self, archive: Archive, root: int, symlinks: bool) -> None:
        self._archive = archive
        self._root = root
        self._symlinks = symlinks
        self._directories: dict[Parts, tuple[int, float]] = {}

    def add(self, entry: TarInfo) -> None:
        parts = _parts(entry.name)
        if not parts:
            raise refusal(f"{entry.name!r} would replace the target")
        if entry.isdev() or (not self._symlinks and self._is_symlink(entry)):
            return
        with self._open(parts[:-1]) as parent:
            if entry.isdir():
                _make_directory(parent, parts[-1])
                self._directories[parts] = entry.mode, entry.mtime
                return
            if stat.S_ISDIR(_mode_of(parent, parts[-1])):
                raise refusal(f"{entry.name!r} would replace a directory")
            with _replacing(parent, parts[-1]) as temporary:
                self._make(entry, parent, temporary)

    def finish(self) -> None:
        """Last, and deepest first, because a directory's own mode may shut us out."""
        for parts in sorted(self._directories, reverse=True):
            with self._open(parts) as fd:
                _set_attributes(fd, *self._directories[parts])

    def _is_symlink(self, entry: TarInfo) -> bool:
        """A second name of one comes as a hard link, to what was left out."""
        if entry.islnk() and (source := _parts(entry.linkname)):
            with self._open(source[:-1]) as folder:
                return not stat.S_ISREG(_mode_of(folder, source[-1]))
        return entry.issym()

    def _make(self, entry: TarInfo, parent: int, name: str) -> None:
        if entry.isreg():
            _write_file(self._archive, entry, parent, name)
        elif entry.issym() and entry.linkname and "\0" not in entry.linkname:
            os.symlink(entry.linkname, name, dir_fd=parent)
        elif entry.islnk() and (source := _parts(entry.linkname)):
            with self._open(source[:-1]) as folder:
                mode = _mode_of(folder, source[-1])
                if not (stat.S_ISREG(mode) or stat.S_ISLNK(mode)) or mode & 0o6000:
                    raise refusal(f"{entry.name!r} is a hard link to no file of the download")
                os.link(
                    source[-1], name, src_dir_fd=folder, dst_dir_fd=parent, follow_symlinks=False
                )
        else:
            raise refusal(f"{entry.name!r} is not a file, a directory or a link")

    @contextlib.contextmanager
    def _open(self, parts: Parts) -> Iterator[int]:
        fd = os.dup(self._root)
        try:
            for part in parts:
                if not stat.S_ISDIR(_mode_of(fd, part)):
                    raise refusal(f"{'/'.join(parts)!r} does not lead through plain directories")
                outer, fd = fd, os.open(part, _DIRECTORY, dir_fd=fd)
                os.close(outer)
            yield fd
        finally:
            os.close(fd)


def _parts(name: str) -> Parts:
    parts = tuple(part for part in name.split("/") if part not in ("", "."))
    if name.startswith("/") or ".." in parts or "\0" in name:
        raise refusal(f"{name!r} leads outside the target")
    if len(parts) > _DEEPEST:
        raise refusal(f"{name!r:.200} is more than {_DEEPEST} directories deep")
    return parts


def _mode_of(parent: int, name: str) -> int:
    """0 if there is nothing of that name."""
    try:
        return os.stat(name, dir_fd=parent, follow_symlinks=False).st_mode
    except FileNotFoundError:
        return 0


def _make_directory(parent: int, name: str) -> None:
    mode = _mode_of(parent, name)
    if stat.S_ISDIR(mode):
        return
    if mode:
        os.unlink(name, dir_fd=parent)
    os.mkdir(name, 0o700, dir_fd=parent)


def _write_file(archive: Archive, entry: TarInfo, parent: int, name: str) -> None:
    with _closing(os.open(name, _NEW_FILE, 0o600, dir_fd=parent)) as fd:
        for piece in archive.content(entry):
            while piece:
                piece = piece[os.write(fd, piece) :]
        _set_attributes(fd, entry.mode, entry.mtime)


def _set_attributes(fd: int, mode: int, time: float) -> None:
    os.fchmod(fd, mode & _PERMISSIONS)
    if 0 <= time < _LATEST_TIME:
        os.utime(fd, (time, time))


@contextlib.contextmanager
def _replacing(parent: int, name: str) -> Iterator[str]:
    """Gives a temporary name, which takes the place of `name` if the block succeeds."""
    temporary = f".dsec-{os.urandom(8).hex()}"
    try:
        yield temporary
        os.replace(temporary, name, src_dir_fd=parent, dst_dir_fd=parent)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(temporary, dir_fd=parent)


@contextlib.contextmanager
def _closing(fd: int) -> Iterator[int]:
    try:
        yield fd
    finally:
        os.close(fd)

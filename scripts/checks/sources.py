"""Follows #include lines through the project's own files, without a compiler."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

_INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


@dataclass(frozen=True)
class Include:
    line: int
    name: str
    file: Path | None  # None for a header outside the project.


def includes_of(source: Path, search: Sequence[Path]) -> list[Include]:
    """Every #include of `source`, whatever #if it stands under."""
    return _includes_in(source.read_text(), (source.parent, *search))


@functools.cache
def _includes_in(text: str, folders: tuple[Path, ...]) -> list[Include]:
    found = []
    for number, line in enumerate(text.splitlines(), 1):
        if match := _INCLUDE.match(line):
            candidates = (folder / match[1] for folder in folders)
            file = next((path.resolve() for path in candidates if path.is_file()), None)
            found.append(Include(number, match[1], file))
    return found


def closure(source: Path, search: Sequence[Path]) -> set[Path]:
    """`source` and the project headers that it includes, directly or not."""
    seen = {source}
    pending = [source]
    while pending:
        for include in includes_of(pending.pop(), search):
            if include.file and include.file not in seen:
                seen.add(include.file)
                pending.append(include.file)
    return seen

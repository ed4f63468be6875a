"""Chooses source files that can be read as one, so that their headers are parsed once."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

MOST_FILES = 12

_PRIVATE_PART = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL)
# An alias may be declared twice, and a test's name is inside its macro.
_DECLARED_NAME = re.compile(
    r"^(?!using |namespace |TEST)[\w[].*?\b(\w+)(?:\(|\{| =| \{| final| : |;)", re.MULTILINE
)


@dataclass
class _Batch:
    files: list[Path] = field(default_factory=list)
    names: set[str] = field(default_factory=set)


def _private_names(text: str) -> set[str]:
    """A guess. A clash that it misses fails the batch, which costs only time."""
    parts = _PRIVATE_PART.findall(text)
    return {name for part in parts for name in _DECLARED_NAME.findall(part)}


def batches_of(sources: Iterable[Path]) -> list[list[Path]]:
    """No two files of a batch have a private name in common."""
    alone: list[list[Path]] = []
    batches: list[_Batch] = []
    for source in sorted(sources):
        text = source.read_text()
        # A macro could change what the other files say.
        if re.search(r"^\s*#\s*(define|undef|pragma)\b", text, re.MULTILINE):
            alone.append([source])
            continue
        names = _private_names(text)
        fitting = (b for b in batches if len(b.files) < MOST_FILES and not b.names & names)
        batch = next(fitting, None)
        if batch is None:
            batches.append(batch := _Batch())
        batch.files.append(source)
        batch.names |= names
    return [batch.files for batch in batches] + alone

"""Reads a compose file's values, whose scalars are all still text. An error says where."""

from __future__ import annotations

import contextlib
import math
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..._errors import InvalidRequest

_NUMBER = r"\d+(?:\.\d*)?|\.\d+"
_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION = re.compile(rf"({_NUMBER})({'|'.join(_SECONDS)})")
_SIZE = re.compile(rf"({_NUMBER}) ?(?:([kmgt])i?)?b?", re.IGNORECASE)


@contextlib.contextmanager
def within(place: object) -> Iterator[None]:
    try:
        yield
    except InvalidRequest as error:
        raise InvalidRequest(f"{place}: {error}") from None


def real_path_in(path: Path, root: Path) -> Path | None:
    """A task must not be able to read this machine's other files, even through a link."""
    real = Path(os.path.realpath(path))
    # At a loop of links `realpath` gives up, and may leave others unresolved.
    is_resolved = not any(map(os.path.islink, (real, *real.parents)))
    return real if is_resolved and real.is_relative_to(root) else None


def confined(path: Path, root: Path) -> Path:
    if (real := real_path_in(path, root)) is None:
        raise InvalidRequest(f"{str(path)!r} leads outside the project's root, {str(root)!r}")
    return real


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise InvalidRequest(f"it cannot be read: {error}") from None


def _not(value: object, wanted: str) -> InvalidRequest:
    return InvalidRequest(f"expected {wanted}, not {value!r}")


def text(value: object) -> str:
    if not isinstance(value, str):
        raise _not(value, "a string")
    return value


def mapping(value: object) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        raise _not(value, "a mapping")
    return value or {}


def items(value: object) -> list[Any]:
    """A lone string is a list of one."""
    if not isinstance(value, list | str | None):
        raise _not(value, "a list")
    return [value] if isinstance(value, str) else value or []


def texts(value: object) -> list[str]:
    return [text(each) for each in items(value)]


def words(value: object) -> list[str]:
    """A command. Compose splits a string as a shell would, but runs no shell."""
    try:
        return shlex.split(value) if isinstance(value, str) else texts(value)
    except ValueError:
        raise _not(value, "a command whose quotes are closed") from None


def flag(value: object) -> bool:
    if (word := text(value).lower()) not in ("true", "yes", "on", "false", "no", "off"):
        raise _not(value, "true or false")
    return word in ("true", "yes", "on")


def number(value: object) -> float:
    if not re.fullmatch(_NUMBER, text(value)):
        raise _not(value, "a number")
    return float(text(value))


def integer(value: object) -> int:
    if not re.fullmatch(r"-?\d+", text(value)):
        raise _not(value, "a whole number")
    return int(text(value))


def seconds(value: object) -> float:
    if _DURATION.sub("", text(value)) not in ("", "0"):
        raise _not(value, "a duration such as 1m30s")
    return sum(float(count) * _SECONDS[unit] for count, unit in _DURATION.findall(text(value)))


def mebibytes(value: object) -> int:
    if not (size := _SIZE.fullmatch(text(value))):
        raise _not(value, "a size such as 512m")
    power = " kmgt".index((size[2] or " ").lower())
    return math.ceil(float(size[1]) * (1 << 10 * power) / (1 << 20))

"""Lists of images, read as `dsec image import --from-file` reads them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping

from ._encoding import StrPath, items_of
from ._errors import InvalidRequest

Refs = str | Iterable[str] | Mapping[str, StrPath]

_WORD = re.compile(r'"((?:\\.|[^"\\])*)"|(\S+)')
_FILE = re.compile(r"(oci:|docker-archive:|(?=[/.]))(.*)", re.DOTALL)
_LIKE_A_TAR = re.compile(r"[^:]*(\.tar|\.tgz|\.tar\.[^:]*)")


def requests_for(refs: Refs) -> list[dict[str, object]]:
    if isinstance(refs, Mapping):
        return [{"source": _source(source), "name": name} for name, source in refs.items()]
    lines = [line for ref in items_of("refs", refs) for line in _text(ref).splitlines() or [""]]
    return [
        _request(words, number) for number, words in enumerate(map(_words, lines), start=1) if words
    ]


def _text(ref: object) -> str:
    if not isinstance(ref, str):
        raise InvalidRequest(f"refs must be strings, or a mapping of name to source, not {ref!r}")
    return ref.replace("\ufeff", " ")


def _words(line: str) -> list[str]:
    words = []
    for quoted, plain in _WORD.findall(line):
        word = plain or re.sub(r"\\(.)", r"\1", quoted)
        if word.startswith("#"):
            break
        if word:
            words.append(word)
    return words


def _request(words: list[str], number: int) -> dict[str, object]:
    """No error quotes the line, which may hold a password."""
    source, *names = words
    if len(names) > 1:
        raise InvalidRequest(f"line {number} of refs: expected REF or SOURCE NAME")
    # A guess would send a file's name to a registry, or import the wrong thing.
    if _is_bare(source) and (_LIKE_A_TAR.fullmatch(source) or (names and os.path.exists(source))):
        raise InvalidRequest(
            f"line {number} of refs: begin a file with './', or a reference with 'docker://'"
        )
    return {"source": _source(source), "name": names[0]} if names else {"source": _source(source)}


def _is_bare(source: str) -> bool:
    return "://" not in source and not _FILE.match(source)


def _source(source: object) -> str:
    """The server opens a file from a working directory of its own."""
    if isinstance(source, os.PathLike):
        return str(os.path.abspath(source))
    text = _text(source).strip()
    if "://" in text:
        return text
    file = _FILE.match(text)
    return file[1] + os.path.abspath(file[2]) if file else f"docker://{text}"

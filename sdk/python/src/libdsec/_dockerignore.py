"""A .dockerignore, by the rules of the server's src/dockerfile/ignore.cpp."""

from __future__ import annotations

import posixpath
import re

from ._errors import InvalidRequest

_BLANKS = " \t\r\n\v\f"
_LETTER = r"\\.|[^\\\]]"
_PIECE = re.compile(rf"\*\*/?|\[(?!\^\])(?:{_LETTER})+\]|\\.|[^\\\[]", re.DOTALL)
_RANGE = re.compile(rf"({_LETTER})(?:-({_LETTER}))?", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class IgnoreRules:
    """Paths are relative to the context's root, with no "." or "..". Errors begin with the line."""

    def __init__(self, data: bytes) -> None:
        if b"\0" in data:
            raise InvalidRequest("line 1: the file is UTF-16 or has NUL bytes; save it as UTF-8")
        text = data.decode("utf-8-sig", errors="surrogateescape")
        self._last_first: list[_Rule] = []
        for number, line in enumerate(text.split("\n" if "\n" in text else "\r"), 1):
            try:
                if rule := _rule_in(line):
                    self._last_first.append(rule)
            except ValueError as error:
                raise InvalidRequest(f"line {number}: {error}") from None
        self._last_first.reverse()

    def ignores(self, path: str) -> bool:
        for rule in self._last_first:
            if rule.matches_it_or_a_parent(path):
                return not rule.is_exception
        return False

    def ignores_all_of(self, directory: str) -> bool:
        """Whether it is ignored, and no later exception can bring back anything in it."""
        for rule in self._last_first:
            if rule.matches_it_or_a_parent(directory):
                return not rule.is_exception
            if rule.is_exception and rule.could_match_beneath(directory):
                return False
        return False


class _Rule:
    def __init__(self, pattern: str, is_exception: bool) -> None:
        self.is_exception = is_exception
        self._pieces = _expressions_for(pattern)
        self._whole = re.compile("".join(self._pieces) + r"(?:/|\Z)", re.DOTALL)

    def matches_it_or_a_parent(self, path: str) -> bool:
        return self._whole.match(path) is not None

    def could_match_beneath(self, directory: str) -> bool:
        start = ""
        for piece in self._pieces:
            if piece in (_WILDCARDS["**/"], _WILDCARDS["**"]):
                return re.match(start, f"{directory}/") is not None
            start += piece
            if re.fullmatch(start, f"{directory}/"):
                return True
        return False


def _rule_in(line: str) -> _Rule | None:
    if line.startswith("#"):
        return None
    line = line.strip(_BLANKS)
    if is_exception := line.startswith("!"):
        line = line[1:].strip(_BLANKS)
        if not line:
            raise ValueError("'!' needs a pattern after it")
    pattern = posixpath.normpath(line).lstrip("/")
    if pattern.partition("/")[0] in ("", ".", ".."):
        return None
    return _Rule(pattern, is_exception)


def _expressions_for(pattern: str) -> list[str]:
    pieces = _PIECE.findall(pattern)
    if "".join(pieces) != pattern:
        raise ValueError(f"bad pattern {pattern!r}: an empty or open '[', or a last '\\'")
    return [_expression_for(piece) for piece in pieces]


def _expression_for(piece: str) -> str:
    if not piece.startswith("["):
        return _WILDCARDS.get(piece) or re.escape(piece[-1])
    negated = piece.startswith("[^")
    ends = [(low[-1], (high or low)[-1]) for low, high in _RANGE.findall(piece[1 + negated : -1])]
    listed = "".join(f"{re.escape(low)}-{re.escape(high)}" for low, high in ends if low <= high)
    if negated:
        return f"[^/{listed}]"
    return f"[{listed}]" if listed else "(?!)"

"""Keeps account of the keys that were read, so that every other one is refused by name."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from ..._errors import InvalidRequest
from . import _values as read

T = TypeVar("T")


class Section:
    """A mapping of the file. A null counts as a missing key."""

    def __init__(self, place: str, value: object) -> None:
        self.place = place
        with read.within(place):
            self._unread = dict(read.mapping(value))
        self._children: list[Section] = []

    def take(self, key: str, convert: Callable[[Any], T]) -> T | None:
        value = self._unread.pop(key, None)
        with read.within(self._place_of(key)):
            return None if value is None else convert(value)

    def has(self, key: str) -> bool:
        return self._unread.get(key) is not None

    def child(self, key: str) -> Section:
        return self.adopt(key, self._unread.pop(key, None))

    def adopt(self, key: str, value: object) -> Section:
        self._children.append(Section(self._place_of(key), value))
        return self._children[-1]

    def children(self) -> Iterator[tuple[str, Section]]:
        """For a mapping whose keys are names."""
        return ((name, self.child(name)) for name in list(self._unread))

    def ignore(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._unread.pop(key, None)

    def ignore_all(self) -> None:
        self._unread.clear()

    def allow(self, key: str, *harmless: str) -> None:
        """Refuses the key, unless its value, or each of its values, is one of these."""
        for value in self.take(key, read.texts) or ():
            if value.lower() not in harmless:
                raise self.refusal(key, f"{value!r} is not supported")

    def refusal(self, key: str, why: str) -> InvalidRequest:
        return InvalidRequest(f"{self._place_of(key)}: {why}")

    def finish(self) -> None:
        if unread := list(self._left_over()):
            raise InvalidRequest(f"compose keys that are not supported: {', '.join(unread)}")

    def _left_over(self) -> Iterator[str]:
        for key, value in self._unread.items():
            if not key.startswith("x-") and value not in (None, [], {}):
                yield self._place_of(key)
        for child in self._children:
            yield from child._left_over()

    def _place_of(self, key: str) -> str:
        return f"{self.place}.{key}" if self.place else key

"""The API's conventions for JSON, bytes and URLs."""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

from ._errors import InvalidRequest

StrPath = str | os.PathLike[str]


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a value of type {type(value).__name__} cannot be sent")


_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=_plain).encode


def to_json(fields: Mapping[str, object]) -> bytes:
    """Types are the server's to check, except for those that JSON cannot carry to it."""
    try:
        return _encode(fields).encode()
    except (TypeError, ValueError) as error:
        raise InvalidRequest(f"{_unsendable_field(fields)}: {error}") from None


def value_to_json(name: str, value: object) -> bytes:
    try:
        return _encode(value).encode()
    except (TypeError, ValueError) as error:
        raise InvalidRequest(f"{name}: {error}") from None


def _unsendable_field(fields: Mapping[str, object]) -> str:
    for name, value in fields.items():
        try:
            _encode(value)
        except (TypeError, ValueError):
            return f"{name}.{_unsendable_field(value)}" if isinstance(value, Mapping) else name
    return "a key"


def without_unset(fields: Mapping[str, object]) -> dict[str, object]:
    """An older server refuses a field that it does not know, even a null one."""
    return {name: value for name, value in fields.items() if value is not None}


def items_of(name: str, values: object) -> list[object]:
    """A lone string or path is one item, and not a list of its letters."""
    if isinstance(values, (str, os.PathLike)):
        return [values]
    if isinstance(values, (bytes, bytearray)) or not isinstance(values, Iterable):
        raise InvalidRequest(f"{name} must be a list of strings, not {type(values).__name__}")
    return list(values)


def to_bytes(name: str, data: object) -> bytes:
    if isinstance(data, str):
        return data.encode(errors="surrogateescape")
    if isinstance(data, (bytes, bytearray, memoryview)):
        return bytes(data)
    raise InvalidRequest(f"{name} must be bytes or a str, not {type(data).__name__}")


def bytes_member(name: str, data: object) -> dict[str, str]:
    """The reverse of `bytes_field`."""
    raw = to_bytes(name, data)
    try:
        return {name: raw.decode()}
    except UnicodeDecodeError:
        return {f"{name}_base64": base64.b64encode(raw).decode()}


def bytes_field(data: Mapping[str, Any], name: str) -> bytes:
    text: str | None = data.get(name)
    return base64.b64decode(data[f"{name}_base64"]) if text is None else text.encode()


def escape(name: str, value: object) -> str:
    """Percent-encodes one path segment or query value."""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if not isinstance(value, str):
        raise InvalidRequest(f"{name} must be a str, not {type(value).__name__}")
    if not value:
        raise InvalidRequest(f"{name} is empty")
    if value.isascii() and value.isalnum():  # As ids are.
        return value
    return quote(value, safe="", errors="surrogateescape")


def with_query(route: str, parameters: Iterable[tuple[str, object]]) -> str:
    """Leaves out the parameters that are None."""
    pairs = [f"{name}={escape(name, value)}" for name, value in parameters if value is not None]
    return f"{route}?{'&'.join(pairs)}" if pairs else route

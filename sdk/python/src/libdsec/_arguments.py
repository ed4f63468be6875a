"""What the classes of arguments share: checks of their types, and keywords on top of them."""

from __future__ import annotations

import difflib
from collections.abc import Mapping

from ._errors import InvalidRequest

# For each field, what it may be, and how to say that.
Types = Mapping[str, tuple[tuple[type, ...], str]]

TEXT = (str,), "a str"
COUNT = (int,), "an int"
NUMBER = (int, float), "a number"
FLAG = (bool,), "a bool"
LIST = (list, tuple), "a list"
MAPPING = (Mapping,), "a dict"


def check_types(args: object, types: Types, required: str = "") -> None:
    check_values({name: getattr(args, name) for name in types}, types, required)


def check_values(values: Mapping[str, object], types: Types, required: str = "") -> None:
    for name, value in values.items():
        if value is None and name != required:
            continue
        allowed, wanted = types[name]
        if not isinstance(value, allowed) or (isinstance(value, bool) and bool not in allowed):
            raise InvalidRequest(f"{name} must be {wanted}, not {value!r}")


def check_names(fields: Mapping[str, object], types: Types) -> None:
    for name in fields.keys() - types.keys():
        hint = "".join(f"; did you mean {n}?" for n in difflib.get_close_matches(name, types, 1))
        raise InvalidRequest(f"unknown argument {name!r}{hint}")

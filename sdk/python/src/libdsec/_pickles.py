"""Keeps the pickles of earlier releases usable."""

from __future__ import annotations

import dataclasses
from typing import Any


class Growing:
    """For a dataclass that has gained fields, which an old pickle then gets the defaults of.

    A plain default needs none of this, unless the class has slots: it is found on the class.
    """

    __slots__ = ()

    def __setstate__(self, state: Any) -> None:
        in_dict, in_slots = state if isinstance(state, tuple) else (state, None)
        values = {**(in_dict or {}), **(in_slots or {})}
        for each in dataclasses.fields(self):  # type: ignore[arg-type]
            if each.default is not dataclasses.MISSING:
                values.setdefault(each.name, each.default)
            elif each.default_factory is not dataclasses.MISSING:
                values.setdefault(each.name, each.default_factory())
        for name, value in values.items():
            object.__setattr__(self, name, value)

"""Run arguments that a person has written as JSON."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

from .._errors import InvalidRequest
from .._network import NetworkRules


def object_from(text: str) -> dict[str, Any]:
    try:
        given = json.loads(text or "{}")
    except json.JSONDecodeError as error:
        raise InvalidRequest(str(error)) from None
    if not isinstance(given, dict):
        raise InvalidRequest("it must be a JSON object")
    return given


def rules_from(value: Any) -> Any:
    """JSON has the fields of `NetworkRules`, or else the names of services."""
    fields = {each.name for each in dataclasses.fields(NetworkRules)}
    return NetworkRules(**value) if isinstance(value, dict) and set(value) <= fields else value

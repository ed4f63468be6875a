"""Run arguments that a person has written as JSON."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

from .._errors import InvalidRequest
from .._network import NetworkRules, ServiceRule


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
    if not isinstance(value, dict):
        return value
    if not set(value) <= _fields_of(NetworkRules):
        return _services_from(value)
    return NetworkRules(**{**value, "services": _services_from(value.get("services", {}))})


def _services_from(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {
        name: _service_from(rule) if isinstance(rule, dict) else rule
        for name, rule in value.items()
    }


def _service_from(rule: dict[str, Any]) -> ServiceRule:
    if unknown := sorted(rule.keys() - _fields_of(ServiceRule)):
        raise InvalidRequest(f"a service's rule has no field {unknown[0]!r}")
    return ServiceRule(**rule)


def _fields_of(record: type[NetworkRules | ServiceRule]) -> set[str]:
    return {each.name for each in dataclasses.fields(record)}

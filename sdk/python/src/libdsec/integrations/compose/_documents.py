"""Reads compose files, fills in their variables, and merges them."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped, unused-ignore]

from ..._errors import InvalidRequest
from . import _values as read
from ._variables import Budget, interpolate

# Aliases let a small file stand for a vast or an endless one.
_MOST_NODES = 100_000
_DEEPEST = 64
# Lists that are one value. A later file adds to any other.
_REPLACED_LISTS = ("command", "entrypoint", "test")


@dataclass(frozen=True)
class _Replacement:
    """A value tagged `!override`, or None for `!reset`."""

    value: Any


def merge_into(
    merged: dict[str, Any],
    source: Path | Mapping[str, Any],
    variables: Mapping[str, str],
    budget: Budget,
) -> None:
    with read.within(source if isinstance(source, Path) else "compose"):
        tree = _parse(read.read_text(source)) if isinstance(source, Path) else source
        document = read.mapping(_filled(tree, variables, budget))
        for name, service in read.mapping(document.get("services")).items():
            if isinstance(service, _Replacement):
                service = service.value
            with read.within(f"services.{name}"):
                _to_long_forms(read.mapping(service))
        _merge(merged, document)


def _parse(text: str) -> Any:
    """Keeps scalars as written. PyYAML's own types would make `no` false and `22:22` a number."""
    count = itertools.count()

    def convert(node: Any, depth: int) -> Any:
        if next(count) > _MOST_NODES or depth > _DEEPEST:
            raise InvalidRequest("it is too large or too deep, with its aliases expanded")
        value: Any
        if isinstance(node, yaml.MappingNode):
            value = {}
            for key, child in node.value:
                converted = convert(child, depth + 1)
                if key.tag.endswith(":merge"):
                    for base in converted if isinstance(converted, list) else [converted]:
                        value |= {k: v for k, v in read.mapping(base).items() if k not in value}
                else:
                    value[read.text(key.value)] = converted
        elif isinstance(node, yaml.SequenceNode):
            value = [convert(child, depth + 1) for child in node.value]
        else:
            value = None if node is None or node.tag.endswith(":null") else node.value
        if node is not None and node.tag in ("!reset", "!override"):
            return _Replacement(value if node.tag == "!override" else None)
        return value

    try:
        return convert(yaml.compose(text, yaml.SafeLoader), 0)
    except (yaml.YAMLError, RecursionError) as error:
        raise InvalidRequest(f"it is not YAML: {error}") from None


def _filled(value: Any, variables: Mapping[str, str], budget: Budget) -> Any:
    if isinstance(value, _Replacement):
        return _Replacement(_filled(value.value, variables, budget))
    if isinstance(value, Mapping):
        return {str(key): _filled(each, variables, budget) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [_filled(each, variables, budget) for each in value]
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return None if value is None else interpolate(str(value), variables, budget)


def _merge(merged: dict[str, Any], later: dict[str, Any]) -> None:
    for key, value in later.items():
        earlier = merged.get(key)
        if isinstance(value, _Replacement):
            merged.pop(key, None)
            if value.value is not None:
                _merge(merged, {key: value.value})
        elif isinstance(value, dict):
            merged[key] = earlier if isinstance(earlier, dict) else {}
            _merge(merged[key], value)
        elif isinstance(value, list) and isinstance(earlier, list) and key not in _REPLACED_LISTS:
            merged[key] = earlier + [each for each in value if each not in earlier]
        elif value is not None or not isinstance(earlier, dict):
            merged[key] = value


def _to_long_forms(service: dict[str, Any]) -> None:
    """Mappings, which merge key by key."""
    for key, convert in _LONG_FORMS.items():
        with read.within(key):
            value = service.get(key)
            if isinstance(value, _Replacement):
                service[key] = _Replacement(value.value and convert(value.value))
            elif value is not None:
                service[key] = convert(value)


def _assignments(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    pairs = (each.partition("=") for each in read.texts(value))
    return {name: given if equals else None for name, equals, given in pairs}


def _by_name(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else dict.fromkeys(read.texts(value))


def _build(value: Any) -> dict[str, Any]:
    build: dict[str, Any] = {"context": value} if isinstance(value, str) else read.mapping(value)
    if isinstance(build.get("args"), list):
        build["args"] = _assignments(build["args"])
    return build


def _hosts(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    hosts: dict[str, list[str]] = {}
    for each in read.texts(value):
        name, _, address = each.partition("=" if "=" in each else ":")
        hosts.setdefault(name, []).append(address)
    # A later file's addresses for a name take the place of these.
    return {name: _Replacement(addresses) for name, addresses in hosts.items()}


def _volumes_by_target(value: Any) -> dict[str, Any]:
    volumes = [_volume(each) for each in read.items(value)]
    return {read.text(volume.get("target")): _Replacement(volume) for volume in volumes}


def _volume(value: Any) -> dict[str, Any]:
    if not isinstance(value, str):
        return read.mapping(value)
    if ":" not in value:
        return {"type": "volume", "target": value}
    source, target, *options = value.split(":")
    return {
        "type": "bind" if source.startswith((".", "/", "~")) else "volume",
        "source": source,
        "target": target,
        "read_only": str("ro" in ",".join(options).split(",")),
    }


_LONG_FORMS: dict[str, Callable[[Any], Any]] = {
    "build": _build,
    "depends_on": _by_name,
    "env_file": read.items,
    "environment": _assignments,
    "extra_hosts": _hosts,
    "labels": _assignments,
    "networks": _by_name,
    "tmpfs": read.items,
    "volumes": _volumes_by_target,
}

"""What an image gives away."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ._encoding import StrPath, bytes_field, items_of

Keep = StrPath | Iterable[StrPath]


@dataclass(frozen=True)
class Leak:
    """Something that may give away an answer or a secret. It never holds the secret.

    `kind` is such as "git_objects", "solution" or "lower_layer"; docs/tasks.md lists them. `path`
    is absolute, or `$NAME` for a variable of the image.
    """

    kind: str
    path: str
    detail: str


def leak_from(data: dict[str, Any]) -> Leak:
    path = bytes_field(data, "path").decode(errors="surrogateescape")
    return Leak(data["kind"], path, data["detail"])


def scrub_fields(scrub: bool, keep: Keep) -> dict[str, object]:
    """For a call that can scrub. An older server refuses these, so they are sent only if set."""
    fields: dict[str, object] = {"scrub": scrub, "keep": items_of("keep", keep)}
    return {name: value for name, value in fields.items() if value}

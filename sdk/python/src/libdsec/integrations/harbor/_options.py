"""What `environment.kwargs` in Harbor's configuration may hold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..._client import DSecClient
from ..._errors import InvalidRequest
from ..._network import NetworkRules
from .._json_args import rules_from

# Harbor and the task decide these.
_RESERVED_FIELDS = ("container_image", "network_rules", "entrypoint", "ready_command")


@dataclass(frozen=True, kw_only=True)
class Options:
    url: str | list[str] | None = None
    token_file: str | None = None  # not a token, since Harbor saves its configuration
    ca_file: str | None = None
    project: str | None = None
    run_args: Mapping[str, Any] = field(default_factory=dict)
    public_network: Mapping[str, Any] = field(default_factory=lambda: {"internet": True})
    entrypoint_wait: float = 5

    def __post_init__(self) -> None:
        for name in ("run_args", "public_network"):
            if not isinstance(getattr(self, name), Mapping):
                raise InvalidRequest(f"{name} must be a dict, not {getattr(self, name)!r}")
        for name in _RESERVED_FIELDS:
            if name in self.run_args:
                raise InvalidRequest(f"run_args cannot set {name}, which the task decides")

    def client(self) -> DSecClient:
        token = Path(self.token_file).expanduser().read_text().strip() if self.token_file else None
        return DSecClient(self.url, token, project=self.project, ca_file=self.ca_file)

    def public_rules(self) -> NetworkRules:
        rules = rules_from(dict(self.public_network))
        return rules if isinstance(rules, NetworkRules) else NetworkRules(services=rules)

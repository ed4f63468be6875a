"""What a sandbox may reach."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ._encoding import items_of
from ._errors import InvalidRequest


@dataclass(frozen=True, kw_only=True)
class ServiceRule:
    """Allows `pypi` or `npm` through an index that hides these packages, and later releases."""

    deny_packages: Iterable[str] = ()
    before: str | datetime.date | None = None  # a datetime too; UTC unless it says otherwise


@dataclass(frozen=True, kw_only=True)
class NetworkRules:
    """All that is not named here is denied."""

    services: Mapping[str, bool | ServiceRule] = field(default_factory=dict)
    domains: Iterable[str] = ()
    cidrs: Iterable[str] = ()
    internet: bool = False


AnyNetworkRules = NetworkRules | Mapping[str, bool | ServiceRule] | None


def network_from(rules: AnyNetworkRules) -> dict[str, Any]:
    """The API's long form."""
    if not isinstance(rules, NetworkRules):
        rules = NetworkRules(services={} if rules is None else rules)
    if not isinstance(rules.services, Mapping):
        raise InvalidRequest(f"services must be a dict of names, not {rules.services!r}")
    return {
        "services": {name: _service_from(name, rule) for name, rule in rules.services.items()},
        "domains": items_of("domains", rules.domains),
        "cidrs": items_of("cidrs", rules.cidrs),
        "internet": rules.internet,
    }


def _service_from(name: str, rule: object) -> dict[str, Any]:
    if isinstance(rule, bool):
        return {"allow": rule}
    if not isinstance(rule, ServiceRule):
        raise InvalidRequest(f"the service {name!r} must be a bool or a ServiceRule, not {rule!r}")
    before = rule.before.isoformat() if isinstance(rule.before, datetime.date) else rule.before
    return {"deny_packages": items_of("deny_packages", rule.deny_packages), "before": before}

"""Harbor's network policies as DSec's rules."""

from __future__ import annotations

import ipaddress

from harbor.models.task.config import NetworkMode, NetworkPolicy

from ..._network import NetworkRules


def rules_for(policy: NetworkPolicy, public: NetworkRules) -> NetworkRules:
    if policy.network_mode == NetworkMode.PUBLIC:
        return public
    hosts = policy.allowed_hosts
    return NetworkRules(
        # Harbor allows a host at every port.
        domains=[f"{host}:*" for host in hosts if not _is_address(host)],
        cidrs=[host for host in hosts if _is_address(host)],
    )


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_network(host)
    except ValueError:
        return False
    return True

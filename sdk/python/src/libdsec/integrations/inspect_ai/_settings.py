"""What the person who runs an eval chooses, without editing its tasks."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from ..._args import spec_from
from ..._errors import InvalidRequest
from ..._network import AnyNetworkRules, NetworkRules
from .._json_args import object_from, rules_from

_VARIABLE = "DSEC_INSPECT_ARGS"
# A model's batch API may take a day to answer. After that, the eval has surely died.
_IDLE_SECONDS = 86400
# What a task that was written for Docker expects, unless its compose file says otherwise.
_AS_UNDER_DOCKER = NetworkRules(internet=True)


@dataclass(frozen=True)
class Settings:
    run_args: dict[str, Any]
    build_network_rules: AnyNetworkRules
    chose_network: bool
    root: str | None  # of the files that a compose file may read


def read_settings() -> Settings:
    try:
        given = object_from(os.environ.get(_VARIABLE, ""))
        build_rules = rules_from(given.pop("build_network_rules", _AS_UNDER_DOCKER))
        if not isinstance(root := given.pop("root", None), str | None):
            raise InvalidRequest(f"root must be a directory's path, not {root!r}")
        run_args = {"ttl_running_stop": _IDLE_SECONDS, **given}
        run_args["network_rules"] = rules_from(given.get("network_rules", _AS_UNDER_DOCKER))
        spec_from("any", run_args)
    except InvalidRequest as error:
        raise InvalidRequest(f"{_VARIABLE}: {error}") from None
    return Settings(run_args, build_rules, "network_rules" in given, root)

"""Turns each kind of a task's sandbox configuration into a compose project."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from inspect_ai.util import (
    ComposeConfig,
    SandboxEnvironmentConfigType,
    is_compose_yaml,
    is_dockerfile,
)

from ..._errors import InvalidRequest
from .. import compose
from ._settings import Settings

Config = SandboxEnvironmentConfigType | None

# Inspect's own choices, for a task that has no compose file.
_DEFAULT_IMAGE = "python:3.12-bookworm"
_IDLE_COMMAND = ["tail", "-f", "/dev/null"]
_METADATA_PREFIX = "SAMPLE_METADATA_"


def project_from(
    config: Config, metadata: Mapping[str, object], settings: Settings
) -> compose.Project:
    variables = dict(os.environ)
    for name, value in metadata.items():
        variables[_METADATA_PREFIX + name.replace(" ", "_").upper()] = str(value)
    if isinstance(config, ComposeConfig):
        document = config.model_dump(by_alias=True, exclude_none=True)
        return compose.load(document, variables=variables, root=settings.root)
    if not isinstance(config, str | None):
        raise InvalidRequest(f"a {type(config).__name__} is not a configuration for this sandbox")
    if path := _compose_file(config):
        return compose.load(path, variables=variables, root=settings.root)

    service: dict[str, Any] = {"command": _IDLE_COMMAND}
    if not settings.chose_network:
        service["network_mode"] = "none"
    if is_dockerfile(config):
        dockerfile = Path(config).absolute()
        service["build"] = {"context": dockerfile.parent, "dockerfile": Path(dockerfile.name)}
    else:
        service["image"] = config or _DEFAULT_IMAGE
    # The eval's own code has named this Dockerfile, and no file names another.
    return compose.load({"services": {"default": service}}, variables=variables, root="/")


def _compose_file(config: Config) -> Path | None:
    if not isinstance(config, str) or is_dockerfile(config):
        return None
    is_file = is_compose_yaml(config) or config.endswith((".yaml", ".yml"))
    return Path(config) if is_file or os.path.isfile(config) else None


def varies_by_sample(config: Config) -> bool:
    path = _compose_file(config)
    if path and path.is_file():
        return _METADATA_PREFIX.encode() in path.read_bytes()
    return _METADATA_PREFIX in repr(config)


def default_service(project: compose.Project) -> str:
    services = project.document["services"]
    for name in project.names:
        if str(services[name].get("x-default")).lower() in ("true", "yes"):
            return name
    if "default" not in project.names:
        raise InvalidRequest("name one service 'default', or give one `x-default: true`")
    return "default"

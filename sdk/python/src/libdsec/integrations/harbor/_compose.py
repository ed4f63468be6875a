"""A task's compose files, with what Harbor puts around them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harbor.constants import MAIN_SERVICE_NAME as MAIN

from .. import compose
from ._entrypoint import IDLE_COMMAND

_LOG_FOLDERS = {"VERIFIER_LOGS": "verifier", "AGENT_LOGS": "agent", "ARTIFACTS": "artifacts"}


def load_project(
    files: Sequence[Path], folder: Path, prebuilt: str | None, main_args: Mapping[str, Any]
) -> compose.Project:
    """The files may leave out the agent's service or change it, but for the task's variables."""
    source = {"image": prebuilt} if prebuilt else {"build": {"context": "."}}
    beneath = {**source, "command": IDLE_COMMAND}
    above = {"environment": {k: v.replace("$", "$$") for k, v in main_args["env"].items()}}
    return compose.load(
        [{"services": {MAIN: beneath}}, *files, {"services": {MAIN: above}}],
        directory=folder,
        root=_task_folder(folder),
        variables={**os.environ, **main_args["env"], **_provided(folder, prebuilt, main_args)},
    )


def _task_folder(folder: Path) -> Path:
    """`folder` is a task's `environment` or `tests`, or the same of one of its steps."""
    nearest = folder.absolute().parents[:3]
    return next((each for each in nearest if (each / "task.toml").is_file()), folder)


def _provided(folder: Path, prebuilt: str | None, main_args: Mapping[str, Any]) -> dict[str, str]:
    """The variables that Harbor promises to a compose file. A limit of 0 is the default."""
    variables = {
        "CONTEXT_DIR": str(folder.resolve()),
        "MAIN_IMAGE_NAME": "harbor-main",
        "PREBUILT_IMAGE_NAME": prebuilt or "",
        "CPUS": str(main_args.get("cpu_cores_limit") or 0),
        "MEMORY": f"{main_args.get('memory_limit_mb') or 0}M",
    }
    for name, logs in _LOG_FOLDERS.items():
        # A volume's name in place of a path on this machine, so that it becomes a plain directory.
        variables[f"HOST_{name}_PATH"] = f"harbor-{logs}"
        variables[f"ENV_{name}_PATH"] = f"/logs/{logs}"
    return variables

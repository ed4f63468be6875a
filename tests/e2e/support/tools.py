"""Runs other people's harnesses, from the environments that scripts/lib/tools.sh makes."""

import os
import subprocess
from pathlib import Path

from support.server import REPOSITORY

TOOLS = Path(os.environ.get("DSEC_CACHE_DIR", "/var/cache/dsec")) / "tools"


def run_tool(tool, program, *arguments, env=None, cwd=None, check=True, timeout=170):
    """Runs a program of that tool's environment, with this checkout's SDK on its path."""
    path = TOOLS / tool / "bin" / program
    assert path.exists(), f"{path} is missing; scripts/test installs it"
    environment = os.environ | {
        "PATH": f"{path.parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(REPOSITORY / "sdk/python/src"),
    }
    ran = subprocess.run(
        [path, *map(str, arguments)],
        env=environment | (env or {}),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert ran.returncode == 0 or not check, f"{ran.stdout[-4000:]}\n{ran.stderr[-4000:]}"
    return ran

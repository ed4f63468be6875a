"""An image's entrypoint, started as Harbor starts it under Docker."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence

from ..._results import ImageInfo
from ..._sandbox import Sandbox

IDLE_COMMAND = ["sh", "-c", "sleep infinity"]
# Only builtins, since the image may have no ps or grep.
_IS_IDLE = """
for file in /proc/[0-9]*/cmdline; do
  { read -rd '' program; read -rd '' argument; } <"$file"
  [[ $program == sleep && $argument == infinity ]] && exit 0
done
exit 1
"""
_POLL_SECONDS = 0.05


def main_command(image: ImageInfo) -> list[str] | None:
    """A sandbox stays up by itself, so with no entrypoint nothing needs to run."""
    entrypoint = image.config.entrypoint
    return [*entrypoint, *IDLE_COMMAND] if entrypoint else None


def is_entrypoint(command: Sequence[str] | None) -> bool:
    """Whether it is a program with the idle command as its arguments."""
    count = len(IDLE_COMMAND)
    return command is not None and len(command) > count and command[-count:] == IDLE_COMMAND


async def wait_for_entrypoint(sandbox: Sandbox, seconds: float) -> None:
    """Waits for it to finish its set-up and run its arguments, which some never do.

    Under Docker the slow start gives it that time, and tasks rely on it.
    """
    deadline = time.monotonic() + seconds
    process = await sandbox.process("main")
    while (await process.info()).running:
        if time.monotonic() > deadline or (await sandbox.exec(["bash", "-c", _IS_IDLE])).ok:
            return
        await asyncio.sleep(_POLL_SECONDS)
    if not (result := await process.wait()).ok:
        output = (result.stderr or result.stdout)[-1000:]
        raise RuntimeError(f"the entrypoint ended with {result.exit_code}: {output!r}")

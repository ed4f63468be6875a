"""A node with little memory, made by a limit on the server's own cgroup."""

import contextlib

from support.inside import read_until

MIB = 1 << 20


@contextlib.contextmanager
def memory_left(server, mebibytes):
    """Needs a server of the test's own: what earlier tests left would be freed, and make room.

    Unless `idle_reclaim_seconds` is 0, idle sandboxes also go to any swap that another test adds.
    """
    limit = server.footprint.memory_limit()
    rows = (line.split() for line in limit.with_name("memory.stat").read_text().splitlines())
    stat = {name.removeprefix("total_"): int(value) for name, value in rows}
    usage = limit.with_name(
        "memory.current" if limit.name == "memory.max" else "memory.usage_in_bytes"
    )
    held = int(usage.read_text()) - stat["active_file"] - stat["inactive_file"]
    limit.write_text(str(held + mebibytes * MIB))
    try:
        yield
    finally:
        limit.write_text("max" if limit.name == "memory.max" else "-1")


async def hold(sandbox, mebibytes):
    """Starts a process that holds that much, in the form that needs only busybox."""
    script = (
        f"dd if=/dev/zero bs={mebibytes}M count=1 | (head -c1 >/dev/null; echo ready; sleep 900)"
    )
    process = await sandbox.spawn(["sh", "-c", script])
    async with contextlib.aclosing(process.output()) as chunks:
        await read_until(chunks, b"ready")
    return process

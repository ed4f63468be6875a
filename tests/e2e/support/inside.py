"""Looks into a sandbox, with nothing that busybox lacks."""

from support.waiting import eventually


async def sleepers(sandbox, seconds):
    """Counts the live processes that run `sleep SECONDS`. Tests use the number as a name."""
    script = 'for f in /proc/[0-9]*/cmdline; do tr "\\0" " " <$f; echo; done 2>/dev/null'
    listing = await sandbox.exec(["sh", "-c", script])
    return listing.stdout.splitlines().count(f"sleep {seconds} ")


async def until_sleepers(sandbox, seconds, count):
    async def reached():
        return await sleepers(sandbox, seconds) == count

    await eventually(reached, f"{count} of `sleep {seconds}`")


async def read_until(chunks, text):
    """Takes a process's output until `text` has appeared, and returns all that it took."""
    seen = b""
    while text not in seen:
        chunk = await anext(chunks, None)
        assert chunk, f"the output ended without {text!r}: {seen!r}"
        seen += chunk.data
    return seen

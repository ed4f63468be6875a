"""How long a new server takes to take over a crowd."""

from bench.lab import IMAGE, Lab
from bench.report import Row, Series

CREATED_FOR_EACH_ADOPTED = 1 / 5
RESTARTS = 5


async def measure(lab: Lab) -> list[Row]:
    count = lab.counts.adopted_sandboxes
    batch = round(count * CREATED_FOR_EACH_ADOPTED)
    creating = Series(f"`run_many` of {batch}", "s")
    adopting = Series(f"Adopting {count:,}: from the server's start to a command's result", "s")
    with lab.dsec() as server:
        async with server.client() as client:
            while len(sandboxes := await client.list()) < count:
                with creating.timing():
                    await client.run_many(IMAGE, batch)
            for sandbox in sandboxes:
                await sandbox.run_shell("kept=yes", check=True)
            for _ in range(RESTARTS):
                server.kill()
                with adopting.timing():
                    server.start()
                    await sandboxes[-1].exec(["true"], check=True)
            for sandbox in sandboxes:
                await sandbox.run_shell('test "$kept" = yes', check=True)
    return [Row(adopting, creating, at_most=1)]

"""What the trajectory log adds to a command."""

from bench.lab import IMAGE, Lab
from bench.report import Row, Series
from bench.rows.command import TURN


async def measure(lab: Lab) -> list[Row]:
    sides = {
        True: Series('`exec(["true"])`', "ms"),
        False: Series("With `record_trajectory=False`", "ms"),
    }
    with lab.dsec() as server:
        async with server.client() as client:
            sandboxes = {
                on: await client.run_container(IMAGE, record_trajectory=on) for on in sides
            }
            for _ in range(lab.counts.execs // TURN):
                for on, series in sides.items():
                    for _ in range(TURN):
                        with series.timing():
                            await sandboxes[on].exec(["true"], check=True)
            if len(await sandboxes[True].trajectory()) != len(sides[True].samples):
                raise RuntimeError("the trajectory lacks steps")
    return [Row(sides[True], sides[False], at_most=1.1)]

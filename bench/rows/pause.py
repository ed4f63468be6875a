"""What the whole host pays for paused sandboxes, and how soon they work again."""

from bench.host import Memory
from bench.lab import IMAGE, Lab
from bench.report import Row, Series
from bench.server import serving
from libdsec import DSecClient, Sandbox

SWAP_MB_EACH = 256

# A tool server that has parsed much of the standard library, and walks all of it when asked.
HOLDER = """
import ast, os, pathlib
files = sorted(pathlib.Path(os.__file__).parent.glob("*.py"))
trees = [ast.parse(file.read_bytes()) for file in files]
while True:
    pathlib.Path("/tmp/ask").read_text()
    count = sum(1 for tree in trees for _ in ast.walk(tree))
    with open("/tmp/answer", "w") as answer:
        print(count, file=answer)
"""


async def walk_heap(sandbox: Sandbox) -> str:
    return (await sandbox.run_shell(": >/tmp/ask; cat /tmp/answer", check=True)).stdout


async def start_holder(client: DSecClient) -> Sandbox:
    sandbox = await client.run_container(IMAGE)
    await sandbox.run_shell("mkfifo /tmp/ask /tmp/answer", check=True)
    await sandbox.spawn(["python3", "-c", HOLDER])
    return sandbox


def _total() -> float:
    memory = Memory.settled()
    return memory.used + memory.page_cache


async def _measure_with(lab: Lab, setting: str, swap: str, at_most: float) -> list[Row]:
    count = lab.counts.paused_sandboxes
    pausing = Series(f"`pause`, with {swap}", "ms")
    first = Series(f"Walk all of the heap, resuming from {swap}", "ms")
    again = Series("The same walk when running", "ms")
    with (
        lab.folder() as folder,
        serving(lab.binary, folder, f"{setting} = {count * SWAP_MB_EACH}") as server,
    ):
        server.import_image(lab.image, IMAGE)
        async with server.client() as client:
            empty = _total()
            sandboxes = [await start_holder(client) for _ in range(count)]
            answers = [await walk_heap(sandbox) for sandbox in sandboxes]
            running = _total()
            for sandbox in sandboxes:
                with pausing.timing():
                    result = await sandbox.pause()
                if result.warnings:
                    raise RuntimeError(result.warnings)
            paused = _total()
            for sandbox, answer in zip(sandboxes, answers, strict=True):
                for series in (first, again):
                    with series.timing():
                        if await walk_heap(sandbox) != answer:
                            raise RuntimeError("a sandbox gave another answer after its pause")
            for sandbox in sandboxes:
                await sandbox.stop()
            # The host's own use drifts by more than paused sandboxes hold, so take the lower one.
            empty = min(empty, _total())
    return [
        Row(
            Series(f"Memory per paused sandbox, with {swap}", "MiB", [(paused - empty) / count]),
            Series(f"Memory per running sandbox, at {count}", "MiB", [(running - empty) / count]),
            at_most=at_most,
        ),
        Row(pausing),
        Row(first, again),
    ]


async def measure_swap_file(lab: Lab) -> list[Row]:
    return await _measure_with(lab, "swap_file_mb", "a swap file", at_most=0.1)


async def measure_zram(lab: Lab) -> list[Row]:
    return await _measure_with(lab, "zram_mb", "zram", at_most=0.4)

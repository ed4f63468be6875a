"""What the whole host pays for an idle sandbox."""

from bench.host import Memory, free_loop_devices
from bench.lab import IMAGE, Lab, create_and_exec
from bench.report import Row, Series
from bench.server import serving


def _per_instance(before: Memory, count: int, what: str) -> tuple[Series, Series]:
    after = Memory.settled()
    return (
        Series(
            f"Memory per idle {what}, at {count:,}", "MiB", [(after.used - before.used) / count]
        ),
        Series(f"Page cache per {what}", "MiB", [(after.page_cache - before.page_cache) / count]),
    )


async def measure(lab: Lab) -> list[Row]:
    # Docker goes first, because a crowd of superblocks makes every later memory cgroup dearer.
    with lab.docker() as docker:
        docker.run_and_exec(IMAGE).remove(force=True)
        before = Memory.settled()
        for _ in range(lab.counts.idle_containers):
            docker.run_and_exec(IMAGE)
        peer, peer_cache = _per_instance(before, lab.counts.idle_containers, "Docker container")

    with lab.folder() as folder:
        with serving(lab.binary, folder) as server:
            server.import_image(lab.image, IMAGE)
        # A loop device that exists already is reused, and its own memory goes uncounted.
        lab.facts["free loop devices before the memory row"] = str(free_loop_devices())
        before = Memory.settled()
        with serving(lab.binary, folder) as server:
            async with server.client() as client:
                for _ in range(lab.counts.idle_sandboxes):
                    await create_and_exec(client)
            ours, our_cache = _per_instance(before, lab.counts.idle_sandboxes, "sandbox")

    return [Row(ours, at_most=1.5), Row(ours, peer, at_most=1 / 2), Row(our_cache, peer_cache)]

"""What `pack_diff` stores once a hundredth of an image's bytes have changed."""

import shlex

from bench.host import MB
from bench.inputs import TOOLCHAINS
from bench.report import Row, Series
from bench.site import Site, in_registry, run

# It spares what the check needs in order to run, and files so large that few would make the share.
CHANGE = """\
import hashlib, os, random, sys
roots = "/usr/share", "/usr/include", "/usr/lib/python3"
paths = [f"{top}/{name}" for root in roots for top, _, names in os.walk(root) for name in names]
paths.sort()
random.Random(0).shuffle(paths)
left = int(sys.argv[1])
with open("/changed", "w") as sums:
    for path in paths:
        status = os.lstat(path)
        if not os.path.islink(path) and status.st_nlink == 1 and 0 < status.st_size <= left:
            left -= status.st_size
            contents = os.urandom(status.st_size)
            with open(path, "r+b") as file:
                file.write(contents)
            print(f"{hashlib.sha256(contents).hexdigest()}  {path}", file=sums)
sys.exit(left > 4096)
"""
CHECK = "sha256sum --check --quiet /changed"


async def measure(site: Site) -> list[Row]:
    image = await site.publish()
    change = f"python3 -c {shlex.quote(CHANGE)} {image.size // 100}"
    packing, committing = Series("That `pack_diff`", "s"), Series("`docker commit`", "s")

    async with site.publisher.client() as client:
        sandbox = await client.run_container(TOOLCHAINS)
        await run(sandbox, change)
        before = site.store.size()
        with packing.timing():
            await sandbox.pack_diff("packed")
        growth = site.store.size() - before
        await sandbox.stop()
    with site.cold_node() as node:
        async with node.client() as client:
            await run(await client.run_container("packed"), CHECK)

    site.docker.pull(in_registry(TOOLCHAINS))
    container = site.docker.run_and_exec(in_registry(TOOLCHAINS))
    site.docker.exec(container, change)
    with committing.timing():
        committed = container.commit()
    site.docker.run(committed.id, CHECK)
    container.remove(force=True)

    stored = sum(layer.stored_size for layer in image.layers)
    ours = Series(f"Stored by `pack_diff` of {image.size / 100 / MB:.0f} MB", "MB", [growth / MB])
    return [
        Row(ours, Series("The image in the store", "MB", [stored / MB]), at_most=0.05),
        Row(packing, committing),
    ]

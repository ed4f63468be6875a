"""One tar into an empty store."""

from bench.lab import IMAGE, Lab
from bench.report import Row, Series


async def measure(lab: Lab) -> list[Row]:
    ours = Series(f"Import of a {lab.image.stat().st_size / 1e6:.0f} MB tar", "s")
    peer = Series("`docker import`", "s")
    lab.image.read_bytes()  # Neither side should be the one to bring it into the page cache.
    for _ in range(lab.counts.imports):
        with lab.dsec(empty=True) as server, ours.timing():
            server.import_image(lab.image, IMAGE)
        with lab.docker(empty=True) as docker, peer.timing():
            docker.cli("import", lab.image, IMAGE)
    return [Row(ours, peer, at_most=1)]

"""A repository as a layer, and the same unpacked in the sandbox."""

import os
from collections.abc import Awaitable

import libdsec
from bench.corpus import CHECKSUMS
from bench.inputs import TOOLCHAINS
from bench.report import Row, Series
from bench.site import Site, run

WORKSPACE, ARCHIVE = "workspace", "workspace-archive"
CHECK_ONE = f"cd /workspace; head -1 {CHECKSUMS} | sha256sum --check"
CHECK_ALL = f"cd /workspace; sha256sum --check --quiet {CHECKSUMS}"


async def _sample(
    series: Series, create: Awaitable[libdsec.Sandbox], script: str, *, thorough: bool
) -> None:
    os.sync()
    with series.timing():
        sandbox = await create
        await run(sandbox, script)
    if thorough:
        await run(sandbox, CHECK_ALL)
    await sandbox.stop()


async def measure(site: Site) -> list[Row]:
    size = f"{site.inputs.sizes.workspace_mb} MB"
    near = Series(f"Create with a {size} workspace, which the node has", "ms")
    far = Series(f"Create with a {size} workspace, new to the node", "ms")
    unpacked = Series("Create and `tar -xzf`", "ms")
    imported = Series("Import of that tar.gz, once for all nodes", "ms")
    unpack = f"tar -xzf /{site.inputs.workspace.name} -C /; {CHECK_ONE}"

    await site.publish()
    await site.publish(ARCHIVE, site.inputs.workspace.parent)
    with imported.timing():
        await site.publish(WORKSPACE, site.inputs.workspace)

    async with site.publisher.client() as client:
        for left in reversed(range(site.lab.counts.workspaces)):
            create = client.run_container(TOOLCHAINS, toolkits=[ARCHIVE])
            await _sample(unpacked, create, unpack, thorough=not left)
            create = client.run_container(TOOLCHAINS, workspace=WORKSPACE)
            await _sample(near, create, CHECK_ONE, thorough=not left)

            site.store.forget_profiles()
            with site.cold_node() as node:
                async with node.client() as other:
                    # The node is at work on the base, so only the workspace is cold.
                    await run(await other.run_container(TOOLCHAINS), "head /etc/passwd | sha256sum")
                    create = other.run_container(TOOLCHAINS, workspace=WORKSPACE)
                    await _sample(far, create, CHECK_ONE, thorough=not left)

    return [Row(near, unpacked, at_most=1 / 20), Row(far, unpacked, at_most=1 / 20), Row(imported)]

"""The listing in section 2.1 of the DSec paper. Usage: paper_listing.py IMAGE"""

import asyncio
import sys

from libdsec import DSecClient, DSecContainerRunArgs


async def main(image: str) -> None:
    client = DSecClient()
    await client.open()
    args = DSecContainerRunArgs(
        container_image=image,
        memory_limit_mb=4096,
        cpu_cores_limit=4,
        ttl_running_stop=300,  # idle timeout
        network_rules={"npm": False, "pypi": True},
        init_user="root",
    )
    sandbox = await client.run_container(args, timeout=120)
    result = await sandbox.run_shell("echo hello world")
    print(result.stdout, end="")
    await sandbox.stop()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    asyncio.run(main(sys.argv[1]))

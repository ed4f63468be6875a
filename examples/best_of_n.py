"""Tries each fix in its own fork, and packs the best as an image. Usage: best_of_n.py IMAGE NAME"""

import asyncio
import sys

from libdsec import DSecClient, Sandbox

BROKEN = "echo $(($1 - $2))\n"
TEST = """\
passed=0
for case in "2 2 4" "0 0 0" "1 5 6"; do
  set -- $case
  [ "$(sh add.sh $1 $2)" != $3 ] || passed=$((passed + 1))
done
echo $passed
"""
# These stand in for a model's attempts.
ATTEMPTS = ["sed -i 's/-/*/' add.sh", "sed -i 's/-/+/' add.sh", "rm add.sh"]


async def score(copy: Sandbox, attempt: str) -> int:
    await copy.exec(["sh", "-c", attempt], cwd="/repo")
    result = await copy.exec(["sh", "-c", TEST], cwd="/repo", check=True)
    return int(result.stdout)


async def main(image: str, name: str) -> None:
    async with DSecClient() as client, await client.run_container(image) as parent:
        await parent.write_file("/repo/add.sh", BROKEN)  # Set-up is done once, for all the copies.
        copies = await parent.fork(len(ATTEMPTS))
        try:
            scores = await asyncio.gather(*map(score, copies, ATTEMPTS))
            print("scores:", *scores)
            await copies[scores.index(max(scores))].pack_diff(name, exclude=["/tmp/*"])
        finally:
            await asyncio.gather(*(copy.stop() for copy in copies))

        async with await client.run_container(name) as restored:
            result = await restored.exec(["sh", "/repo/add.sh", "20", "22"], check=True)
            print(f"{name} says 20 + 22 = {result.stdout}", end="")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    asyncio.run(main(*sys.argv[1:]))

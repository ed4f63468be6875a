"""Load on a server that is killed at random moments, with an account of all that it promised."""

import asyncio
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from libdsec import CommandResult, DSecClient, Sandbox


@dataclass
class Soak:
    client: DSecClient
    image: str
    commands: int = 0
    results: dict[Sandbox, list[CommandResult]] = field(default_factory=dict)
    faults: Counter[str] = field(default_factory=Counter)
    is_over: bool = False

    async def run(self, restart: Callable[[], object], kills: int, clients: int) -> dict[str, int]:
        """Returns the count of each kind of broken promise."""
        load = asyncio.gather(*(self._keep_rolling_out() for _ in range(clients)))
        for _ in range(kills):
            await asyncio.sleep(random.uniform(0, 0.4))
            await asyncio.to_thread(restart)
        self.is_over = True
        await load
        await self._audit()
        return dict(+self.faults)

    async def _keep_rolling_out(self) -> None:
        while not self.is_over:
            sandbox = await self.client.run_container(self.image)
            results = self.results[sandbox] = []
            turns = random.randint(1, 12)
            for turn in range(turns):
                script = f"echo {turn} >>/turns; sleep 0.00{turn % 10}; wc -l </turns"
                run = sandbox.run_shell(script) if turn % 2 else sandbox.exec(["sh", "-c", script])
                results.append(await run)
                self.commands += 1
                await sandbox.annotate("turn", turn)
                if random.random() < 0.1:
                    await sandbox.pause()
            ran = (await sandbox.read_file("/turns")).split()
            self.faults["commands run twice, or never"] += list(map(int, ran)) != [*range(turns)]
            await sandbox.stop()

    async def _audit(self) -> None:
        for sandbox, results in self.results.items():
            steps = await sandbox.trajectory()
            self.faults["results lost"] += [step.result for step in steps] != results
            last = {"turn": len(results) - 1}
            self.faults["annotations lost"] += await sandbox.annotations() != last
            self.faults["sandboxes lost"] += steps.sandbox.end_reason != "stopped"
        made = {*await self.client.list(), *await self.client.list(state="removed")}
        self.faults["sandboxes made twice"] += len(made - self.results.keys())

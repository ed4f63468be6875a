"""The nodes of a cluster."""

from __future__ import annotations

import builtins
from dataclasses import dataclass, field
from typing import Literal

from ._encoding import escape
from ._results import record_from
from ._transport import Transport


@dataclass(frozen=True)
class NodeInfo:
    id: str
    name: str
    url: str
    pool: str
    burst: bool
    labels: dict[str, str]
    state: Literal["ready", "unreachable", "lost"]
    cordoned: bool
    version: str
    sandboxes: int
    queued: int
    capacity: int
    memory_bytes: int
    available_bytes: int = field(compare=False)
    gpus: int
    backends: list[str]
    short_of: str | None = None  # why it admits nothing now, below its capacity


class Nodes:
    """For the operator only. A `node` is an id or a name."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def list(self) -> builtins.list[NodeInfo]:
        reply = await self._transport.call("GET", "/v1/nodes")
        return [record_from(NodeInfo, item) for item in reply["items"]]

    async def cordon(self, node: str) -> None:
        """Keeps new sandboxes off it. Those that it has run on."""
        await self._act("PUT", node, "/cordon")

    async def uncordon(self, node: str) -> None:
        await self._act("DELETE", node, "/cordon")

    async def evict(self, node: str) -> None:
        """Ends its sandboxes, with the reason "evicted"."""
        await self._act("POST", node, "/evict")

    async def remove(self, node: str) -> None:
        """Declares a node that has stopped lost."""
        await self._act("DELETE", node, "")

    async def _act(self, method: str, node: str, action: str) -> None:
        route = f"/v1/nodes/{escape('node', node)}{action}"
        await self._transport.call(method, route, repeatable=True)

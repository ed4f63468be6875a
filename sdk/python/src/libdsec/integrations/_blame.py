"""What every integration must decide alike: whether a rollout is scored or masked."""

from __future__ import annotations

import asyncio

from .._errors import DSecError, PlatformFault, SandboxGone
from .._events import Event
from .._sandbox import Sandbox

_AFTER_ALL_EVENTS = 1 << 32


def model_is_to_blame(error: DSecError) -> bool:
    """Whether to score the rollout 0. Masking it would let a model that is failing escape.

    That goes for the end of its lifetime too, which it can bring about by stalling.
    """
    out_of_time = isinstance(error, SandboxGone) and error.reason == "lifetime"
    return error.cause == "sandbox" or out_of_time


async def check_gateway(*sandboxes: Sandbox) -> None:
    """Raises if the gateway failed under one, which to a command is just a failed download."""
    if any(await asyncio.gather(*map(_had_outage, sandboxes))):
        raise PlatformFault("the network gateway failed while the sandbox was using it")


def is_outage(event: Event) -> bool:
    """Not a node that had no room, which a model can bring about with a flood of its own.

    The subject of that is what the sandbox asked for, so it could be made to look like this one.
    """
    is_the_gateways = (event.kind, event.subject) == ("gateway_fault", "the gateway")
    return is_the_gateways and not event.detail.startswith("the node has no room")


async def _had_outage(sandbox: Sandbox) -> bool:
    if not (await sandbox.events(after=_AFTER_ALL_EVENTS)).counts["gateway_fault"]:
        return False
    return any(map(is_outage, await sandbox.events()))

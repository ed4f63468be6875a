"""What a create and a fork share: a deadline, warnings, and leaving nothing when cancelled."""

from __future__ import annotations

import os
import sys
import warnings
from types import FrameType
from typing import Any

from ._encoding import to_json
from ._errors import DSecWarning
from ._transport import Transport
from ._waiting import CANCELLATIONS

# The server keeps a create's deadline. This much later, the server itself has failed.
_CREATE_GRACE_SECONDS = 60


async def create(
    transport: Transport, route: str, fields: dict[str, Any], timeout: float, key: str | None
) -> list[str]:
    """Returns the ids of the new sandboxes."""
    request_id = os.urandom(16).hex()
    request = {**fields, "timeout": timeout}
    request.update(
        {"request_id": request_id, "key": f"auto-{request_id}"} if key is None else {"key": key}
    )
    stall = timeout + _CREATE_GRACE_SECONDS if isinstance(timeout, (int, float)) else None
    body = to_json(request)
    try:
        reply = await transport.call(
            "POST", route, body, repeatable=key is not None, keyed=True, stall_seconds=stall
        )
        for text in reply["items"][0]["warnings"]:
            _warn_the_caller(text)
    except (*CANCELLATIONS, DSecWarning):  # A filter may have made the warning an error.
        if key is None:
            await transport.undo(f"/v1/creates/{request_id}")
        raise
    return [item["id"] for item in reply["items"]]


def _warn_the_caller(text: str) -> None:
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("libdsec."):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, DSecWarning, stacklevel=level)

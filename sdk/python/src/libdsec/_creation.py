"""What a create and a fork share: a deadline, warnings, and leaving nothing when cancelled."""

from __future__ import annotations

import os
from typing import Any

from ._encoding import to_json
from ._errors import DSecWarning, warn_the_caller
from ._transport import Transport
from ._waiting import CANCELLATIONS

# The server keeps a create's deadline. This much later, the server itself has failed.
_CREATE_GRACE_SECONDS = 60
# No node can hold a key that was just made up, so a cluster need not look for it on a first try.
_FIRST_TRY = "DSec-Try: first\r\n"
_LATER_TRY = "DSec-Try: again\r\n"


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
            "POST",
            route,
            body,
            repeatable=key is not None,
            keyed=True,
            stall_seconds=stall,
            headers=_FIRST_TRY if key is None else "",
            headers_again=_LATER_TRY if key is None else "",
        )
        for text in reply["items"][0]["warnings"]:
            warn_the_caller(text)
    except (*CANCELLATIONS, DSecWarning):  # A filter may have made the warning an error.
        if key is None:
            await transport.undo(f"/v1/creates/{request_id}")
        raise
    return [item["id"] for item in reply["items"]]

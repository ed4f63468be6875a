"""The inside of a rollout worker."""

from __future__ import annotations

import json
import math
import os
import runpy
import sys
import time
from collections.abc import Mapping
from typing import Any

from ._client import DSecClient
from ._encoding import value_to_json
from ._errors import DSecError, InvalidRequest, PlatformFault, error_to
from ._sandbox import Sandbox
from ._waiting import off_loop, pause, run_blocking

# The answers of a model's server that is starting, busy or behind a proxy that has lost it.
_PASSING_STATUSES = (429, 502, 503, 504)
_LONGEST_DELAY_SECONDS = 2.0


class Worker:
    """For a program that `Job.submit` started.

    `client` sees only the job's sandboxes, and makes new ones in it. Its calls wait for the server
    for as long as that takes, and its keys are this worker's own.
    """

    def __init__(self) -> None:
        if "DSEC_WORKER" not in os.environ:
            raise InvalidRequest("Worker is for a program that job.submit() has started")
        self.job = os.environ["DSEC_JOB"]
        self.client = DSecClient(retry_seconds=math.inf)
        self._sandbox = Sandbox(self.client._transport, os.environ["DSEC_WORKER"])
        self._allowed: set[str] = set()

    async def input(self) -> Any:
        """What the trainer submitted."""
        return (await self._sandbox.annotations()).get("input")

    async def finish(self, value: object) -> None:
        """Sets the result's `value`, as JSON. The trainer gets it once the program has exited."""
        await self._sandbox.annotate("result", value)

    async def post(
        self,
        endpoint: str,
        path: str,
        body: object,
        *,
        headers: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> Any:
        """Sends JSON over HTTP to one of the job's endpoints, and returns the reply's.

        While the endpoint is away it tries again, up to `timeout` seconds or for ever. So the
        request may arrive more than once.
        """
        await self._check_allowed(endpoint)
        request = (f"{endpoint}.dsec.internal", path, value_to_json("body", body), headers or {})
        deadline = None if timeout is None else time.monotonic() + timeout
        delay = 0.05
        while True:
            status, reply = await off_loop(lambda: _post_once(*request, deadline))
            if status is not None and status not in _PASSING_STATUSES:
                return _parse_reply(endpoint, status, reply)
            if deadline is not None and time.monotonic() + delay >= deadline:
                message = f"the endpoint {endpoint!r} gave no answer in time: {reply[:200]!r}"
                raise PlatformFault(message, retryable=True)
            await pause(delay)
            delay = min(2 * delay, _LONGEST_DELAY_SECONDS)

    async def _check_allowed(self, endpoint: str) -> None:
        """Or a denial would pass for an endpoint that is away, and be waited out for ever."""
        if endpoint in self._allowed:
            return
        services = ((await self._sandbox.info()).spec["network"] or {}).get("services", {})
        if not services.get(endpoint, {}).get("allow"):
            raise InvalidRequest(f"this worker needs network_rules={{{endpoint!r}: True}}")
        self._allowed.add(endpoint)


def run_program(path: str) -> None:
    """Tells the trainer of an error that ends it, so that a platform's fault can be masked."""
    sys.argv = [path]
    try:
        runpy.run_path(path, run_name="__main__")
    except DSecError as error:
        run_blocking(Worker()._sandbox.annotate("dsec.error", error_to(error)))
        raise


def _post_once(
    host: str, path: str, body: bytes, headers: Mapping[str, str], deadline: float | None
) -> tuple[int | None, bytes]:
    """With no status, the bytes say why."""
    import http.client  # Slow to import, and only a worker needs it.

    seconds = None if deadline is None else max(deadline - time.monotonic(), 0.001)
    connection = http.client.HTTPConnection(host, timeout=seconds)
    try:
        connection.request("POST", path, body, {"Content-Type": "application/json", **headers})
        reply = connection.getresponse()
        ends_with_connection = reply.length is None and not reply.chunked
        content = reply.read()
        if ends_with_connection and 200 <= reply.status < 300 and _is_unfinished_json(content):
            return None, b"its reply was cut short"
        return reply.status, content
    except (http.client.InvalidURL, ValueError) as error:
        raise InvalidRequest(f"the request cannot be sent: {error}") from None
    except (OSError, http.client.HTTPException) as error:
        return None, str(error).encode()
    finally:
        connection.close()


def _is_unfinished_json(content: bytes) -> bool:
    """With no stated length, or a head that was cut, only the content shows that a server died."""
    try:
        json.loads(content)
    except ValueError:
        return content.lstrip()[:1] in (b"", b"{", b"[", b'"')
    return False


def _parse_reply(endpoint: str, status: int, reply: bytes) -> Any:
    if not 200 <= status < 300:
        kind = InvalidRequest if status < 500 else PlatformFault
        raise kind(f"the endpoint {endpoint!r} answered {status}: {reply[:500]!r}")
    try:
        return json.loads(reply)
    except ValueError:
        raise PlatformFault(f"the reply of {endpoint!r} is not JSON: {reply[:200]!r}") from None

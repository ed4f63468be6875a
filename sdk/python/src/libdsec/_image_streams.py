"""The calls on images that stream. None has a deadline: each may be silent for long."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Callable, Iterator
from typing import IO, Any

from ._build_context import BuildContext
from ._encoding import to_json
from ._errors import PlatformFault, error_from
from ._results import BuildProgress, ImageInfo, ImportProgress, image_from, record_from
from ._transfer import tar_body
from ._transport import Exchange, Transport
from ._waiting import off_loop, run_blocking


async def import_one(
    transport: Transport,
    request: dict[str, object],
    on_progress: Callable[[ImportProgress], object] | None,
) -> ImageInfo:
    def report(progress: dict[str, Any]) -> None:
        if on_progress is not None:
            on_progress(record_from(ImportProgress, progress))

    async def attempt() -> ImageInfo:
        async with transport.exchange(stall_seconds=None) as exchange:
            await exchange.request("POST", "/v1/images", body)
            return await _until_image(exchange, "import", report)

    body = to_json(request)
    return await transport.retrying(attempt, repeatable=False)


async def build(
    transport: Transport,
    directory: str,
    dockerfile: str,
    request: dict[str, object],
    on_progress: Callable[[BuildProgress], object] | None,
) -> ImageInfo:
    """Leaving early closes the connection, and that ends the build."""

    def send(exchange: Exchange) -> None:
        run_blocking(exchange.begin("POST", "/v1/builds"))
        run_blocking(exchange.write(first_line))
        with tar_body(exchange) as tar:
            context.write_to(tar)
        run_blocking(exchange.finish())

    def report(progress: dict[str, Any]) -> None:
        is_heartbeat = not progress["instruction"] and not progress["output"]
        if on_progress is not None and not is_heartbeat:
            on_progress(record_from(BuildProgress, progress))

    async def attempt() -> ImageInfo:
        async with transport.exchange(stall_seconds=None) as exchange:
            await off_loop(lambda: send(exchange), exchange.interrupt)
            return await _until_image(exchange, "build", report)

    context = await off_loop(lambda: BuildContext(directory, dockerfile))
    first_line = to_json({**request, "dockerfile": context.dockerfile}) + b"\n"
    return await transport.retrying(attempt, repeatable=False)


async def export(transport: Transport, route: str, local: str) -> None:
    """`local` may be a pipe, so it is opened once, and nothing that it was given is sent again."""
    file: IO[bytes] | None = None

    def receive(exchange: Exchange) -> None:
        nonlocal file
        file = file or stack.enter_context(_whole_or_nothing(local))
        run_blocking(exchange.request("GET", route))
        while data := run_blocking(exchange.read()):
            file.write(data)
        stack.close()

    async def attempt() -> None:
        async with transport.exchange(stall_seconds=None) as exchange:
            await off_loop(lambda: receive(exchange), exchange.interrupt)

    with contextlib.ExitStack() as stack:
        await transport.retrying(attempt, repeatable=False)


async def _until_image(
    exchange: Exchange, work: str, report: Callable[[dict[str, Any]], None]
) -> ImageInfo:
    image = None
    unfinished = b""
    while data := await exchange.read():
        *lines, unfinished = (unfinished + data).split(b"\n")
        for event in map(json.loads, lines):
            if "error" in event:
                raise error_from(event["error"])
            if "image" in event:
                image = image_from(event["image"])
            elif "progress" in event:
                report(event["progress"])
    if image is None:
        raise PlatformFault(f"the {work} ended without a result", retryable=True)
    return image


@contextlib.contextmanager
def _whole_or_nothing(path: str) -> Iterator[IO[bytes]]:
    if os.path.exists(path) and not os.path.isfile(path):  # A pipe or a device is not replaced.
        with open(path, "wb") as file:
            yield file
        return
    path = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(path), f".dsec-{os.urandom(8).hex()}")
    try:
        with open(temporary, "xb") as file:
            yield file
        os.replace(temporary, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary)

"""`dsec-mcp`: one sandbox, served on standard input and output."""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import signal
import sys

from ..._client import DSecClient
from ..._errors import DSecError, InvalidRequest
from ..._sandbox import Sandbox
from .._json_args import object_from, rules_from
from ._server import check_limits, mcp_server

# A person may leave an agent overnight. After that, this program has surely been killed.
_IDLE_SECONDS = 86400
_ENDING_SIGNALS = signal.SIGTERM, signal.SIGINT, signal.SIGHUP


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="dsec-mcp", description="Hands a sandbox to an agent, as an MCP server on stdio."
    )
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("image", nargs="?", help="make a sandbox of it, and remove that at the end")
    source.add_argument("--attach", metavar="ID", help="use this sandbox, and leave it running")
    parser.add_argument("--microvm", action="store_true", help="make a microVM")
    parser.add_argument("--args", default="", metavar="JSON", help="keywords of run_container")
    parser.add_argument("--timeout", type=float, default=600, help="the most seconds for a command")
    parser.add_argument("--max-output-bytes", type=int, default=65536, help="for a tool's reply")
    options = parser.parse_args()
    if options.attach is not None and (options.microvm or options.args):
        parser.error("--microvm and --args are for a new sandbox, not for --attach")
    return options


async def _create(client: DSecClient, options: argparse.Namespace) -> Sandbox:
    try:
        fields = {"ttl_running_stop": _IDLE_SECONDS, **object_from(options.args)}
        fields["network_rules"] = rules_from(fields.get("network_rules"))
    except InvalidRequest as error:
        raise InvalidRequest(f"--args: {error}") from None
    run = client.run_microvm if options.microvm else client.run_container
    return await run(options.image, **fields)


async def _serve(sandbox: Sandbox, options: argparse.Namespace) -> None:
    limits = {"timeout": options.timeout, "max_output_bytes": options.max_output_bytes}
    await (await mcp_server(sandbox, **limits)).run_stdio_async()


async def _serve_until(
    signalled: asyncio.Task[int], client: DSecClient, options: argparse.Namespace
) -> None:
    creating = asyncio.create_task(_create(client, options))
    await asyncio.wait((creating, signalled), return_when=asyncio.FIRST_COMPLETED)
    creating.cancel()  # One that is under way removes what it has made.
    with contextlib.suppress(asyncio.CancelledError):
        async with await creating as sandbox:
            serving = asyncio.create_task(_serve(sandbox, options))
            await asyncio.wait((serving, signalled), return_when=asyncio.FIRST_COMPLETED)
            if serving.done():
                serving.result()


async def _serve_new_sandbox(client: DSecClient, options: argparse.Namespace) -> None:
    received: asyncio.Queue[int] = asyncio.Queue()
    for number in _ENDING_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, received.put_nowait, number)
    signalled = asyncio.create_task(received.get())
    try:
        await _serve_until(signalled, client, options)
    except DSecError as error:
        if not signalled.done():
            raise
        print(f"dsec-mcp: {error}", file=sys.stderr)
    if signalled.done():
        # The library's read of standard input cannot be cancelled, so a plain exit would hang.
        signal.signal(signalled.result(), signal.SIG_DFL)
        signal.raise_signal(signalled.result())


async def _run(options: argparse.Namespace) -> None:
    check_limits(options.timeout, options.max_output_bytes)
    async with DSecClient() as client:
        if options.attach is None:
            await _serve_new_sandbox(client, options)
        else:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            await _serve(await client.attach(options.attach), options)


def main() -> None:
    try:
        asyncio.run(_run(_parse_arguments()))
    except DSecError as error:
        sys.exit(f"dsec-mcp: {error}")

"""The official client against dsec-mcp. It runs in MCP's environment: CHECK IMAGE."""

import ast
import asyncio
import json
import os
import re
import resource
import signal
import sys
from pathlib import Path

from mcp import Client, MCPError, StdioServerParameters

from libdsec import DSecClient
from libdsec.integrations.mcp import mcp_server

CHECK, IMAGE = sys.argv[1:]
PROGRAM = ["-m", "libdsec.integrations.mcp"]
PAGE = (Path(__file__).parents[3] / "docs/integrations/mcp.md").read_text()


def snippet(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1].replace("debian", IMAGE)


def connect(*arguments, **options):
    server = StdioServerParameters(
        command=sys.executable, args=[*PROGRAM, *arguments], env=dict(os.environ)
    )
    return Client(server, **options)


def caller(agent):
    async def call(tool, fails=False, **arguments):
        result = await agent.call_tool(tool, arguments)
        assert result.is_error == fails, result
        return result.content[0].text

    return call


async def check_recipes(dsec):
    arguments = json.loads(snippet("json"))["mcpServers"]["sandbox"]["args"]
    async with connect(*arguments, mode="legacy") as agent:
        tools = {tool.name: tool for tool in (await agent.list_tools()).tools}
        assert sorted(tools) == sorted(re.findall(r"^\| `(\w+)\(", PAGE, re.MULTILINE))
        assert [name for name in tools if tools[name].annotations.read_only_hint] == ["read_file"]
        assert tools["shell"].input_schema["required"] == ["command"]
        assert await caller(agent)("shell", command="pwd") == "/repo\n[exit code 0]"
        (sandbox,) = await dsec.list()
        assert (await sandbox.info()).spec["memory_limit_mb"] == 4096
    assert await dsec.list() == []

    printed = []
    code = compile(snippet("python"), "mcp.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    await eval(code, {"print": printed.append})
    assert printed == [["/answer"]]


async def check_shell(call):
    assert await call("shell", command="cd /tmp; A=é") == "[exit code 0]"
    said = await call("shell", command="echo $PWD $A $(id -u) >&2; false")
    assert said == "/tmp é 7\n[exit code 1]"
    late = await call("shell", command="sleep 900", timeout_seconds=900)
    assert late == "[timed out after 3 s]"
    flood = await call("shell", command="seq 9999")
    assert flood.startswith("1\n2\n") and "9999\n[exit code 0; only the start" in flood
    assert "timeout_seconds" in await call("shell", True, command="true", timeout_seconds=-1)


async def check_files(call, sandbox):
    await sandbox.write_file("/tmp/lines", "".join(f"{n:09}\n" for n in range(1, 101)))
    assert await call("read_file", path="/tmp/lines", first_line=7, line_count=1) == "000000007\n"
    assert (await call("read_file", path="/tmp/lines", first_line=2)).endswith(
        "000000026\n[the rest starts at line 27]"
    )
    assert await call("write_file", path="/tmp/new/long", content="é" * 200) == "wrote 400 bytes"
    assert await call("read_file", path="/tmp/new/long") == (
        "é" * 128 + "\n[line 1 is cut short; the next is line 2]"
    )

    await sandbox.write_file("/tmp/run", b"\xff\r\naaa b c\r\n", 0o750)
    edits = (call("edit_file", path="/tmp/run", old_text=x, new_text=x.upper()) for x in "bc")
    assert await asyncio.gather(*edits) == ["changed line 2"] * 2
    for old, why in ("aa", "more than once"), ("z", "not in the file"), ("", "empty"):
        assert why in await call("edit_file", True, path="/tmp/run", old_text=old, new_text="")
    assert await sandbox.read_file("/tmp/run") == b"\xff\r\naaa B C\r\n"
    assert (await sandbox.stat("/tmp/run")).mode == 0o750

    await sandbox.write_file("/secret", "root's", 0o600, user="0")
    await sandbox.write_file("/tmp/locked", "kept", 0o444)
    assert "denied" in await call("read_file", True, path="/secret")
    assert "denied" in await call("write_file", True, path="/secret", content="")
    assert "read-only" in await call("write_file", True, path="/tmp/locked", content="")
    assert "/missing" in await call("read_file", True, path="/missing")
    for path in "", "a\0b", "/tmp", "/dev/zero":
        assert "read_file: " in await call("read_file", True, path=path)


async def check_capped_read(dsec):
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))  # dsec-mcp inherits it
    async with await dsec.run_container(IMAGE) as sandbox, connect("--attach", sandbox.id) as agent:
        for size in (16 << 20) + 1, 1 << 39:
            await sandbox.exec(["truncate", "-s", str(size), "/large"], check=True)
            assert f"max_bytes={16 << 20}" in await caller(agent)("read_file", True, path="/large")


async def check_tools(dsec):
    async with await dsec.run_container(IMAGE, init_user="7") as sandbox:
        limits = "--timeout=3", "--max-output-bytes=256"
        async with connect("--attach", sandbox.id, *limits) as agent:
            await check_shell(caller(agent))
            await check_files(caller(agent), sandbox)
        assert (await sandbox.info()).state == "running"


async def fault_of(server, command):
    async with Client(server) as agent:
        try:
            result = await agent.call_tool("shell", {"command": command})
        except MCPError as error:
            assert error.code == -32603
            return error.data
    raise AssertionError(f"the model was told: {result}")


async def check_faults(dsec):
    """The test kills the sandbox from the host."""
    async with await dsec.run_container(IMAGE) as sandbox:
        fault = await fault_of(await mcp_server(sandbox), "touch /evict-me; sleep 900")
        assert fault["cause"] == "platform"
    brief = await dsec.run_container(IMAGE, max_lifetime=1)
    async with Client(await mcp_server(brief)) as agent:
        assert "lifetime" in await caller(agent)("shell", True, command="sleep 900")

    await dsec.access.set_principal("default:mcp", rights=["run"])
    token = await dsec.access.issue_token("default:mcp")
    async with await dsec.run_container(IMAGE) as sandbox, DSecClient(token=token.secret) as own:
        server = await mcp_server(await own.attach(sandbox.id))
        await dsec.access.remove_principal("default:mcp")
        assert (await fault_of(server, "true"))["error"] == "PermissionDenied"


async def until_count(dsec, count):
    """Unlike a listing, this counts those that are being made."""
    async with asyncio.timeout(60):  # Before a ready check would give up.
        while (await dsec.status()).sandboxes != count:
            await asyncio.sleep(0.02)


async def check_signals(dsec):
    pipes = dict.fromkeys(("stdin", "stdout"), asyncio.subprocess.PIPE)
    program = await asyncio.create_subprocess_exec(sys.executable, *PROGRAM, IMAGE, **pipes)
    program.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
    assert json.loads(await program.stdout.readline())["id"] == 1
    program.terminate()
    assert await program.wait() == -signal.SIGTERM
    assert await dsec.list() == []

    never_ready = "--args", '{"ready_command": "false"}'
    program = await asyncio.create_subprocess_exec(
        sys.executable, *PROGRAM, IMAGE, *never_ready, **pipes
    )
    await until_count(dsec, 1)
    program.terminate()
    assert await program.wait() == -signal.SIGTERM
    await until_count(dsec, 0)


async def main():
    async with DSecClient() as dsec:
        await globals()[f"check_{CHECK}"](dsec)


asyncio.run(main())

"""Programs on a terminal."""

import contextlib

import pytest

from support.inside import read_until, until_sleepers


@pytest.mark.core
async def test_a_shell_on_a_terminal(sandbox):
    terminal = await sandbox.terminal(rows=30, cols=100)
    assert (await terminal.info()).terminal
    async with contextlib.aclosing(terminal.output()) as chunks:
        await terminal.write("tty; stty size\n")
        assert b"/dev/pts/" in await read_until(chunks, b"30 100\r\n")
        await terminal.resize(50, 132)
        await terminal.write("stty size\n")
        await read_until(chunks, b"50 132\r\n")
        await terminal.write("exit 6\n")
        assert {chunk.stream async for chunk in chunks} <= {"stdout"}
    assert (await terminal.wait()).exit_code == 6


async def test_ctrl_c_ends_the_job_and_not_the_shell(either_shell):
    terminal = await either_shell.terminal()
    await terminal.write("sleep 800\n")
    await until_sleepers(either_shell, 800, 1)
    await terminal.write("\x03")
    await until_sleepers(either_shell, 800, 0)
    await terminal.write("exit $?\n")
    assert (await terminal.wait()).exit_code == 130


async def test_a_resize_is_signalled(sandbox):
    script = "trap 'echo resized >&2; exit' WINCH; echo up; while :; do sleep 0.05; done"
    terminal = await sandbox.terminal(["sh", "-c", script])
    async with contextlib.aclosing(terminal.output()) as chunks:
        await read_until(chunks, b"up")
        await terminal.resize(10, 10)
        await read_until(chunks, b"resized")


async def test_a_terminal_belongs_to_its_user(sandbox):
    script = "echo $(id -u) $(stat -c %u $(tty)) ${TERM:+named} >/dev/tty"
    terminal = await sandbox.terminal(["sh", "-c", script], user="1234")
    assert (await terminal.wait()).stdout == "1234 1234 named\r\n"

"""Colour and status lines, which only a terminal gets."""

import contextlib
import os
import subprocess

import pytest

from support.server import BINARY

ERASE = "\x1b[K"


def on_terminal(*arguments, env):
    """What the command writes to a terminal."""
    master, slave = os.openpty()
    shown = b""
    with open(master, "rb", buffering=0) as screen:
        with open(slave, "wb") as terminal:
            process = subprocess.Popen(
                [BINARY, *arguments], env=env, stdout=terminal, stderr=terminal
            )
        with process, contextlib.suppress(OSError):  # EIO is the end
            while piece := screen.read(4096):
                shown += piece
    return shown.decode()


@pytest.mark.parametrize(
    ("env", "start"),
    [
        ({"TERM": "xterm"}, f"{ERASE}\x1b[1;31mdsec:\x1b[0m 'frob'"),
        ({"TERM": "xterm", "NO_COLOR": "1"}, f"{ERASE}dsec: 'frob'"),
        ({"TERM": "dumb"}, "dsec: 'frob'"),
    ],
)
def test_an_error_is_red_unless_the_user_says_no(env, start):
    assert on_terminal("frob", env=env).startswith(start)


def test_doctors_verdicts_are_in_colour():
    assert "\nuser             \x1b[1;32mok\x1b[0m       root" in on_terminal("doctor", env={})


def test_long_work_shows_a_status_and_erases_it_before_the_result(cli, server, small, tmp_path):
    env = server.env | {"TERM": "xterm"}
    box = cli("run", "-d", small).stdout.strip()
    for arguments, status, result in [
        (["cp", __file__, f"{box}:/copy"], "copying", ""),
        (["image", "export", small, tmp_path / "a.tar"], f"exporting {small}", ""),
        (["image", "gc", "--dry-run"], "looking for layers", "Would remove"),
        (["bench", small, "-n", "1"], "warming up", "OPERATION"),
    ]:
        before, _, after = on_terminal(*arguments, env=env).rpartition(f"\r{ERASE}")
        assert before.startswith(f"\r{status}") and "\n" not in before
        assert after.startswith(result) and "\x1b" not in after
    assert on_terminal("cp", f"{box}:/copy", tmp_path, env=env | {"TERM": "dumb"}) == ""
    assert cli("cp", f"{box}:/copy", tmp_path).stderr == ""

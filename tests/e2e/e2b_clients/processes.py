"""Commands and terminals."""

import hashlib
import os

import httpx
from aids import raises, same, until
from e2b import (
    AuthenticationException,
    CommandExitException,
    InvalidArgumentException,
    PtySize,
    Sandbox,
    SandboxNotRunningException,
    TimeoutException,
)

SLEEPERS = "cat /proc/[0-9]*/comm 2>&- | grep -c '^sleep$' || true"


def failure_of(wait):
    try:
        wait()
    except CommandExitException as failure:
        return failure
    raise AssertionError("the command succeeded")


def check_results():
    run = Sandbox.create(memory_mb=128).commands.run
    ran = run("echo é $A; pwd; id -un >&2", envs={"A": "'$b'"}, cwd="/etc", user="root")
    same((ran.exit_code, ran.stdout, ran.stderr, ran.error), (0, "é '$b'\n/etc\n", "root\n", None))
    same(run("pwd", cwd="~/..").stdout, "/home\n")
    failed = failure_of(lambda: run("echo out; exit 3"))
    same((failed.exit_code, failed.stdout), (3, "out\n"))
    same(failure_of(lambda: run("kill -TERM $$")).exit_code, -1)
    assert "out of memory" in failure_of(lambda: run("exec tail /dev/zero")).error
    with raises(InvalidArgumentException, "absent"):
        run("true", cwd="/absent")
    with raises(AuthenticationException, "stranger"):
        run("true", user="stranger")


def check_no_output_is_lost_and_none_is_waited_for():
    sandbox = Sandbox.create()
    count = 1_200_000  # It prints twice what a sandbox keeps.
    same(sandbox.commands.run(f"seq {count}").stdout.split(), [str(n + 1) for n in range(count)])
    sandbox.commands.run(f"seq {count}; touch done", background=True).disconnect()
    until(lambda: sandbox.files.exists("done"))


def check_input_and_reconnecting():
    commands = Sandbox.create().commands
    first = commands.run("echo early; sha256sum", background=True, stdin=True, timeout=0)
    same(next(iter(first))[0], "early\n")
    first.disconnect()
    (listed,) = commands.list()
    same((listed.pid, listed.cmd, listed.args[:2]), (first.pid, "/bin/bash", ["-l", "-c"]))
    second = commands.connect(first.pid)
    data = os.urandom(600_000)
    commands.send_stdin(first.pid, data[:10])
    commands.stream_input(first.pid, [data[10:20], data[20:]])
    commands.close_stdin(first.pid)
    same(second.wait().stdout, f"{hashlib.sha256(data).hexdigest()}  -\n")
    same((commands.list(), commands.connect(first.pid).wait().exit_code), ([], 0))


def check_a_kill_and_a_timeout_end_the_whole_tree():
    commands = Sandbox.create().commands
    running = commands.run("setsid sleep 999 & sleep 999", background=True, timeout=0)
    until(lambda: commands.run(SLEEPERS).stdout == "2\n")
    same([running.kill(), running.kill(), commands.kill(99999)], [True, False, False])
    same((failure_of(running.wait).exit_code, commands.run(SLEEPERS).stdout), (-1, "0\n"))
    with raises(TimeoutException):
        commands.run("setsid sleep 999 & sleep 999", timeout=0.3)
    until(lambda: not commands.list() and commands.run(SLEEPERS).stdout == "0\n")


def check_a_sandbox_that_ends_gives_no_exit_code():
    sandbox = Sandbox.create()
    running = sandbox.commands.run("sleep 999", background=True, timeout=0)
    sandbox.kill()
    with raises(SandboxNotRunningException, "stopped"):
        running.wait()


def check_a_quiet_stream_is_kept_alive():
    sandbox = Sandbox.create()
    start = b'{"process": {"cmd": "sleep", "args": ["999"]}}'
    headers = {"Content-Type": "application/connect+json", "Keepalive-Ping-Interval": "0"}
    with httpx.stream(
        "POST",
        f"{sandbox.envd_api_url}/process.Process/Start",
        content=len(start).to_bytes(5, "big") + start,
        headers=headers | sandbox.connection_config.sandbox_headers,
        timeout=60,
        trust_env=False,
    ) as reply:
        assert any(b'{"event":{"keepalive":{}}}' in piece for piece in reply.iter_bytes())
    same(len(sandbox.commands.list()), 1)


def check_terminals():
    pty = Sandbox.create().pty
    terminal, screen = pty.create(PtySize(rows=30, cols=100), timeout=0), bytearray()
    pty.send_stdin(terminal.pid, b"stty size\n")
    events = iter(terminal)
    while b"30 100" not in screen:
        screen += next(events)[2]
    terminal.disconnect()
    again = pty.connect(terminal.pid)
    pty.resize(terminal.pid, PtySize(rows=10, cols=50))
    pty.send_stdin(terminal.pid, b"stty size; echo $TERM; exit 5\n")
    same(failure_of(lambda: again.wait(on_pty=screen.extend)).exit_code, 5)
    assert b"10 50\r\nxterm-256color" in screen, screen

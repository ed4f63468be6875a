"""Shells that keep their state."""

import asyncio

import pytest

from libdsec import InvalidRequest
from support.inside import sleepers, until_sleepers


@pytest.mark.core
async def test_a_shell_keeps_its_directory_variables_and_functions(sandbox):
    await sandbox.run_shell(
        'cd /tmp; plain=1; export shared=2; greet() { echo "hi $1"; }; umask 27'
    )
    result = await sandbox.run_shell("pwd; echo $plain; sh -c 'echo $shared'; greet you; umask")
    assert result.stdout == "/tmp\n1\n2\nhi you\n0027\n"
    assert (await sandbox.exec(["sh", "-c", "echo $shared"])).stdout == "\n"


async def test_exit_codes_and_streams(either_shell):
    result = await either_shell.run_shell("printf out; printf error >&2; (exit 7)")
    assert (result.exit_code, result.stdout, result.stderr) == (7, "out", "error")
    assert not result.shell_ended
    for nothing in ("", "\n", "# a comment"):
        result = await either_shell.run_shell(nothing)
        assert (result.outcome, result.stdout, result.stderr) == ("exited", "", "")


async def test_named_shells_are_separate_and_run_at_once(either_shell):
    await either_shell.run_shell("mkfifo /tmp/pipe; name=default")
    reader, writer = await asyncio.gather(
        either_shell.run_shell("name=reader; cat /tmp/pipe", session="reader"),
        either_shell.run_shell('echo "[$name]" >/tmp/pipe', session="writer"),
    )
    assert (reader.stdout, writer.ok) == ("[]\n", True)
    assert (await either_shell.run_shell("echo $name")).stdout == "default\n"


async def test_scripts_of_one_shell_queue(either_shell):
    script = "m=$((n + 1)); sleep 0.01; n=$m; echo $n"
    results = await asyncio.gather(*(either_shell.run_shell(script) for _ in range(10)))
    assert sorted(int(result.stdout) for result in results) == list(range(1, 11))


async def test_strict_mode(either_shell):
    assert (await either_shell.run_shell("set -euo pipefail; kept=1")).ok
    assert (await either_shell.run_shell("ls / && echo $kept")).ok
    died = await either_shell.run_shell("echo before; false; echo after")
    assert (died.exit_code, died.stdout, died.shell_ended) == (1, "before\n", True)
    assert (await either_shell.run_shell('false; echo "[$kept]"')).stdout == "[]\n"


@pytest.mark.parametrize(
    ("script", "code"), [("exit 3", 3), ("kill -9 $$", 137), ("exec sh -c 'exit 4'", 4)]
)
async def test_a_shell_that_ends_is_reported_and_replaced(either_shell, script, code):
    result = await either_shell.run_shell(script)
    assert (result.exit_code, result.shell_ended) == (code, True)
    assert (await either_shell.run_shell("echo ok")).stdout == "ok\n"


async def test_a_heredoc_with_no_final_newline(either_shell):
    assert (await either_shell.run_shell("cat >/tmp/f <<'EOF'\n$a `b` 'c' \\\nEOF")).ok
    assert await either_shell.read_file("/tmp/f") == b"$a `b` 'c' \\\n"


@pytest.mark.parametrize("script", ["echo 'open", "if true; then", "echo $(", ")"])
async def test_a_syntax_error_fails_and_keeps_the_shell(either_shell, script):
    await either_shell.run_shell("kept=yes")
    result = await either_shell.run_shell(script)
    assert result.outcome == "exited" and result.exit_code != 0 and result.stderr
    assert (await either_shell.run_shell("echo $kept")).stdout == "yes\n"


async def test_stdin_is_empty(either_shell):
    result = await either_shell.run_shell("cat\nread line\necho $?")
    assert result.stdout == "1\n"


async def test_a_repl_swallows_nothing(debian_sandbox):
    result = await debian_sandbox.run_shell("python3\npython3 -i 2>/dev/null\necho after")
    assert (result.exit_code, result.stdout) == (0, "after\n")


async def test_an_unknown_command(either_shell):
    result = await either_shell.run_shell("nosuchtool")
    assert (
        result.exit_code == 127 and "nosuchtool" in result.stderr and "not found" in result.stderr
    )


@pytest.mark.parametrize(
    "script",
    [
        "exec 3>/dev/null 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-",
        "exec </dev/null",
        "PATH=; IFS=x; PS1=p; PS2=q",
        "printf() { :; }; read() { :; }; cat() { :; }",
        "set -x",
        "trap '' INT TERM; trap : EXIT",
        "mkdir /tmp/d; cd /tmp/d; rmdir /tmp/d",
    ],
)
async def test_what_a_script_does_to_its_shell_does_not_break_the_next(either_shell, script):
    assert (await either_shell.run_shell(f"kept=yes; {script}", timeout=60)).ok
    result = await either_shell.run_shell("echo $kept; (exit 5)", timeout=60)
    assert (result.stdout, result.exit_code) == ("yes\n", 5)


async def test_a_long_script(either_shell):
    result = await either_shell.run_shell(f"text='{'é' * 200_000}'\nprintf %s \"$text\"")
    assert result.stdout == "é" * 200_000


async def test_a_background_job_returns_at_once_and_lives_on(either_shell):
    assert (await either_shell.run_shell("sleep 300 &")).ok
    await until_sleepers(either_shell, 300, 1)
    await either_shell.run_shell("true")
    assert await sleepers(either_shell, 300) == 1
    assert (await either_shell.run_shell("kill $!; wait $!")).exit_code == 143


async def test_a_background_job_may_print_after_its_script_has_returned(either_shell):
    await either_shell.run_shell("(sleep 0.1; seq 100000 && exec sleep 301) &")
    await until_sleepers(either_shell, 301, 1)


async def test_an_environment_is_activated_by_bashrc_or_bash_env(client, debian):
    for file, env in (("/root/.bashrc", {}), ("/activate", {"BASH_ENV": "/activate"})):
        sandbox = await client.run_container(debian, env=env)
        await sandbox.write_file("/opt/testbed/python", "#!/bin/sh\n", mode=0o755)
        await sandbox.write_file(file, "echo noise; PATH=/opt/testbed:$PATH\n")
        result = await sandbox.run_shell("command -v python")
        assert result.stdout == "/opt/testbed/python\n"


async def test_killing_the_owner_of_a_port_leaves_the_control_channel(client, tools):
    sandbox = await client.run_container(tools, entrypoint=["python3", "-m", "http.server", "8000"])
    await sandbox.run_shell("until fuser -k 8000/tcp; do sleep 0.05; done", timeout=60, check=True)
    assert (await (await sandbox.process("main")).wait()).signal == 9
    assert (await sandbox.run_shell("echo ok")).stdout == "ok\n"
    assert (await sandbox.run_shell("grep -c ':1F40 .* 0A ' /proc/net/tcp")).stdout == "0\n"


async def test_many_queued_scripts_each_get_their_own_output(sandbox):
    results = await asyncio.gather(*(sandbox.run_shell(f"echo {n}") for n in range(500)))
    assert [result.stdout for result in results] == [f"{n}\n" for n in range(500)]


async def test_a_low_descriptor_limit_keeps_the_shell_working(either_shell):
    await either_shell.run_shell("ulimit -n 64", check=True)
    assert (await either_shell.run_shell("ulimit -n")).stdout == "64\n"


async def test_jobs_that_end_between_scripts_leave_the_shell(either_shell):
    await either_shell.run_shell("kept=yes; sleep 300 & sleep 300 &")
    await until_sleepers(either_shell, 300, 2)
    await either_shell.exec(["sh", "-c", "kill $(grep -lx sleep /proc/*/comm | cut -d/ -f3)"])
    await until_sleepers(either_shell, 300, 0)
    assert (await either_shell.run_shell("echo $kept")).stdout == "yes\n"


async def test_a_timeout_bounds_the_wait_behind_an_endless_script(sandbox):
    endless = asyncio.create_task(sandbox.run_shell("sleep 300"))
    await until_sleepers(sandbox, 300, 1)
    with pytest.raises(InvalidRequest, match="was busy"):
        await sandbox.run_shell("touch /ran", timeout=0.1)
    endless.cancel()
    assert not (await sandbox.run_shell("test -e /ran")).ok

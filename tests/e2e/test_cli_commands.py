"""`dsec run` and `dsec exec`: streams, exit codes, signals and terminals."""

import contextlib
import fcntl
import json
import os
import select
import signal
import subprocess
import termios
from subprocess import DEVNULL, PIPE

import pytest

from support.server import BINARY
from support.waiting import PATIENCE, wait_until, widening


@pytest.fixture
def box(cli, small):
    return cli("run", "-d", small).stdout.strip()


@pytest.fixture
def start(server):
    """Starts `dsec` without waiting for it."""
    with contextlib.ExitStack() as stack:

        def started(*arguments, **options):
            defaults = {"stdin": DEVNULL, "stdout": PIPE, "stderr": PIPE, "env": server.env}
            # The tests may have been started with signals ignored, as under nohup.
            command = ["env", "--default-signal", BINARY, *arguments]
            process = subprocess.Popen(command, **defaults | options)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield started


class Terminal:
    """A real pty, which is the controlling terminal of the `dsec` that runs in it."""

    def __init__(self, start):
        self.master, self.slave = os.openpty()
        self.start = start
        self.settings = termios.tcgetattr(self.slave)
        self.resize(31, 101)

    def run(self, *arguments):
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], self.slave)
        return self.start(
            *arguments,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            **streams,
        )

    def resize(self, rows, columns):
        termios.tcsetwinsize(self.master, (rows, columns))

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, text):
        seen = b""
        while text.encode() not in seen:
            assert select.select([self.master], [], [], PATIENCE)[0], f"no {text!r} in {seen}"
            seen += os.read(self.master, 4096)

    def is_restored(self):
        return termios.tcgetattr(self.slave) == self.settings


@pytest.fixture
def terminal(start):
    made = Terminal(start)
    yield made
    os.close(made.master)
    os.close(made.slave)


def sleepers(cli, box):
    return cli("exec", box, "sh", "-c", "cat /proc/[0-9]*/comm; true").stdout.split().count("sleep")


@pytest.mark.core
def test_run_streams_gives_the_code_and_stops_the_sandbox(cli, small):
    done = cli("run", small, "--", "sh", "-c", "echo out; echo err >&2; exit 7", check=False)
    assert (done.returncode, done.stdout, done.stderr) == (7, "out\n", "err\n")
    assert cli("ps", "-q").stdout == ""


@pytest.mark.parametrize("separator", [[], ["--"]])
def test_the_commands_arguments_are_left_alone(cli, box, separator):
    words = ["-it", "--help", "--", "[a,b]", "", "ps", "a b"]
    done = cli("exec", "-e", "A=1", box, "-w/tmp", *separator, "printf", "<%s>", *words)
    assert done.stdout == "".join(f"<{word}>" for word in words)


def test_options_reach_the_sandbox(cli, small):
    limits = "-m 1g --cpus 0.5 --disk 64m --pids-limit 50 --shm-size 8 --max-lifetime 900"
    rest = "--idle-timeout 0 --job j -l a=b=c -e X=[1,2] -e DSEC_URL -e UNSET -u 1234 -w /tmp"
    cli("run", "-d", small, *limits.split(), *rest.split())
    (spec,) = (sandbox["spec"] for sandbox in json.loads(cli("ps", "--json").stdout))
    assert spec["env"]["X"] == "[1,2]"
    assert spec["env"]["DSEC_URL"].startswith("http://")
    assert "UNSET" not in spec["env"]
    expected = {
        "memory_limit_mb": 1024,
        "cpu_cores_limit": 0.5,
        "disk_limit_mb": 64,
        "pids_limit": 50,
        "shm_size_mb": 8,
        "max_lifetime": 900,
        "ttl_running_stop": None,
        "job": "j",
        "labels": {"a": "b=c"},
        "init_user": "1234",
        "workdir": "/tmp",
    }
    assert {name: spec[name] for name in expected} == expected


def test_exec_takes_a_user_a_directory_and_variables(cli, box):
    options = ["-u", "1234", "-w", "/tmp", "-e", "A=1"]
    assert cli("exec", *options, box, "sh", "-c", "id -u; pwd; echo $A").stdout == "1234\n/tmp\n1\n"


def test_a_detached_command_runs_on(cli, small):
    box = cli("run", "-d", small, "sleep", "600").stdout.strip()
    wait_until(lambda: sleepers(cli, box) == 1, "the command to start")


def test_an_image_with_no_command_needs_one_or_gives_a_shell(cli, small):
    refused = cli("run", small, check=False)
    assert (refused.returncode, "has no command" in refused.stderr) == (125, True)
    assert cli("run", "-i", small, input="echo $((6 * 7))\n").stdout == "42\n"


def test_input_is_passed_on_only_when_asked(cli, box):
    data = os.urandom(20 << 20)
    assert cli("exec", "-i", box, "cat", input=data, text=False).stdout == data
    assert cli("exec", box, "cat", input="unwanted").stdout == ""
    assert cli("exec", "-i", box, "head", "-c3", input=data, text=False).stdout == data[:3]


def test_an_input_that_stays_open_does_not_hold_up_the_exit(start, box):
    assert start("exec", "-i", box, "true", stdin=PIPE).wait(PATIENCE) == 0


def test_a_slow_reader_loses_nothing(start, cli, box):
    process = start("exec", box, "seq", "3000000")
    cli("exec", box, "sleep", "1")
    assert process.stdout.read() == "".join(f"{n + 1}\n" for n in range(3000000)).encode()


def test_a_timeout_gives_124_and_the_output_so_far(cli, box):
    for seconds in widening(0.5, "it to write"):
        done = cli("exec", "--timeout", seconds, box, "sh", "-c", "echo a; sleep 600", check=False)
        if done.stdout:
            break
    assert (done.returncode, done.stdout) == (124, "a\n")
    assert sleepers(cli, box) == 0


def test_a_missing_program_is_the_commands_own_failure(cli, box):
    done = cli("exec", box, "nosuchtool", check=False)
    assert (done.returncode, "nosuchtool" in done.stderr) == (127, True)


def test_a_lost_sandbox_gives_125_and_no_invented_code(start, cli, box):
    process = start("exec", box, "sh", "-c", "echo up; sleep 600")
    process.stdout.readline()
    cli("stop", box)
    assert process.wait(PATIENCE) == 125
    assert b"stopped" in process.stderr.read()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_a_run_and_its_sandbox(start, cli, small, number):
    process = start("run", small, "sh", "-c", "echo up; exec sleep 600")
    process.stdout.readline()
    process.send_signal(number)
    assert process.wait(PATIENCE) == 128 + number
    assert cli("ps", "-q").stdout == ""


def test_the_first_interrupt_is_the_commands_and_the_second_kills_it(start, cli, box):
    script = "trap 'echo caught' INT; sleep 600 & echo up; while :; do wait; done"
    process = start("exec", box, "sh", "-c", script)
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert process.stdout.readline() == b"caught\n"
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE) == 130
    assert sleepers(cli, box) == 0


def test_a_run_ends_with_its_reader(start, cli, small):
    process = start("run", small, "yes")
    process.stdout.readline()
    process.stdout.close()
    assert process.wait(PATIENCE) == 128 + signal.SIGPIPE
    assert (process.stderr.read(), cli("ps", "-q").stdout) == (b"", "")


def test_a_signal_is_answered_while_the_output_is_stuck(start, cli, small):
    process = start("run", small, "yes")
    process.stdout.readline()
    process.terminate()
    assert process.wait(PATIENCE) == 128 + signal.SIGTERM
    assert cli("ps", "-q").stdout == ""


def test_exec_carries_on_across_a_restart_of_the_server(make_server, start):
    own = make_server()
    box = own.cli("run", "-d", own.image("small")).stdout.strip()
    script = "echo before; until [ -e /go ]; do sleep 0.1; done; echo after; exit 3"
    process = start("exec", box, "sh", "-c", script, env=own.env)
    assert process.stdout.readline() == b"before\n"
    own.restart()
    own.cli("exec", box, "touch", "/go")
    assert (process.stdout.read(), process.wait(PATIENCE)) == (b"after\n", 3)


def test_a_terminal_has_the_users_size_keys_and_exit_code(terminal, box):
    process = terminal.run("exec", "-it", "-e", "PS1=ready>", box, "sh")
    terminal.expect("ready>")
    assert not terminal.is_restored()
    terminal.type("stty size\r")
    terminal.expect("31 101")
    terminal.resize(40, 120)
    terminal.type("until stty size | grep 120; do sleep 0.1; done\r")
    terminal.expect("40 120")
    terminal.type("sh -c 'echo a$((1 + 1)); exec sleep 600'\r")
    terminal.expect("a2")
    terminal.type("\x03")
    terminal.expect("ready>")
    terminal.type("exit 5\r")
    assert process.wait(PATIENCE) == 5
    assert terminal.is_restored()


@pytest.mark.parametrize("ending", ["signal", "stop"])
def test_the_terminal_is_restored_however_it_ends(terminal, cli, box, ending):
    process = terminal.run("exec", "-it", box, "sh", "-c", "echo up; sleep 600")
    terminal.expect("up")
    if ending == "signal":
        process.terminate()
    else:
        cli("stop", box)
    assert process.wait(PATIENCE) == {"signal": 143, "stop": 125}[ending]
    assert terminal.is_restored()


def test_piped_input_to_a_terminal_comes_to_an_end(cli, box):
    assert "HELLO" in cli("exec", "-it", box, "tr", "a-z", "A-Z", input="hello\n").stdout

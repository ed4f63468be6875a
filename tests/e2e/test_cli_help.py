"""Help, examples, completion and the manual page, none of which needs a server."""

import itertools
import re
import shlex
import subprocess

import pytest

from support.public_names import help_by_command
from support.server import BINARY

ENV = {"PATH": f"{BINARY.parent}:/usr/bin:/bin", "DSEC_STATE_DIR": "/absent"}


def dsec(*arguments):
    return subprocess.run(
        [BINARY, *arguments], env=ENV, capture_output=True, text=True, check=False
    )


def calls_in(line):
    """The arguments of each `dsec` in a line for a shell."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    for _, group in itertools.groupby(lexer, lambda word: word.strip("()<>|&;") == ""):
        if "dsec" in (words := list(group)):
            yield tuple(words[words.index("dsec") + 1 :])


@pytest.mark.release_only
def test_every_command_has_examples_that_parse_and_a_place_in_the_manual_page():
    pages = help_by_command()
    assert {("run",), ("image", "build"), ("vm", "guest-files"), ("man",)} <= pages.keys()
    calls = set()
    for path, text in pages.items():
        lines = text.partition("\nExamples:\n")[2].splitlines()
        own = {call for line in lines for call in calls_in(line)}
        assert any(call[: len(path)] == path for call in own), f"no example of {path}"
        calls |= own
    for call in calls:
        done = dsec("--check-syntax", *call)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", ""), call
    assert dsec("--check-syntax", "cp", "alone").returncode == 125

    page = dsec("man").stdout
    sections = {line.replace("\\-", "-") for line in re.findall(r"^\.SS \\&dsec (.*)", page, re.M)}
    groups = {path[:-1] for path in pages}
    assert sections >= {" ".join(path) for path in pages.keys() - groups}
    assert r"\&dsec run base \-\- python3 \-c \(aqprint(6 * 7)\(aq" in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("exce", "'exce' is not a command of `dsec`; did you mean `dsec exec`?"),
        ("build .", "did you mean `dsec image build`?"),
        ("images", "did you mean `dsec image ls`?"),
        ("image frobnicate", "is not a command of `dsec image` (see `dsec image --help`)"),
        ("run --memroy=4g", "'--memroy' is not an option of `dsec run`; did you mean `--memory`?"),
        ("cp a", "DESTINATION is required; usage: dsec cp SOURCE DESTINATION"),
        ("cp a b c", "'c' is one word too many"),
        ("fork x -n two", "--count takes a whole number, not 'two'"),
        ("run x --timeout 1h30", "--timeout takes a duration such as 90s, 5m or 1h30m, not '1h30'"),
        ("run x -m 1,5GB", "--memory takes a size such as 512m, 4GiB or 1.5GB, not '1,5GB'"),
        ("completion csh", "must be bash, zsh or fish"),
    ],
)
def test_a_slip_gets_one_line_that_says_what_to_do(arguments, message):
    done = dsec(*arguments.split())
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (125, "", 1)
    assert message in done.stderr


def test_a_group_alone_shows_its_commands_and_fails():
    done = dsec("image")
    assert (done.returncode, done.stdout) == (125, "")
    assert done.stderr.startswith(dsec("help", "image").stdout)


def complete_in_bash(line, env):
    script = """source <(dsec completion bash)
        COMP_LINE=$1 COMP_POINT=${#1} _dsec; echo "${COMPREPLY[@]}" """
    command = ["bash", "-c", script, "bash", line]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout


def test_bash_completes_commands_options_choices_ids_and_images(cli, server, small):
    box = cli("run", "-d", small).stdout.strip()
    name = small.partition(":")[0]
    for line, words in {
        "dsec im": "image",
        "dsec image imp": "import imports",
        "dsec run -it --mem": "--memory",
        "dsec serve --role ": "api node",
        "dsec exec -w /repo ": box,
        f"dsec exec {box} ls --us": "",
        f"dsec image rm other {name}:l": "latest",
    }.items():
        assert complete_in_bash(line, server.env | ENV) == words + "\n", line
    assert complete_in_bash("dsec stop ", ENV) == "\n"

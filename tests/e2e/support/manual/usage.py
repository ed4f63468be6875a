"""Checks command lines against `dsec --help`."""

import functools
import re
import subprocess

from support.server import BINARY


def is_synopsis(block):
    """It has only calls of dsec, with placeholders or brackets, and so cannot run."""
    lines = re.sub(r"\n +", " ", block.text).splitlines()
    has_blanks = re.search(r"\[[-A-Z]| [A-Z]{3,}\b(?![_=])", block.text)
    is_plain = block.language in ("", "text")
    return is_plain and has_blanks and all(line.startswith("dsec ") for line in lines)


@functools.cache
def _help(command):
    """Its subcommands and its options."""
    text = subprocess.check_output([BINARY, *command, "--help"], text=True)
    names = re.findall(r"^  ([a-z][\w-]*(?:, ?[\w-]+)*)(?: {2}|$)", text, re.MULTILINE)
    options = re.findall(r"^ {2,6}(-[\w-]+(?:, -[\w-]+)*)", text, re.MULTILINE)
    return [set(re.findall(r"[\w-]+", " ".join(each))) for each in (names, options)]


def _faults(command, words):
    subcommands, options = _help(command)
    if subcommands and words and re.fullmatch(r"[a-z][a-z|-]*", words[0]):
        for name in words[0].split("|"):
            if name in subcommands:
                yield from _faults((*command, name), words[1:])
            else:
                yield f"no command: dsec {' '.join([*command, name])}"
        return
    own = " ".join(words[: words.index("--")] if "--" in words else words)
    for dashes, name in re.findall(r"(?<![^\s\[|])(--?)([a-zA-Z][\w-]*)", own):
        for option in [f"--{name}"] if dashes == "--" else [f"-{letter}" for letter in name]:
            if option not in options:
                yield f"no option: dsec {' '.join(command)} {option}"


def faults(text, synopsis=False):
    """The commands and options that it gives to dsec, and that do not exist."""
    text = re.sub(r"\n +" if synopsis else r"\\\n", " ", text)
    text = re.sub(r"(^|\s)#.*|'[^'\n]*'", "", text)
    rest = r".*" if synopsis else r"(?:(?! \| |[;&)]|\$\().)*"
    calls = re.findall(rf"(?:^ *|\$\(|[;&|] |sudo |=\S* )dsec ({rest})", text, re.MULTILINE)
    return [fault for call in calls for fault in _faults((), call.split())]

"""Every code block of the manual is accounted for, and every link leads somewhere.

test_manual_*.py run the blocks, page by page. support/manual/ledger.py lists the others.
"""

import ast
import json
import os
import re
import subprocess
from collections import Counter

import pytest
import tomllib
import yaml

from support.manual import ledger, usage
from support.manual.markdown import Page, blocks, pages
from support.server import BINARY, REPOSITORY

pytestmark = pytest.mark.release_only


def assert_none(faults):
    """pytest would cut the list short."""
    if text := "\n".join(faults):
        pytest.fail(text, pytrace=False)


def test_every_block_is_accounted_for_once():
    ways = ledger.accounts()
    assert_none(f"{each}: {ways[each] or 'no test'}" for each in blocks() if len(ways[each]) != 1)
    counts = Counter(way for (way,) in ways.values())
    print(counts)
    stated = re.search(r"(\d+) blocks cannot run", pages()["docs/contributing.md"].prose)
    assert int(stated[1]) == counts["excused"]


def test_the_tests_to_which_blocks_are_tied_exist():
    for test in ledger.TIED.values():
        file, name = test.split("::")
        assert re.search(rf"^(async )?(def )?{name}\(", (REPOSITORY / file).read_text(), re.M), test


def test_every_block_parses():
    def parse_shell(text):
        done = subprocess.run(["bash", "-n"], input=text, text=True, capture_output=True)
        assert (done.returncode, done.stderr) == (0, "")

    parsers = {"python": ast.parse, "sh": parse_shell, "toml": tomllib.loads}
    parsers |= {"json": json.loads, "yaml": yaml.safe_load, "text": str, "": str}
    for block in blocks():
        try:
            parsers[block.language](block.text)
        except Exception as error:
            pytest.fail(f"{block}: {error!r}")


def test_the_server_accepts_every_block_of_settings(tmp_path):
    def refusal(text):
        (tmp_path / "dsec.toml").write_text(text)
        command = [BINARY, "config", "check", tmp_path / "dsec.toml"]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode and done.stdout + done.stderr

    assert "max_sandboxs" in refusal("max_sandboxs = 1")
    assert_none(f"{each}: {why}" for each in blocks("toml") if (why := refusal(each.text)))


def test_every_command_and_option_of_dsec_exists():
    texts = [(each, each.text, usage.is_synopsis(each)) for each in blocks("sh", "text", "")]
    texts += [(page.path, span, False) for page in pages().values() for span in page.spans]
    assert_none(f"{at}: {each}" for at, *text in texts for each in usage.faults(*text))


def test_what_the_shell_blocks_name_in_the_checkout_exists():
    """The readers' machine has a stand-in for pip, so its arguments are checked here."""
    project = tomllib.loads((REPOSITORY / "sdk/python/pyproject.toml").read_text())["project"]
    pins = {pin for file in REPOSITORY.glob("tests/tools/*") for pin in file.read_text().split()}
    for block in blocks("sh", ""):
        paths = re.findall(
            r"(?<![\w/])(?:\./)?((?:deploy|examples|scripts|sdk|tests)/[\w./*-]+)", block.text
        )
        assert [each for each in paths if not any(REPOSITORY.glob(each))] == [], block
        for line in re.findall(r"pip install (.*)", block.text):
            assert set(re.findall(r"\[(\w+)\]", line)) <= project["optional-dependencies"].keys()
            assert set(re.findall(r"\S+==\S+", line)) <= pins, block


@pytest.mark.parametrize("script", ["scripts/bench", "scripts/test"])
def test_a_script_has_the_stages_and_options_that_are_given_to_it(script):
    known = set(re.findall(r"[\w-]+", subprocess.getoutput(f"{REPOSITORY / script} --help")))
    for block in blocks("sh"):
        for arguments in re.findall(rf"^{script} ([^#\n]*)", block.text, re.MULTILINE):
            assert set(arguments.split(" -- ")[0].split()) <= known, block


def test_every_link_and_anchor_resolves():
    broken = []
    for page in pages().values():
        for link in page.links:
            path, anchor = target_of(page, link)
            if not (REPOSITORY / path).exists() or (anchor and anchor not in pages()[path].anchors):
                broken.append(f"{page.path}: {link}")
    assert_none(broken)


def target_of(page, link):
    path, _, anchor = link.partition("#")
    return os.path.normpath(f"{page.path}/../{path}") if path else page.path, anchor


def test_every_page_is_two_links_from_the_readme_at_most():
    reached = {"README.md"}
    for _ in range(2):
        found = {target_of(pages()[at], link)[0] for at in reached for link in pages()[at].links}
        reached |= found & pages().keys()
    assert pages().keys() - reached == set()


def test_the_pages_that_code_names_exist():
    folders = ["src", "sdk", "scripts", "deploy", "examples", "bench", "cmake"]
    pattern = r"docs/[a-zA-Z/-]+\.md(#[a-z0-9-]+)?"
    named = subprocess.check_output(
        ["grep", "-rIohE", pattern, *folders], cwd=REPOSITORY, text=True
    )
    for each in set(named.split()):
        path, _, anchor = each.partition("#")
        assert path in pages() and (not anchor or anchor in pages()[path].anchors), each


def test_the_checks_can_fail():
    page = Page(
        "a.md", "# A `b`\n\n    one\n\n    two\n\n- x\n\n  ~~~sh\n  [c](d)\n  ~~~\n[e](f#g)\n"
    )
    found = [(each.line, each.language, each.text) for each in page.blocks]
    assert found == [(3, "", "one\n\ntwo\n"), (10, "sh", "[c](d)\n")]
    assert (page.links, page.anchors) == (["f#g"], {"a-b"})
    assert usage.faults("id=$(dsec run -dz base -- ls --all)\ndsec image lst # --no") == [
        "no option: dsec run -z",
        "no command: dsec image lst",
    ]
    assert usage.faults("dsec pause|resume [--job JOB]\n  [--json|--jobs]", synopsis=True)[-1] == (
        "no option: dsec resume --jobs"
    )

"""Follows one page as its reader would: block by block, in one shell and one Python namespace.

A test names its page with `@follows`, supplies what the page assumes, and gives each block to `run`
or `take` by a literal fragment of its text. That is how the ledger knows of it.
"""

import ast
import asyncio
import contextlib
import functools
import inspect
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest

import libdsec
from support.footprint import Footprint, read_text
from support.manual.machine import Machine, Shell
from support.manual.markdown import pages
from support.registry import Registry, Shelf
from support.server import (
    ACCELERATOR,
    BINARY,
    IMAGES,
    REPOSITORY,
    VM_BUNDLE,
    to_toml,
    with_mock_services,
)
from support.tools import TOOLS
from support.waiting import wait_until

# A reader gives a server a terminal of its own, and goes on once it is ready.
SERVE = """
serve() {
    local url=$DSEC_STATE_DIR/server.url deadline=$((SECONDS + 120))
    rm -f "$url"
    dsec serve --config "$READER/dsec.toml" "$@" &>>"$READER/server.log" &
    until [[ -s $url ]]; do kill -0 $! && ((SECONDS < deadline)) || return; sleep 0.01; done
}
"""
# The test run has built and installed all that these would.
DONE_ALREADY = ("../bin/pip", "scripts/build", "scripts/test-images", "scripts/vm-bundle")


def follows(page):
    return pytest.mark.parametrize("reader", [page], indirect=True, ids=[Path(page).stem])


class Reader:
    def __init__(self, page, stock, stack, monkeypatch):
        self.page, self.stack, self._monkeypatch = pages()[page], stack, monkeypatch
        self.folder = Path(tempfile.mkdtemp(prefix="dsec-manual-", dir="/var/tmp"))
        stack.callback(shutil.rmtree, self.folder)
        self.checkout, self.state_dir = self.folder / "checkout", self.folder / "state"
        self.names = {"asyncio": asyncio, **{n: getattr(libdsec, n) for n in libdsec.__all__}}
        self._line = 0
        self._check_out()
        stock.copy_to(self.state_dir)
        self.configure()
        self.machine = stack.enter_context(contextlib.closing(Machine(self.checkout)))
        self._loop = asyncio.new_event_loop()
        stack.callback(self.machine.call, self._close_python)
        for name in [each for each in os.environ if re.match("DSEC_|(?i:.*_proxy$)", each)]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("DSEC_STATE_DIR", str(self.state_dir))
        self._shell = Shell(self.machine, self.folder, self._environment())
        stack.callback(self._shell.close)
        stack.callback(self._take_servers_down)
        self.shell(SERVE)

    def _check_out(self):
        for part in ("deploy", "examples", "scripts"):
            shutil.copytree(REPOSITORY / part, self.checkout / part)
        for part in ("sdk", "tests"):
            (self.checkout / part).symlink_to(REPOSITORY / part)
        for program in DONE_ALREADY:
            assert program.startswith("..") or (self.checkout / program).is_file()
            self.write(program, "#!/bin/sh\n")
        for program in ("../bin/dsec", "build/release/bin/dsec"):
            self.link(program, BINARY)

    def _environment(self):
        return {
            "PATH": f"{self.folder}/bin:{Path(sys.executable).parent}:/usr/sbin:/usr/bin",
            "PYTHONPATH": str(REPOSITORY / "sdk/python/src"),
            "DSEC_STATE_DIR": str(self.state_dir),
            "DSEC_CACHE_DIR": str(IMAGES.parent),
            "DSEC_BIN": str(BINARY),
            **dict.fromkeys(("HOME", "READER"), str(self.folder)),
        }

    def _close_python(self):
        if "client" in self.names:
            self._evaluate("closed = client.close()\nif closed: await closed", "the end", 1)
        self._loop.run_until_complete(self._loop.shutdown_asyncgens())
        self._loop.close()

    def _take_servers_down(self):
        print(read_text(self.folder / "server.log")[-3000:])
        for record in self.folder.glob("*/cgroups"):
            footprint = Footprint(record.parent)
            subprocess.run([BINARY, "down", "--state-dir", record.parent], check=True)
            wait_until(lambda made=footprint: not made.remains(), "the host to be clean")

    # What the page assumes

    def write(self, path, text):
        """In the checkout. A script is executable."""
        file = self.checkout / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text))
        file.chmod(0o755 if text.startswith("#!") else 0o644)

    def link(self, path, target):
        (self.checkout / path).parent.mkdir(parents=True, exist_ok=True)
        (self.checkout / path).symlink_to(target)

    def export(self, **variables):
        for name, value in variables.items():
            self._monkeypatch.setenv(name, str(value))
            self.shell(f"export {name}={shlex.quote(str(value))}")

    def use_tool(self, name):
        """Puts one of the environments of scripts/lib/tools.sh on the shell's path."""
        self.shell(f"PATH=$READER/bin:{TOOLS / name}/bin:$PATH")

    def name_hosts(self, hosts):
        """Gives this machine those names and addresses."""
        self.machine.ip(*(f"address replace {each}/32 dev lo" for each in hosts.values()))
        lines = [f"{address} {name}\n" for name, address in hosts.items()]
        self.write("../hosts", "".join(["127.0.0.1 localhost\n", *lines]))
        self.machine.bind(self.folder / "hosts", "/etc/hosts")

    def mirror(self, *references, layers=None):
        """Settings with which a server pulls those from a registry on loopback."""
        shelf = Shelf(self.folder / "shelf")
        for each in references:
            shelf.add_image(each, layers or [(IMAGES / "busybox.tar").read_bytes()], encode=bytes)
        url = f"http://{self.stack.enter_context(self.machine.call(Registry, shelf)).host}"
        return {"registry_mirrors": [url, f"registry.example.com={url}"]}

    def configure(self, network=None, **settings):
        """For the servers that start from now on."""
        usual = {
            "listen": ["127.0.0.1:0"],
            "prepared_sandboxes": 0,
            "network": with_mock_services(network or {}),
            "vm": {"bundle": str(VM_BUNDLE), "accelerator": ACCELERATOR},
        }
        lines = [f"{name} = {to_toml(value)}\n" for name, value in (usual | settings).items()]
        self.write("../dsec.toml", "".join(lines))

    def serve(self, images=None, **settings):
        """Starts a server, and makes `client`. `images` maps a name to one of the stock's."""
        self.configure(**settings)
        self.shell("dsec serve")
        self.python("client = DSecClient(retry_seconds=0)")
        for name, source in (images or {}).items():
            self.python(f"await client.images.tag('stock/{source}', {name!r})")

    def shell(self, text, failing=(), origin="the test"):
        """Gives what it printed. `failing` is how the status and text of each failure begin."""
        text = text.replace("/var/lib/dsec/", f"{self.state_dir}/")
        text = re.sub(r"(?m)^dsec (serve\b[^#\n]*?)(?: +&)? *(#.*)?$", r"\1", text)
        output, failures = self._shell.run(text)
        as_expected = len(failures) == len(failing) and all(map(str.startswith, failures, failing))
        assert as_expected, f"{origin}: {failures}\n{output[-4000:]}"
        return output

    def python(self, text, origin="the test", line=1):
        """Gives what it printed. It may await, and the names that it sets stay."""
        printed = io.StringIO()
        self.names["print"] = functools.partial(print, file=printed)
        self.machine.call(self._evaluate, textwrap.dedent(text), origin, line)
        return printed.getvalue()

    def value(self, expression):
        self.python(f"_ = {expression}")
        return self.names["_"]

    def _evaluate(self, text, origin, line):
        code = compile("\n" * (line - 1) + text, origin, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if inspect.iscoroutine(result := eval(code, self.names)):
            self._loop.run_until_complete(result)

    # The page's blocks

    def take(self, fragment):
        """The text of a block, for the test to give to the program that reads it."""
        return self.page.block(fragment).text

    def run(self, fragment, fill=None, failing=()):
        """Runs a block, and gives what it printed. `fill` replaces its blanks."""
        block = self.page.block(fragment)
        assert block.line > self._line, f"{block} is run out of order"
        self._line, text = block.line, block.text
        for blank, value in (fill or {}).items():
            assert blank in text, f"{block} has no {blank!r}"
            text = text.replace(blank, value)
        if block.language == "python":
            return self.python(text, str(REPOSITORY / block.page), block.line)
        return self.shell(text, failing, str(block))


@pytest.fixture
def reader(request, stock, monkeypatch):
    with contextlib.ExitStack() as stack:
        yield Reader(request.param, stock, stack, monkeypatch)

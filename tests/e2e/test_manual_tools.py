"""The code blocks of docs/integrations that no test of the tool itself reads."""

import json
import re

import pytest
import yaml

from support.harbor_site import PATIENCE, TOOL_ENV
from support.image_archives import file, tar_of
from support.manual.reader import follows
from support.manual.reader import reader as reader
from support.manual.stock import stock as stock
from support.server import IMAGES, REPOSITORY
from support.tools import TOOLS

pytestmark = [pytest.mark.release_only, pytest.mark.timeout(PATIENCE)]


def debian_without_apt():
    stand_in = file("usr/local/bin/apt-get", b"#!/bin/sh\n", mode=0o755)
    return [(IMAGES / "debian.tar").read_bytes(), tar_of([stand_in])]


def token_of(reader):
    return (reader.state_dir / "admin.token").read_text().strip()


@follows("docs/integrations/docker.md")
def test_docker(reader):
    reader.use_tool("docker-cli")
    reader.link("debian.tar", IMAGES / "busybox.tar")
    assert reader.run("recipe.sh").endswith("\n42\n")

    reader.name_hosts({"dsec.example": "10.0.0.5"})
    reader.configure(tls_dir=f"{reader.checkout}/tls/api", docker={"listen": ["10.0.0.5:2376"]})
    reader.shell("dsec down; dsec certs tls --api-host dsec.example; cp tls/ca.crt .\ndsec serve")
    reader.run("docker-certs")
    assert reader.shell("docker run --rm task:solved cat /answer") == "42\n"


@follows("docs/integrations/mcp.md")
def test_mcp(reader):
    reader.serve(**reader.mirror("library/python:3.12"))
    reader.run("pip install")
    assert reader.shell("dsec run debian -- echo 42") == "42\n"


@follows("docs/integrations/skyrl.md")
def test_skyrl(reader):
    reader.run("pip install")
    tested = yaml.safe_load((REPOSITORY / "examples/integrations/skyrl/trial.yaml").read_text())
    shown = yaml.safe_load(reader.take("import_path"))
    assert shown["environment"].items() <= tested["environment"].items()


@follows("docs/integrations/slime.md")
def test_slime(reader):
    reader.name_hosts({"dsec": "10.0.0.5"})
    settings = {"listen": ["10.0.0.5:7480"], "insecure": True}
    settings |= {"network": {"endpoints": {"model": {"address": "10.0.0.5:8000"}}}}
    reader.serve({"task": "debian"}, **settings, **reader.mirror("library/python:3.12"))
    reader.run("pip install", {"...": token_of(reader)})
    assert reader.shell("dsec run debian -- echo 42") == "42\n"
    reader.names["image"] = "task"
    reader.run("DSecSandbox(")
    assert reader.python("async with sandbox: print(await sandbox.exec('echo 42'))") == (
        "(0, '42\\n', '')\n"
    )


@pytest.mark.slow
@follows("docs/integrations/e2b.md")
def test_e2b(reader):
    reader.configure(**reader.mirror("library/debian:12", layers=debian_without_apt()))
    reader.use_tool("node")
    reader.use_tool("e2b")
    reader.link("node_modules", TOOLS / "e2b-js/node_modules")
    assert reader.run("hello.py").endswith("\n42\n42\n")


@pytest.mark.slow
@follows("docs/integrations/harbor.md")
def test_harbor(reader):
    reader.serve(**reader.mirror("library/debian:12", layers=debian_without_apt()))
    reader.use_tool("harbor")
    reader.export(**TOOL_ENV)
    reader.run("--env")
    reader.run("--config")
    trials = [json.loads(each.read_text()) for each in reader.checkout.glob("jobs/*/*/result.json")]
    assert [each["verifier_result"]["rewards"] for each in trials] == [{"reward": 1}] * 2


@pytest.mark.slow
@follows("docs/integrations/inspect.md")
def test_inspects_settings(reader):
    reader.use_tool("inspect")
    reader.run("DSEC_INSPECT_ARGS")
    program = "from libdsec.integrations.inspect_ai._settings import *; print(read_settings())"
    assert re.search(r"'job': 'eval-7'.* 8192.*pypi", reader.shell(f"python -c '{program}'"))


@pytest.mark.slow
@follows("docs/integrations/verl.md")
def test_a_tool_for_verl(reader):
    reader.serve()
    reader.use_tool("verl")
    reader.export(**TOOL_ENV)
    use = """
import asyncio, libdsec
async def main():
    sandbox = await libdsec.DSecClient().run_container("stock/busybox")
    print(await ReadTool.call(None, sandbox, {"path": "/etc/hostname"}), end="")
asyncio.run(main())"""
    reader.write("tool.py", reader.take("ReadTool") + use)
    assert "sandbox" in reader.shell("python tool.py").splitlines()

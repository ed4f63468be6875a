"""Builds that are refused, fail or are abandoned. The shared server's check finds any leak."""

import asyncio
import contextlib
import json
import shutil
from pathlib import Path

import pytest

from libdsec import DSecError, InvalidRequest, NotFound
from support.builds import Project
from support.raw_api import RawApi
from support.waiting import eventually


@pytest.fixture
def project(sync_client, small, tmp_path):
    with contextlib.closing(Project(sync_client, tmp_path / "context", small)) as made:
        yield made
        assert sync_client.list() == [], "a build left a sandbox"


@pytest.mark.parametrize(
    "instruction",
    [
        "ONBUILD RUN true",
        "ADD http://127.0.0.1:1/file /",
        "ADD $URL /",
        "RUN --mount=type=secret,id=a true",
        "FROM --platform=windows/amd64 BASE",
        "ENV A=${MISSING:?}",
        "FETCH it",
    ],
)
def test_a_refusal_names_its_line_before_any_step_runs(project, instruction):
    with pytest.raises(InvalidRequest, match=r"^Dockerfile line 5: "):
        project.build(f"FROM BASE\nENV URL=http://127.0.0.1:1/\nRUN true\n\n{instruction}")
    assert project.reports == []


def test_a_bad_request_is_refused_before_any_step_runs(project):
    project.write("Dockerfile", project.text_of("FROM BASE\nRUN true"))
    for options in ({"memory_limit_mb": 1}, {"step_timeout": -1}, {"target": "absent"}):
        with pytest.raises(InvalidRequest, match=next(iter(options))):
            project.build(**options)
    for name in ("no spaces", ".build/" + "0" * 64, "sha256:" + "0" * 64):
        with pytest.raises(InvalidRequest, match="name"):
            project.client.images.build(project.folder, name, on_progress=project.reports.append)
    project.write("Dockerfile", "FROM scratch".encode("utf-16"))
    with pytest.raises(InvalidRequest, match="UTF-16"):
        project.build()
    assert project.reports == []


def test_a_missing_base_says_how_to_import_it(project):
    with pytest.raises(NotFound, match=r"line 2: .*image import"):
        project.build("# first\nFROM never-imported:1")


def test_the_server_checks_the_context_itself(server, project):
    def post(tar):
        request = json.dumps({"name": project.name}).encode()
        return RawApi(server).call("POST", "/v1/builds", request + b"\n" + tar)

    def packed(form):
        target = project.folder.with_name("packed")
        return Path(shutil.make_archive(str(target), form, project.folder)).read_bytes()

    assert "not a tar" in post(b"text" * 1000).refusal(400)
    project.write("secret", "x" * 9000)
    assert "Dockerfile" in post(packed("tar")).refusal(400)
    assert "truncated" in post(packed("tar")[:8000]).refusal(400)
    project.write("Dockerfile", project.text_of("FROM BASE\nCOPY . /out"))
    project.write(".dockerignore", "secret\n.*")
    assert post(packed("gztar")).status == 200
    assert project.inside("ls -A /out") == ["Dockerfile"]


def test_a_failed_step_tells_why_and_keeps_the_steps_before_it(project):
    dockerfile = f"FROM BASE\nRUN echo {project.name} > /a\nRUN %s"
    with pytest.raises(InvalidRequest, match=r"(?s)line 3: .*exit code 3.*the cause$") as failure:
        project.build(dockerfile % "seq 20000; echo the cause >&2; exit 3")
    assert "network" not in str(failure.value)
    assert "".join(f"{number}\n" for number in range(1, 20001)) in project.output
    with pytest.raises(NotFound):
        project.client.images.inspect(project.name)

    with pytest.raises(InvalidRequest, match="RUN has no network"):
        project.build(dockerfile % "echo Could not resolve host; false")
    assert project.cached_lines == [2]
    with pytest.raises(InvalidRequest, match=r"(?s)exit code 127.*absent"):
        project.build(dockerfile % '["absent"]')
    with pytest.raises(InvalidRequest, match=r"line 3: .*step_timeout"):
        project.build(dockerfile % "sleep 600", step_timeout=0.1)
    with pytest.raises(InvalidRequest, match=r"line 3: .*ghost"):
        project.build("FROM BASE\nUSER ghost\nRUN true")


async def silent_build(client, project):
    """A build that has reached a step that prints no more, and that step's sandbox."""
    project.write("Dockerfile", project.text_of("FROM BASE\nRUN echo begun; sleep 600"))
    build = asyncio.create_task(
        client.images.build(project.folder, project.name, on_progress=project.reports.append)
    )
    await eventually(lambda: "begun" in project.output or build.done(), "the step to begin")
    (sandbox,) = await client.list(labels={"dsec.build": project.name})
    return build, sandbox


async def test_a_client_that_hangs_up_ends_its_build(client, project):
    build, _ = await silent_build(client, project)
    build.cancel()

    async def is_over():
        return not await client.list()

    await eventually(is_over, "the build's sandbox to end")


async def test_a_lost_sandbox_is_no_failed_step(client, project):
    build, sandbox = await silent_build(client, project)
    await sandbox.stop()
    with pytest.raises(DSecError, match="line 2") as failure:
        await build
    assert not isinstance(failure.value, InvalidRequest)


async def test_equal_builds_can_run_at_once(client, project):
    steps = "".join(f"RUN echo {project.name} >> /log\n" for _ in range(3))
    project.write("Dockerfile", project.text_of(f"FROM BASE\n{steps}"))
    await asyncio.gather(*(client.images.build(project.folder, project.name) for _ in range(3)))
    assert project.inside("cat /log") == [project.name] * 3

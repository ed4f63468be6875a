"""Builds and the store: bases from a registry, and gc of the cache."""

import contextlib

import pytest

from libdsec import NotFound
from support.builds import Project
from support.server import IMAGES, SMALL

pytest_plugins = ["support.registry_fixtures"]


def test_from_imports_a_registrys_image_and_keeps_its_settings(pulling_server, registry, tmp_path):
    tar = (IMAGES / f"{SMALL}.tar").read_bytes()
    settings = {"Env": ["A=base"], "WorkingDir": "/not/made", "Cmd": ["base"]}
    registry.shelf.add_image("build/base:1", [tar], encode=bytes, **settings)
    with pulling_server.sync_client() as client:
        project = Project(client, tmp_path / "context", f"{registry.host}/build/base:1")
        with contextlib.closing(project):
            image = project.build("FROM BASE\nENV B=$A\nRUN echo $B $(pwd)")
            assert project.output == "base /not/made\n"
            assert list(image.config.cmd) == ["base"]
            with pytest.raises(NotFound, match=r"line 1: .*build/absent"):
                project.build(f"FROM {registry.host}/build/absent")
            assert client.list() == []


def test_gc_drops_old_steps_and_nothing_of_a_built_image(make_server, tmp_path):
    server = make_server()
    with server.sync_client() as client:
        project = Project(client, tmp_path / "context", server.image("small"))
        project.build("FROM BASE AS tools\nRUN echo a > /a\nFROM BASE\nCOPY --from=tools /a /b")
        client.images.gc()
        project.build()
        assert project.cached_lines == [2, 4]

        assert client.images.gc(build_cache_age=0).layers_removed == 1
        assert project.inside("cat /b") == ["a"]
        project.build()
        assert project.cached_lines == []

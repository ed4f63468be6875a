"""Fixtures for modules that pull. They name this one in `pytest_plugins`."""

import os

import pytest

from support.image_archives import file, tar_of
from support.registry import Registry, Shelf, puller
from support.registry_proxy import Proxy


@pytest.fixture(scope="session")
def shelf(tmp_path_factory):
    return Shelf(tmp_path_factory.mktemp("shelf"))


@pytest.fixture(scope="session")
def registry(shelf):
    """Open to all."""
    with Registry(shelf) as started:
        yield started


@pytest.fixture
def proxy(registry):
    """On a new port, so that the server has no opinion of it yet."""
    with Proxy(registry) as started:
        yield started


@pytest.fixture(scope="session")
def docker_folder(tmp_path_factory):
    """Where `pulling_server` looks for config.json, certs.d and credential helpers."""
    return tmp_path_factory.mktemp("docker")


@pytest.fixture(scope="session")
def pulling_server(docker_folder):
    with puller(docker_folder, concurrent_imports=4) as started:
        yield started


@pytest.fixture
def images(pulling_server):
    with pulling_server.sync_client() as client:
        yield client.images


@pytest.fixture
def new_layer():
    """Makes a tar that no store has, and that does not compress."""
    return lambda size=100: tar_of([file("noise", os.urandom(size))])

"""Fixtures for stores. conftest.py imports them, so that one SeaweedFS serves the whole run."""

import contextlib
import functools

import pytest

from support.flaky_link import FlakyLink
from support.quirky_fs import QuirkyFS
from support.seaweedfs import SeaweedFS


@functools.cache
def launched_seaweedfs(config):
    server = SeaweedFS()
    config.add_cleanup(server.close)
    server.launch()
    return server


@pytest.fixture(scope="session", autouse=True)
def early_s3(request):
    """Lets SeaweedFS warm up while earlier tests run."""
    if any("s3" in item.fixturenames for item in request.session.items):
        launched_seaweedfs(request.config)


@pytest.fixture(scope="session")
def s3(request):
    """As in `make_server(store=s3.location(), launcher=s3.launcher())`."""
    return launched_seaweedfs(request.config).start()


@pytest.fixture
def s3_link(s3):
    """A link that can fail: `s3.location(port=s3_link.port)`. Name it before `make_server`."""
    with contextlib.closing(FlakyLink(s3.port)) as link:
        yield link


@pytest.fixture
def quirky_fs():
    """The test fails if it uses what 3FS lacks. Name it before `make_server`."""
    with contextlib.closing(QuirkyFS()) as mounted:
        yield mounted
        assert mounted.violations == []

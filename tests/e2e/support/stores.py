"""Fixtures for stores. conftest.py imports them, so that one SeaweedFS serves the whole run."""

import contextlib

import pytest

from support.flaky_link import FlakyLink
from support.quirky_fs import QuirkyFS
from support.seaweedfs import SeaweedFS


@pytest.fixture(scope="session")
def s3():
    """As in `make_server(store=s3.location(), launcher=s3.launcher())`."""
    with contextlib.closing(SeaweedFS()) as server:
        yield server.start()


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

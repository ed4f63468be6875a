"""Fixtures around a real server. Every test that uses it ends with a check for leaks."""

import contextlib
import os

import pytest

from support.behind_api import NodeBehindApi
from support.cold_node import cold_nodes, node, origin  # noqa: F401
from support.mock_server import MockServer
from support.server import Server
from support.stores import early_s3, quirky_fs, s3, s3_link  # noqa: F401


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """With DSEC_TEST_SHARE=1/2, runs the second of every two tests."""
    index, count = map(int, os.environ.get("DSEC_TEST_SHARE", "0/1").split("/"))
    items[:] = items[index::count]


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Shared by the whole run. A test that restarts or configures one uses `make_server`."""
    kind = NodeBehindApi if os.environ.get("DSEC_TEST_CLUSTER") == "1" else Server
    shared = kind(
        network={"endpoints": {"model": {"within": ["127.0.0.1/32:9"]}}},
        docker={"socket": str(tmp_path_factory.mktemp("door") / "docker.sock")},
    )
    try:
        yield shared.start()
    finally:
        shared.close()


@pytest.fixture(autouse=True)
def leak_check(request):
    """Set up first, so that it runs after other fixtures have closed their connections."""
    if "server" not in request.fixturenames:
        yield
        return
    shared = request.getfixturevalue("server")
    logged = len(shared.log)
    yield
    print(shared.log[logged:][-8000:], end="")
    if not shared.running:
        status = shared.process.returncode
        shared.start().stop_sandboxes()
        pytest.fail(f"the server exited with {status} during the test")
    shared.stop_sandboxes()
    shared.assert_no_leaks()


@pytest.fixture
def make_server():
    """Starts further servers, as in `make_server(max_sandboxes=2)`, and takes them down.

    `down` would hide a leak, so the check for those comes first.
    """

    def finish(made):
        print(made.log[-8000:], made.layer_server_log[-4000:], sep="", end="")
        with contextlib.closing(made):
            if made.running and not made.config["prepared_sandboxes"]:
                made.stop_sandboxes()
                made.assert_no_leaks()

    with contextlib.ExitStack() as stack:

        def make(**options):
            made = Server(**options)
            stack.callback(finish, made)
            return made.start()

        yield make


@pytest.fixture(scope="session")
def small(server):
    """The name of an image with busybox alone (Debian, for the sanitizer build)."""
    return server.image("small")


@pytest.fixture(scope="session")
def busybox(server):
    """Always busybox, so a test that uses it is marked `foreign_libc`."""
    return server.image("busybox")


@pytest.fixture(scope="session")
def debian(server):
    """The name of an image with bash, Python and git."""
    return server.image("debian")


@pytest.fixture(scope="session")
def tools(server):
    """The name of an image with those and pip, sudo, tmux, gdb and more."""
    return server.image("tools")


@pytest.fixture
async def client(server):
    async with server.client() as opened:
        yield opened


@pytest.fixture
def call(client, debian):
    """Runs Python, or as the keywords say, through FnCall, and gives the result of the run."""

    async def run(code=None, **fields):
        return (await client.run_fncall(code=code, **fields)).run

    return run


@pytest.fixture
def sync_client(server):
    with server.sync_client() as opened:
        yield opened


@pytest.fixture
def cli(server):
    """Runs `dsec`, as in `cli("ps", "--json").stdout`. A failure fails unless `check=False`."""
    return server.cli


@pytest.fixture
async def sandbox(client, small):
    return await client.run_container(small)


@pytest.fixture
async def debian_sandbox(client, debian):
    return await client.run_container(debian)


@pytest.fixture(params=["debian", pytest.param("busybox", marks=pytest.mark.foreign_libc)])
async def either_shell(request, server, client):
    """A sandbox whose shell is bash, and then one whose shell is busybox's."""
    return await client.run_container(server.image(request.param))


@pytest.fixture
def mock():
    with contextlib.closing(MockServer()) as made:
        yield made

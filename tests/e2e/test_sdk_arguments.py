"""Bad arguments get a quick error that names them."""

import pytest

from libdsec import (
    DSecClient,
    DSecContainerRunArgs,
    DSecWarning,
    InvalidRequest,
    NotFound,
    PermissionDenied,
)


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"memory_mb": 64}, "did you mean memory_limit_mb"),
        ({"memory_limit_mb": "64"}, "memory_limit_mb"),
        ({"memory_limit_mb": True}, "memory_limit_mb"),
        ({"memory_limit_mb": -1}, "memory_limit_mb"),
        ({"cpu_cores_limit": float("nan")}, "cpu_cores_limit"),
        ({"toolkits": "one"}, "toolkits"),
        ({"entrypoint": "serve"}, "entrypoint"),
        ({"env": {"A": 1}}, "env"),
        ({"env": {"A": b"x"}}, "env.A"),
        ({"qos": "fast"}, "qos"),
        ({"workdir": "relative"}, "workdir"),
        ({"init_user": "nosuchuser"}, "nosuchuser"),
        ({"timeout": "soon"}, "timeout"),
    ],
)
async def test_a_bad_create_makes_nothing(client, small, fields, named):
    with pytest.raises(InvalidRequest, match=named) as caught:
        await client.run_container(small, **fields)
    assert (caught.value.cause, caught.value.retryable) == ("caller", False)
    assert await client.list() == []


def test_run_args_are_checked_as_they_are_made():
    with pytest.raises(TypeError, match="memory"):
        DSecContainerRunArgs(container_image="base", memory=1)
    with pytest.raises(InvalidRequest, match="pids_limit"):
        DSecContainerRunArgs(container_image="base", pids_limit=1.5)


async def test_bad_commands(sandbox):
    for call, named in [
        (sandbox.exec("ls -l"), "argv"),
        (sandbox.exec([]), "argv"),
        (sandbox.exec(["echo", 1]), "argv"),
        (sandbox.exec(["echo", "a\0b"]), "NUL"),
        (sandbox.exec(["true"], timeout=-1), "timeout"),
        (sandbox.exec(["cat"], stdin=3), "stdin"),
        (sandbox.run_shell(["ls"]), "command"),
        (sandbox.write_file("/x", 3), "data"),
        (sandbox.read_file(""), "path"),
    ]:
        with pytest.raises(InvalidRequest, match=named):
            await call


async def test_a_missing_image_or_sandbox(client):
    with pytest.raises(NotFound, match="nosuchimage"):
        await client.run_container("nosuchimage")
    with pytest.raises(NotFound):
        await client.attach("0123/../x y")


async def test_a_wrong_token(server):
    with pytest.raises(PermissionDenied):
        await DSecClient(server.url, "wrong").open()


@pytest.mark.parametrize("url", ["localhost:7480", "ftp://x", "http://x:y", "http://x/v1", "unix:"])
def test_a_bad_url(url):
    with pytest.raises(InvalidRequest, match="URL"):
        DSecClient(url, "token")


async def test_keywords_override_args_and_the_server_fills_in_the_rest(client, small):
    args = DSecContainerRunArgs(small, memory_limit_mb=100, pids_limit=50)
    spec = (await (await client.run_container(args, memory_limit_mb=200)).info()).spec
    assert (spec["memory_limit_mb"], spec["pids_limit"], args.memory_limit_mb) == (200, 50, 100)
    assert spec["disk_limit_mb"] > 0 and spec["ttl_running_stop"] > 0


async def test_an_unknown_service_warns_at_the_callers_line(client, small):
    with pytest.warns(DSecWarning, match="'pipy', which is not a service") as caught:
        await client.run_container(small, network_rules={"pipy": False})
    assert caught[0].filename == __file__

"""E2B's API, through its real SDKs. What they assert is in e2b_clients."""

import contextlib
import json
import os
import signal
import socket
import struct
import subprocess
import urllib.error
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from libdsec import Quota
from support.api_server import ApiServer
from support.cluster import Node
from support.e2b_door import (
    CLIENTS,
    EXAMPLES,
    LISTEN,
    PythonSdk,
    checks_in,
    make_base,
    run_node,
    variables_for,
)
from support.etcd import lone_etcd
from support.ports import lasting_address
from support.server import BINARY, SMALL, Server
from support.tools import run_tool
from support.waiting import PATIENCE, wait_until

CHECKS = [
    each for module in ("lives", "processes", "files", "templates") for each in checks_in(module)
]
OFFLINE = {"allow_internet_access": False}


@pytest.fixture(scope="session")
def sdk():
    with contextlib.closing(PythonSdk()) as started:
        yield started


@pytest.fixture(scope="session")
def shared_door():
    with socket.create_server(("127.0.0.1", 0)) as model:
        endpoints = {"model": {"address": f"127.0.0.1:{model.getsockname()[1]}"}}
        defaults = {"disk_limit_mb": 64, "network": {"services": {"model": {}}}}
        made = Server(network={"endpoints": endpoints}, e2b=LISTEN | {"defaults": defaults})
        with contextlib.closing(made):
            make_base(made.start())
            yield made


@pytest.fixture
def door(shared_door):
    yield shared_door
    print(shared_door.log[-4000:])
    shared_door.stop_sandboxes()
    shared_door.assert_no_leaks()


def fetch(url, body=None, headers=None, method=None):
    request = urllib.request.Request(url, body, headers or {}, method=method)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        reply = opener.open(request, timeout=PATIENCE)
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        return reply.status, reply.read()


@pytest.mark.parametrize("check", CHECKS)
def test_python(sdk, door, check):
    sdk.call(variables_for(door), check)


# An upload is unpacked in an image that has no files.
@pytest.mark.foreign_libc
def test_a_template_with_every_kind_of_step(sdk, door):
    sdk.call(variables_for(door), "templates.build_with_every_kind_of_step")


@pytest.mark.foreign_libc
def test_javascript(door, tmp_path):
    assert run_node(CLIENTS / "checks.mjs", tmp_path, variables_for(door)).stdout == "all passed\n"


def test_the_examples(door, tmp_path):
    env = variables_for(door)
    assert run_tool("e2b", "python", EXAMPLES / "hello.py", env=env).stdout == "42\n"
    assert run_node(EXAMPLES / "hello.mjs", tmp_path, env).stdout == "42\n"


def test_steps_are_recorded(sdk, door):
    sandbox_id, _, _ = sdk.call(variables_for(door), "steps.create", {})
    with door.sync_client() as client:
        write, spawn, wait = client.attach(sandbox_id).trajectory()
    assert (write.kind, write.path, write.content) == ("write_file", "/tmp/note", b"written")
    assert spawn.record["command"]["argv"] == ["/bin/sh", "-c", "cat /tmp/note"]
    assert (wait.result.exit_code, wait.result.stdout) == (0, "written")


def test_a_key_has_its_projects_rights_and_quota(sdk, door):
    project = uuid.uuid4().hex

    def call(token, function, *arguments):
        return sdk.call(variables_for(door, token.secret), f"steps.{function}", *arguments)

    with door.sync_client() as operator:
        operator.access.set_project(project, quota=Quota(sandboxes=1))
    with door.sync_client() as operator, door.sync_client(project=project) as within:
        operator.access.set_principal(f"{project}:runner", rights=["run"])
        operator.access.set_principal(f"{project}:viewer", rights=[])
        runner, viewer = (
            operator.access.issue_token(f"{project}:{n}") for n in ("runner", "viewer")
        )

        assert "dsec image build" in call(runner, "refusal_of_create", OFFLINE)
        within.images.tag("e2b-base", "e2b-base", source_project="default")
        assert "'network'" in call(runner, "refusal_of_create", {})
        assert "'run'" in call(viewer, "refusal_of_create", OFFLINE)
        sandbox_id, headers, signed_url = call(runner, "create", OFFLINE)
        assert "RateLimitException" in call(runner, "refusal_of_create", OFFLINE)
        call(runner, "only_run", sandbox_id)
        call(viewer, "only_look_at", sandbox_id)
        sdk.call(variables_for(door), "steps.see_nothing_of", sandbox_id)

        url = variables_for(door)["E2B_API_URL"]
        other_id, _, _ = sdk.call(variables_for(door), "steps.create", {})
        token = headers["X-Access-Token"]
        assert fetch(f"{url}/health", headers=headers | {"E2b-Sandbox-Id": other_id})[0] == 401
        assert fetch(f"{url}/v2/sandboxes", headers={"X-API-Key": token})[0] == 401
        label = within.attach(sandbox_id).info().spec["labels"]["dsec.e2b.owner"]
        assert fetch(f"{url}/health", headers=headers | {"X-Access-Token": label})[0] == 401

        def statuses():
            return fetch(f"{url}/health", headers=headers)[0], fetch(signed_url)[0]

        assert statuses() == (204, 200)
        operator.access.revoke_token(runner.id)
        assert statuses() == (401, 401)
        assert "AuthenticationException" in call(runner, "refusal_of_create", OFFLINE)


def test_a_workers_token_is_refused(sdk, door, tmp_path):
    (tmp_path / "worker.py").write_text(
        "import os, time, libdsec.sync\n"
        "libdsec.sync.Worker().finish(os.environ['DSEC_TOKEN'])\n"
        "time.sleep(900)"
    )
    with door.sync_client() as client:
        worker = client.job("e2b").submit("debian", tmp_path / "worker.py")
        token = wait_until(lambda: worker.annotations().get("result"), "the worker's token")
    refusal = sdk.call(variables_for(door, token), "steps.refusal_of_create", {})
    assert "403: a worker's token" in refusal


def test_no_rule_lets_a_sandbox_reach_the_listener(make_server):
    address = lasting_address()
    server = make_server(
        e2b={"listen": [address]}, network={"endpoints": {"door": {"address": address}}}
    )
    with server.sync_client() as client:
        sandbox = client.run_container(server.image("small"), network_rules={"door": True})
        # Whichever of the two the image has.
        sandbox.run_shell("wget door.dsec.internal || cat </dev/tcp/door.dsec.internal/80")
        assert [event.kind for event in sandbox.events()] == ["connection_denied"]


def test_a_kill_by_the_host_is_a_platform_fault_and_no_exit_code(sdk, door):
    env = variables_for(door)
    sandbox_id, _, _ = sdk.call(env, "steps.create", {})
    with door.sync_client() as client, ThreadPoolExecutor() as pool:
        sandbox = client.attach(sandbox_id)
        loss = pool.submit(sdk.call, env, "steps.lose_a_command", sandbox_id)
        wait_until(lambda: any(each.running for each in sandbox.processes()), "the command")
        guest = min(door.footprint.guests())
        os.kill(guest, signal.SIGKILL)
        assert "platform fault: " in loss.result()
        wait_until(lambda: sandbox.info().end_reason, "the sandbox to end")
    url, key = f"{env['E2B_API_URL']}/sandboxes/{sandbox_id}", {"X-API-Key": env["E2B_API_KEY"]}
    status, reply = fetch(f"{url}/timeout", b'{"timeout": 60}', key)
    assert (status, b"platform fault: " in reply) == (500, True)
    assert fetch(url, None, key, "DELETE")[0] == 404


def test_bad_requests_are_refused(sdk, door):
    env = variables_for(door)
    url, key = env["E2B_API_URL"], {"X-API-Key": env["E2B_API_KEY"]}
    sandbox_id, inside, _ = sdk.call(env, "steps.create", {})
    form = inside | {"Content-Type": "multipart/form-data; boundary=b"}
    part = b'--b\r\nContent-Disposition: form-data; filename="/tmp/note"\r\n\r\nhalf'
    unary = inside | {"Content-Type": "application/json"}
    for path, body, headers, status in [
        ("/v2/sandboxes", b"{}", {}, 401),
        ("/v2/sandboxes", b"{", key, 400),
        ("/v2/sandboxes", b'{"timeout": "soon"}', key, 400),
        ("/v2/sandboxes?limit=0", None, key, 400),
        ("/v2/sandboxes?startedAfter=today", None, key, 400),
        ("/volumes", None, key, 400),
        ("/sandboxes/..%2Fimages", None, key, 404),
        (f"/sandboxes/{sandbox_id}/fork", b'{"count": 0}', key, 400),
        ("/templates/a/files/..", None, key, 400),
        ("/templates/a/builds/b/status", None, key, 404),
        ("/health", None, inside | {"E2b-Sandbox-Port": "99999"}, 400),
        ("/files", part, form, 400),
        ("/files", b"--b--", form, 400),
        ("/files?path=/tmp/note", b"plain", inside | {"Content-Encoding": "gzip"}, 400),
        ("/files?path=a%00b", None, inside, 400),
        ("/filesystem.Filesystem/Stat", b'{"path": 1}', unary, 400),
        ("/filesystem.Filesystem/Stat", b"", inside | {"Content-Type": "application/proto"}, 400),
        ("/process.Process/Start", b"{}", unary, 400),
        ("/filesystem.Filesystem/RemoveWatcher", b'{"watcherId": "main"}', unary, 404),
    ]:
        got, reply = fetch(url + path, body, headers)
        assert (got, bool(json.loads(reply)["message"])) == (status, True), (path, reply)
    assert fetch(f"{url}/uploads/ab/9999999999/00", b"tar", method="PUT")[0] == 401
    stream = inside | {"Content-Type": "application/connect+json"}
    for body in (
        b"",
        b"\0\0",
        b"\1\0\0\0\2{}",
        b"\0" + struct.pack(">I", 2**32 - 1),
        b"\0\0\0\0\1{",
    ):
        _, reply = fetch(f"{url}/process.Process/Start", body, stream)
        assert (reply[0], json.loads(reply[5:])["error"]["code"]) == (2, "invalid_argument")
    assert fetch(f"{url}/files?path=/tmp/note", headers=inside) == (200, b"written")


def test_the_operators_settings_and_a_restart(sdk, make_server):
    settings = {"image_key": "task/image", "domain": "boxes.test", "public_ports": False}
    server = make_server(e2b=settings, arguments=["--e2b-listen", lasting_address()])
    env, image = variables_for(server), server.image("small")
    assert "e2b-base" in sdk.call(env, "steps.refusal_of_create", {"metadata": {"image": image}})
    sandbox_id, headers, signed_url = sdk.call(
        env, "steps.create", {"metadata": {"task/image": image}}
    )
    server.restart()
    url = env["E2B_API_URL"]
    assert (fetch(signed_url), fetch(f"{url}/health", headers=headers)[0]) == (
        (200, b"written"),
        204,
    )
    _, described = fetch(f"{url}/sandboxes/{sandbox_id}", headers={"X-API-Key": server.token})
    assert json.loads(described)["domain"] == "boxes.test"
    assert fetch(url, headers={"Host": f"80-{sandbox_id}.boxes.test"})[0] == 403


def test_beyond_loopback_it_needs_tls(sdk, make_server, tmp_path):
    with pytest.raises(AssertionError, match="(?s)exited with.*in the clear"):
        make_server(e2b={"listen": ["192.0.2.1:3000"]})
    subprocess.run([BINARY, "certs", tmp_path], capture_output=True, check=True)
    server = make_server(tls_dir=str(tmp_path / "api"), e2b=LISTEN | {"base_image": SMALL})
    server.image("small")
    env = variables_for(server) | {"SSL_CERT_FILE": str(tmp_path / "ca.crt")}
    assert sdk.call(env, "steps.create", {})[2].startswith("https://")


def test_through_the_api_server_of_a_cluster(sdk):
    with contextlib.ExitStack() as stack:
        etcd = stack.enter_context(contextlib.closing(lone_etcd()))
        cluster = {"etcd": [etcd.url], "name": uuid.uuid4().hex}
        node = Node(lasting_address(), ["--role", "node"], cluster=cluster, e2b=LISTEN)
        store = str(node.state_dir / "store")
        api = ApiServer(listen=[lasting_address()], store=store, cluster=cluster, e2b=LISTEN)
        stack.enter_context(contextlib.closing(api)).start()
        stack.enter_context(contextlib.closing(node))
        with pytest.raises(AssertionError, match="(?s)exited with.*API server"):
            node.start()
        del node.config["e2b"]
        node.start().url = api.url
        with node.sync_client() as client:
            wait_until(lambda: client.status().capacity, "the node to join")
            client.images.tag(node.image("small"), "e2b-base")
            made = sdk.call(variables_for(api), "steps.tour")
            assert {each.id for each in client.list()} == set(made)


@pytest.mark.microvm
def test_on_microvms(sdk, make_server):
    defaults = {"backend": "microvm", "memory_limit_mb": 256, "cpu_cores_limit": 1}
    server = make_server(e2b=LISTEN | {"base_image": "busybox", "defaults": defaults})
    server.image("busybox")
    made = sdk.call(variables_for(server), "steps.tour")
    with server.sync_client() as client:
        assert [client.attach(each).info().backend for each in made] == ["microvm"] * 2

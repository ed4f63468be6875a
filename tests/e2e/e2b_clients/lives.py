"""The control plane."""

from datetime import datetime, timedelta, timezone

from aids import at_host, raises, same, until
from e2b import (
    InvalidArgumentException,
    Sandbox,
    SandboxException,
    SandboxNotFoundException,
    SandboxNotRunningException,
    SandboxQuery,
    SandboxState,
)

ECHO_HEADERS = """
from http.server import *
class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{self.path}\\n{self.headers}".encode())
HTTPServer(("127.0.0.1", 8000), Echo).serve_forever()
"""


def seconds_left(sandbox):
    return (sandbox.get_info().end_at - datetime.now(timezone.utc)).total_seconds()


def listed(limit=None, order=None, **query):
    pages, ids = Sandbox.list(SandboxQuery(**query), limit=limit, order=order), []
    while pages.has_next:
        ids += [each.sandbox_id for each in pages.next_items()]
    return ids


def check_create_describe_and_kill():
    sandbox = Sandbox.create(metadata={"run": "7"}, envs={"A": "b"}, cpu_count=1, memory_mb=300)
    info = sandbox.get_info()
    same((info.template_id, info.metadata, info.state), ("base", {"run": "7"}, "running"))
    same((info.cpu_count, info.memory_mb), (1, 300))
    said = sandbox.commands.run("echo $A $USER $HOME $PWD $E2B_SANDBOX_ID").stdout
    same(said, f"b user /home/user /home/user {sandbox.sandbox_id}\n")
    (sample,) = sandbox.get_metrics()
    assert 0 <= sample.mem_used < sample.mem_total == 300 << 20 and sample.disk_total > 0
    same(sandbox.get_metrics(end=datetime.now() - timedelta(hours=1)), [])
    same([sandbox.is_running(), sandbox.kill(), sandbox.is_running()], [True, True, False])
    assert not sandbox.kill()
    with raises(SandboxNotFoundException):
        Sandbox.connect(sandbox.sandbox_id)
    with raises(SandboxNotRunningException):
        sandbox.commands.run("true")
    with raises(SandboxNotRunningException):
        sandbox.files.read("/etc/passwd")


def check_a_repeat_with_a_key_gives_the_same_sandbox():
    first, second = (Sandbox.create(idempotency_key="one-key") for _ in range(2))
    same(listed(), [first.sandbox_id])
    same(second.commands.run("echo works").stdout, "works\n")


def check_listing():
    odd = {"a key&%": "a/b=c+d%20é"}
    made = [Sandbox.create(metadata=each) for each in ({}, odd, odd)]
    ids = [each.sandbox_id for each in made]
    made[1].pause()
    same(listed(limit=1), ids[::-1])
    same(listed(limit=2, order="asc"), ids)
    same(listed(metadata=odd), [ids[2], ids[1]])
    same(listed(state=[SandboxState.PAUSED]), [ids[1]])
    same(listed(started_after=made[2].get_info().started_at), [ids[2]])
    same([len(listed(template=name)) for name in ("base", "other")], [3, 0])


def check_timeouts():
    sandbox = Sandbox.create(timeout=1000)
    assert 800 < seconds_left(sandbox) <= 1000
    Sandbox.connect(sandbox.sandbox_id, timeout=10)
    assert seconds_left(sandbox) > 800
    Sandbox.connect(sandbox.sandbox_id, timeout=5000)
    assert seconds_left(sandbox) > 4800
    sandbox.set_timeout(0)
    until(lambda: not sandbox.is_running())
    same(listed(), [])


def check_pause_keeps_processes():
    sandbox = Sandbox.create()
    cat = sandbox.commands.run("exec cat", background=True, stdin=True, timeout=0)
    same([sandbox.pause(), sandbox.pause(), sandbox.is_running()], [True, False, False])
    with raises(SandboxNotRunningException, "paused"):
        sandbox.files.list("/")
    same(sandbox.get_info().state, "paused")
    again = Sandbox.connect(sandbox.sandbox_id)
    same([each.pid for each in again.commands.list()], [cat.pid])
    cat.send_stdin("and their streams")
    cat.close_stdin()
    same(cat.wait().stdout, "and their streams")


def check_a_timeout_can_pause_and_a_call_resume():
    sandbox = Sandbox.create(lifecycle={"on_timeout": "pause", "auto_resume": True})
    sandbox.files.write("kept", "yes")
    sandbox.set_timeout(0)
    until(lambda: sandbox.get_info().state == "paused")
    same(sandbox.files.read("kept"), "yes")
    same(sandbox.get_info().state, "running")


def check_forks_and_snapshots():
    parent = Sandbox.create(envs={"A": "b"}, memory_mb=300)
    parent.files.write("state", "before")
    forks = parent.fork(count=2, timeout=2000)
    named, plain = parent.create_snapshot("saved"), parent.create_snapshot()
    parent.files.write("state", "after")
    assert seconds_left(forks[1]) > 1800
    for copy in (*forks, Sandbox.create("saved"), Sandbox.create(plain.snapshot_id)):
        same(copy.commands.run("cat state; echo $A").stdout, "beforeb\n")
        same(copy.get_info().memory_mb, 300)
    pages = parent.list_snapshots(limit=1)
    same([*pages.next_items(), *pages.next_items(), pages.has_next], [named, plain, False])
    same(forks[0].list_snapshots().next_items(), [])
    ids = (named.snapshot_id, plain.snapshot_id, plain.snapshot_id)
    same([Sandbox.delete_snapshot(each) for each in ids], [True, True, False])
    with raises(SandboxException, "404.*saved"):
        Sandbox.create("saved")


def check_an_image_named_in_metadata_as_slime_does():
    sandbox = Sandbox.create(timeout=3600, metadata={"image": "debian"})
    same(sandbox.commands.run("id -un; id user 2>&- || echo none").stdout, "root\nnone\n")
    with raises(SandboxException, "404.*absent"):
        Sandbox.create(metadata={"image": "absent"})


def check_port_hosts():
    public, private = (
        Sandbox.create(network={"allow_public_traffic": is_public}) for is_public in (True, False)
    )
    token = {"e2b-traffic-access-token": private.traffic_access_token}
    assert "port is not open" in at_host(public, 8000).json()["message"]
    for each in (public, private):
        each.files.write("echo.py", ECHO_HEADERS)
        each.commands.run("python3 echo.py", background=True, timeout=0).disconnect()
    until(lambda: at_host(public, 8000).is_success and at_host(private, 8000, **token).is_success)
    assert public.get_host(8000).startswith(f"8000-{public.sandbox_id}.localhost:")

    key = private.connection_config.api_key
    seen = at_host(
        private, 8000, "/a?b=c", Mine="kept", Authorization=f"Bearer {key}", **token
    ).text
    assert seen.startswith("/a?b=c\n") and "kept" in seen
    assert key not in seen and private.traffic_access_token not in seen
    same(at_host(private, 8000).status_code, 403)
    for wrong in (public.traffic_access_token, private._envd_access_token):
        same(at_host(private, 8000, **{"e2b-traffic-access-token": wrong}).status_code, 401)
    envd = {"X-Access-Token": public._envd_access_token}
    same([at_host(public, 49983, "/health", **each).status_code for each in (envd, {})], [204, 401])
    public.kill()
    same(at_host(public, 8000).status_code, 502)


def check_network_updates():
    def reaches_model(sandbox):
        probe = "(: </dev/tcp/model.dsec.internal/80) 2>&- && echo yes || echo no"
        return sandbox.commands.run(probe).stdout == "yes\n"

    assert not reaches_model(Sandbox.create(allow_internet_access=False))
    sandbox = Sandbox.create()
    assert reaches_model(sandbox)
    rules = {"allow_out": ["*.docs.test", "192.0.2.0/24"], "deny_out": ["0.0.0.0/0"]}
    sandbox.update_network(rules)
    assert not reaches_model(sandbox)
    same({name: sandbox.get_info().network[name] for name in rules}, rules)
    sandbox.update_network({})
    assert reaches_model(sandbox)


def check_what_cannot_be_honoured_is_refused_by_name():
    for options, name in [
        ({"mcp": {"duckduckgo": {}}}, "mcp"),
        ({"volume_mounts": {"/data": "mine"}}, "volumeMounts"),
        ({"iam": {"tokens": {"a": {"audience": "b", "token_type": "c"}}}}, "iam"),
        ({"network": {"egress_proxy": {"address": "proxy.test:1"}}}, "egressProxy"),
        ({"network": {"rules": {"docs.test": []}}}, "rules"),
        ({"network": {"deny_out": ["192.0.2.1"]}}, "denyOut"),
        ({"lifecycle": {"paused_retention": 60}}, "pausedRetentionSeconds"),
        ({"lifecycle": {"on_timeout": {"action": "pause", "mode": "filesystem"}}}, "file system"),
    ]:
        with raises(SandboxException, f"400: DSec does not support.*{name}"):
            Sandbox.create(**options)
    for options in ({"timeout": -1}, {"memory_mb": -1}, {"metadata": {"dsec.e2b.public": "true"}}):
        with raises(SandboxException, "400"):
            Sandbox.create(**options)
    same(listed(), [])
    sandbox = Sandbox.create()
    for call, name in [
        (lambda: sandbox.pause(mode="filesystem"), "file system"),
        (lambda: sandbox.connect(on_resume="reboot"), "reboot"),
        (lambda: sandbox.create_snapshot(mode="full"), "memory"),
        (lambda: sandbox.set_paused_retention(60), "paused-retention"),
    ]:
        with raises(SandboxException, f"DSec does not support.*{name}"):
            call()
    with raises(InvalidArgumentException, "metadata"):
        sandbox.files.write("a", "b", metadata={"c": "d"})

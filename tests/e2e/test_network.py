"""What each kind of rule lets through, and what the rest looks like from inside."""

# ruff: noqa: F401, F811

import contextlib
import hashlib
import json

import pytest

from libdsec import InvalidRequest, NetworkRules, NotFound, PermissionDenied, ServiceRule
from support.internet import (
    BIG,
    GPU_1,
    GPU_2,
    OPENED,
    OTHER,
    PRIVATE,
    WEB,
    Chat,
    internet,
    noted,
    online,
    online_server,
    probe,
    sh,
)
from support.limits.rig import gateway_capped
from support.mock_hosts import Site, Web
from support.mock_packages import tar_gz
from support.namespaces import Namespace
from support.raw_api import RawApi


@pytest.mark.core
def test_it_refuses_and_then_carries_on_this_kernel(make_server):
    site = Site()
    site.pages["*", "/"] = b"a page"
    with contextlib.closing(Namespace()) as host:
        web = host.call(lambda: Web(("127.0.0.1", 80), site).start())
        network = {"proxy": "", "endpoints": {"web": {"address": "127.0.0.1:80"}}}
        server = make_server(listen="unix", launcher=host.launcher, network=network)
        script = f"""
            get("web.dsec.internal")
            get("{WEB}")
            ping = socket.socket(socket.AF_INET, socket.SOCK_DGRAM, socket.IPPROTO_ICMP)
            print(outcome(ping.connect, ("{WEB}", 0)))
        """
        with contextlib.closing(web), server.sync_client() as client:
            sandbox = client.run_container(server.image("debian"))
            assert probe(sandbox, script) == ["no name", "ECONNREFUSED", "ENETUNREACH"]
            assert [(event.kind, event.subject) for event in sandbox.events()] == [
                ("lookup_denied", "web.dsec.internal"),
                ("connection_denied", f"{WEB}:80"),
            ]
            sandbox.set_network({"web": True})
            assert probe(sandbox, 'get("web.dsec.internal")') == ["a page"]


@pytest.mark.core
async def test_the_sandboxes_own_servers_are_its_own(debian_sandbox):
    script = """import socket
for kind, port in (socket.SOCK_STREAM, 80), (socket.SOCK_STREAM, 53), (socket.SOCK_DGRAM, 53):
    server = socket.socket(type=kind)
    server.bind(("", port))
    if kind == socket.SOCK_STREAM:
        server.listen()
    for host in "127.0.0.1", "127.0.0.9", "198.18.0.1":
        client = socket.socket(type=kind)
        client.connect((host, port))
        client.send(b"x")
        near = server.accept()[0] if kind == socket.SOCK_STREAM else server
        print(near.recv(1).decode(), end="")
"""
    assert (await debian_sandbox.exec(["python3", "-c", script], check=True)).stdout == "x" * 9
    assert await debian_sandbox.events() == []


def test_with_no_rules_everything_fails_at_once(online, internet):
    sandbox = online.sandbox()
    assert probe(
        sandbox,
        f"""
        own = socket.create_server(("", 80))
        get("docs.test")
        print(outcome(dial, "{WEB}", 80))
        udp = socket.socket(type=socket.SOCK_DGRAM)
        udp.connect(("{WEB}", 123))
        udp.send(b"x")
        print(outcome(udp.recv, 1))
        print(socket.getfqdn(), socket.getfqdn("198.18.0.1"))
        """,
    ) == ["no name", "ECONNREFUSED", "ECONNREFUSED", "sandbox 198.18.0.1"]
    assert [(event.kind, event.subject, event.detail) for event in sandbox.events()] == [
        ("lookup_denied", "docs.test", "no rule allows it"),
        ("connection_denied", f"{WEB}:80", "no rule allows it"),
        ("connection_denied", f"{WEB}:123", "UDP is not carried"),
    ]
    assert internet.dns.asked == internet.site.requests == []


def test_domains_wildcards_and_ports(online):
    rules = NetworkRules(domains=["Docs.Test.", "*.wild.test", "code.test:22", "gone.test"])
    sandbox = online.sandbox(rules)
    script = """
        get("docs.test"), get("DOCS.test", 443), get("a.wild.test"), get("b.a.wild.test", 443)
        get("wild.test"), get("docs.test", 8080), get("code.test"), get("gone.test")
        greeting("code.test")
        print(len(socket.getaddrinfo("docs.test", 80, type=1, flags=socket.AI_ADDRCONFIG)))
    """
    assert probe(sandbox, script) == [
        *(f"page of {name}" for name in ("docs.test", "DOCS.test", "a.wild.test", "b.a.wild.test")),
        *("no name", "reset", "reset", "no name", f"hello from {WEB}", "1"),
    ]
    assert noted(sandbox, "lookup_denied") == ["wild.test"]
    assert noted(sandbox, "connection_denied") == ["docs.test:8080", "code.test:80"]


def test_cidrs_and_the_whole_internet(online):
    script = f"""
        get("{WEB}"), greeting("{WEB}"), get("{OTHER}"), get("{OPENED}"), get("docs.test", 8080)
    """
    narrow = online.sandbox(NetworkRules(cidrs=[f"{WEB}:80-90", "10.77.0.0/24"]))
    pages = [f"page of {host}" for host in (WEB, OTHER, OPENED, "docs.test")]
    assert probe(narrow, script) == [pages[0], "reset", "reset", pages[2], "no name"]
    wide = online.sandbox(NetworkRules(internet=True))
    assert probe(wide, script) == [pages[0], f"hello from {WEB}", *pages[1:]]
    assert wide.events() == []


def test_any_resolver_address_and_tcp_work(online):
    sandbox = online.sandbox({"docs": True})
    for settings in (f"nameserver {OTHER}", "nameserver 198.18.0.2\noptions use-vc"):
        sandbox.write_file("/etc/resolv.conf", settings + "\n")
        assert probe(sandbox, 'get("docs.test"), get("code.test")') == [
            "page of docs.test",
            "no name",
        ]


def test_bytes_arrive_whole_both_ways(online):
    sandbox = online.sandbox(NetworkRules(domains=["docs.test", "docs.test:22"]))
    script = """
        import hashlib, threading
        for kind in http.client.HTTPConnection, http.client.HTTPSConnection:
            web = kind("docs.test")
            web.request("GET", "/big")
            big = web.getresponse().read()
            for body in big, iter([big[:7], big[7:]]):  # The second goes in chunks.
                web.request("POST", "/echo", body)
                print(hashlib.md5(web.getresponse().read()).hexdigest())
        echo = dial("docs.test", 22)
        threading.Thread(target=lambda: echo.sendall(big) or echo.shutdown(socket.SHUT_WR)).start()
        print(hashlib.md5(echo.makefile("rb").read().partition(b"\\n")[2]).hexdigest())

        web = dial("docs.test", 80)
        web.sendall(b"GET /socket HTTP/1.1\\r\\nHost: docs.test\\r\\n")
        web.sendall(b"Upgrade: websocket\\r\\n\\r\\n")
        print(web.recv(99)[9:12].decode(), web.sendall(b"\\x81\\0") or web.recv(9).hex())
    """
    assert probe(sandbox, script) == [*5 * [hashlib.md5(BIG).hexdigest()], "101 8100"]
    assert sandbox.events() == []


def test_set_network_cuts_only_what_it_no_longer_allows(online):
    sandbox = online.sandbox(NetworkRules(internet=True))
    kept, by_name, by_address = (Chat(sandbox, host) for host in ("docs.test", "code.test", WEB))
    sandbox.set_network(NetworkRules(domains=["docs.test:22"], services={"docs": True}))
    assert [chat.say("again") for chat in (kept, by_name, by_address)] == [
        "again",
        "reset",
        "reset",
    ]
    assert sandbox.events() == []
    assert sandbox.info().spec["network"]["domains"] == ["docs.test:22"]
    assert sh(sandbox, "echo $DOCS") == "https://docs.test"

    (fork,) = sandbox.fork(1)
    sandbox.set_network(None)
    assert kept.say("more") == "reset"
    assert sh(sandbox, "echo ${DOCS-unset}") == "unset"
    assert probe(sandbox, 'get("docs.test")') == ["no name"]
    assert probe(fork, 'get("docs.test"), get("code.test")') == ["page of docs.test", "no name"]


def test_a_job_repoints_its_own_endpoint(online):
    ours, theirs = (online.sandbox({"model": True}, job=job) for job in ("ours", "theirs"))
    old, other = Chat(ours, "model.dsec.internal"), Chat(theirs, "model.dsec.internal")
    assert old.greeting == f"hello from {GPU_1}"
    job = online.client.job("ours")
    job.set_endpoint("model", f"{GPU_2}:22")
    assert (old.say("x"), other.say("x")) == ("reset", "x")
    later = online.sandbox({"model": True}, job="ours")
    script = f'greeting("model.dsec.internal", 8000), greeting("{GPU_2}")'
    assert probe(ours, script) == probe(later, script) == [f"hello from {GPU_2}", "ECONNREFUSED"]

    for address in (f"{PRIVATE}:22", f"{GPU_2}:80"):
        with pytest.raises(PermissionDenied, match="10.77.1.0/24:22"):
            job.set_endpoint("model", address)
    with pytest.raises(InvalidRequest, match="IP:PORT"):
        job.set_endpoint("model", "docs.test:22")
    with pytest.raises(NotFound, match="has model"):
        job.set_endpoint("modle", None)
    job.set_endpoint("model", None)
    assert probe(ours, script)[0] == f"hello from {GPU_1}"


def test_the_limit_on_connections_is_each_sandboxes_own(online):
    greedy, modest = (online.sandbox(NetworkRules(internet=True)) for _ in range(2))
    script = f"""
        import os
        held = [dial("{WEB}", 22) for _ in range(32)]
        print(len([stream.recv(99) for stream in held]))
        greeting("{WEB}")
        if os.fork() == 0:
            time.sleep(60)
    """
    with gateway_capped(online, holds=24):
        assert probe(greedy, script) == ["32", "reset"]
    assert noted(greedy, "connection_limit") == [f"{WEB}:22"]
    assert probe(modest, f'greeting("{WEB}")') == [f"hello from {WEB}"]


def test_an_upstreams_failure_is_not_a_denial(online):
    sandbox = online.sandbox(NetworkRules(internet=True))
    assert probe(sandbox, 'get("broken.test"), get("docs.test", 81)') == ["try again", "reset"]
    assert set(noted(sandbox, "upstream_failed")) == {"broken.test", "docs.test:81"}
    assert set(sandbox.events().counts) == {"upstream_failed"}


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        (NetworkRules(services={"pipy": True}), "no service 'pipy'; this server has apt, .*model"),
        (NetworkRules(domains=["https://docs.test"]), "is not a domain"),
        (NetworkRules(domains=[WEB]), "an address goes in cidrs"),
        (NetworkRules(cidrs=[f"{WEB}/33"]), "is not a range"),
        (NetworkRules(cidrs=[PRIVATE]), "closed range"),
        ({"apt": ServiceRule(before="2024-01-01")}, "for pypi and npm"),
        ({"pypi": ServiceRule(before="May")}, "before must be"),
        ({"pypi": ServiceRule(deny_packages=["a>=2"])}, "not a package's name"),
    ],
)
def test_bad_rules_are_refused_and_change_nothing(online, rules, cause):
    sandbox = online.sandbox({"docs": True}, image="small")
    with pytest.raises(InvalidRequest, match=cause):
        online.sandbox(rules, image="small")
    with pytest.raises(InvalidRequest, match=cause):
        sandbox.set_network(rules)
    assert sandbox.info().spec["network_rules"] == {"docs": True}


def test_dsec_run_takes_rules(online):
    image = online.server.image("small")
    flags = f"""--allow docs --deny go --allow-domain *.wild.test --allow-cidr {WEB}:80
        --allow-internet --deny-package npm:a --deny-package npm:b --before npm:2024-05-01"""
    id = online.server.cli("run", "-d", *flags.split(), image).stdout.strip()
    plain = {"deny_packages": [], "before": None}
    assert online.client.attach(id).info().spec["network"] == {
        "services": {
            "docs": {"allow": True, **plain},
            "go": {"allow": False, **plain},
            "npm": {"allow": True, "deny_packages": ["a", "b"], "before": "2024-05-01"},
        },
        "domains": ["*.wild.test"],
        "cidrs": [f"{WEB}:80"],
        "internet": True,
    }
    refused = online.server.cli("run", "--before", "2024-05-01", image, "true", check=False)
    assert "SERVICE:DATE" in refused.stderr


def test_a_build_has_the_rules_that_it_is_given(online):
    def build(flag, **request):
        fetch = "import urllib.request as u; print(u.urlopen('http://docs.test').read())"
        dockerfile = f'FROM {online.server.image("debian")}\nRUN {flag} python3 -c "{fetch}"\n'
        line = json.dumps({"name": "fetched", **request}).encode()
        body = line + b"\n" + tar_gz({"Dockerfile": dockerfile})
        return RawApi(online.server).call("POST", "/v1/builds", body).body.decode()

    allowed = {"domains": ["docs.test"]}
    assert "page of docs.test" in build("", network=allowed)
    # None of these may take that step from the cache.
    assert "RUN has no network unless" in build("")
    assert "may not allow what it fetches" in build("", network={"domains": ["code.test"]})
    assert "Name or service not known" in build("--network=none", network=allowed)


def test_the_sdk_and_the_cli_give_a_build_its_rules(online, tmp_path):
    fetch = "import urllib.request as u; u.urlretrieve('http://docs.test', '/page')"
    dockerfile = f'FROM {online.server.image("debian")}\nRUN python3 -c "{fetch}"\n'
    (tmp_path / "Dockerfile").write_text(dockerfile)
    online.client.images.build(tmp_path, "by-sdk", network_rules={"docs": True})
    online.server.cli("image", "build", "--no-cache", "--allow", "docs", "-t", "by-cli", tmp_path)
    for name in ("by-sdk", "by-cli"):
        assert online.client.run_container(name).read_file("/page") == b"page of docs.test"

"""What one sandbox can make the gateway spend, hold or fetch."""

# ruff: noqa: F401, F811

import contextlib
from pathlib import Path

import pytest

from libdsec import NetworkRules
from support.internet import OTHER, WEB, Online, internet, noted, probe, the_internet
from support.limits.rig import gateway_capped
from support.server import Server

CONNECTIONS = 12
BURST = 16384


@pytest.fixture(scope="module")
def strict_server():
    services = {
        "apt": {"mirrors": {"http://apt.test/debian": "https://mirror.test/remote/debian"}},
        "answers": {"domains": ["answers.test"], "cidrs": [OTHER]},
    }
    options = the_internet().server_options(services=services, max_connections=CONNECTIONS)
    with contextlib.closing(Server(**options)) as server:
        yield server.start()


@pytest.fixture
def strict(internet, strict_server):
    made = Online(internet, strict_server)
    with made.client:
        yield made
    strict_server.stop_sandboxes()
    strict_server.assert_no_leaks()


def test_an_urgent_byte_neither_stalls_nor_ends_a_stream(strict):
    script = f"""
        for ends in (False, True):
            stream = dial("{WEB}", 22)
            replies = stream.makefile("rb")
            replies.readline()
            stream.send(b"\\1 no protocol that is inspected, so the rest is spliced\\n")
            replies.readline()
            stream.send(b"a", socket.MSG_OOB)
            stream.send(b"bc")
            if ends:
                stream.shutdown(socket.SHUT_WR)
            print(replies.read(2).decode())
    """
    assert probe(strict.sandbox(NetworkRules(internet=True)), script) == ["bc", "bc"]


QUERY = r"""
        query = b"\0\1\1\0\0\1\0\0\0\0\0\0\x09localhost\0\0\1\0\1"
"""
# Each makes `hundred`, which sends that many requests at once and counts the right answers.
FLOODS = {
    "udp": r"""
        stream = socket.socket(type=socket.SOCK_DGRAM)
        stream.settimeout(30)
        stream.connect(("198.18.0.2", 53))
        def hundred():
            for _ in range(100):
                stream.send(query)
            return sum(stream.recv(512).endswith(b"\x7f\0\0\1") for _ in range(100))
    """,
    "tcp": r"""
        stream = dial("198.18.0.2", 53)
        replies = stream.makefile("rb")
        def hundred():
            stream.sendall((bytes([0, len(query)]) + query) * 100)
            return sum(replies.read(replies.read(2)[1]).endswith(b"\x7f\0\0\1") for _ in range(100))
    """,
    "index": r"""
        stream = dial("pypi.dsec.internal", 80)
        replies = stream.makefile("rb")
        def hundred():
            stream.sendall(b"POST / HTTP/1.1\r\nHost: pypi.dsec.internal\r\n\r\n" * 100)
            return sum(any(b"only GET" in line for line in replies) for _ in range(100))
    """,
}


@pytest.mark.parametrize("kind", FLOODS)
def test_a_flood_of_requests_waits_and_loses_nothing(strict, kind):
    sandbox = strict.sandbox({"pypi": True})

    def send(hundreds):
        script = f"{QUERY}{FLOODS[kind]}\n        print(sum(hundred() for _ in range({hundreds})))"
        assert probe(sandbox, script) == [str(100 * hundreds)]
        return set(noted(sandbox, "connection_limit"))

    assert send(BURST // 100) == set()
    # The allowance grows back meanwhile, so a slower machine takes more rounds.
    with gateway_capped(strict, holds=24, cpu_seconds=30):
        assert any(send(10) == {"requests"} for _ in range(60))


def test_unread_replies_keep_their_connections_places(strict, internet):
    internet.site.pages["*", "/half"] = b"x" * (512 << 10)
    sandbox = strict.sandbox(NetworkRules(internet=True))
    script = rf"""
        held = [socket.socket() for _ in range({CONNECTIONS})]
        for stream in held:
            stream.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32 << 10)
            stream.connect(("{WEB}", 80))
            stream.sendall(b"GET /half HTTP/1.0\r\n\r\n")
            stream.shutdown(socket.SHUT_WR)
            stream.recv(1)
        time.sleep(0.2)  # for the gateway to have sent all that it can
        greeting("{WEB}")
        print(held[0].makefile("rb").read().endswith(b"\n" + b"x" * (512 << 10)))
        for stream in held[1:]:
            stream.close()

        def room():
            streams = [dial("{WEB}", 22) for _ in held]
            return all(stream.recv(99) for stream in streams)
        print(any(outcome(room) is True or time.sleep(0.1) for _ in range(100)))
    """
    assert probe(sandbox, script) == ["reset", "True", "True"]


def test_a_sandbox_gets_only_its_share_of_the_pipes(strict):
    (gateway,) = strict.server.footprint.gateways()

    def pipes():
        found = set()
        for fd in Path(f"/proc/{gateway}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                found.add(str(fd.readlink()))
        return {name for name in found if name.startswith("pipe:")}

    script = rf"""
        held = [dial("{WEB}", 80) for _ in range({CONNECTIONS})]
        for stream in held:
            stream.sendall(b"GET /big HTTP/1.0\r\n\r\n")
        time.sleep(0.2)  # for all of them to back up
        big = bytes(range(256)) * (32 << 10)
        print(all(stream.makefile("rb").read().endswith(big) for stream in held))
    """
    with gateway_capped(strict, holds=24):
        assert probe(strict.sandbox(NetworkRules(internet=True)), script) == ["True"]
    # The pool keeps as many as were ever in use at once.
    assert 0 < len(pipes()) <= 8


def test_neither_another_name_nor_a_redirect_leads_to_what_is_denied(strict, internet):
    internet.records["alias.test"] = [OTHER]
    hosts = ["docs.test", "code.test", "alias.test", OTHER, "apt.dsec.internal"]
    for host in hosts:
        internet.site.pages["apt.test", f"/to/{host}"] = (302, {"Location": f"http://{host}/"}, b"")
    rules = NetworkRules(services={"apt": True}, domains=["docs.test", "alias.test"])
    sandbox = strict.sandbox(rules)
    assert probe(sandbox, 'get("alias.test")') == ["page of alias.test"]

    internet.forget()
    services = {"apt": True, "answers": False}
    sandbox.set_network(NetworkRules(services=services, domains=rules.domains))
    script = f'get("alias.test")\nfor host in {hosts}: get("apt.test", path="/to/" + host)'
    direct, allowed, *denied = filter(None, probe(sandbox, script))
    assert (direct, allowed) == ("reset", "page of docs.test")
    subjects = [f"{host}:80" for host in hosts[1:]]
    assert [line.split(": ")[0] for line in denied] == [f"it leads to {to}" for to in subjects]
    assert set(noted(sandbox, "connection_denied")) == set(subjects)
    assert internet.site.hosts_asked() == {"apt.test", "docs.test"}
    assert "code.test" not in internet.dns.asked

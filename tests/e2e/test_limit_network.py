"""The limits of docs/limits.md that take a gateway and hosts that misbehave."""

# ruff: noqa: F401, F811

import contextlib
import json
import select
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from libdsec import NetworkRules, QuotaExceeded
from support.internet import GPU_1, OTHER, WEB, Online, internet, noted, probe
from support.limits.rig import Stream, capped, gateway_capped
from support.limits.table import MIB, row_of
from support.waiting import PATIENCE, wait_until

pytestmark = pytest.mark.slow
OPEN = NetworkRules(internet=True)


@pytest.fixture
def most(request):
    return row_of(request.node.name).value


@pytest.fixture
def start(make_server, internet):
    with contextlib.ExitStack() as stack:

        def start(launcher=(), **network):
            options = internet.server_options(**network)
            options["launcher"] = [*launcher, *options["launcher"]]
            online = Online(internet, make_server(**options))
            stack.enter_context(online.client)
            return online

        yield start


def test_lookups_past_those_under_way_fail(start, internet, most):
    script = rf"""
        stream = socket.socket(type=socket.SOCK_DGRAM)
        stream.settimeout(30)
        stream.connect(("198.18.0.2", 53))
        for n in range({most + 1}):
            stream.send(b"%c%c\1\0\0\1\0\0\0\0\0\0\4n%03d\4test\0\0\1\0\1" % (n >> 8, n & 255, n))
        first = stream.recv(512)
        print(int.from_bytes(first[:2], "big"), first[3] & 15)
    """
    with internet.world.call(lambda: socket.socket(type=socket.SOCK_DGRAM)) as silent:
        silent.bind((OTHER, 53))
        online = start(resolvers=[OTHER])
        sandbox = online.sandbox(OPEN)
        with gateway_capped(online, holds=64):
            # The last query is the first to be answered, with SERVFAIL.
            assert probe(sandbox, script) == [f"{most} 2"]
    assert noted(sandbox, "connection_limit") == ["lookups"]


@pytest.mark.release_only
def test_a_gateway_short_of_descriptors_keeps_room_for_modest_sandboxes(start):
    descriptors = 512
    online = start(["prlimit", f"--nofile={descriptors}"])
    greedy, modest = online.sandbox(OPEN), online.sandbox(OPEN)
    script = f"""
        import os
        held = []
        def another():
            held.append(dial("{WEB}", 22))
            return bool(held[-1].recv(99))
        while (last := outcome(another)) is True:
            count = len(held)
        print(count, last, flush=True)
        if not os.fork():
            os.closerange(0, 3)
            time.sleep(900)
    """
    with gateway_capped(online, holds=24):
        (many, end), (few, other_end) = (probe(box, script)[0].split() for box in (greedy, modest))
    assert (end, other_end) == ("reset", "reset")
    assert descriptors // 8 < int(many) <= descriptors // 3 * 3 // 4
    assert int(few) in (8, 9)
    assert noted(greedy, "gateway_fault") == [f"{WEB}:22"]


def test_an_endless_listing_is_the_upstreams_failure(start, internet, most, monkeypatch):
    def endless(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
        request.wfile.writelines(Stream(20 * most))

    monkeypatch.setitem(internet.site.pages, ("pypi.test", "/simple/endless/"), endless)
    online = start()
    sandbox = online.sandbox({"pypi": True})
    script = """
        index = http.client.HTTPConnection("pypi.dsec.internal")
        index.request("GET", "/simple/endless/")
        reply = index.getresponse()
        print(reply.status, reply.read())
    """
    with gateway_capped(online, holds=320, cpu_seconds=10):
        (answer,) = probe(sandbox, script)
    assert answer.startswith("502 ")
    assert f"listing is over {most >> 20} MiB" in answer
    assert len(noted(sandbox, "upstream_failed")) == 1


@pytest.mark.release_only
def test_listings_that_arrive_together_share_a_limit(start, internet, most, monkeypatch):
    size, at_once_for_a_sandbox = 120 * MIB, 6
    count = most // size + 1
    may_end = threading.Event()

    def unfinished(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (size + 1))
        request.wfile.writelines(Stream(size))
        may_end.wait(PATIENCE)
        request.close_connection = True

    def ask(number):
        script = f"""
            index = http.client.HTTPConnection("pypi.dsec.internal")
            index.request("GET", "/simple/large{number}/")
            print(index.getresponse().read())
        """
        return probe(sandboxes[number // at_once_for_a_sandbox], script)[0]

    for number in range(count):
        monkeypatch.setitem(
            internet.site.pages, ("pypi.test", f"/simple/large{number}/"), unfinished
        )
    online = start()
    sandboxes = [online.sandbox({"pypi": True}) for _ in range(0, count, at_once_for_a_sandbox)]
    cap = gateway_capped(online, holds=1.5 * most / MIB, cpu_seconds=30)
    with cap, ThreadPoolExecutor(count) as pool:
        answers = pool.map(ask, range(count))
        wait_until(lambda: any(noted(each, "gateway_fault") for each in sandboxes), "a refusal")
        may_end.set()
        assert any("no room for a listing" in answer for answer in answers)


def test_an_index_redirects_only_so_often(start, internet, most, monkeypatch):
    for left in range(most + 1):
        onward = (302, {"Location": f"/simple/left{left}/"}, b"")
        monkeypatch.setitem(internet.site.pages, ("pypi.test", f"/simple/left{left + 1}/"), onward)
    online = start()
    sandbox = online.sandbox({"pypi": True})
    script = f"""
        for left in {most}, {most + 1}:
            index = http.client.HTTPConnection("pypi.dsec.internal")
            index.request("GET", "/simple/left%d/" % left)
            reply = index.getresponse()
            print(reply.status, reply.read())
    """
    with gateway_capped(online, holds=24):
        followed, refused = probe(sandbox, script)
    assert followed.startswith("404 ")
    assert refused.startswith("502 ") and "redirects in a circle" in refused
    assert len(noted(sandbox, "upstream_failed")) == 1


@pytest.mark.timeout(900)
def test_a_server_that_takes_no_more_of_an_upload_is_reset(start, internet, most):
    online = start()
    sandbox = online.sandbox(OPEN)
    script = f"""
        stream = dial("{OTHER}", 2222)
        stream.sendall(bytes(16 << 10))
        stream.close()
    """
    with internet.world.call(socket.socket) as listener, gateway_capped(online, holds=24):
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        listener.bind((OTHER, 2222))
        listener.listen()
        listener.settimeout(PATIENCE)
        began = time.monotonic()
        probe(sandbox, script)
        with listener.accept()[0] as stalled:
            stalled.shutdown(socket.SHUT_WR)
            poll = select.poll()
            poll.register(stalled, select.POLLERR)
            ((_, events),) = poll.poll((most + PATIENCE) * 1000)
    assert events & select.POLLERR
    assert time.monotonic() - began >= most


def test_a_full_book_of_endpoints_forgets_only_idle_jobs(make_server, internet, most):
    """Each change rewrites the book, so it is filled while the server is down."""
    address = f"{GPU_1}:22"
    server = make_server(**internet.server_options(endpoints={"model": {"within": [address]}}))
    with server.sync_client() as client:
        for job in ("busy", "idle"):
            client.job(job).set_endpoint("model", address)
    server.kill(signal.SIGTERM)
    (book,) = server.state_dir.rglob("endpoints.json")
    saved = json.loads(book.read_text())
    busy, idle = saved["items"]
    others = [{**busy, "endpoint": f"e{number}"} for number in range(most - 3)]
    book.write_text(json.dumps({**saved, "items": [busy, *others, idle]}))
    server.start()

    def jobs_after_pointing(job):
        client.run_container(server.image("small"), job=job, network_rules={"model": True})
        with capped(server.pid, holds=24):
            client.job(job).set_endpoint("model", address)
        return {entry["job"] for entry in json.loads(book.read_text())["items"]}

    with server.sync_client() as client:
        client.run_container(server.image("small"), job="busy", network_rules={"model": True})
        assert idle["job"] in jobs_after_pointing("last")
        jobs = jobs_after_pointing("past")
        assert (len(jobs), idle["job"] in jobs) == (3, False)
        with pytest.raises(QuotaExceeded, match=f"already pointed {most} endpoints"):
            jobs_after_pointing("refused")

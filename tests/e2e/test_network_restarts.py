"""The gateway outlives the server, and the server replaces the gateway."""

# ruff: noqa: F401, F811

import signal
from pathlib import Path

from libdsec import NetworkRules
from support.internet import GPU_1, GPU_2, WEB, Chat, Online, internet, noted, probe, sh

ENDPOINTS = {"model": {"address": f"{GPU_1}:22", "within": ["10.77.1.0/24"]}}
RULES = NetworkRules(services={"model": True}, domains=["docs.test:*"])
SCRIPT = 'get("docs.test"), get("code.test"), greeting("model.dsec.internal")'
ANSWERS = ["page of docs.test", "no name", f"hello from {GPU_2}"]


def test_connections_rules_and_events_survive_the_server(make_server, internet):
    server = make_server(**internet.server_options(endpoints=ENDPOINTS))
    online = Online(internet, server)
    with online.client:
        sandbox = online.sandbox(NetworkRules(internet=True), job="run")
        sandbox.set_network(RULES)
        online.client.job("run").set_endpoint("model", f"{GPU_2}:22")
        chat = Chat(sandbox, "docs.test")
        (gateway,) = server.footprint.gateways()
        status = Path(f"/proc/{gateway}/status").read_text()
        assert "CapPrm:\t0000000000000000" in status and "\nUid:\t0\t" not in status

        root = Path(f"/proc/{server.footprint.guests()[0]}/root")
        sh(sandbox, "mkfifo /go /done; (read x </go; getent hosts code.test; echo >/done) &")
        server.kill()
        (root / "go").write_text("\n")
        (root / "done").read_text()
        server.start()
        assert server.footprint.gateways() == [gateway]
        assert chat.say("still") == "still"
        assert set(sandbox.events().counts) == {"lookup_denied"}
        assert probe(sandbox, SCRIPT) == ANSWERS


def test_a_dead_gateway_fails_closed_and_is_replaced(make_server, internet):
    server = make_server(**internet.server_options(endpoints=ENDPOINTS), prepared_sandboxes=1)
    online = Online(internet, server)
    with online.client:
        sandbox, offline = online.sandbox(job="run"), online.sandbox()
        sandbox.set_network(RULES)
        online.client.job("run").set_endpoint("model", f"{GPU_2}:22")
        chat = Chat(sandbox, "docs.test")
        server.kill_gateway()
        assert chat.say("x") == "reset"
        assert probe(sandbox, SCRIPT) == probe(online.sandbox(RULES, job="run"), SCRIPT) == ANSWERS
        assert noted(sandbox, "gateway_fault") == ["the gateway"]
        assert probe(offline, f'get("{WEB}")') == ["ECONNREFUSED"]
        assert set(offline.events().counts) == {"connection_denied"}

        # The next server then finds what a release with no gateway would have left it.
        root = Path(f"/proc/{guest_of(server, sandbox)}/root")
        fetch = "getent hosts docs.test || echo closed"
        sh(sandbox, f"mkfifo /go /done; (read x </go; ({fetch}) >/done) &")
        server.kill(signal.SIGTERM)
        server.kill_gateway()
        (root / "go").write_text("\n")
        assert (root / "done").read_text() == "closed\n"
        server.start()
        assert probe(sandbox, SCRIPT) == ANSWERS
        assert sandbox.events().counts["gateway_fault"] == 2


def guest_of(server, sandbox):
    sandbox.write_file("/marked", b"")
    return next(
        pid for pid in server.footprint.guests() if Path(f"/proc/{pid}/root/marked").exists()
    )

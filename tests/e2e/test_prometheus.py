"""The metrics, the alert rules and Grafana's queries, with a real Prometheus."""

import contextlib
import json
import re
import urllib.error
import urllib.request

import pytest
import yaml

from support.cluster import Cluster
from support.prometheus import ALERTS, GRAFANA, Prometheus, metrics_address, promtool
from support.raw_api import RawApi
from support.server import REPOSITORY
from support.waiting import wait_until

pytestmark = pytest.mark.release_only
RULES = {rule["alert"]: rule for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]}
QUERIES = [
    target["expr"].replace("$instance", ".*").replace("$__rate_interval", "5m")
    for panel in json.loads(GRAFANA.read_text())["panels"]
    for target in panel["targets"]
]


@pytest.fixture(scope="module")
def cluster():
    with contextlib.closing(Cluster()) as made:
        made.shared_config = {"metrics_listen": ["127.0.0.1:0"], "log_level": "debug"}
        yield made.start()


def fetch(server, path):
    try:
        with urllib.request.urlopen(f"http://{metrics_address(server)}{path}") as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()


def test_a_prometheus_counts_a_clusters_work_once_and_answers_grafanas_queries(cluster, tmp_path):
    servers = [*cluster.apis, *cluster.nodes]
    image = cluster.image("small")
    with (
        contextlib.closing(Prometheus(tmp_path, servers)) as watcher,
        cluster.sync_client() as client,
    ):
        watcher.wait_for("sum(up) == 2")
        for sandbox in client.run_many(image, 3):
            sandbox.exec(["true"])
            sandbox.grade("true")
            sandbox.stop()
        client.run_fncall(command=["true"], container_image=image)
        watcher.wait_for("sum(dsec_fncalls_total) == 1")

        assert watcher.values("sum(dsec_creates_total)") == [3]
        assert watcher.values('sum(dsec_commands_total{outcome="exited"})') == [6]
        assert watcher.values('sum(dsec_ends_total{reason="stopped"})') == [3]
        assert watcher.values('dsec_nodes{state="ready"}') == [1]
        for query in QUERIES:
            watcher.wait_for(query)
        watcher.wait_for_rules()
        (group,) = watcher.get("rules")["groups"]
        assert {rule["name"]: rule["health"] for rule in group["rules"]} == dict.fromkeys(
            RULES, "ok"
        )


def test_every_metric_is_well_formed_and_documented_and_every_one_that_is_used_exists(cluster):
    names = set()
    for server in (*cluster.apis, *cluster.nodes):
        status, text = fetch(server, "/metrics")
        assert status == 200
        promtool("check", "metrics", input=text)
        names |= set(re.findall(r"^# TYPE (dsec_\w+)", text, re.MULTILINE))
    manual = (REPOSITORY / "docs/operations.md").read_text()
    assert set(re.findall(r"`(dsec_\w+)`", manual)) == names
    used = re.findall(r"dsec_\w+", ALERTS.read_text() + GRAFANA.read_text())
    assert {name.removesuffix("_bucket") for name in used} <= names


def test_the_open_listener_serves_nothing_else_and_readiness_follows_the_nodes(cluster):
    (api,), (node,) = cluster.apis, cluster.nodes
    for path in ("/v1/sandboxes", "/v1/stats", "/v1/proxy/a/1/b/", "/run_code", "/"):
        assert fetch(api, path)[0] == 404
    assert [fetch(each, "/v1/ready")[0] for each in (api, node)] == [200, 200]
    cluster.cli("node", "cordon", node.name)
    try:
        status, reply = fetch(api, "/v1/ready")
        assert (status, json.loads(reply)["error"]["message"]) == (503, "no node takes creates")
        assert fetch(api, "/v1/health")[0] == 200
        assert "\ndsec_ready 0\n" in fetch(api, "/metrics")[1]
    finally:
        cluster.cli("node", "uncordon", node.name)


def test_a_requests_id_follows_it_to_the_node(cluster):
    api = RawApi(cluster.apis[0])
    spec = {"spec": {"container_image": cluster.image("small")}}
    made = api.call("POST", "/v1/sandboxes", spec, api.auth | {"X-Request-Id": "the-create"})
    stopped = api.call("DELETE", f"/v1/sandboxes/{made.json['items'][0]['id']}")
    for server in (*cluster.apis, *cluster.nodes):
        for reply in (made, stopped):
            line = f"request_id={reply.headers['X-Request-Id']} status={reply.status}"
            wait_until(lambda line=line, server=server: line in server.log, line)


def buckets(quick, slow):
    return {
        f'dsec_command_delay_seconds_bucket{{le="{bound}"}}': f"0+{count}x70"
        for bound, count in ((0.5, quick), (4, quick + slow), ("+Inf", quick + slow))
    }


CALLS = {f"dsec_{kind}_total{{}}": "0+100x70" for kind in ("commands", "fncalls", "creates")}
FETCHED = "dsec_cache_fetched_bytes_total{}"
LIMIT = {"dsec_cache_limit_bytes{}": "1000x70"}
# For each alert, series that must raise it, and series that must not.
CASES = {
    "DSecServerDown": [{'up{job="dsec"}': f"{up}x70"} for up in (0, 1)],
    "DSecPlatformFaults": [{**CALLS, "dsec_faults_total{}": f"0+{n}x70"} for n in (4, 2)],
    "DSecSandboxesLost": [
        {f'dsec_ends_total{{reason="{reason}"}}': "0+1x70"} for reason in ("evicted", "idle")
    ],
    "DSecNotReady": [{"dsec_ready{}": values} for values in ("0x70", "1x60 0x10")],
    "DSecCreatesQueued": [{"dsec_queued{}": values} for values in ("5x70", "0x60 5x10")],
    "DSecCommandsDelayed": [buckets(70, 30), buckets(99, 1)],
    "DSecCacheThrashing": [{**LIMIT, FETCHED: f"0+{n}x70"} for n in (50, 20)],
    "DSecNodesUnreachable": [
        {f'dsec_nodes{{state="{state}"}}': "1x70"} for state in ("unreachable", "ready")
    ],
    "DSecNodesLost": [{'dsec_nodes{state="lost"}': values} for values in ("0x60 1x10", "1x70")],
    "DSecEtcdOutOfTouch": [{"dsec_etcd_in_touch{}": f"{n}x70"} for n in (0, 1)],
}


def test_each_alert_fires_on_its_trouble_and_not_short_of_it(tmp_path):
    assert CASES.keys() == RULES.keys()
    tests = [
        {
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "65m",
                    "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] * fires,
                }
            ],
            "interval": "1m",
        }
        for alert, cases in CASES.items()
        for fires, series in zip((True, False), cases, strict=True)
    ]
    (tmp_path / "tests.yml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": tests}))
    promtool("test", "rules", tmp_path / "tests.yml")

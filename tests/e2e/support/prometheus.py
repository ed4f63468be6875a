"""Debian's Prometheus, and the metrics of a server without it."""

import json
import re
import subprocess
import urllib.parse
import urllib.request

from support.ports import lasting_address
from support.raw_api import RawApi
from support.server import IMAGES, REPOSITORY
from support.waiting import PATIENCE, wait_until

PROGRAMS = IMAGES.parent / "prometheus/usr/bin"
ALERTS = REPOSITORY / "deploy/monitoring/alerts.yml"
GRAFANA = REPOSITORY / "deploy/monitoring/grafana.json"


def promtool(*arguments, **options):
    command = [PROGRAMS / "promtool", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def scrape(server):
    """Maps each series, as it is printed, to its value."""
    reply = RawApi(server).call("GET", "/v1/metrics")
    assert reply.status == 200, reply.body
    lines = [line for line in reply.body.decode().splitlines() if not line.startswith("#")]
    return {series: float(value) for series, _, value in (line.rpartition(" ") for line in lines)}


def metrics_address(server):
    return re.findall(r"metrics are at http://(\S+)/metrics", server.log)[-1]


class Prometheus:
    """Scrapes the servers' open listeners several times a second, with the project's rules."""

    def __init__(self, folder, servers):
        self.address = lasting_address()
        targets = [{"targets": [metrics_address(server) for server in servers]}]
        config = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": [str(ALERTS)],
            "scrape_configs": [{"job_name": "dsec", "static_configs": targets}],
        }
        (folder / "prometheus.yml").write_text(json.dumps(config))
        command = [
            PROGRAMS / "prometheus",
            f"--config.file={folder}/prometheus.yml",
            f"--storage.tsdb.path={folder}/series",
            f"--web.listen-address={self.address}",
            "--log.level=error",
        ]
        self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL)

    def get(self, path, **query):
        url = f"http://{self.address}/api/v1/{path}?{urllib.parse.urlencode(query)}"
        with urllib.request.urlopen(url, timeout=PATIENCE) as reply:
            return json.load(reply)["data"]

    def values(self, expression):
        return [float(each["value"][1]) for each in self.get("query", query=expression)["result"]]

    def wait_for(self, expression):
        def has_series():
            assert self._process.poll() is None, "Prometheus has exited"
            try:
                return self.values(expression)
            except OSError:
                return None

        return wait_until(has_series, expression)

    def wait_for_rules(self):
        def are_evaluated():
            groups = self.get("rules")["groups"]
            return all(rule["health"] != "unknown" for group in groups for rule in group["rules"])

        wait_until(are_evaluated, "the rules to be evaluated")

    def close(self):
        self._process.kill()
        self._process.wait()

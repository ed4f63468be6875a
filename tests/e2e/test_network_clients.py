"""Real pip, npm, apt, git and curl, unchanged: directly, by a mirror and by a proxy."""

# ruff: noqa: F401, F811

import pytest

from libdsec import NetworkRules, ServiceRule
from support.internet import (
    PROXY,
    WEB,
    Online,
    internet,
    noted,
    online,
    online_server,
    probe,
    sh,
)

APT = """rm -f /etc/apt/apt.conf.d/*prox* /etc/apt/sources.list.d/*
    echo 'deb [trusted=yes] http://apt.test/debian ./' >/etc/apt/sources.list
    apt-get -qq update && apt-get -qq install greeting >/dev/null && cat /greeting"""


@pytest.mark.release_only
def test_the_usual_clients_work_unchanged(online):
    services = dict.fromkeys(["pypi", "npm", "apt"], True)
    sandbox = online.sandbox(NetworkRules(services=services, domains=["code.test"]), "clients")
    assert sh(sandbox, "env | grep -ci 'proxy\\|index\\|registry' || :") == "0"
    pip = "pip install -q --no-compile --target lib task-lib && python3 lib/task_lib.py"
    assert sh(sandbox, f"cd /root && {pip}") == "task_lib 2.0.0"
    npm = "npm install --silent task-lib && cat node_modules/task-lib/package.json"
    assert '"2.0.0"' in sh(sandbox, npm)
    assert sh(sandbox, APT) == "from apt.test"
    assert sh(sandbox, "git clone -q https://code.test/task.git && cat task/fix") == "the fix"
    assert sh(sandbox, "curl -sS https://code.test") == "page of code.test"
    assert sandbox.events() == []


@pytest.mark.foreign_libc
def test_an_image_with_no_resolver_settings(online):
    sandbox = online.sandbox({"docs": True}, "busybox")
    assert sh(sandbox, "wget -qO- http://docs.test") == "page of docs.test"


def test_the_operators_mirrors_keep_their_login_outside(make_server, internet):
    mirror = "https://me:secret@mirror.test"
    services = {
        "pypi": {"index": f"{mirror}/simple"},
        "apt": {"mirrors": {"http://apt.test/debian": f"{mirror}/remote/debian"}},
    }
    online = Online(internet, make_server(**internet.server_options(services=services)))
    with online.client:
        sandbox = online.sandbox({"pypi": True, "apt": True})
        as_pip_does = """
            import os, re, urllib.parse, urllib.request
            page = os.environ["PIP_INDEX_URL"] + "in-house/"
            link = re.findall('href="(.*?)"', urllib.request.urlopen(page).read().decode())[-1]
            wheel = urllib.request.urlopen(urllib.parse.urljoin(page, link)).read()
            print(b"in_house 2.0.0" in wheel)
        """
        assert probe(sandbox, as_pip_does) == ["True"]
        assert sh(sandbox, APT) == "from mirror.test"
        logins = {(host, headers["Authorization"]) for host, _, headers in internet.site.requests}
        assert logins == {("mirror.test", "Basic bWU6c2VjcmV0")}
        assert "secret" not in sh(sandbox, "env")

        script = """
            get("mirror.test")
            get("apt.test", path="/debian/%2e%2e/%2e%2e/")
            get("apt.test")
        """
        assert probe(sandbox, script) == ["no name", "no such file", "", "page of apt.test"]


def test_through_the_hosts_proxy(make_server, internet):
    # The host has no DNS, and its proxy is in the server's environment.
    options = internet.server_options(resolvers=["127.0.0.1"], no_proxy=[f"{WEB}/32"])
    del options["network"]["proxy"]
    proxy = f"http://me:p%40ss@{PROXY}:3128"
    options["launcher"] = [
        *options["launcher"],
        "env",
        f"http_proxy={proxy}",
        f"https_proxy={proxy}",
    ]
    online = Online(internet, make_server(**options))
    with online.client:
        rules = NetworkRules(
            services={"pypi": ServiceRule(before="2024-05-01")},
            domains=["docs.test", "gone.test"],
            cidrs=[WEB],
        )
        sandbox = online.sandbox(rules)
        script = f"""
            get("docs.test"), get("docs.test", 443), get("{WEB}"), get("gone.test", 443)
            get("docs.test", claim="code.test")
            for start in "CONNECT docs.test:443", "TRACE http://docs.test/":
                print(outcome(ask, dial("docs.test", 80), start + " HTTP/1.1\\r\\n\\r\\n"))
            print(_get("pypi.dsec.internal", path="/simple/helper/").count("<a "))
        """
        pages = ["page of docs.test", "page of docs.test", f"page of {WEB}"]
        assert probe(sandbox, script) == [*pages, *4 * ["reset"], "1"]
        assert internet.proxy.asked == [
            "GET http://docs.test/",
            "CONNECT docs.test:443",
            "CONNECT gone.test:443",
            "CONNECT pypi.test:443",
        ]
        assert noted(sandbox, "upstream_failed") == ["gone.test:443"]

"""The operator's side: [network] in the configuration file, and `dsec network detect`."""

# ruff: noqa: F811

import os
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from libdsec import DSecWarning, InvalidRequest, NetworkRules
from support.internet import RESOLVER, WEB, Online, internet, probe, sh  # noqa: F401
from support.server import BINARY


def dsec(*arguments, **env):
    command = ["unshare", "--net", BINARY, *arguments]
    env = {"PATH": "/usr/bin:/bin", "HOME": "/home/me", **env}
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False, timeout=60)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[network]\nopne = []", "line 2: network.opne is not a setting"),
        ("[network]\nopen = ['10.0.0.0/40']", "network.open: '10.0.0.0/40' is not a range"),
        ("[network]\nproxy = 'socks5://me:hush@proxy.test'", "proxy: it must be http://"),
        ("[network.services.apt]\nindex = 'http://a.test'", "index is for pypi and npm"),
        ("[network.services.x]\ndomains = 'a.test'", "x.domains must be a list"),
        ("[network.endpoints.npm]\naddress = '10.0.0.1:1'", "has the name of a service"),
        ("[network.services.x]\npublic = ['a.test']", "public"),
        ("[network.endpoints.model]", "needs an address"),
    ],
)
def test_bad_settings_stop_the_server_before_it_starts(tmp_path, text, cause):
    (tmp_path / "dsec.toml").write_text(text)
    done = dsec("serve", "--config", tmp_path / "dsec.toml", "--state-dir", tmp_path / "state")
    assert done.returncode != 0 and cause in done.stderr and "hush" not in done.stderr
    assert not (tmp_path / "state").exists()


def test_detect_proposes_what_a_server_accepts(tmp_path, make_server):
    files = {
        "etc/pip.conf": "[global]\nindex-url = https://old.test/simple\n",
        "home/me/.config/pip/pip.conf": "[global]\nindex_url = https://me:hush@art.test/simple\n",
        "home/me/.npmrc": "registry=http://art.test:8081/npm/\n@x:registry=http://other.test\n",
        "etc/apt/sources.list": "# deb http://off.test x\ndeb http://me:hush@debs.test/debian x",
        "etc/apt/sources.list.d/a.sources": "Types: deb\nURIs: http://apt.test:81/ubuntu/\n",
        "etc/apt/apt.conf.d/01proxy": 'Acquire::http::Proxy "http://proxy.test:3128";\n',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    proposal = dsec("network", "detect", "--root", tmp_path, no_proxy="art.test, .lan").stdout
    for line in (
        'proxy = "http://proxy.test:3128/"',
        'no_proxy = ["art.test",".lan"]',
        'index = "https://USER:PASSWORD@art.test/simple"',
        'index = "http://art.test:8081/npm/"',
        'public = ["http://debs.test/debian","http://apt.test:81/ubuntu/"]',
    ):
        assert line in proposal.splitlines(), proposal
    assert "hush" not in proposal and "off.test" not in proposal

    (tmp_path / "proposal.toml").write_text(proposal)
    append = ["sh", "-c", f'cat {tmp_path}/proposal.toml >>"$5"; exec "$0" "$@"']
    server = make_server(listen="unix", launcher=["unshare", "--net", *append], network=None)
    flags = ["--allow", "npm", server.image("small"), "--", "sh", "-c", "echo $npm_config_registry"]
    assert server.cli("run", *flags).stdout == "http://npm.dsec.internal/\n"


def test_a_server_learns_the_public_hosts_from_the_hosts_programs(make_server, internet, tmp_path):
    (tmp_path / "npm").write_text("#!/bin/sh\necho https://docs.test/\n")
    (tmp_path / "npm").chmod(0o755)
    (tmp_path / "dsec.part").write_text(f"[network]\nproxy = ''\nresolvers = ['{RESOLVER}']\n")
    path = f"PATH={tmp_path}:{os.path.dirname(sys.executable)}:/usr/bin:/bin"
    append = ["env", path, "sh", "-c", f'cat {tmp_path}/dsec.part >>"$5"; exec "$0" "$@"']
    launcher = [*internet.host.launcher, *append]
    online = Online(internet, make_server(listen="unix", launcher=launcher, network=None))
    with online.client:
        sandbox = online.sandbox({"pypi": True, "npm": True, "crates": False}, "tools")
        # The image's own pip says where it would look, and the mock resolver takes that name.
        told = sh(sandbox, "rm /etc/pip.conf; COLUMNS=999 pip download --help | grep -m1 default.h")
        index = urlsplit(told.partition("(default ")[2].partition(")")[0]).hostname
        internet.records[index] = [WEB]
        script = f'get("{index}"), get("docs.test"), get("code.test")'
        assert probe(sandbox, script) == [f"page of {index}", "page of docs.test", "no name"]

        sandbox.set_network({"crates": False})
        for rules in ({"crates": True}, NetworkRules(services={"crates": False}, internet=True)):
            with pytest.raises(InvalidRequest, match=r"network\.services\.crates\.public"):
                sandbox.set_network(rules)
        with pytest.warns(DSecWarning, match="crates"):
            online.sandbox({"crates": True})

"""What is in deploy/, as the tests read it."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import yaml

from support.server import BINARY, REPOSITORY

CHART = REPOSITORY / "deploy/helm/dsec"
UNITS = REPOSITORY / "deploy/systemd"
REQUIRED = {
    "image": {"repository": "registry.test/dsec"},
    "etcd": ["https://etcd-1.test:2379", "https://etcd-2.test:2379"],
    "store": "s3://layers/dsec?endpoint=http://s3.test:8333&region=r",
    "api": {"tlsSecret": "api-tls"},
    "node": {"tlsSecret": "node-tls"},
}
# Takes every branch of the templates that REQUIRED does not.
EVERYTHING = {
    **REQUIRED,
    "image": {**REQUIRED["image"], "tag": "next", "pullSecrets": ["login"]},
    "store": "/mnt/store",
    "settings": {"cluster": {"lost_seconds": 900, "prefix": "/training"}},
    "api": {
        **REQUIRED["api"],
        "adminTokenSecret": "admin",
        "replicas": 3,
        "service": {"type": "LoadBalancer", "annotations": {"internal": "true"}},
        "nodeSelector": {"tier": "1"},
        "tolerations": [{"key": "tier", "operator": "Exists"}],
    },
    "node": {
        **REQUIRED["node"],
        "envSecret": "keys",
        "hostPaths": ["/var/lib/dsec-vm"],
        "maxUnavailable": "10%",
        "tolerations": [{"key": "gpu", "operator": "Exists"}],
        "settings": {
            "cache_limit_mb": 2_000_000,
            "network": {
                "detect": False,
                "services": {"apt": {"mirrors": {"http://apt.test/a": "https://m.test/a?b&c"}}},
            },
        },
    },
    "pools": [
        {"name": "default"},
        {
            "name": "cloud",
            "labels": {"zone": "b"},
            "burstStore": "s3://near/dsec",
            "envSecret": "cloud-keys",
            "settings": {"cache_limit_mb": 0, "network": {"closed": ["203.0.113.0/24"]}},
        },
    ],
}


def cached(path):
    found = Path(os.environ.get("DSEC_CACHE_DIR", "/var/cache/dsec")) / path
    assert found.exists(), f"{found} is missing: scripts/test installs it"
    return found


def helm(*arguments, values=None, home="/nonexistent", check=True):
    """It knows no cluster but the one in `home`."""
    command = [cached("kubernetes/bin/helm"), *arguments, *(["--values=-"] if values else [])]
    env = {"HOME": str(home), "KUBECONFIG": f"{home}/kubeconfig"}
    done = subprocess.run(
        command, input=json.dumps(values), env=env, capture_output=True, text=True, check=False
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def render(values):
    """The chart's objects, by kind and name."""
    documents = yaml.safe_load_all(helm("template", "dsec", CHART, values=values).stdout)
    return {(each["kind"], each["metadata"]["name"]): each for each in documents if each}


def unit_setting(unit, name):
    text = (UNITS / unit).read_text().replace("\\\n", " ")
    return re.findall(rf"^{name}=(.*)$", text, re.MULTILINE)


def unit_command(unit):
    (line,) = unit_setting(unit, "ExecStart")
    return shlex.split(line.replace("$$", "$"))


def option(command, flag):
    return command[command.index(flag) + 1]


def libraries(program):
    listing = subprocess.check_output(["ldd", program], text=True)
    return {Path(path) for path in re.findall(r"(/\S+) \(0x", listing)}


def server_files():
    """The libraries that dsec links, and the programs that it looks for, with theirs."""
    sources = "".join(path.read_text() for path in (REPOSITORY / "src").rglob("*.cpp"))
    names = set(re.findall(r'find_tool\("([^"]+)"', sources))
    assert "mke2fs" in names, "the server looks for its programs in another way now"
    return libraries(BINARY) | programs(*names, "sh")


def programs(*names):
    folders = [Path("/usr/sbin"), Path("/usr/bin")]
    found = {next(f / name for f in folders if (f / name).exists()) for name in names}
    return found.union(*map(libraries, found))

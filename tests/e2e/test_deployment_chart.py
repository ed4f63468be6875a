"""The Helm chart, against a real kube-apiserver."""

import contextlib
import copy
import re

import pytest
import tomllib

from support.deployment import CHART, EVERYTHING, REQUIRED, helm, render
from support.kubernetes import Kubernetes
from support.server import REPOSITORY

pytestmark = pytest.mark.release_only
NODES, API = ("DaemonSet", "dsec-node-default"), ("Deployment", "dsec-api")


@pytest.fixture(scope="module")
def kubernetes():
    with contextlib.closing(Kubernetes()) as made:
        yield made.start()


def pod_of(workload):
    template = workload["spec"]["template"]
    return {
        "kind": "Pod",
        "metadata": {**template["metadata"], "name": "p"},
        "spec": template["spec"],
    }


def test_the_chart_lints_and_has_the_programs_version():
    helm("lint", "--strict", CHART, values=EVERYTHING)
    version = re.search(r"project\(dsec VERSION (\S+)", (REPOSITORY / "CMakeLists.txt").read_text())
    assert f"appVersion: {version[1]}\n" in (CHART / "Chart.yaml").read_text()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"image": {}}, "set image.repository"),
        ({"etcd": []}, "set etcd"),
        ({"store": ""}, "set store"),
        ({"api": {}}, "set api.tlsSecret"),
        ({"node": {}}, "set node.tlsSecret"),
        ({"stroe": "/mnt"}, "stroe"),
        ({"store": "relative"}, "/store"),
        ({"node": {**REQUIRED["node"], "cgroupParent": "/kubepods.slice/a"}}, "cgroupParent"),
        ({"pools": [{"name": "a"}, {"name": "a"}]}, "two pools are called a"),
    ],
)
def test_missing_and_wrong_values_are_named(change, cause):
    done = helm("template", "dsec", CHART, values=REQUIRED | change, check=False)
    assert done.returncode != 0 and cause in done.stderr


def test_settings_become_toml_with_their_types_and_a_pools_win():
    files = render(EVERYTHING)["ConfigMap", "dsec"]["data"]
    api, default, cloud = (
        tomllib.loads(files[f"{name}.toml"]) for name in ("api", "node-default", "node-cloud")
    )
    assert set(api["cluster"]) == {"lost_seconds", "prefix", "admin_token_file"}
    assert default == EVERYTHING["settings"] | EVERYTHING["node"]["settings"]
    assert isinstance(default["cache_limit_mb"], int)
    assert cloud["cache_limit_mb"] == 0
    assert cloud["network"] == default["network"] | {"closed": ["203.0.113.0/24"]}


@pytest.mark.parametrize("name", ["required", "everything"])
def test_every_object_and_pod_passes_strict_validation(kubernetes, name):
    namespace = kubernetes.namespace(name)
    objects = render(REQUIRED if name == "required" else EVERYTHING).values()
    pods = [pod_of(each) for each in objects if "template" in each.get("spec", {})]
    assert len(pods) >= 2
    for each in (*objects, *pods):
        assert kubernetes.create(namespace, each, dry_run=True) is None


def test_validation_can_fail(kubernetes):
    namespace, good = kubernetes.namespace("broken"), render(REQUIRED)[NODES]
    for change, cause in (({"hostPid": True}, "unknown field"), ({"volumes": []}, "Not found")):
        broken = copy.deepcopy(good)
        broken["spec"]["template"]["spec"] |= change
        assert cause in kubernetes.create(namespace, broken, dry_run=True)


def test_only_nodes_need_privileges(kubernetes):
    namespace, objects = kubernetes.namespace("strict", "restricted"), render(EVERYTHING)
    assert kubernetes.create(namespace, pod_of(objects[API]), dry_run=True) is None
    assert "PodSecurity" in kubernetes.create(namespace, pod_of(objects[NODES]), dry_run=True)


def test_install_upgrade_and_uninstall(kubernetes):
    namespace = kubernetes.namespace("training")

    def run(*command, **options):
        return kubernetes.helm(*command, "--namespace", namespace, **options).stdout

    def generations():
        found = kubernetes.objects(namespace, "DaemonSet")
        found |= kubernetes.objects(namespace, "Deployment")
        return {name: each["metadata"]["generation"] for name, each in found.items()}

    notes = run("install", "dsec", CHART, values=REQUIRED)
    assert "DSEC_URL=https://dsec.training.svc:7480" in notes
    assert generations() == {"dsec-api": 1, "dsec-node-default": 1}
    run("upgrade", "dsec", CHART, values=EVERYTHING)
    assert generations() == {"dsec-api": 2, "dsec-node-default": 2, "dsec-node-cloud": 1}

    # New settings restart the daemons that read them, and no others.
    values = copy.deepcopy(EVERYTHING)
    values["pools"][1]["settings"]["max_sandboxes"] = 10
    run("upgrade", "dsec", CHART, values=values)
    assert generations() == {"dsec-api": 2, "dsec-node-default": 2, "dsec-node-cloud": 2}
    run("uninstall", "dsec")
    assert generations() == {}

"""The code blocks of the pages that need only containers."""

import json
import re

import pytest
import yaml

from support.deployment import render
from support.image_archives import oci_layout
from support.manual.reader import follows
from support.manual.reader import reader as reader
from support.manual.stock import stock as stock
from support.manual.stock import without_packages
from support.mock_hosts import Site, Web
from support.server import IMAGES

pytestmark = pytest.mark.release_only

BUSYBOX = IMAGES / "busybox.tar"
FIX = "sed -i 's/a - b/a + b/' /repo/calc.py"
CHECK = "python3 -c 'import calc; assert calc.add(2, 2) == 4'"
MODEL = {"endpoints": {"model": {"within": ["10.8.0.0/16:8000"]}}}


@follows("README.md")
def test_the_readme(reader):
    said = reader.run("scripts/build", {"/var/cache/dsec/images": str(IMAGES)})
    assert said.endswith("\n42\n")
    assert reader.run("asyncio.run(main())") == "exited 0 42\n\naccepted\n"


@follows("docs/concepts.md")
def test_concepts(reader):
    reader.serve({"base": "debian"})
    assert reader.run("sandbox.grade") == "reward 1\n"


@follows("docs/backends.md")
def test_backends(reader):
    reader.serve({"task": "busybox"})
    reader.names["task"] = {"image": "task", "needs_kernel": False}
    reader.run("run_many")
    assert (
        reader.value("[(await a.info()).spec['memory_limit_mb'] for a in attempts]") == [1024] * 2
    )


@follows("docs/guards.md")
def test_guards(reader):
    reader.serve({"task": "task"})
    reader.python(f"""
        async with await client.run_container("task") as maker:
            await maker.write_file("/repo/setup.sh", "#!/bin/sh\\npip install .", mode=0o755)
            await maker.pack_diff("task")
        hidden_test = "exec(open('calc.py').read()); assert add(2, 2) == 4"
        async def agent(sandbox):
            assert not (await sandbox.run_shell("git cat-file -e v2 || touch tests/a")).ok
            assert not (await sandbox.run_shell("getent ahostsv4 pypi.test")).ok
            await sandbox.run_shell("touch conftest.py; " + {FIX!r})
    """)
    assert re.fullmatch(r"True \['/repo/conftest.py'\] [1-9]\n", reader.run("images.scrub"))


@follows("docs/sdk.md")
def test_the_sdk(reader):
    reader.serve({"debian": "task"}, **reader.mirror("library/python:3.12"))
    reader.run("pip install")
    test = "import unittest\nclass A(unittest.TestCase):\n  def test(self): pass"
    reader.write("my-repo/test_a.py", test)
    said = reader.run("sandbox.upload")
    assert said.startswith("exited 0 .\n") and "Ran 1 test" in said

    reader.python("sandbox = await client.run_container('debian')")
    reader.run("session=None")
    assert reader.value("[step.result.ok for step in await sandbox.trajectory()]") == [True] * 2
    assert re.search(r"^stdout 0 b'42", reader.run("sandbox.spawn"), re.MULTILINE)
    reader.names["pong"] = (
        "import socket; s = socket.create_server(('', 6379)); print(flush=True)\n"
        "c = s.accept()[0]; c.sendall(c.makefile('rb').read().replace(b'I', b'O'))"
    )
    reader.python("async for _ in (await sandbox.spawn(['python3', '-c', pong])).output(): break")
    reader.run("sandbox.connect")
    assert reader.names["reply"] == b"PONG\r\n"

    reader.write("task-17/Dockerfile", "FROM python\nARG COMMIT\nRUN echo at $COMMIT")
    reader.shell("tar -czf repo.tar.gz my-repo")
    assert "at 4be1" in reader.run("images.build", {"/data": str(reader.checkout)})
    reader.names["refs"] = ["python:3.12"]
    reader.run("wait_batch")
    assert reader.value("[report.status for report in batch.reports]") == ["imported"]

    # Only the second of the two servers is there.
    reader.name_hosts({"api-1": "10.0.0.1", "api-2": "10.0.0.2"})
    reader.names["token"] = (reader.state_dir / "admin.token").read_text().strip()
    reader.shell("""
        dsec certs tls --api-host api-2; cp tls/ca.crt ca.pem
        kill -TERM $!; wait $!
        serve --tls-dir tls/api --listen 10.0.0.2:7480""")
    reader.run("api-1")
    assert reader.value("[each.id for each in await client.list()] == [sandbox.id]")


@follows("docs/cli.md")
def test_the_cli(reader):
    reader.configure(**reader.mirror("library/python:3.12", "tasks/astropy:v2"))
    reader.link("debian.tar", IMAGES / "debian.tar")
    reader.write("repo/marker", "")
    said = reader.run("dsec cp ./repo", {"$id bash": "$id bash <<<'ls; exit'"})
    assert "42" in said.split() and "marker" in said

    reader.shell("dsec serve\nmkdir repos; tar -czf repos/django.tar.gz repo")
    oci_layout(reader.checkout / "my images/base", [BUSYBOX])
    reader.write("list", reader.take("# REF, or").replace("/data", str(reader.checkout)))
    reader.shell("dsec image import --from-file list --refresh")
    names = set(reader.shell("dsec image ls -q").split())
    assert {"python:3.12", "astropy:latest", "django-repo:v3", "base:latest"} < names


@follows("docs/backup.md")
def test_backup(reader):
    reader.serve()
    reader.shell("dsec project set before")
    reader.run("dsec backup dsec.backup")
    reader.shell("dsec project set after")
    reader.run("dsec restore --force")
    listed = reader.shell("dsec serve\ndsec project ls").split()
    assert "before" in listed and "after" not in listed


@follows("docs/dashboard.md")
def test_the_dashboard(reader):
    reader.serve()
    link = reader.run("dsec dashboard").strip()
    assert link.endswith((reader.state_dir / "admin.token").read_text().strip())
    assert "<title>" in reader.shell(f"curl -fs '{link}'")


@follows("docs/operations.md")
def test_operations(reader):
    reader.serve(log_format="json", log_level="debug")
    reader.python("await (await client.run_container('stock/busybox')).exec(['true'])")
    shown = json.loads(reader.take("request_id"))
    wait = f"until grep -F '{shown['route']}' $READER/server.log; do sleep 0.05; done"
    assert json.loads(reader.shell(wait)).keys() == shown.keys()


@follows("docs/api.md")
def test_the_api(reader):
    reader.serve({"base": "busybox"})
    reader.write("run.sh", "#!/bin/sh\necho $((6 * 7))")
    assert '"stdout":"42\\n"' in reader.run("/v1/sandboxes")
    assert reader.value("await client.list()") == []
    reader.write("context/Dockerfile", "FROM base\nARG VERSION\nRUN echo $VERSION >/version")
    reader.run("/v1/builds")
    assert reader.shell("dsec run app -- cat /version") == "3\n"
    shown = json.loads(reader.take("sandbox_gone"))["error"]
    real = json.loads(reader.shell('curl -sH "$auth" $url/v1/sandboxes/$id/processes'))["error"]
    assert real | {"message": "...", "reason": "idle"} == shown


@follows("docs/images.md")
def test_images(reader):
    reader.serve(**reader.mirror("library/python:3.12"))
    reader.write("checkout/marker", "")
    assert "\nmarker\n" in reader.run("dsec image tag")
    assert {"base:latest", "repo:stable"} < set(reader.shell("dsec image ls -q").split())
    reader.run("dsec image gc")
    assert reader.shell("dsec run base --workspace repo:stable -- ls /repo") == "marker\n"


@follows("docs/registries.md")
def test_registries(reader):
    reader.serve(**reader.mirror("library/python:3.12", "team/task:v1", "team/task:v2", "a/b:1"))
    reader.write("refs.txt", "a/b:1\n")
    assert "\nbin\n" in reader.run("--dry-run")
    reader.write("refs.txt", "a/b:1\n/absent.tar absent\n")
    said = reader.run("import_many")
    assert reader.value("[each.status for each in batch.reports]") == ["skipped", "failed"]
    assert said.splitlines()[-1].startswith("/absent.tar ")


@follows("docs/builds.md")
def test_builds(reader):
    reader.serve()
    reader.link("debian.tar", BUSYBOX)
    reader.write("task/Dockerfile", "FROM debian\nARG VERSION\nRUN touch /version-$VERSION")
    assert "version-2" in reader.run("dsec image build").splitlines()
    assert "cached=True" in reader.run("images.build")


@follows("docs/snapshots.md")
def test_snapshots(reader):
    reader.serve({"task": "task", "other-base": "busybox"})
    reader.python("sandbox = await client.run_container('task')")
    reader.run("pack_diff")
    calls = reader.value("[await each.read_file('/calls') for each in await client.list()]")
    assert calls == [b"pip install -e /repo\n"] * 19
    reader.shell(f"id={reader.value('sandbox.id')}")
    assert len(re.findall(r"^[0-9a-f]{32}$", reader.run("dsec fork"), re.MULTILINE)) == 16


@follows("docs/format.md")
def test_the_format(reader):
    store = reader.state_dir / "store"
    manifests = {each: json.loads(each.read_text()) for each in store.glob("layers/*")}
    layer = min(manifests, key=lambda each: manifests[each]["data"]["size"])
    reader.shell(f"store={store} layer={layer}")
    reader.run("fsck.erofs")
    shown, real = json.loads(reader.take("opaque_root")), manifests[layer]
    assert (reader.checkout / "data").stat().st_size == real["data"]["size"]
    assert shown.keys() == real.keys() and shown["data"].keys() == real["data"].keys()
    assert shown["data"]["chunks"][0].keys() == real["data"]["chunks"][0].keys()


@follows("docs/loading.md")
def test_loading(reader):
    reader.shell("rm -r $DSEC_STATE_DIR/cache")
    reader.serve()
    reader.shell("dsec run -d stock/busybox -- ls")
    wait = "until cat $DSEC_STATE_DIR/store/profiles/* 2>/dev/null; do sleep 0.05; done"
    shown, real = json.loads(reader.take("chunks")), json.loads(reader.shell(wait))
    assert shown.keys() == real.keys() and len(shown["chunks"][0]) == len(real["chunks"][0])


@follows("docs/stores.md")
def test_a_directory_as_the_store(reader):
    (reader.folder / "3fs").mkdir()
    reader.run("/mnt/3fs", {"/mnt": str(reader.folder)})
    reader.shell(f"dsec image import {BUSYBOX} small")
    assert len(list(reader.folder.glob("3fs/dsec/names/*"))) == 1


@follows("docs/network.md")
def test_the_network(reader):
    reader.serve({"task": "task"}, network=MODEL)
    reader.run("set_network")
    rules = reader.value("(await sandbox.info()).spec['network']")
    assert rules["domains"] == ["docs.example.org"]
    assert rules["services"]["pypi"]["deny_packages"] == ["repo"]
    reader.run("dsec run", {"-it task": "-it task <<<'echo at $PIP_INDEX_URL; exit'"})
    reader.run("set_endpoint")
    assert "10.8.3.1:8000" in (reader.state_dir / "endpoints.json").read_text()


@follows("docs/grading.md")
def test_grading(reader):
    reader.serve({"task:v1": "task"})
    reader.names["script"] = "#!/bin/sh\npython3 /tests/test_hidden.py && echo 1 >/logs/reward.txt"
    reader.names["tests"] = "exec(open('calc.py').read()); assert add(2, 2) == 4"
    reader.run("sandbox.grade", {"...": f"await sandbox.run_shell({FIX!r})"})
    assert reader.names["reward"] == 1 and b"+    return a + b" in reader.names["patch"]


@follows("docs/events.md")
def test_events(reader):
    reader.serve()
    reader.python("""
        sandbox = rollout = await client.run_container("stock/debian")
        await sandbox.run_shell("getent ahostsv4 code.test")
        mask, penalise = None, lambda rollout: print("penalised")
    """)
    assert re.match(r"penalised\n1 \S+ lookup_denied code.test", reader.run("sandbox.events"))


@follows("docs/tasks.md")
def test_tasks(reader):
    reader.serve({"sphinx-9658": "task", "calc:clean": "task"}, **reader.mirror("swebench/a:1"))
    reader.python("sandbox = await client.run_container('calc:clean', workdir='/repo')")
    commit = reader.value("(await sandbox.run_shell('git rev-parse HEAD')).stdout.strip()")
    patch = reader.value("(await sandbox.run_shell('git diff HEAD v2 calc.py')).stdout")
    reader.write("add-1/fix.patch", patch)
    reader.write("add-1/tests/run.sh", CHECK)
    task = json.loads(reader.take("patch_file").replace("4f2a9c1", commit))
    reader.write("tasks.jsonl", json.dumps(task))

    said = reader.run("dsec image audit", failing=["1 dsec image audit"])
    assert "git_objects" in said and "ok  add-1\n" in said
    assert "git_objects /repo/.git" in reader.run("images.audit")
    assert reader.value("await client.images.audit('sphinx-9658:clean')") == []
    reader.write("images.txt", "swebench/a:1\n")
    reader.run("--prefix")
    assert "clean/a:1" in reader.shell("dsec image ls -q").split()

    wrong = task | {"id": "add-2", "solution": {"command": "true"}}
    reader.write("tasks.jsonl", f"{json.dumps(task)}\n{json.dumps(wrong)}\n")
    said = reader.run("--runs 3", failing=["1 dsec task check"])
    assert set(reader.take("flaky").splitlines()[:3]) < set(said.splitlines())


@follows("docs/jobs.md")
def test_jobs(reader):
    reader.name_hosts({"gpu": "10.8.3.1"})
    site = Site()
    reply = {"choices": [{"message": {"content": "echo 42"}}]}
    site.pages["*", "/v1/chat/completions"] = json.dumps(reply).encode()
    model = reader.machine.call(lambda: Web(("10.8.3.1", 8000), site).start())
    reader.stack.callback(model.close)
    reader.serve({"python": "debian", "task": "task"}, network=MODEL)
    reader.python("""
        earlier = await client.run_container("task", job="run-42", labels={"split": "train"})
        await earlier.annotate("conversation", ["hello"])
        task, step, sample = {"image": "task", "messages": []}, 1, 2
        def learn(given, value, trajectories): print(value)
    """)
    reader.run("job.lease")
    assert reader.names["conversation"] == ["hello"]
    reader.write("worker.py", reader.take("# worker.py"))
    assert "{'solved': True}" in reader.run("job.submit")
    assert reader.value("await job.results()") == []


@follows("docs/trajectories.md")
def test_trajectories(reader):
    reader.serve()
    reader.python("sandbox = await client.run_container('stock/busybox')")
    reader.python("await sandbox.run_shell('echo $((6 * 7))')")
    assert reader.run("rollout.jsonl").startswith("1 run echo $((6 * 7))")
    assert len((reader.checkout / "rollout.jsonl").read_text().splitlines()) == 2
    reader.shell(f"id={reader.value('sandbox.id')}")
    assert "42" in reader.run("dsec replay $id").split()
    reader.write("task/file", "")
    reader.run('"set up"')
    reader.names["messages"] = [{"role": "user"}]
    reader.run("messages")
    notes = reader.value("await sandbox.annotations()")
    assert notes == {"set up": True, "conversation": [{"role": "user"}]}


@follows("docs/pausing.md")
def test_pausing(reader):
    reader.serve()
    reader.python("sandbox = await client.run_container('stock/task', job='run-7')")
    assert re.match(r"\d+ \d+ \[", reader.run("sandbox.pause"))
    assert reader.value("await sandbox.read_file('/calls')") == b"make\n"
    assert reader.run("dsec pause").split().count(reader.value("sandbox.id")) == 2


@follows("docs/access.md")
def test_access(reader):
    reader.serve({"base": "busybox"})
    reader.export(DSEC_TOKEN=re.findall(r"^\S+$", reader.run("dsec token new"), re.MULTILINE)[-1])
    reader.python("client = DSecClient()")
    reader.run("issue_token")
    assert reader.value("(await agent.access.identity()).principal") == "lab/agent-7:agent"
    assert reader.value("(await (await agent.run_container('base')).exec(['true'])).ok")


@follows("docs/judging.md")
def test_judging(reader):
    reader.serve({"fncall": "debian"})
    reader.names["code"] = """
def twoSum(numbers, total):
    return [at for at, each in enumerate(numbers) if total - each in numbers]
if __name__ == "__main__":
    print(sum(map(int, input().split())))"""
    reader.run("twoSum")
    assert reader.value("reward, result.verdict") == (1, "accepted")


@follows("docs/groups.md")
def test_groups(reader):
    reader.serve()
    # Stand-ins for Redis's two programs, which talk over the group's network.
    reader.python("""
        async with await client.run_container("stock/busybox") as maker:
            for name, script in {
                "redis-server": "exec nc -ll -p 6379 -e echo PONG",
                "redis-cli": "nc ${2:-127.0.0.1} 6379 </dev/null | grep PONG",
                "pytest": "redis-cli -h db ping >/heard",
            }.items():
                await maker.write_file(f"/bin/{name}", f"#!/bin/sh\\n{script}", mode=0o755)
            await client.images.tag((await maker.pack_diff("redis")).name, "task")
    """)
    reader.run("run_group")
    assert reader.value("result.stdout") == "PONG\n"
    reader.write("task/compose.yaml", "services: {main: {image: task}}")
    reader.write("overrides.yaml", "services: {db: {image: redis, command: redis-server}}")
    reader.run("compose.load")
    assert reader.value("[step.command for step in await group['main'].trajectory()]") == ["pytest"]
    assert reader.value("len(await client.list(job='run-42', state='removed'))") == 2


@follows("docs/languages.md")
def test_languages(reader):
    reader.serve(**reader.mirror("library/debian:12-slim", layers=without_packages("g++", "go")))
    reader.run("MORE_PACKAGES")
    calls = reader.shell("dsec run fncall -- cat /calls")
    assert re.search(r"^apt-get install .* ruby lua5.4$", calls, re.MULTILINE)


@follows("docs/gpus.md")
def test_gpus_with_stand_in_devices(reader):
    def device(name):
        nodes = [{"path": "/dev/gpu" + name.replace(":", "-"), "hostPath": "/dev/zero"}]
        return {"name": name, "containerEdits": {"deviceNodes": nodes}}

    devices = [device(name) for name in ("0:0", "0:1")]
    spec = {"cdiVersion": "0.5.0", "kind": "example.test/gpu", "devices": devices}
    reader.write("cdi/spec.json", json.dumps(spec))
    reader.serve(
        {"fncall": "debian", "torch": "busybox"}, gpu={"cdi_dirs": [f"{reader.checkout}/cdi"]}
    )
    reader.names["benchmark"] = reader.names["test"] = "pass"
    reader.run("Gpus(shared=True)")
    assert reader.value("(await (await client.list())[0].info()).gpus") == ["0:1"]


@follows("docs/deployment.md")
def test_the_charts_values(reader):
    objects = render(yaml.safe_load(reader.take("tlsSecret")))
    assert {("DaemonSet", "dsec-node-default"), ("DaemonSet", "dsec-node-cloud")} < objects.keys()

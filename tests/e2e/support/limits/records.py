"""Trajectories, annotations, jobs and access; and the clients' own limits."""

import json
import uuid

from libdsec import DSecFnCallArgs, InvalidRequest
from support.limits.rig import Stream
from support.limits.table import GIB, KIB, MIB, cuts, numbered, refuses
from support.waiting import wait_until


@cuts(far=5000, slow=True)
def page_of_steps(rig, count):
    with rig.another_sandbox() as sandbox:
        assert not rig.fill([("POST", f"{sandbox}/exec", {"script": "true"})] * count)
        return len(rig.api.call("GET", f"{sandbox}/trajectory").json["items"])


@refuses("abridged", far=100 * MIB, reads=100, slow=True)
def step_content(rig, size):
    with rig.another_sandbox() as sandbox:
        assert not rig.send("PUT", f"{sandbox}/files?path=/large", Stream(size))
        (step,) = rig.api.call("GET", f"{sandbox}/trajectory?omit_content=true").json["items"]
    return "abridged" if step["abridged"] else ""


@refuses("at most 4096 annotations", fills=True)
def annotations(rig, count):
    with rig.another_sandbox() as sandbox:
        return rig.fill(("PUT", f"{sandbox}/annotations/{name}", 0) for name in numbered(count))


@refuses("64 MiB together", far=95 * MIB + 1, step=2, at=None, reads=96, holds=128)
def annotation_bytes(rig, size):
    """Its 30 million values are checked, and never held."""
    return rig.send("PUT", f"{rig.sandbox}/annotations/a", Stream(size | 1, b"[", b"0,", b"0]"))


@refuses("too deep; the limit is 32", far=MIB)
def annotation_depth(rig, depth):
    return rig.send("PUT", f"{rig.sandbox}/annotations/a", b"[" * depth + b"]" * depth)


@cuts(far=MIB)
def worker_output(rig, size):
    job = f"/v1/jobs/{(name := uuid.uuid4().hex)}"
    sandbox = rig.api.create(rig.image, job=name).rpartition("/")[2]
    command = {"argv": ["sh", "-c", f"yes | head -c {size}"]}
    assert not rig.post(f"{job}/workers", {"sandbox": sandbox, "command": command})
    (result,) = wait_until(lambda: rig.api.call("GET", f"{job}/results").json["items"], "a result")
    return len(result["result"]["stdout"])


@cuts(far=1100, slow=True)
def page_of_results(rig, count):
    job = f"/v1/jobs/{(name := uuid.uuid4().hex)}"
    for _ in range(count):
        sandbox = rig.api.create(rig.image, job=name).rpartition("/")[2]
        assert not rig.post(f"{job}/workers", {"sandbox": sandbox, "command": {"argv": ["true"]}})
    wait_until(lambda: rig.api.call("GET", job).json["results"] == count, "every result")
    return len(rig.api.call("GET", f"{job}/results").json["items"])


@cuts(far=130)
def finished_batches(rig, count):
    """The old ones go when the next starts."""
    auth = {"Authorization": f"Bearer {rig.server.token}@{new_tenant(rig)}"}
    for _ in range(count + 1):
        assert not rig.post("/v1/imports", {"images": []}, headers=auth)
    return len(rig.api.call("GET", "/v1/imports", headers=auth).json["items"]) - 1


def new_tenant(rig):
    name = uuid.uuid4().hex
    assert not rig.send("PUT", f"/v1/projects/{name}", {})
    assert not rig.send("PUT", f"/v1/principals/{name}:boss", {"rights": ["manage", "run"]})
    return name


def issue(rig, tenant, by=None):
    headers = {"Authorization": f"Bearer {by}"} if by else {}
    return rig.post("/v1/tokens", {"principal": f"{tenant}:boss"}, headers=headers)


@refuses("leases already", fills=True)
def leases(rig, count):
    terms = {"holder": "h", "ttl": 86400}
    calls = (("PUT", f"/v1/jobs/{name}/lease", terms) for name in numbered(count))
    return rig.fill(calls, token=f"{rig.server.token}@{new_tenant(rig)}")


@refuses("project's name has", at="there is no project", far=60 * KIB)
def project_name(rig, size):
    name = ("p" * 49 + "/") * (size // 50) + "p" * (size % 50)
    return rig.send("PUT", f"/v1/projects/{name.replace('/', '%2F')}", {})


@refuses("not a project's name", far=1000)
def name_part(rig, size):
    return rig.send("PUT", f"/v1/projects/{'p' * size}", {})


@refuses("number of pools")
def project_pools(rig, count):
    return rig.send("PUT", f"/v1/projects/{uuid.uuid4().hex}", {"pools": numbered(count)})


@refuses("projects already", fills=True)
def subprojects(rig, count):
    tenant = new_tenant(rig)
    return rig.fill(("PUT", f"/v1/projects/{tenant}%2F{n}", {}) for n in range(count - 1))


@refuses("principals already", fills=True)
def principals(rig, count):
    tenant = new_tenant(rig)
    return rig.fill(("PUT", f"/v1/principals/{tenant}:{n}", {}) for n in range(count - 1))


@refuses("tokens already", fills=True)
def tokens(rig, count):
    return rig.fill([("POST", "/v1/tokens", {"principal": f"{new_tenant(rig)}:boss"})] * count)


@refuses("steps from the admin token", fills=True)
def token_steps(rig, count):
    tenant, token = new_tenant(rig), None
    for _ in range(count):
        if refusal := issue(rig, tenant, token):
            return refusal
        token = rig.reply.json["secret"]
    return ""


@refuses("50 changes a second", step=1_000_000, fills=True)
def change_burst(rig, count):
    """A slow machine earns more turns meanwhile, so the refusal may be far off."""
    tenant = new_tenant(rig)
    assert not issue(rig, tenant)
    calls = (("PUT", f"/v1/principals/{tenant}:other", {}) for _ in range(count))
    return rig.fill(calls, token=rig.reply.json["secret"])


def in_cli(rig, *arguments):
    done = rig.server.cli(*arguments, check=False)
    return done.stderr if done.returncode else ""


@refuses("Dockerfile.*(too large|over|longer|larger)", at=None, far=1024 * MIB)
def local_dockerfile(rig, size):
    (context := rig.new_path()).mkdir()
    with (context / "Dockerfile").open("wb") as dockerfile:
        dockerfile.truncate(size)
    return in_cli(rig, "image", "build", context, "built")


@refuses("--parallel must be from", at=None)
def parallel_scrubs(rig, count):
    return in_cli(rig, "image", "scrub", "--prefix", "absent", "scrubbed", "--parallel", count)


def check_tasks(rig, *options):
    return in_cli(rig, "task", "check", rig.folder / "absent.jsonl", *options)


@refuses("--runs must be from", at="absent.jsonl")
def task_runs(rig, count):
    return check_tasks(rig, "--runs", count)


@refuses("--parallel must be from", at="absent.jsonl")
def parallel_trials(rig, count):
    return check_tasks(rig, "--parallel", count)


@refuses("--retries must be from", at="absent.jsonl")
def task_retries(rig, count):
    return check_tasks(rig, "--retries", count)


def sparse_file(rig, size):
    with (path := rig.new_path()).open("wb") as opened:
        opened.truncate(size)
    return path


@refuses(f"read over {GIB} bytes", at=None, slow=True)
def task_list(rig, size):
    return in_cli(rig, "task", "check", sparse_file(rig, size))


@refuses(f"read over {64 * MIB} bytes", at=None)
def import_list(rig, size):
    return in_cli(rig, "image", "import", "--from-file", sparse_file(rig, size))


@refuses(f"read over {MIB} bytes", at=None)
def config_file(rig, size):
    return in_cli(rig, "config", "check", sparse_file(rig, size))


@refuses("body is too large", at=None, far=128 * MIB, slow=True)
def case_size(rig, size):
    with rig.server.sync_client() as client:
        try:
            client.judge(DSecFnCallArgs(command=["true"]), [(b"i" * size, b"")])
        except InvalidRequest as refusal:
            return str(refusal)
    return ""


@refuses("large.*(too large|over|longer|larger)", at=None, far=1024 * MIB, slow=True)
def task_file(rig, size):
    (folder := rig.new_path()).mkdir()
    with (folder / "large").open("wb") as large:
        large.truncate(size)
    task = {
        "id": "t",
        "sandbox": {"container_image": rig.image},
        "solution": {"local_files": {"/f": "large"}},
        "grade": {"command": "test -e /f"},
    }
    (folder / "tasks.jsonl").write_text(json.dumps(task))
    done = rig.server.cli("task", "check", folder / "tasks.jsonl", "--runs", "1", check=False)
    return done.stdout + done.stderr if done.returncode else ""

"""The OpenAPI file is valid, and says what the server does."""

import copy
import io
import json
import re
import tarfile

import jsonschema
import pytest

from support.raw_api import METHODS, OPENAPI_FILE, RawApi, openapi, operations, resolve
from support.server import REPOSITORY
from support.waiting import wait_until

ROUTES = {key: value for key, value in operations().items() if "/proxy/" not in key[1]}
SANDBOX = "/v1/sandboxes/{id}"
PROCESS = SANDBOX + "/processes/{process}"


@pytest.fixture
def api(server):
    return RawApi(server)


def filled(path):
    """Names nothing that exists."""
    return re.sub(r"\{\w+\}", "1", path)


def tar_of(files):
    with io.BytesIO() as out:
        with tarfile.open(fileobj=out, mode="w") as tar:
            for name, text in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(text)
                tar.addfile(member, io.BytesIO(text.encode()))
        return out.getvalue()


def check_exactly(value, schema):
    """Every described field must be there, and no other. Bytes come under one of two names."""
    components = copy.deepcopy(openapi()["components"])
    schema = copy.deepcopy(schema)
    for record in (schema, *components["schemas"].values()):
        if fields := record.get("properties"):
            record["additionalProperties"] = False
            count = sum(not name.endswith("_base64") for name in fields)
            record["minProperties"] = record.get("maxProperties", count)
    jsonschema.validate(value, {**schema, "components": components})


def test_the_file_is_valid_and_served_without_a_token(api):
    from openapi_spec_validator import validate  # Slow to import under emulation.

    validate(openapi())
    assert api.call("GET", "/v1/openapi.yaml", headers={}).body == OPENAPI_FILE.read_bytes()


def test_the_file_has_every_route_and_parameter_of_the_source():
    source = "".join(path.read_text() for path in (REPOSITORY / "src/api/native").glob("*.cpp"))
    table = re.findall(r'\{"([A-Z]+)",\s+"(/v1/[^"]+)",\s+[\w<:>]+(?:,\s+\{([^}]*)\})?', source)
    assert {(method, path): set(re.findall(r"\w+", names)) for method, path, names in table} == {
        key: {each["name"] for each in operation["parameters"] if each["in"] == "query"}
        for key, operation in ROUTES.items()
    }


@pytest.mark.core
def test_every_route_but_three_needs_the_token(api, server):
    wrong = [
        {},
        {"Authorization": "Bearer"},
        {"Authorization": f"Bearer {server.token[:-1]}"},
        {"Authorization": f"Basic {server.token}"},
    ]
    unguarded = {
        path
        for method, path in [*operations(), ("GET", "/v1/no-such-route")]
        for headers in wrong
        if api.call(method, filled(path), headers=headers).status != 401
    }
    assert unguarded == {"/v1/health", "/v1/ready", "/v1/openapi.yaml"}
    assert unguarded == {path for (_, path), each in ROUTES.items() if each.get("security") == []}


def test_every_route_refuses_unknown_parameters_and_other_methods(api):
    for method, path in ROUTES:
        assert "'nonsense'" in api.call(method, filled(path) + "?nonsense=1").refusal(400)
        described = {each.upper() for each in METHODS if (each.upper(), path) in ROUTES}
        reply = api.call("PATCH", filled(path))
        assert "'PATCH'" in reply.refusal(405)
        assert set(reply.headers["Allow"].split(", ")) == described
    assert "/v1/nonsense" in api.call("GET", "/v1/nonsense").refusal(404)


def test_every_described_request_field_is_known_and_no_other(api):
    for (method, path), operation in ROUTES.items():
        content = resolve(operation.get("requestBody", {})).get("content", {})
        if "$ref" not in content.get("application/json", {}).get("schema", {}):
            continue
        assert "unknown field 'x'" in api.call(method, filled(path), {"x": 1}).refusal(400)
        for field in resolve(content["application/json"]["schema"])["properties"]:
            message = api.call(method, filled(path), {field: [[]]}).refusal(400)
            assert re.match(rf"field '{field}\S*' must be", message)


def test_a_builds_request_is_the_first_line_of_its_body(api):
    for field in openapi()["components"]["schemas"]["BuildRequest"]["properties"]:
        message = api.call("POST", "/v1/builds", json.dumps({field: [[]]}) + "\n").refusal(400)
        assert re.match(rf"field '{field}\S*' must be", message)
    for body in (b"", {"name": "x"}, tar_of({"Dockerfile": "FROM scratch\n"})):
        assert "a line of JSON and then a tar" in api.call("POST", "/v1/builds", body).refusal(400)
    assert "first line" in api.call("POST", "/v1/builds", b"{" + b" " * 2**21).refusal(413)


@pytest.mark.through_api
def test_real_replies_match_the_file(api, server, small, tmp_path):
    names = {"port": 80, "request_id": "unused", "job": "any", "name": "described%2Fimage"}
    tried = set()

    def call(method, path, query="", body=None):
        reply = api.call(method, path.format(**names) + query, body)
        responses = ROUTES[method, path]["responses"]
        assert str(reply.status) in responses, reply.body
        tried.add((method, path))
        if "content" not in (described := resolve(responses[str(reply.status)])):
            return reply
        if schema := described["content"][reply.headers["Content-Type"]].get("schema"):
            for line in reply.body.splitlines():
                check_exactly(json.loads(line), schema)
        return reply

    for path in ("/v1/health", "/v1/openapi.yaml", "/v1/status", "/v1/nodes"):
        call("GET", path)
    names.update(project="described", principal="described:someone")
    call("GET", "/v1/identity")
    call("PUT", "/v1/projects/{project}", body={})
    call("PUT", "/v1/principals/{principal}", body={})
    names["token"] = call("POST", "/v1/tokens", body={"principal": names["principal"]}).json["id"]
    for path in ("/v1/projects", "/v1/principals", "/v1/tokens", "/v1/audit-log"):
        assert call("GET", path).json["items"]
    for path in ("/v1/tokens/{token}", "/v1/principals/{principal}", "/v1/projects/{project}"):
        call("DELETE", path)

    (tmp_path / "file").write_text("content")
    call("POST", "/v1/images", body={"source": str(tmp_path), "name": "described/image"})
    call("GET", "/v1/images")
    call("GET", "/v1/images/{name}")
    assert call("POST", "/v1/loads", body=call("GET", "/v1/exports/{name}").body).json["items"]
    call("POST", "/v1/tags", body={"source": "described/image", "name": "described/image"})
    call("POST", "/v1/gc", body={"dry_run": True})
    recipe = tar_of({"Dockerfile": f"FROM {small}\nRUN echo output\n"})
    built = call("POST", "/v1/builds", body=b'{"name": "described/image"}\n' + recipe)
    assert "image" in json.loads(built.body.splitlines()[-1])

    images = [{"source": str(tmp_path), "name": "described/image"}, {"source": "/absent"}]
    names["batch"] = call("POST", "/v1/imports", body={"images": images}).json["id"]
    wait_until(lambda: call("GET", "/v1/imports/{batch}").json["done"], "the batch")
    call("GET", "/v1/imports")
    call("DELETE", "/v1/imports/{batch}")

    made = call("POST", "/v1/sandboxes", body={"spec": {"container_image": small}}).json["items"][0]
    names["id"] = made["id"]
    for field, schema in openapi()["components"]["schemas"]["SandboxSpec"]["properties"].items():
        if "default" in schema:
            assert made["spec"][field] == schema["default"], field
    call("GET", "/v1/sandboxes")
    call("POST", SANDBOX + "/fork", body={})
    call("PUT", SANDBOX + "/files", "?path=/app/solution.py", b"print(42)")
    call("POST", SANDBOX + "/pack", body={"name": "described/image"})
    assert call("POST", "/v1/audits", body={"image": "described/image"}).json["items"]
    call("POST", "/v1/scrubs", body={"source": "described/image", "name": "described/image"})
    call("DELETE", "/v1/images/{name}")
    call("DELETE", "/v1/creates/{request_id}")
    call("GET", SANDBOX + "/ports/{port}")

    call("POST", SANDBOX + "/exec", body={"script": r"printf '\377'"})
    terminal = {"argv": ["cat"], "terminal": {}}
    names["process"] = call("POST", SANDBOX + "/processes", body=terminal).json["id"]
    call("POST", PROCESS + "/stdin", body=b"line\n")
    call("POST", PROCESS + "/resize", body={"rows": 10})
    call("POST", PROCESS + "/signal", body={"signal": 18})
    call("GET", SANDBOX + "/processes")
    call("GET", PROCESS)
    call("DELETE", PROCESS)
    call("GET", PROCESS + "/result")

    call("PUT", SANDBOX + "/files", "?path=/d/a", b"content")
    call("POST", SANDBOX + "/files/move", "?path=/d/a&destination=/d/%FF")
    call("GET", SANDBOX + "/files", "?path=/d/%FF")
    call("GET", SANDBOX + "/files/stat", "?path=/d")
    call("GET", SANDBOX + "/files/list", "?path=/d")
    call(
        "PUT", SANDBOX + "/archive", "?path=/e", call("GET", SANDBOX + "/archive", "?path=/d").body
    )
    call("DELETE", SANDBOX + "/files", "?path=/e&recursive=true")

    call("PUT", SANDBOX + "/network", body={})
    names["name"] = "model"
    call("PUT", "/v1/jobs/{job}/endpoints/{name}", body={})
    call("POST", SANDBOX + "/baseline", body={})
    call("PUT", SANDBOX + "/files", "?path=/d/conftest.py", b"content")
    assert call("POST", SANDBOX + "/changes", body={"patch": True}).json["items"]
    verifier = {"command": {"script": "echo 1 >/d/reward"}, "fetch": ["/d/reward"]}
    graded = call("POST", SANDBOX + "/grade", body=verifier).json
    assert all(graded[part] for part in ("files", "left_out", "flags"))
    assert call("GET", SANDBOX + "/events").json["items"]
    assert call("GET", "/v1/summaries", "?flag=any").json["items"]
    assert call("GET", "/v1/stats").json["history"]
    for path in ("/v1/ready", "/v1/metrics", "/v1/dashboard"):
        call("GET", path)

    call("POST", SANDBOX + "/pause")
    call("POST", SANDBOX + "/resume")
    call("PUT", SANDBOX + "/lifetime", body={"seconds": 900})
    call("POST", SANDBOX + "/extend", body={"seconds": 1})
    call("PUT", SANDBOX + "/annotations/{name}", body={"any": ["value"]})
    call("GET", SANDBOX + "/annotations")
    call("GET", "/v1/sandboxes", "?usage=true")
    assert len({step["kind"] for step in call("GET", SANDBOX + "/trajectory").json["items"]}) == 14

    job = "/v1/jobs/{job}"
    call("PUT", job + "/lease", body={"holder": "me"})
    call("POST", job + "/lease/renew", "?holder=me")
    call("GET", job)
    call("DELETE", job + "/lease", "?holder=me")
    spec = {"container_image": small, "job": names["job"]}
    (worker,) = call("POST", "/v1/sandboxes", body={"spec": spec}).json["items"]
    call("POST", job + "/workers", body={"sandbox": worker["id"], "command": {"argv": ["true"]}})
    assert call("GET", "/v1/jobs").json["items"]
    wait_until(lambda: call("GET", job + "/results").json["items"], "the worker's result")
    call("DELETE", job + "/results", "?through=1")
    for action in ("/pause", "/resume", "/stop"):
        call("POST", job + action)

    program = {"container_image": small, "command": ["sh", "-c", "tee out"]}
    fetching = {**program, "fetch_files": ["out"]}
    assert call("POST", "/v1/fncalls", body={"spec": fetching}).json["files"]
    cases = call("POST", "/v1/cases", body={"items": [{"input": "1", "expected": "1"}]}).json
    call("POST", "/v1/judge", body={"spec": program, "cases": [cases["digest"]]})
    call("DELETE", "/v1/fncalls/{request_id}")
    call("GET", "/v1/run-code-path")
    names["key"] = "0" * 64
    call("GET", "/v1/docker-proofs/{key}")

    spec = {"container_image": small, "main_command": ["true"], "main": {}, "group": {}}
    names["id"] = call("POST", "/v1/sandboxes", body={"spec": spec}).json["items"][0]["id"]
    call("POST", SANDBOX + "/main")
    assert call("GET", SANDBOX + "/main", "?phase=1").json["main"]["exit_code"] == 0

    spec = {"container_image": server.disk("grub"), "backend": "fullvm"}
    (machine,) = call("POST", "/v1/sandboxes", body={"spec": spec}).json["items"]
    names["id"] = machine["id"]
    assert call("GET", SANDBOX + "/console", "?wait=60").json["end"] > 0
    call("GET", SANDBOX + "/screen")
    call("POST", SANDBOX + "/input", body={"actions": [{"keys": "a"}]})
    assert len(call("GET", SANDBOX + "/trajectory").json["items"]) == 2

    call("DELETE", SANDBOX)
    call("GET", SANDBOX)
    gone = api.call("GET", (SANDBOX + "/ports/{port}").format(**names))
    assert (gone.status, gone.json["error"]["reason"]) == (410, "stopped")
    error = openapi()["components"]["responses"]["Error"]["content"]["application/json"]
    check_exactly(gone.json, error["schema"])

    for method, path in ROUTES:
        if "{node}" in path:  # test_cluster.py has their successes.
            assert "node" in api.call(method, filled(path)).json["error"]["message"]
            tried.add((method, path))
    assert tried == {key for key, each in ROUTES.items() if "101" not in each["responses"]}

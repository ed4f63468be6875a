"""Projects, principals, tokens and quotas."""

import asyncio
import json
import re
import time
import urllib.error
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

import libdsec
from libdsec import InvalidRequest, NotFound, PermissionDenied, Quota, QuotaExceeded
from libdsec.sync import DSecClient
from support.limits.rig import capped
from support.raw_api import RawApi, operations
from support.waiting import eventually, wait_until

ALL = ["run", "images", "network", "manage"]


class Tenant:
    """A new project at the top, which has the image "small"."""

    def __init__(self, server, **settings):
        self.server, self.name = server, f"team-{uuid.uuid4().hex[:8]}"
        self.operator = self.client(server.token)
        self.operator.access.set_project(self.name, **settings)
        self.share_image(self.name)

    def client(self, token, project=None):
        made = DSecClient(self.server.url, token, project=project, retry_seconds=0)
        made.close()  # So that it keeps no connection for the leak check to find.
        return made

    def share_image(self, project):
        inside = self.client(self.server.token, project)
        inside.images.tag(self.server.image("small"), "small", source_project="default")

    def token(self, rights=ALL, by=None, within="", **options):
        access, principal = (by or self.operator).access, f"{self.name}{within}:{uuid.uuid4().hex}"
        access.set_principal(principal, rights=rights)
        return access.issue_token(principal, **options)

    def member(self, rights=ALL, **options):
        return self.client(self.token(rights, **options).secret)


@pytest.fixture
def team(server):
    return Tenant(server)


def walk(server, token, names):
    """The status of every route. Bodies are valid, so that only the caller can be at fault."""
    bodies = {
        "exec": {"argv": ["true"]},
        "processes": {"argv": ["true"]},
        "grade": {"command": {"argv": ["true"]}},
        "pack": {"name": "taken"},
        "input": {"actions": [{"keys": "a"}]},
        "extend": {"seconds": 1},
        "lifetime": {"seconds": 1},
        "signal": {"signal": 9},
        "lease": {"holder": "thief"},
        "workers": {"sandbox": names["id"], "command": {"argv": ["true"]}},
        "sandboxes": {"spec": {"container_image": names["name"]}},
        "fncalls": {"spec": {"container_image": names["name"], "command": ["true"]}},
        "judge": {"spec": {"container_image": names["name"], "command": ["true"]}, "cases": []},
        "tags": {"source": names["name"], "name": "taken"},
        "audits": {"image": names["name"]},
        "scrubs": {"source": names["name"], "name": "taken"},
        "images": {"source": "/etc", "name": "taken"},
        "imports": {"images": [{"source": "/etc", "name": "taken"}]},
        "tokens": {"principal": names["principal"]},
    }
    values = {"path": "/file", "destination": "/moved", "holder": "owner", "through": "1"}
    headers = {"Authorization": f"Bearer {token}", "Upgrade": "websocket", "Connection": "Upgrade"}
    headers |= {"Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "A" * 22 + "=="}
    replies = {}
    for (method, path), operation in operations().items():
        if operation.get("security") == [] or "/proxy/" in path:
            continue
        wanted = [each["name"] for each in operation["parameters"] if each["name"] in values]
        target = path.format(**names) + "?" + "&".join(f"{name}={values[name]}" for name in wanted)
        body = bodies.get(path.rpartition("/")[2], {}) if "requestBody" in operation else None
        sent = headers if "101" in operation["responses"] else dict([*headers.items()][:1])
        replies[method, path] = RawApi(server).call(method, target.rstrip("?"), body, sent)
    return replies


@pytest.fixture
def victim(server, tmp_path):
    """A tenant with one of everything, and their names."""
    tenant = Tenant(server)
    token = tenant.token()
    owner, operator = tenant.client(token.secret), tenant.client(server.token, tenant.name)
    owner.images.tag("small", "private")
    sandbox = owner.run_container("private", job="theirs")
    sandbox.write_file("/file", "private")
    request = {"images": [{"source": str(tmp_path), "name": "imported"}]}
    auth = {"Authorization": f"Bearer {server.token}@{tenant.name}"}
    batch = RawApi(server).call("POST", "/v1/imports", request, auth).json["id"]
    operator.images.wait_batch(batch)
    names = {"id": sandbox.id, "process": sandbox.spawn(["sleep", "900"]).id, "name": "private"}
    names |= {"job": "theirs", "batch": batch, "port": 80, "request_id": "any", "token": token.id}
    names |= {"project": tenant.name, "principal": token.principal, "node": "any"}
    names["key"] = "0" * 64
    yield tenant, names
    assert sandbox.info().state == "running" and sandbox.read_file("/file") == b"private"
    assert [process.running for process in sandbox.processes()] == [True]
    assert {step.kind for step in sandbox.trajectory()} == {"write_file", "spawn"}
    assert {image.name for image in owner.images.list()} == {
        "small:latest",
        "private:latest",
        "imported:latest",
    }


@pytest.mark.through_api
def test_no_route_reaches_another_project(server, team, victim):
    tenant, names = victim
    token = team.token().secret
    for (method, path), reply in walk(server, token, names).items():
        of_theirs = re.search(
            r"\{(id|batch|project|principal|token|node)\}|/(images|exports)/\{", path
        )
        takes_theirs = method == "POST" and re.search(
            r"/(sandboxes|fncalls|tags|audits|scrubs|images|imports|tokens|gc|workers)$", path
        )
        if of_theirs or takes_theirs:
            assert reply.json["error"]["code"] in ("permission_denied", "not_found"), (method, path)
        elif reply.status < 400:
            assert not any(str(names[each]).encode() in reply.body for each in ("id", "batch")), (
                path
            )
            assert b"private" not in reply.body
            assert path == "/v1/audit-log" or tenant.name.encode() not in reply.body, path

    statuses = {reply.status for reply in walk(server, f"{token}@{tenant.name}", names).values()}
    assert statuses == {403}
    with pytest.raises(PermissionDenied, match="not for the project"):
        team.client(token).images.tag("private", "taken", source_project=tenant.name)


@pytest.mark.through_api
def test_a_token_with_no_right_only_looks(server, victim):
    tenant, names = victim
    replies = walk(server, tenant.token([]).secret, names)
    assert {key for key, reply in replies.items() if reply.status != 403} == {
        ("GET", "/v1/" + path)
        for path in (
            *("status", "identity", "projects", "sandboxes", "jobs/{job}", "jobs/{job}/results"),
            *("images", "images/{name}", "imports", "imports/{batch}"),
            *(f"sandboxes/{{id}}{part}" for part in ("", "/events", "/trajectory", "/annotations")),
            *("sandboxes/{id}/main", "summaries", "jobs", "dashboard"),
        )
    }


def test_each_right_opens_its_own_part(team):
    runner, networked = team.member(["run"]), team.member(["run", "network"])
    closed = runner.run_container("small", network_rules={"pypi": False})
    opened = networked.run_container("small", network_rules={"pypi": True})
    for call, right in [
        (lambda: runner.run_container("small", network_rules={"pypi": True}), "network"),
        (lambda: closed.set_network(libdsec.NetworkRules(domains=["docs.test"])), "network"),
        (lambda: closed.grade("true", network_rules={"pypi": True}), "network"),
        (runner.attach(opened.id).fork, "network"),
        (lambda: runner.job("any").set_endpoint("model", "127.0.0.1:9"), "network"),
        (lambda: closed.pack_diff("any"), "images"),
        (lambda: runner.run_container("localhost:1/absent"), "images"),
        (lambda: runner.access.set_project(f"{team.name}/sub"), "manage"),
        (lambda: team.member(["images"]).run_container("small"), "run"),
    ]:
        with pytest.raises(PermissionDenied, match=f"the right '{right}'"):
            call()
    runner.attach(opened.id).set_network({})
    assert team.member().attach(closed.id).pack_diff("packed").name == "packed:latest"
    assert "packed:latest" not in {image.name for image in team.operator.images.list()}


def test_nobody_hands_down_more_than_it_holds(server):
    team = Tenant(server, quota=Quota(sandboxes=4))
    lead_token = team.token(["run", "images", "manage"], ttl=1000)
    lead, sub = team.client(lead_token.secret), f"{team.name}/agent"
    stronger = team.token()
    for call in [
        lambda: lead.access.set_project(team.name, quota=Quota()),
        lambda: lead.access.set_project("elsewhere"),
        lambda: lead.access.set_project(sub, rights=ALL),
        lambda: lead.access.set_project(sub, quota=Quota(sandboxes=5)),
        lambda: lead.access.set_principal(lead_token.principal, rights=ALL),
        lambda: lead.access.set_principal(stronger.principal, rights=[]),
        lambda: lead.access.issue_token(stronger.principal),
        lambda: lead.access.revoke_token(stronger.id),
        lambda: lead.access.remove_principal(stronger.principal),
    ]:
        with pytest.raises(PermissionDenied):
            call()

    assert lead.access.set_project(sub, quota=Quota(sandboxes=2)).rights == [
        "run",
        "images",
        "manage",
    ]
    team.client(lead_token.secret, sub).images.tag("small", "small", source_project=team.name)
    agent_token = team.token(["run", "manage"], by=lead, within="/agent", ttl=None)
    assert agent_token.expires_at == lead_token.expires_at
    agent = team.client(agent_token.secret)
    deep = sub
    for _ in range(40):
        deep = agent.access.set_project(deep + "/d").name
    helper = team.client(team.token(["run"], by=agent, within=deep.removeprefix(team.name)).secret)
    assert (helper.access.identity().project, helper.access.identity().rights) == (deep, ["run"])
    with pytest.raises(PermissionDenied, match="this token is for the project"):
        team.client(agent_token.secret, team.name).list()
    sandbox = agent.run_container("small")
    assert lead.list() == [] and team.client(lead_token.secret, sub).list() == [sandbox]

    # What is taken from above is lost below.
    team.operator.access.set_principal(lead_token.principal, rights=["manage"])
    assert helper.access.identity().rights == []
    team.operator.access.set_principal(lead_token.principal, rights=ALL)
    team.operator.access.set_project(team.name, rights=["manage"])
    assert agent.access.identity().rights == ["manage"]
    team.operator.access.revoke_token(lead_token.id)
    with pytest.raises(PermissionDenied, match="revoked"):
        helper.status()
    assert [token.id for token in team.client(server.token, team.name).access.tokens()] == [
        stronger.id
    ]

    log = team.client(stronger.secret).access.audit_log()
    assert len([entry for entry in log if entry.refusal and entry.token == lead_token.id]) == 9
    assert (log[-1].principal, log[-1].action, log[-1].subject) == (
        "admin",
        "revoke_token",
        lead_token.id,
    )
    assert all(entry.project.startswith(team.name) for entry in log)


def test_tokens_are_kept_hashed_expire_and_outlast_a_kill(make_server):
    server = make_server()
    team = Tenant(server, quota=Quota(sandboxes=1))
    lasting, brief = team.token(), team.token(ttl=0.2)
    team.client(lasting.secret).run_container("small")
    server.restart()
    stored = b"".join(path.read_bytes() for path in server.state_dir.glob("access.db*"))
    assert lasting.id.encode() in stored and lasting.secret[-32:].encode() not in stored
    assert lasting.secret[-32:] not in server.log + repr(lasting)
    with pytest.raises(QuotaExceeded, match="uses 1 "):
        team.client(lasting.secret).run_container("small")
    assert [entry.number for entry in team.operator.access.audit_log()] == [1, 2, 3, 4, 5]
    time.sleep(0.2)
    for wrong, complaint in [
        (brief.secret, "has expired"),
        (lasting.secret[:-1], "not valid"),
        ("dsec.", "not valid"),
    ]:
        with pytest.raises(PermissionDenied, match=complaint):
            team.client(wrong).status()


def test_what_a_token_signed_is_for_its_project_and_ends_with_it(server, team, tmp_path):
    token = team.token(["run"])
    member = team.client(token.secret)
    team.client(server.token, team.name).images.tag(
        server.image("debian"), "debian", source_project="default"
    )
    sandbox = member.run_container("debian", job="run")
    sandbox.spawn(["python3", "-m", "http.server", "80"])
    code = json.dumps({"language": "python", "code": "print(1)"}).encode()

    def status(url, body=None):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(url, body) as reply:
                return reply.status
        except urllib.error.HTTPError as error:
            with error:
                return error.code

    port_url, code_url = sandbox.port_url(80), member.run_code_url()
    wait_until(lambda: status(port_url) == 200, "the port")
    assert status(code_url, code) == 200
    as_operator = port_url.replace(f"-{token.id}-", "--")
    assert as_operator != port_url and status(as_operator) == 401

    (tmp_path / "worker.py").write_text(
        "import os; os.system('echo $DSEC_TOKEN >/t; mv /t /token; sleep 900')"
    )
    worker = member.job("run").submit("debian", tmp_path / "worker.py")
    worker_token = wait_until(lambda: worker.run_shell("cat /token").stdout.strip(), "its token")
    assert set(team.client(worker_token).list()) == {sandbox, worker}
    with pytest.raises(PermissionDenied, match="the right 'network'"):
        team.client(worker_token).run_container("small", network_rules={"pypi": True})

    (spawn,) = (step for step in worker.trajectory() if step.kind == "spawn")
    assert {"DSEC_JOB", "DSEC_TOKEN"} & set(spawn.record["command"]["env"]) == {"DSEC_JOB"}

    member.access.revoke_token(token.id)
    assert (status(port_url), status(code_url, code)) == (401, 401)
    with pytest.raises(PermissionDenied, match="revoked"):
        team.client(worker_token).list()


async def test_a_quota_holds_exactly_over_all_that_is_within_it(server):
    team = Tenant(server, quota=Quota(sandboxes=5, cpu_cores=10, memory_mb=8192))
    token, sub = team.token().secret, f"{team.name}/sub"
    team.operator.access.set_project(sub)
    team.share_image(sub)
    async with (
        libdsec.DSecClient(server.url, token) as outer,
        libdsec.DSecClient(server.url, token, project=sub) as inner,
    ):
        for fields, name in [
            ({"cpu_cores_limit": 11}, "cpu_cores"),
            ({"memory_limit_mb": 8193}, "memory_mb"),
        ]:
            with pytest.raises(QuotaExceeded, match=f"'{team.name}' has a quota of .* for {name}"):
                await inner.run_container("small", **fields)
        with pytest.raises(NotFound):
            await inner.run_many("absent", 4)

        small = {"memory_limit_mb": 256, "cpu_cores_limit": 0.1}
        creates = [each.run_container("small", **small) for each in [outer, inner] * 10]
        outcomes = await asyncio.gather(*creates, return_exceptions=True)
        made = [each for each in outcomes if not isinstance(each, QuotaExceeded)]
        assert len(made) == 5
        assert (await outer.access.projects())[0].usage == libdsec.ProjectUsage(5, 0.5, 1280)
        with pytest.raises(QuotaExceeded):
            await made[0].fork()
        assert (await made[0].grade("true")).result.ok
        await made.pop().stop()
        made += await made[0].fork()

        with pytest.raises(InvalidRequest, match="still has subprojects"):
            team.operator.access.remove_project(team.name)
        await asyncio.gather(*(each.stop() for each in made))
        assert (await outer.access.projects())[0].usage == libdsec.ProjectUsage(0, 0, 0)
        with pytest.raises(InvalidRequest, match="still has images"):
            await outer.access.remove_project(sub)
        await inner.images.remove("small")
        await outer.access.remove_project(sub)
        with pytest.raises(NotFound, match="there is no project"):
            await inner.list()
        with pytest.raises(InvalidRequest, match="has been removed"):
            await outer.access.set_project(sub)


def test_the_manuals_example_and_what_a_narrow_subproject_allows(server, team, debian):
    ada, sub = team.member(), f"{team.name}/agent-7"
    token = team.token().secret
    ada.access.set_project(sub, rights=["run"], quota=Quota(sandboxes=1))
    issued = team.token(ALL, by=ada, within="/agent-7")
    team.client(token, sub).images.tag("small", "small", source_project=team.name)
    agent = team.client(issued.secret)
    assert agent.access.identity().rights == ["run"]
    assert agent.run_fncall(language="python", code="print(6 * 7)").run.stdout == "42\n"
    with pytest.raises(NotFound):
        agent.run_fncall(language="python", code="", toolkits=[debian])

    # Grades have room of their own, and no more.
    sandbox = agent.run_container("small")
    now = "cut -d' ' -f1 /proc/uptime"
    with ThreadPoolExecutor() as pool:
        grades = pool.map(sandbox.grade, [f"{now}; sleep 1; {now}"] * 2)
    first, second = sorted([*map(float, grade.result.stdout.split())] for grade in grades)
    assert first[1] <= second[0]

    # What the operator signs there has no more than the project's own members.
    signed = team.client(server.token, sub).run_code_url().removeprefix(server.url)
    ada.access.set_project(sub, rights=[])
    assert "the right 'run'" in RawApi(server).call("POST", signed, {}, {}).refusal(403)
    ada.access.revoke_token(issued.id)


@pytest.mark.through_api
def test_creates_wait_for_their_projects_rate(server):
    team = Tenant(server, quota=Quota(creates_per_second=2))
    member = team.member()
    with pytest.raises(NotFound):
        member.run_many("absent", 1000)
    began = time.time()
    member.run_many("small", 4)
    assert member.run_container("small").info().created_at >= began + 0.99
    # So low that the next turn cannot come while this create is under way.
    team.operator.access.set_project(team.name, quota=Quota(creates_per_second=0.01))
    member.run_many("small", 2)
    refusal = pytest.raises(QuotaExceeded, match="creates_per_second")
    with capped(server.pid, holds=24), refusal as late:
        member.run_container("small", timeout=0.01)
    assert late.value.retryable


async def test_one_tenants_burst_does_not_starve_another(make_server):
    server = make_server(max_sandboxes=1, max_queued=8)
    tenants = Tenant(server), Tenant(server)
    greedy, modest = (libdsec.DSecClient(server.url, each.token().secret) for each in tenants)
    order = []

    async def run(client):
        async with await client.run_container("small"):
            order.append(client)

    async def is_queued(count):
        return (await greedy.status()).queued == count

    async with greedy, modest:
        first = await greedy.run_container("small")
        burst = [asyncio.create_task(run(greedy)) for _ in range(8)]
        await eventually(lambda: is_queued(8), "the queue to fill")
        late = asyncio.create_task(run(modest))
        (pushed_out,), _ = await asyncio.wait(burst, return_when=asyncio.FIRST_COMPLETED)
        assert isinstance(pushed_out.exception(), libdsec.Overloaded)
        await first.stop()
        await asyncio.gather(late, *burst, return_exceptions=True)
    assert order.index(modest) == 1 and len(order) == 8


def test_the_commands(server, cli, small):
    def run(*arguments, **env):
        return cli(*arguments, env=server.env | env).stdout

    cli("project", "set", "lab", "--sandboxes", "3", "--memory", "4g", "--cpus", "8")
    cli("project", "set", "lab", "--cpus", "-1", "--rights", "run,manage")
    cli("principal", "set", "lab:ada", "--rights", "run")
    token = cli("token", "new", "lab:ada").stdout.strip()
    run("image", "tag", small, "base", "--from", "default", DSEC_PROJECT="lab")
    id = run("run", "-d", "base", DSEC_TOKEN=token).strip()
    assert id not in run("ps") and id in run("ps", DSEC_PROJECT="lab")
    assert run("project", "ls", DSEC_TOKEN=token).splitlines()[1].split() == (
        ["lab", "run,manage", "1/3", "2", "2048/4096", "-", "-"]
    )
    (listed,) = json.loads(run("token", "ls", "--json", DSEC_PROJECT="lab"))
    assert run("whoami", DSEC_TOKEN=token).split()[5:9] == ["lab:ada", "lab", "run", listed["id"]]
    assert "lab:ada" in run("principal", "ls") and "issue_token" in run("audit-log")
    for arguments, complaint in [
        (("project", "rm", "lab"), "still has sandboxes"),
        (("project", "rm", "default"), "cannot be removed"),
        (("project", "set", "Lab/"), "is not a project's name"),
        (("project", "set", "absent/sub"), "there is no project 'absent'"),
        (("principal", "set", "ada"), "PROJECT:NAME"),
        (("principal", "set", "lab:ada", "--rights", "all"), "must be one of run, images"),
        (("token", "revoke", token), "no token with that id"),
    ]:
        assert complaint in cli(*arguments, check=False).stderr
    cli("principal", "rm", "lab:ada")
    cli("principal", "set", "lab:ada")
    assert "revoked" in cli("ps", check=False, env=server.env | {"DSEC_TOKEN": token}).stderr

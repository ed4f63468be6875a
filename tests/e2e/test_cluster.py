"""Three nodes behind two API servers: routing, placement, keys, jobs and tenants."""

import asyncio
import collections
import contextlib
import json
import subprocess
import urllib.request
import uuid

import pytest

from libdsec import (
    DSecFnCallArgs,
    InvalidRequest,
    NotFound,
    Overloaded,
    PermissionDenied,
    QuotaExceeded,
    SandboxGone,
)
from support.cluster import Cluster
from support.etcd import ask_etcd
from support.raw_api import RawApi
from support.server import BINARY
from support.waiting import eventually

CAPACITY = 8


@pytest.fixture(scope="module")
def shared():
    with contextlib.closing(Cluster()) as made:
        made.start(apis=2, nodes=0)
        for rack in "aab":
            made.add_node({"labels": {"rack": rack}}, max_sandboxes=CAPACITY)
        yield made


@pytest.fixture
def cluster(shared):
    yield shared
    shared.print_logs()
    shared.stop_sandboxes()
    shared.assert_no_leaks()


@pytest.fixture
def small(cluster):
    return cluster.image("small")


@pytest.fixture
def one(cluster):
    return cluster.client(cluster.apis[0])


@pytest.fixture
def other(cluster):
    return cluster.client(cluster.apis[1])


def node_of(sandbox):
    return sandbox.id[-8:]


def on(node):
    return {"node_labels": {"node": node.name}}


def unique(stem):
    return f"{stem}-{uuid.uuid4().hex[:8]}"


async def test_any_server_routes_any_call(one, other, cluster, tmp_path):
    made = await one.run_container(cluster.image("debian"))
    sandbox = await other.attach(made.id)
    assert (await sandbox.info()).node == node_of(made)
    await made.run_shell("cd /tmp; kept=yes")
    assert (await sandbox.run_shell("echo $PWD $kept")).stdout == "/tmp yes\n"

    large = bytes(range(256)) * 20_000
    await made.write_file("/tmp/large", large)
    assert await sandbox.read_file("/tmp/large") == large
    await sandbox.download("/tmp/large", tmp_path / "large")
    assert (tmp_path / "large").read_bytes() == large
    with pytest.raises(NotFound, match="absent"):
        await sandbox.read_file("/absent")

    ticking = await sandbox.spawn(["sh", "-c", "echo one; sleep 1.2; echo two"])
    assert b"".join([chunk.data async for chunk in ticking.output()]) == b"one\ntwo\n"
    assert (await (await made.spawn(["sleep", "1.2"])).wait()).ok

    echo = "import http.server as h\nclass H(h.BaseHTTPRequestHandler):\n def do_GET(s):"
    echo += " s.send_response(200); s.end_headers(); s.wfile.write(s.headers.as_bytes())\n"
    await made.spawn(["python3", "-c", echo + "h.HTTPServer(('', 80), H).serve_forever()"])
    url = (await made.port_url(80)).replace(cluster.apis[0].url, cluster.apis[1].url)

    def headers_seen_inside():
        with contextlib.suppress(OSError):
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read()

    seen = await eventually(headers_seen_inside, "the port")
    assert b"User-Agent" in seen and b"dsec-cluster" not in seen.lower()

    await sandbox.stop()
    with pytest.raises(SandboxGone):
        await made.exec(["true"])
    for id in ("nonsense", "0" * 32):
        with pytest.raises(NotFound, match="no sandbox"):
            await one.attach(id)


async def test_work_spreads_until_every_node_is_full_and_then_waits(one, other, small):
    group = await one.run_many(small, 15)
    assert len({node_of(each) for each in group}) == 3
    rest = await asyncio.gather(*(other.run_container(small) for _ in range(3 * CAPACITY - 15)))
    assert set(collections.Counter(map(node_of, [*group, *rest])).values()) == {CAPACITY}

    with pytest.raises(Overloaded, match="capacity"):
        await one.run_container(small, timeout=0.5)
    waiting = asyncio.create_task(one.run_container(small))
    await eventually(lambda: queued(one), "the create to wait on a node")
    await group[0].stop()
    assert node_of(await waiting) == node_of(group[0])


async def queued(client):
    return sum(node.queued for node in await client.nodes.list())


async def test_a_group_is_made_whole_or_not_at_all(one, other, small):
    key = unique("group")
    with pytest.raises(Overloaded, match=f"nodes' capacity of {3 * CAPACITY}"):
        await one.run_many(small, 3 * CAPACITY + 1)
    async with await one.run_container(small) as in_the_way:
        with pytest.raises(Overloaded):
            await one.run_many(small, 3 * CAPACITY, timeout=1, key=key)
        assert [each.id for each in await one.list()] == [in_the_way.id]
    group = await one.run_many(small, 5, key=key)
    assert [each.id for each in await other.run_many(small, 5, key=key)] == [e.id for e in group]
    for count in (1, 6):
        with pytest.raises(InvalidRequest, match="other arguments"):
            await other.run_many(small, count, key=key)
    assert {each.id for each in await one.list()} == {each.id for each in group}


async def test_a_key_makes_one_sandbox_through_any_servers_at_once(one, other, small):
    # Enough to fill the nodes, so that some are refused and move while their repeats race.
    keys = [unique("key") for _ in range(3 * CAPACITY)]
    made = await asyncio.gather(
        *(client.run_container(small, key=key) for key in keys for client in (one, other, one))
    )
    assert [each.id for each in made] == [each.id for each in made[::3] for _ in range(3)]
    assert len(await one.list()) == len(keys)
    with pytest.raises(InvalidRequest, match="other arguments"):
        await other.run_container(small, key=keys[0], memory_limit_mb=99)


async def test_sandboxes_and_commands_write_nothing_to_etcd(one, cluster, small):
    def revision():
        reply = ask_etcd(cluster.etcd[0].url, "kv/range", '{"key": "AA=="}')
        return json.loads(reply)["header"]["revision"]

    before = revision()
    sandbox = await one.run_container(small, key=unique("key"), job="quiet")
    async with await one.job("quiet").lease():
        await sandbox.exec(["true"], key="command")
        await sandbox.fork(2)
    await one.job("quiet").stop()
    assert revision() == before
    await one.access.set_project(unique("project"))
    assert revision() != before


async def test_cancelling_a_create_leaves_nothing(one, small):
    for count in (1, 4):
        making = asyncio.create_task(one.run_many(small, count, ready_command="false"))

        async def has_begun(count=count):
            return sum(node.sandboxes for node in await one.nodes.list()) == count

        await eventually(has_begun, "the nodes to begin")
        making.cancel()
        with pytest.raises(asyncio.CancelledError):
            await making
        assert [node.sandboxes for node in await one.nodes.list()] == [0, 0, 0]


async def test_labels_backends_and_gpus_filter_the_nodes(one, cluster, small):
    in_b = await one.run_many(small, 4, node_labels={"rack": "b"})
    assert {node_of(each) for each in in_b} == {cluster.nodes[2].id}
    with pytest.raises(InvalidRequest, match="no node has .*rack=c"):
        await one.run_container(small, node_labels={"rack": "c"})
    with pytest.raises(InvalidRequest, match="no node has .*1 GPU"):
        await one.run_container(small, gpus=1)
    with pytest.raises(InvalidRequest, match="no node has .*1 GPU"):
        await one.run_fncall(code="", gpus=1)


async def test_a_listing_is_paged_across_the_nodes(one, cluster, small):
    made = [await one.run_container(small, job="paged", **on(n)) for n in cluster.nodes * 3]
    await one.run_container(small)
    assert [each.id for each in await one.list(job="paged")] == [each.id for each in made]
    api = RawApi(cluster.apis[1])
    whole = api.call("GET", "/v1/sandboxes?job=paged").json
    assert [each["id"] for each in whole["items"]] == [each.id for each in made]
    for limit in (1, 2, 3, 4, 9, 10):
        seen, after = [], ""
        while after is not None:
            page = api.call("GET", f"/v1/sandboxes?job=paged&limit={limit}&after={after}").json
            assert len(page["items"]) == min(limit, 9 - len(seen)) and page["unanswered"] == []
            seen, after = seen + [each["id"] for each in page["items"]], page["next"]
        assert sorted(seen) == sorted(each.id for each in made)


async def test_a_job_and_its_lease_span_the_nodes(one, other, cluster, small):
    name = unique("job")
    made = [await one.run_container(small, job=name, **on(node)) for node in cluster.nodes]
    assert (await other.job(name).pause()).sandboxes == 3
    assert (await one.job(name).info()).sandboxes == {"paused": 3}
    await one.job(name).resume()

    (await one.job(name).lease(ttl=0.5)).abandon()

    async def all_are(state):
        return (await other.job(name).info()).sandboxes == {state: 3}

    await eventually(lambda: all_are("paused"), "the lease to lapse")
    async with await other.job(name).lease():
        await eventually(lambda: all_are("running"), "the new lease to resume them")
    assert (await one.job(name).stop()).sandboxes == len(made)


async def test_workers_results_come_in_one_order(one, other, cluster, tmp_path):
    program = tmp_path / "worker.py"
    program.write_text(
        "from libdsec.sync import Worker\nworker = Worker()\n"
        "with worker.client.run_container('debian') as made: worker.finish(made.id)"
    )
    name = unique("job")
    for number, node in enumerate(cluster.nodes):
        await one.job(name).submit(cluster.image("debian"), program, number, **on(node))

    seen, after = [], 0
    while len(seen) < 3:
        first, *_ = await other.job(name).results(after, wait=60)
        assert first.ok and first.cursor > after and first.sandboxes == [first.value]
        seen, after = [*seen, first], first.cursor
    assert sorted(result.input for result in seen) == [0, 1, 2]
    await one.job(name).ack(seen[1].cursor)
    assert [result.worker for result in await other.job(name).results()] == [seen[2].worker]
    assert (await one.job(name).info()).results == 1
    with pytest.raises(InvalidRequest, match="no cursor"):
        await one.job(name).ack(2**62)


async def test_calls_and_judging_run_on_the_nodes(one, other, cluster):
    image = cluster.image("debian")
    assert (await one.run_fncall(code="print(6 * 7)")).run.stdout == "42\n"
    doubling = DSecFnCallArgs("python", "print(2 * int(input()))", container_image=image)
    for number in range(3):
        assert (await other.judge(doubling, [(f"{number}", f"{2 * number}")])).ok
    url = (await one.run_code_url()).removeprefix(cluster.apis[0].url)
    request = {"language": "python", "code": "print(1)"}
    reply = RawApi(cluster.apis[1]).call("POST", url, request, headers={})
    assert reply.json["run_result"]["stdout"] == "1\n"


async def test_an_image_name_is_the_same_on_every_node_at_once(one, cluster, small):
    name = unique("moving")
    author = await one.run_container(small)
    for version in (b"first", b"second"):
        await author.write_file("/version", version)
        await author.pack_diff(name)
        for node in cluster.nodes:
            async with await one.run_container(name, **on(node)) as sandbox:
                assert await sandbox.read_file("/version") == version
    await one.images.remove(name)
    for node in cluster.nodes:
        with pytest.raises(NotFound):
            await one.run_container(name, **on(node))


async def test_a_change_of_access_holds_everywhere(one, other, cluster):
    project = unique("team")
    cluster.member(project)
    issued = await one.access.issue_token(f"{project}:member")
    member = cluster.client(cluster.apis[1], token=issued.secret)
    sandbox = await member.run_container("small")
    with pytest.raises(NotFound):
        await one.attach(sandbox.id)
    with pytest.raises(PermissionDenied):
        await member.nodes.list()
    with pytest.raises(InvalidRequest, match="still has sandboxes"):
        await one.access.remove_project(project)

    await other.access.revoke_token(issued.id)
    with pytest.raises(PermissionDenied):
        await sandbox.exec(["true"])

    names = [f"{project}:{number}" for number in range(10)]
    await asyncio.gather(
        *((one, other)[at % 2].access.set_principal(name) for at, name in enumerate(names))
    )
    log = await one.access.audit_log()
    assert [entry.number for entry in log] == list(range(1, len(log) + 1))
    assert {entry.subject for entry in log[-10:]} == set(names)


async def test_only_api_servers_and_the_operator_are_served_by_a_node(cluster):
    token = cluster.member(unique("team"))
    node = cluster.nodes[0]
    for url, secret in ((f"http://{node.listen}", cluster.token), (node.url, token)):
        with pytest.raises(PermissionDenied, match="call one of its API servers"):
            await cluster.client(url=url, token=secret).run_container("small")


async def test_through_one_server_a_quota_is_exact(cluster):
    token = cluster.member(unique("team"), sandboxes=4)
    member = cluster.client(cluster.apis[0], token=token)
    results = await asyncio.gather(
        *(member.run_container("small", key=f"{n}") for n in range(10)), return_exceptions=True
    )
    made = {n: each for n, each in enumerate(results) if not isinstance(each, QuotaExceeded)}
    assert len(made) == 4
    number, sandbox = made.popitem()
    assert (await member.run_container("small", key=f"{number}")).id == sandbox.id
    with pytest.raises(QuotaExceeded):
        await sandbox.fork()
    await made.popitem()[1].stop()
    await sandbox.fork()
    with pytest.raises(QuotaExceeded):
        await member.run_container("small")


async def test_a_group_counts_once_against_its_quota(cluster, tmp_path):
    (tmp_path / "Dockerfile").write_text("FROM small\nRUN true")
    member = cluster.client(cluster.apis[0], token=cluster.member(unique("team"), sandboxes=4))
    group = await member.run_many("small", 4, key="whole")
    assert [each.id for each in await member.run_many("small", 4, key="whole")] == [
        each.id for each in group
    ]
    with pytest.raises(QuotaExceeded):
        await member.run_many("small", 2, key="more")
    with pytest.raises(QuotaExceeded):
        await member.images.build(tmp_path, "built")


async def test_each_server_can_overshoot_by_the_room_that_it_last_saw(one, cluster):
    quota, used, project = 5, 2, unique("team")
    token = cluster.member(project, sandboxes=quota)
    members = [cluster.client(api, token=token) for api in cluster.apis]
    await members[0].run_many("small", used)
    await members[1].access.projects()  # It has seen those now.

    # Slow ones, which neither server hears of until they are whole: the worst case.
    creates = [m.run_container("small", ready_command="sleep 1") for m in members * (2 * quota)]
    results = await asyncio.gather(*creates, return_exceptions=True)
    refused = sum(isinstance(each, QuotaExceeded) for each in results)
    assert quota <= len(await members[0].list()) == used + len(results) - refused
    assert len(results) - refused <= len(members) * (quota - used)
    for member in members:
        await member.access.projects()
        with pytest.raises(QuotaExceeded):
            await member.run_container("small")


async def test_a_worker_counts_what_its_project_has_on_other_nodes(cluster, tmp_path):
    project = unique("team")
    member = cluster.client(token=cluster.member(project, sandboxes=3))
    await cluster.client(project=project).images.tag(
        cluster.image("debian"), "debian", source_project="default"
    )
    await member.run_many("small", 2, **on(cluster.nodes[0]))
    program = tmp_path / "worker.py"
    program.write_text("from libdsec.sync import Worker\nWorker().client.run_container('small')")
    await member.job("greedy").submit("debian", program, **on(cluster.nodes[1]))
    (result,) = await member.job("greedy").results(wait=60, trajectories=False)
    assert isinstance(result.error, QuotaExceeded)


async def test_a_node_is_cordoned_and_drained(one, other, cluster, small):
    node = cluster.nodes[0]
    staying = await one.run_container(small, **on(node))
    draining = subprocess.Popen(
        [BINARY, "node", "drain", node.name],
        env=cluster.env,
        stderr=subprocess.PIPE,
    )
    try:
        assert b"waiting for 1 sandbox" in draining.stderr.readline()
        assert "ready,cordoned" in cluster.cli("node", "ls").stdout
        await other.access.set_project(unique("after"))  # Each change brings a server up to date.
        assert node.id not in {node_of(each) for each in await other.run_many(small, 10)}
        assert (await staying.exec(["true"])).ok and draining.poll() is None
        assert "is running" in cluster.cli("node", "rm", node.name, check=False).stderr

        cluster.cli("node", "drain", node.id, "--evict-after", "0")
        with pytest.raises(SandboxGone) as gone:
            await staying.exec(["true"])
        assert (gone.value.reason, gone.value.cause) == ("evicted", "platform")
        assert draining.wait(60) == 0
    finally:
        draining.kill()
        draining.communicate()
        cluster.cli("node", "uncordon", node.name)
    await one.run_container(small, **on(node))
    actions = [entry.action for entry in await one.access.audit_log()]
    assert actions[-2:] == ["evict_node", "uncordon_node"]


async def test_an_api_server_merges_the_nodes_summaries_jobs_and_stats(one, cluster, small):
    api, job = RawApi(cluster.apis[1]), unique("watched")
    before = api.call("GET", "/v1/stats").json["activity"]["creates"]["container"]
    made = [await one.run_container(small, job=job, **on(node)) for node in cluster.nodes * 2]
    await made[0].pause()

    found, after = [], ""
    while after is not None:
        page = api.call("GET", f"/v1/summaries?job={job}&limit=2&after={after}").json
        assert page["total"] == 6
        found += [row["id"] for row in page["items"]]
        after = page["next"]
    assert found == [each.id for each in reversed(made)]
    latest = api.call("GET", "/v1/jobs").json["items"][0]
    assert (latest["name"], latest["sandboxes"]) == (job, {"running": 5, "paused": 1})
    stats = api.call("GET", "/v1/stats").json
    assert stats["activity"]["creates"]["container"] - before == 6
    assert (stats["sandboxes"]["running"], stats["unanswered"]) == (5, [])
    times = [sample["time"] for sample in stats["history"]]
    assert times == sorted(set(times))

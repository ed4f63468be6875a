"""Three nodes, two API servers, three etcd members and S3, each a host of its own, over TLS."""

import asyncio
import contextlib
import signal
import socket
import ssl
import subprocess
import time
import uuid

import pytest

from libdsec import DSecWarning, PlatformFault, SandboxGone
from support.hosted_cluster import HostedCluster
from support.server import BINARY, REPOSITORY
from support.waiting import eventually

pytestmark = pytest.mark.release_only

# Long enough that only the tests which wait for them meet them, however slow the machine.
SETTINGS = {"silent_seconds": 5, "lost_seconds": 600}


@pytest.fixture(scope="module")
def hosts():
    with contextlib.closing(HostedCluster(**SETTINGS)) as made:
        made.start(apis=2, nodes=3)
        # A node that had keys within 2 s of a later one's joining is asked about them for minutes.
        time.sleep(2.5)
        yield made


@pytest.fixture
def cluster(hosts):
    yield hosts
    hosts.print_logs()
    for node in hosts.nodes:
        hosts.wait_for(node, "ready")
    hosts.stop_sandboxes()
    hosts.assert_no_leaks()


@pytest.fixture
def small(cluster):
    return cluster.image("small")


@pytest.fixture
def job():
    return uuid.uuid4().hex


async def one_on_each(client, cluster, small, job):
    labels = [{"node": node.name} for node in cluster.nodes]
    made = [await client.run_container(small, job=job, node_labels=each) for each in labels]
    for sandbox in made:
        await sandbox.run_shell("kept=yes")
    return made


async def is_intact(sandbox):
    return (await sandbox.run_shell("echo $kept")).stdout == "yes\n"


@contextlib.contextmanager
def restarted_with(cluster, server, **settings):
    """Gives one server other settings for a while."""

    def restart(table):
        if server.running:
            server.kill(signal.SIGTERM)
        server.config["cluster"] = table
        server.start()

    usual = server.config["cluster"]
    restart(usual | settings)
    try:
        yield
    finally:
        restart(usual)


async def test_when_an_api_server_dies_no_call_is_lost_or_doubled(cluster, small, job):
    clients = [cluster.client(retry_seconds=60) for _ in range(6)]
    steps = [0] * len(clients)
    is_over = False

    async def roll_out(number):
        made = []
        while not is_over:
            # Half with keys of their own, and half with the SDK's.
            key = f"{job}-{number}-{len(made)}" if number % 2 else None
            sandbox = await clients[number].run_container(small, job=job, key=key)
            await sandbox.exec(["sh", "-c", "echo once >>/log; sleep 0.1"], key=key and "step")
            assert await sandbox.read_file("/log") == b"once\n"
            await sandbox.stop()
            made.append(sandbox.id)
            steps[number] += 1
        return made

    async def all_go_on():
        before = list(steps)
        await eventually(
            lambda: rollouts.done() or all(map(int.__gt__, steps, before)), "each rollout to go on"
        )

    rollouts = asyncio.gather(*map(roll_out, range(len(clients))))
    try:
        for api in cluster.apis * 2:
            await all_go_on()
            api.kill()
            try:
                await all_go_on()
            finally:
                await asyncio.to_thread(api.launch().wait)
    finally:
        is_over = True
    made = [id for ids in await rollouts for id in ids]
    assert await clients[0].list(job=job) == []
    assert sorted(e.id for e in await clients[0].list(job=job, state="removed")) == sorted(made)


async def test_without_a_quorum_work_goes_on_for_a_time_and_management_fails(cluster, job):
    patient, strict = cluster.apis
    token = cluster.member(f"team-{job}")
    member, operator = cluster.client(patient, token=token), cluster.client(patient)
    sandboxes = await one_on_each(member, cluster, "small", job)

    cluster.etcd_hosts[0].cut_off()
    try:

        async def manages():
            with contextlib.suppress(PlatformFault):
                return await operator.access.set_project(f"with-two-{job}")

        await eventually(manages, "two members to do")
        with restarted_with(cluster, strict, cached_seconds=3):
            cluster.etcd[1].kill()
            try:
                with pytest.raises(PlatformFault, match="etcd has no quorum") as refused:
                    await operator.access.set_project(f"with-one-{job}")
                assert refused.value.retryable
                assert all([await is_intact(each) for each in sandboxes])
                assert (await (await member.run_container("small", key=job)).exec(["true"])).ok

                async def complaint():
                    try:
                        await cluster.client(strict, token=token).status()
                    except PlatformFault as error:
                        return error.retryable and str(error)

                assert "cached_seconds" in await eventually(complaint, "the stated time to pass")
                await cluster.client(strict).run_container(cluster.image("small"))
            finally:
                cluster.etcd[1].start()

            async def is_served():
                return not await complaint()

            await eventually(is_served, "the quorum to return")
    finally:
        cluster.etcd_hosts[0].reconnect()
    await eventually(manages, "management to work again")


async def test_a_node_that_is_cut_off_is_avoided_and_returns_intact(cluster, small, job):
    client = cluster.client(cluster.apis[0])
    stranded, *others = await one_on_each(client, cluster, small, job)
    node, id = cluster.nodes[0], stranded.id[-8:]
    patient = await cluster.client(retry_seconds=120).attach(stranded.id)
    script = "echo began >>/log; until [ -e /go ]; do sleep 0.1; done; cat /log"
    under_way = asyncio.create_task(patient.exec(["sh", "-c", script]))

    async def has_begun():
        return (await stranded.exec(["test", "-e", "/log"])).ok

    await eventually(has_begun, "the command")
    node.host.cut_off()
    try:
        with pytest.raises(PlatformFault, match=id) as lost:
            await stranded.info()
        assert lost.value.retryable
        await asyncio.to_thread(cluster.wait_for, node, "unreachable")
        with pytest.raises(PlatformFault, match="does not answer") as refused:
            await stranded.exec(["true"])
        assert refused.value.retryable

        made = await asyncio.gather(*(client.run_container(small) for _ in range(12)))
        assert id not in {each.id[-8:] for each in made}
        # A key of one's own needs its home, but the members of its group need none of theirs.
        for number in range(100):
            with contextlib.suppress(PlatformFault):
                group = await client.run_many(small, 20, key=f"{job}{number}")
                break
        again = await client.run_many(small, 20, key=f"{job}{number}")
        assert [each.id for each in again] == [each.id for each in group]
        with pytest.warns(DSecWarning, match=id):
            assert [each.id for each in await client.list(job=job)] == [each.id for each in others]
        assert id in cluster.cli("ps").stderr
        info = await client.job(job).info()
        assert (info.sandboxes, info.unanswered) == ({"running": 2}, [id])
        with pytest.raises(PlatformFault, match=f"2 of 3 nodes have answered, but not {id}"):
            await client.job(job).resume()
    finally:
        node.host.reconnect()
    await patient.write_file("/go", "")
    assert (await under_way).stdout == "began\n"
    assert await is_intact(patient)


async def test_a_node_that_misses_etcds_news_serves_on_but_gets_no_work(cluster, small, job):
    client, node = cluster.client(cluster.apis[0]), cluster.nodes[0]
    sandbox, *_ = await one_on_each(client, cluster, small, job)
    for host in cluster.etcd_hosts:
        host.ip(f"route add blackhole {node.host.address}")
    try:
        member = cluster.client(cluster.apis[0], token=cluster.member(f"team-{job}", image=None))

        async def is_behind():
            return [n.name for n in await client.nodes.list() if n.short_of] == [node.name]

        await eventually(is_behind, "its report")
        inside = cluster.client(cluster.apis[0], project=f"team-{job}")
        await inside.images.tag(small, "small", source_project="default")
        assert sandbox.id[-8:] not in {each.id[-8:] for each in await member.run_many("small", 12)}
        assert await is_intact(sandbox)
        with pytest.warns(DSecWarning, match=sandbox.id[-8:]):
            assert len(await member.list()) == 12
    finally:
        for host in cluster.etcd_hosts:
            host.ip(f"route del blackhole {node.host.address}")

    async def has_caught_up():
        return not await is_behind()

    await eventually(has_caught_up, "its return")


async def test_a_nodes_restart_is_unseen_and_doubles_no_create(cluster, small, job):
    client, node = cluster.client(retry_seconds=60), cluster.nodes[1]
    sandboxes = await one_on_each(client, cluster, small, job)
    making = asyncio.gather(*(client.run_many(small, count, job=job) for count in [1] * 20 + [20]))

    async def some_are_made():
        return len(await client.list(job=job)) > len(sandboxes)

    await eventually(some_are_made, "the burst to begin")
    node.kill()
    asking = asyncio.create_task(is_intact(sandboxes[1]))
    await asyncio.sleep(0.2)
    node.start()
    made = [*sandboxes, *(each for group in await making for each in group)]
    assert await asking
    await asyncio.to_thread(cluster.wait_for, node, "ready")
    assert {each.id for each in await client.list(job=job)} == {each.id for each in made}


async def test_a_dead_nodes_sandboxes_are_gone_for_good(cluster, small, job):
    client, node = cluster.client(retry_seconds=120), cluster.nodes[2]
    node.kill(signal.SIGTERM)
    usual = node.config["cluster"]
    node.config["cluster"] = usual | {"lost_seconds": 2}
    cluster.wait_for(node.start(), "ready")
    *others, doomed = await one_on_each(client, cluster, small, job)
    there = {"key": job, "node_labels": {"node": node.name}}
    keyed = await client.run_container(small, **there)

    async def keyed_elsewhere():
        labels = {"node": cluster.nodes[0].name}
        made = [
            client.run_container(small, key=f"{job}-{n}", node_labels=labels) for n in range(18)
        ]
        return [each.id for each in await asyncio.gather(*made)]

    safe = await keyed_elsewhere()

    with restarted_with(cluster, cluster.apis[0], lost_seconds=2):
        node.kill()
        try:
            with pytest.raises(SandboxGone) as gone:
                await doomed.exec(["true"])
            assert (gone.value.reason, gone.value.cause) == ("node_lost", "platform")
            cluster.wait_for(node, "lost")
            await doomed.stop()
            assert [each.id for each in await client.list(job=job)] == [e.id for e in others]
            await asyncio.gather(*(client.run_container(small, key=f"{job}{n}") for n in range(9)))
            assert "lose_node" in [entry.action for entry in await client.access.audit_log()]
        finally:
            node.config["cluster"] = usual
            node.start()
    # Only its server had died, but the caller has been told, so the sandbox must not come back.
    cluster.wait_for(node, "ready")
    assert (await doomed.info()).end_reason == "node_lost"
    assert (await client.run_container(small, **there)).id != keyed.id
    assert await keyed_elsewhere() == safe
    assert all([await is_intact(each) for each in others])


async def test_api_servers_that_restart_together_learn_all_from_the_nodes(cluster, job):
    project = f"team-{job}"
    member = cluster.client(token=cluster.member(project, sandboxes=4), retry_seconds=60)
    sandboxes = await one_on_each(member, cluster, "small", job)
    keyed = await member.run_container("small", key="kept")
    for api in cluster.apis:
        api.kill()
    for api in cluster.apis:
        (api.state_dir / "admin.token").unlink()
        api.launch()
    for api in cluster.apis:
        api.wait()

    assert all([await is_intact(each) for each in sandboxes])
    assert (await member.run_container("small", key="kept")).id == keyed.id
    for api in cluster.apis:
        operator = cluster.client(api, project=project)
        assert [each.usage.sandboxes for each in await operator.access.projects()] == [4]
        assert (await operator.status()).sandboxes == 4


def test_nodes_and_etcd_serve_only_those_with_the_right_certificate(cluster, tmp_path):
    subprocess.run([BINARY, "certs", tmp_path], check=True, stdout=subprocess.DEVNULL)

    def answers(host, port, folder):
        context = ssl.create_default_context(cafile=cluster.ca_file)
        context.check_hostname = False
        if folder:
            context.load_cert_chain(folder / "tls.crt", folder / "tls.key")
        plain = host.call(socket.create_connection, (host.address, port), 60)
        with contextlib.suppress(OSError), plain, context.wrap_socket(plain) as secured:
            secured.sendall(b"GET /version HTTP/1.1\r\nHost: any\r\n\r\n")
            return secured.recv(4) == b"HTTP"
        return False

    shown = [cluster.tls / "api", cluster.tls / "node", tmp_path / "api", None]
    node, etcd = cluster.nodes[0].host, cluster.etcd_hosts[2]
    assert [answers(node, 7481, folder) for folder in shown] == [True, False, False, False]
    assert [answers(etcd, 2379, folder) for folder in shown] == [True, True, False, False]

    distrustful = {**cluster.env, "DSEC_CA_FILE": str(tmp_path / "ca.crt")}
    assert "certificate" in cluster.cli("ps", env=distrustful, check=False).stderr


@pytest.mark.slow
def test_the_script_starts_a_cluster_and_ends_it(tmp_path):
    script = f"""
        export DSEC_BIN={BINARY} DSEC_CLUSTER_DIR={tmp_path}/cluster
        trap 'scripts/cluster down' EXIT
        eval "$(scripts/cluster up)"
        $DSEC_BIN node ls
        $DSEC_BIN run debian -- python3 -c 'print(6 * 7)'
    """
    output = subprocess.check_output(["bash", "-ec", script], cwd=REPOSITORY, text=True)
    assert output.count("ready") == 3 and output.endswith("42\n")
    assert not (tmp_path / "cluster").exists()

"""Sandboxes that reach each other by name, start in order and end together."""

import asyncio
import pickle

import pytest

from libdsec import (
    DSecClient,
    DSecContainerRunArgs,
    HealthCheck,
    InvalidRequest,
    Mount,
    NotFound,
    Overloaded,
    PermissionDenied,
    SandboxGone,
    Service,
)
from support.peers import ask, asking, is_serving, serve, who
from support.waiting import eventually


def serving(image, label, **options):
    return Service(image, command=serve(label), health_check=is_serving(), **options)


async def address_of(sandbox):
    return (await sandbox.info()).group.address


async def end_reasons(group):
    async def all_ended():
        infos = [await sandbox.info() for sandbox in group.values()]
        return all(each.state == "removed" for each in infos) and infos

    return [each.end_reason for each in await eventually(all_ended, "the group to end")]


@pytest.mark.core
@pytest.mark.foreign_libc
async def test_a_member_fetches_from_another_by_name(client, busybox):
    web = Service(
        busybox,
        files={"/www/page": "served"},
        command="httpd -f -p 80 -h /www",
        health_check="wget -qO- http://127.0.0.1/page",
    )
    async with await client.run_group({"main": Service(busybox), "web": web}) as group:
        assert (await group["main"].exec(["wget", "-qO-", "http://web/page"])).stdout == "served"
    assert await client.list() == []


@pytest.mark.through_api
async def test_names_addresses_and_ports(client, debian):
    group = await client.run_group(
        {
            "main": serving(debian, "main"),
            "db": serving(debian, "db", aliases=["Main_DB.lab", "DB"]),
        }
    )
    main, db = group.values()
    infos = [await each.info() for each in (main, db)]
    assert [each.group.id for each in infos] == [group.id] * 2
    here, there = (each.group.address for each in infos)

    targets = ["tcp:db:7000", "udp:db:7000", "tcp:main_db.LAB:7000", f"tcp:{there}:7000"]
    assert await ask(main, *targets) == [f"db {here}"] * 4
    assert await ask(db, "tcp:main:7000") == [f"main {there}"]
    assert await who(db, "db", "nobody") == ["db", "unknown"]
    assert await ask(main, "tcp:db:7001", "udp:db:7001") == ["refused"] * 2

    await db.spawn(serve("private", 7002, "127.0.0.1"))
    await eventually(lambda: _succeeds(db, is_serving(7002)), "the private server")
    assert await who(db, "127.0.0.1", port=7002) == ["private"]
    assert await ask(main, "tcp:db:7002", "udp:db:7002") == ["refused"] * 2


async def _succeeds(sandbox, argv):
    return (await sandbox.exec(argv)).ok


async def test_only_members_that_share_a_network_meet(client, debian):
    group = await client.run_group(
        {
            "agent": serving(debian, "agent", networks=["front"]),
            "proxy": serving(debian, "proxy", networks=["front", "back"]),
            "db": serving(debian, "db", networks=["back"]),
            "alone": serving(debian, "alone", networks=[]),
            "apart": Service(debian, networks=[]),
        }
    )
    db, alone = await address_of(group["db"]), await address_of(group["alone"])
    assert await who(group["proxy"], "agent", "db", db) == ["agent", "db", "db"]
    assert await who(group["agent"], "proxy", "db") == ["proxy", "unknown"]
    assert await who(group["apart"], "proxy", "alone") == ["unknown"] * 2
    assert await who(group["agent"], db, alone) == ["denied"] * 2
    assert await who(group["apart"], alone) == ["denied"]


async def test_outsiders_forks_and_other_groups_are_apart(client, debian):
    first, second = [
        await client.run_group({"main": Service(debian), "db": serving(debian, label)})
        for label in ("first", "second")
    ]
    assert await who(first["main"], "db") == ["first"]
    assert await who(second["main"], "db") == ["second"]
    address = await address_of(first["db"])
    (fork,) = await first["main"].fork()
    for outsider in (fork, await client.run_container(debian)):
        assert (await outsider.info()).group is None
        assert await who(outsider, "db", address) == ["unknown", "denied"]
    await fork.stop()
    await second.stop()
    assert await who(first["main"], "db") == ["first"]


async def test_services_start_in_the_order_of_their_conditions(client, debian):
    gated = "until test -e /go; do sleep 0.02; done"
    starting = asyncio.create_task(
        client.run_group(
            {
                "app": Service(
                    DSecContainerRunArgs(debian, labels={"is": "app"}),
                    command=asking("tcp:db:7000"),
                    depends_on={"db": "healthy", "migrate": "completed"},
                ),
                "migrate": Service(
                    DSecContainerRunArgs(debian, labels={"is": "migrate"}),
                    command=gated,
                    depends_on=["db"],
                ),
                "eager": Service(
                    DSecContainerRunArgs(debian, labels={"is": "eager"}),
                    command=["getent", "hosts", "db"],
                    depends_on={"db": "started"},
                ),
                "db": Service(
                    DSecContainerRunArgs(debian, labels={"is": "db"}, ready_command=is_serving()),
                    command=["sh", "-c", f'{gated}; exec "$@"', "sh", *serve("db")],
                ),
            }
        )
    )

    async def member(name):
        return (await eventually(lambda: client.list(labels={"is": name}), name))[0]

    app, migrate, eager, db = [await member(each) for each in ("app", "migrate", "eager", "db")]
    await eventually(eager.processes, "the service that needs only a start")
    assert (await (await eager.process("main")).wait()).stdout.split()[0] == await address_of(db)
    assert await migrate.processes() == await app.processes() == []

    await db.write_file("/go", "")
    await eventually(migrate.processes, "the service that needs health")
    assert await app.processes() == [] and not starting.done()

    await migrate.write_file("/go", "")
    assert list(await starting) == ["app", "migrate", "eager", "db"]
    assert (await (await app.process("main")).wait()).stdout.startswith("db ")


async def test_files_are_in_place_before_the_command(client, small, tmp_path):
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/a").write_text("uploaded ")
    service = Service(
        DSecContainerRunArgs(small, init_user="nobody"),
        directories=["/data/deep", "/tmp"],
        uploads={"/tree": tmp_path / "tree"},
        files={"/b": "written "},
        command="touch /data/deep/mine && cat /tree/a /b -",
        open_stdin=True,
    )
    (sandbox,) = (await client.run_group({"only": service})).values()
    main = await sandbox.process("main")
    await main.write("fed")
    await main.close_stdin()
    assert (await main.wait()).stdout == "uploaded written fed"
    assert (await main.info()).stdout_size == len("uploaded written fed")
    assert (await sandbox.stat("/tmp")).mode == 0o1777


async def test_a_service_may_run_its_images_own_command(client, small, tmp_path):
    (tmp_path / "Dockerfile").write_text(f'FROM {small}\nENTRYPOINT ["echo"]\nCMD ["own"]')
    await client.images.build(tmp_path, "group-entrypoint")
    args = DSecContainerRunArgs("group-entrypoint", entrypoint=True)
    group = await client.run_group({"only": Service(args)})
    assert (await (await group["only"].process("main")).wait()).stdout == "own\n"


SAYS_WHY = "echo the reason >&2; touch /said; sleep 1000"
FAILS_ONCE_SAID = "until test -e /said; do sleep 0.02; done; echo not yet; exit 1"


@pytest.mark.parametrize(
    ("db", "condition", "message"),
    [
        (
            {"command": "echo the reason >&2; exit 3", "health_check": "false"},
            "healthy",
            "'db' exited with 3\n.*the reason",
        ),
        ({"command": "echo the reason; exit 3"}, "completed", "'db' exited with 3\n.*the reason"),
        ({"command": ["absent"]}, "completed", "'db' exited with 127\n.*absent"),
        (
            {"command": SAYS_WHY, "health_check": HealthCheck(FAILS_ONCE_SAID, retries=2)},
            "healthy",
            "'db' failed its health check 2 times\n.*exited with 1:\nnot yet\n.*the reason",
        ),
    ],
)
async def test_a_failed_service_gives_its_output_and_leaves_none(
    client, small, db, condition, message
):
    services = {"main": Service(small, depends_on={"db": condition}), "db": Service(small, **db)}
    with pytest.raises(InvalidRequest, match=f"(?s){message}") as failure:
        await client.run_group(services)
    assert failure.value.cause == "sandbox"
    assert await client.list() == []


async def test_failures_in_the_start_period_do_not_count(client, small):
    third_try = "echo >>/tries; test $(wc -l </tries) = 3"
    check = HealthCheck(third_try, retries=1, interval=1000, start_period=1000, start_interval=0.01)
    group = await client.run_group({"only": Service(small, health_check=check)})
    assert await group["only"].read_file("/tries") == b"\n" * 3


@pytest.mark.parametrize("condition", ["healthy", "completed"])
async def test_the_timeout_names_the_late_service(client, small, condition):
    check = "false" if condition == "healthy" else None
    services = {
        "main": Service(small, depends_on={"db": condition}),
        "db": Service(small, command="sleep 1000", health_check=check),
    }
    timeout = 0.5
    while True:
        with pytest.raises((InvalidRequest, Overloaded)) as failure:
            await client.run_group(services, timeout)
        if failure.type is InvalidRequest:
            break
        timeout *= 4  # This machine spent it on the creates.
    failure.match("'db' (was not healthy|did not complete) within")
    assert await client.list() == []


async def test_a_refused_member_or_a_cancellation_leaves_none(client, small):
    with pytest.raises(NotFound, match="never-imported"):
        await client.run_group({"a": Service(small), "b": Service("never-imported")})
    assert await client.list() == []
    with pytest.raises(InvalidRequest, match="(?i)'a'"):
        await client.run_group({"a": Service(small), "b": Service(small, aliases=["A"])})
    assert await client.list() == []

    async def has_members(count):
        return len(await client.list()) >= count

    async def is_empty():
        return not await client.list()

    for count in (1, 4):
        services = {name: Service(small, health_check="false") for name in "abcd"}
        starting = asyncio.create_task(client.run_group(services))
        await eventually(lambda count=count: has_members(count), "members")
        starting.cancel()
        with pytest.raises(asyncio.CancelledError):
            await starting
        await eventually(is_empty, "the half-made group to go")


@pytest.mark.parametrize(
    ("services", "message"),
    [
        ({}, "not empty"),
        ({"a": "image"}, "must be a Service"),
        ({"a": Service("i", depends_on=["b"])}, "'b', which is not in the group"),
        ({"a": Service("i", depends_on=["a"])}, "cycle: a -> a"),
        (
            {name: Service("i", depends_on=[needs]) for name, needs in ("ab", "bc", "ca")},
            "cycle: a -> b -> c -> a",
        ),
        ({"a": Service("i", depends_on={"b": "up"}), "b": Service("i")}, "being 'up'"),
        ({"a": Service("i", depends_on={"b": "healthy"}), "b": Service("i")}, "no health check"),
        ({"a": Service("i", depends_on={"b": "completed"}), "b": Service("i")}, "no command"),
        ({"a": Service(DSecContainerRunArgs("i", entrypoint=True), command="x")}, "both"),
    ],
)
async def test_a_group_that_cannot_start_is_refused_before_any_request(mock, services, message):
    with pytest.raises(InvalidRequest, match=message):
        await DSecClient(mock.url, "token").run_group(services)
    assert not mock.requests


async def test_members_end_together_with_one_reason(client, small):
    group = await client.run_group({name: Service(small) for name in "abc"})
    await group["b"].stop()
    assert await end_reasons(group) == ["stopped"] * 3
    with pytest.raises(SandboxGone):
        await group["a"].exec(["true"])
    await group.stop()

    mortal = Service(DSecContainerRunArgs(small, max_lifetime=1000))
    group = await client.run_group({"a": Service(small), "b": mortal})
    assert (await group["a"].info()).ends_at is None
    info = await group["b"].info()
    assert info.ends_at == pytest.approx(info.created_at + 1000, abs=100)


async def test_a_group_is_idle_only_when_all_are(client, small):
    args = DSecContainerRunArgs(small, ttl_running_stop=0.2, job="idling")
    # However slow this machine is, nothing goes idle under the lease.
    async with await client.job("idling").lease():
        group = await client.run_group({name: Service(args, command="sleep 1000") for name in "ab"})
        busy = await group["a"].spawn(["sleep", "1000"])
    witness = await client.run_container(small, ttl_running_stop=0.8)
    assert await end_reasons({"witness": witness}) == ["idle"]
    assert (await group["b"].info()).state == "running"
    await busy.kill()
    assert await end_reasons(group) == ["idle", "idle"]


@pytest.mark.parametrize("longest", [5000, None])
async def test_the_longest_idle_time_is_the_groups(client, small, longest):
    services = {
        "unset": Service(small),
        "short": Service(DSecContainerRunArgs(small, ttl_running_stop=500)),
        "long": Service(DSecContainerRunArgs(small, ttl_running_stop=longest)),
    }
    for sandbox in (await client.run_group(services)).values():
        assert (await sandbox.info()).spec["ttl_running_stop"] == longest


def test_the_blocking_form_pickles_and_pauses(sync_client, debian):
    with sync_client.run_group({"main": Service(debian), "db": serving(debian, "db")}) as group:
        copy = pickle.loads(pickle.dumps(group))
        assert copy == group and {copy, group} == {group} and list(copy) == ["main", "db"]
        assert list(copy.pause()) == ["main", "db"]
        assert {each.info().state for each in group.values()} == {"paused"}
        copy.resume()
        assert copy["main"].exec(asking("tcp:db:7000")).stdout.startswith("db ")
    assert sync_client.list() == []


async def test_a_group_survives_a_restart_of_the_server(make_server):
    server = make_server()
    debian = server.image("debian")
    async with server.client(retry_seconds=60) as client:
        group = await client.run_group({"main": Service(debian), "db": serving(debian, "db")})
        server.restart()
        assert await who(group["main"], "db") == ["db"]
        assert (await group["db"].info()).group.id == group.id
        await group["db"].stop()
        assert await end_reasons(group) == ["stopped"] * 2


async def test_mounts_reach_the_server(client, small, tmp_path):
    with pytest.raises((InvalidRequest, PermissionDenied), match="bind_dirs"):
        await client.run_container(small, mounts=[Mount(tmp_path, "/data")])
    with pytest.raises(InvalidRequest, match="Mount objects"):
        await client.run_container(small, mounts=["/data"])

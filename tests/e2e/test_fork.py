"""fork gives independent copies of a sandbox's disk."""

import asyncio

import pytest

from libdsec import InvalidRequest, Overloaded, SandboxGone
from support.image_archives import file, tar_of
from support.inside import sleepers, until_sleepers
from support.snapshots import names_under, private_layers, sh, until_private_layers
from support.waiting import eventually


@pytest.fixture(autouse=True)
async def no_layer_is_left(server):
    yield
    server.stop_sandboxes()
    await until_private_layers(server, 0)


@pytest.mark.core
async def test_forks_are_independent_copies_with_the_parents_spec(server, client, small):
    parent = await client.run_container(small, env={"A": "b"}, labels={"k": "v"}, pids_limit=99)
    await sh(parent, "echo parent >/state; rm /etc/group; mv /etc /moved; chmod 751 /")
    await parent.run_shell("sleep 900 &")
    await until_sleepers(parent, 900, 1)
    forks = await parent.fork(3)
    assert await client.list() == [parent, *forks]

    before = await parent.info()
    assert before.forked_from is None
    for number, fork in enumerate(forks):
        info = await fork.info()
        assert (info.forked_from, info.spec) == (parent.id, before.spec)
        assert info.image_digests == before.image_digests
        await sh(fork, f"echo {number} >>/state; test ! -e /etc")
        await sh(fork, "test -e /moved/passwd; test ! -e /moved/group")
        assert await sh(fork, "stat -c %a /") == "751\n"
        assert await sleepers(fork, 900) == 0
    assert await sh(parent, "cat /state; echo later >/state") == "parent\n"
    assert await sleepers(parent, 900) == 1

    await parent.stop()
    await forks[0].stop()
    assert [await sh(f, "cat /state") for f in forks[1:]] == ["parent\n1\n", "parent\n2\n"]
    assert len(private_layers(server)) == 1


async def test_a_snapshot_is_of_one_instant(sandbox):
    # At any instant `z` is `a` or one less, and the files read between them take a while.
    await sh(sandbox, "mkdir /w; cd /w; echo 0 >a; echo 0 >z; head -c 8000000 /dev/urandom >m")
    script = "cd /w; i=0; while :; do i=$((i+1)); echo $i >>a; echo $i >>z; done"
    await sandbox.spawn(["sh", "-c", script])
    seen = set()
    while len(seen) < 4:
        (fork,) = await sandbox.fork()
        first, last = map(int, (await sh(fork, "tail -n1 /w/a; tail -n1 /w/z")).split())
        assert first - last in (0, 1)
        seen.add(first)
        await fork.stop()


async def test_edits_to_etc_carry_over_and_the_mount_points_stay(sandbox):
    await sh(sandbox, "echo '10.1.2.3 db' >>/etc/hosts; rm /etc/hostname; echo x >/dev/shm/x")
    await sandbox.exec(["sh", "-c", "mv /proc /p; mv /sys /s; rmdir /dev; chmod 700 /dev"])
    (child,) = await sandbox.fork()
    await sh(child, "touch /more")
    (fork,) = await child.fork()
    assert await fork.read_file("/etc/hosts") == await sandbox.read_file("/etc/hosts")
    await sh(fork, "test ! -e /etc/hostname; test ! -e /dev/shm/x")
    await sh(fork, "test -e /proc/1; test -c /dev/null; test -d /sys/devices")


async def test_forks_keep_the_images_whose_names_have_moved_or_gone(client, small, tmp_path):
    async def import_as(name, contents):
        (tmp_path / "part.tar").write_bytes(tar_of([file(name, contents)]))
        await client.images.import_source(str(tmp_path / "part.tar"), name)

    await import_as("moves", b"old ")
    await import_as("goes", b"kept")
    parent = await client.run_container(small, workspace="moves", toolkits=["goes"])
    await import_as("moves", b"new ")
    await client.images.remove("goes")
    (fork,) = await parent.fork()
    await client.images.remove("moves")
    assert await sh(fork, "cat /moves /goes") == "old kept"


async def test_the_entrypoint_and_the_ready_check_run_again(client, small):
    parent = await client.run_container(
        small,
        entrypoint=["sh", "-c", "test ! -e /broken; echo $? >>/starts; touch /dev/shm/up"],
        ready_command=["sh", "-c", "test -e /dev/shm/up -a ! -e /broken"],
    )
    (fork,) = await parent.fork()
    assert await sh(fork, "cat /starts") == "0\n0\n"

    await sh(parent, "touch /broken")
    for timeout in (0.5, 2, 8, 32):  # A busy machine spends it before the check has run.
        with pytest.raises((InvalidRequest, Overloaded)) as failure:
            await parent.fork(2, timeout=timeout)
        if failure.type is InvalidRequest:
            break
    assert failure.type is InvalidRequest and failure.match("ready_command")
    assert await client.list() == [parent, fork]


async def test_forks_of_forks_go_to_any_depth_on_few_layers(server, sandbox):
    (same,) = await sandbox.fork()
    assert private_layers(server) == set()
    await sandbox.stop()

    await sh(same, "mkdir /tree0; head -c 4000000 /dev/urandom >/big; ln /big /twin; rm /etc/group")
    digest = await sh(same, "md5sum /big")
    current, first_layer = same, None
    for depth in range(1, 21):
        (child,) = await current.fork()
        first_layer = first_layer or private_layers(server)
        await current.stop()
        current = child
        await sh(current, f"cd /; mv tree* tree{depth}; touch tree{depth}/{depth}")
        await sh(current, f"rm -f /tree{depth}/{depth - 3}")
    assert await names_under(current, "/tree20") == ["/tree20"] + [
        f"/tree20/{number}" for number in (18, 19, 20)
    ]
    assert await sh(current, "ls -d /tree*; md5sum /big") == "/tree20\n" + digest
    await sh(current, "test /big -ef /twin; test ! -e /etc/group")
    await eventually(lambda: len(private_layers(server)) <= 8, "the chain to be short")
    assert first_layer <= private_layers(server), "the large layer was copied again"


async def test_a_key_gives_the_same_forks_even_when_the_parent_has_gone(client, small, sandbox):
    key = f"fork-{sandbox.id}"
    first, second = await asyncio.gather(sandbox.fork(2, key=key), sandbox.fork(2, key=key))
    assert first == second
    for other_use in (
        sandbox.fork(3, key=key),
        first[0].fork(2, key=key),
        client.run_many(small, 2, key=key),
    ):
        with pytest.raises(InvalidRequest, match="other arguments"):
            await other_use
    await sandbox.stop()
    assert await sandbox.fork(2, key=key) == first
    with pytest.raises(SandboxGone):
        await sandbox.fork()


async def test_forks_are_admitted_and_cancelled_as_creates_are(make_server):
    own = make_server(max_sandboxes=3)
    async with own.client() as client:

        async def has(queued, sandboxes):
            status = await client.status()
            return (status.queued, status.sandboxes) == (queued, sandboxes)

        check = ["sh", "-c", "test ! -e /hang || sleep 900"]
        parent, other = await client.run_many(own.image("small"), 2, ready_command=check)
        with pytest.raises(InvalidRequest, match="count"):
            await parent.fork(0)
        with pytest.raises(Overloaded):
            await parent.fork(2, timeout=0.1)

        await sh(parent, "touch /hang")
        call = asyncio.create_task(parent.fork(2))
        await eventually(lambda: has(1, 2), "the fork to be queued")
        await other.stop()
        await eventually(lambda: len(own.footprint.guests()) == 3, "the forks to start")
        call.cancel()
        await eventually(lambda: has(0, 1), "the forks to go")
        await until_private_layers(own, 0)
        assert await client.list() == [parent]

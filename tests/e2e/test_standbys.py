"""A create that keeps coming finds its sandbox made, and no other create gets that one."""

import contextlib
import os
import signal
from pathlib import Path

import pytest

from support.footprint import is_alive
from support.waiting import wait_until

PREPARED = 2
KIND = {
    "env": {"WORD": "one"},
    "workdir": "/made/here",
    "memory_limit_mb": 128,
    "protected_paths": {"/bin": "read_only"},
}
DIFFERENCES = {
    "env": {"WORD": "two"},
    "init_user": "1000",
    "workdir": "/",
    "memory_limit_mb": 129,
    "cpu_cores_limit": 1.5,
    "pids_limit": 99,
    "disk_limit_mb": 64,
    "shm_size_mb": 7,
    "qos": "latency_sensitive",
    "protected_paths": {"/bin": "read_only", "/opt": "hidden"},
    "network_rules": {"pypi": True},
    "job": "another",
}


@pytest.fixture
def own(make_server):
    return make_server(prepared_sandboxes=PREPARED)


def standbys(server):
    """By their pid namespaces. Only a configured guest has made the workdir."""
    found = {}
    for guest in server.footprint.guests():
        with contextlib.suppress(OSError):
            if Path(f"/proc/{guest}/root/made/here").is_dir():
                found[os.readlink(f"/proc/{guest}/ns/pid")] = guest
    return found


def namespace_of(sandbox):
    return sandbox.exec(["readlink", "/proc/self/ns/pid"], check=True).stdout.strip()


def bring_one_about(server, client, kind=KIND):
    """Returns its pid namespace and its guest."""
    for _ in range(50):
        client.run_container(server.image("small"), **kind).stop()
        with contextlib.suppress(AssertionError):
            return wait_until(lambda: standbys(server), "a standby", 0.3).popitem()
    pytest.fail("no standby was made")


def take_one(server, client):
    """On a slow machine a create may come just before its standby is whole."""
    for _ in range(20):
        namespace, _guest = bring_one_about(server, client)
        sandbox = client.run_container(server.image("small"), **KIND)
        if namespace_of(sandbox) == namespace:
            return sandbox
        sandbox.stop()
    pytest.fail("no create got its standby")


@pytest.mark.core
def test_a_standby_is_all_that_was_asked_for_and_is_used_once(own):
    client, seen = own.sync_client(), set()
    for _ in range(3):
        with take_one(own, client) as sandbox:
            script = "echo $WORD $PWD; ls; head -1 /proc/meminfo; touch mark /bin/x"
            result = sandbox.run_shell(script)
            assert result.stdout.split() == ["one", "/made/here", "MemTotal:", "131072", "kB"]
            assert "Read-only" in result.stderr
            hog = sandbox.run_shell("head -c 300000000 /dev/zero | tail")
            assert hog.outcome == "out_of_memory"
            seen.add(sandbox.id)
    assert len(seen) == 3
    wait_until(lambda: len(own.footprint.cells()) == PREPARED, "no more cells than were asked for")


def test_a_create_that_differs_gets_another_sandbox(own):
    client, image = own.sync_client(), own.image("small")
    client.access.set_project("other")
    other_project = own.sync_client(project="other")
    other_project.images.tag(image, image, source_project="default")
    creates = [(client, image, KIND | {name: value}) for name, value in DIFFERENCES.items()]
    creates += [(client, own.image("tools"), KIND), (other_project, image, KIND)]
    for maker, its_image, fields in creates:
        namespace, _ = bring_one_about(own, client)
        with maker.run_container(its_image, **fields) as sandbox:
            assert namespace_of(sandbox) != namespace, fields


def test_a_standby_that_has_died_is_passed_over(own):
    client = own.sync_client()
    _, guest = bring_one_about(own, client)
    os.kill(guest, signal.SIGKILL)
    wait_until(lambda: not is_alive(guest), "its end")
    with client.run_container(own.image("small"), **KIND) as sandbox:
        assert sandbox.run_shell("echo $WORD").stdout == "one\n"
    wait_until(lambda: len(own.footprint.cells()) == PREPARED, "its removal")


def test_a_standby_that_has_lost_its_gateway_is_passed_over(own):
    client, kind = own.sync_client(), KIND | {"network_rules": {"pypi": True}}
    bring_one_about(own, client, kind)
    own.kill_gateway()
    with client.run_container(own.image("small"), **kind) as sandbox:
        assert sandbox.events().counts == {}


def test_a_standby_keeps_no_image_from_gc(own):
    client = own.sync_client()
    bring_one_about(own, client)
    client.images.remove(own.image("small"))
    assert client.images.gc().layers_removed > 0

    def has_let_go():
        mounted = [at for _, at in own.footprint.keeper_mounts() if at.startswith("/layers/")]
        return not standbys(own) and not mounted

    wait_until(has_let_go, "its layers to be unmounted", 8)


def test_the_next_server_removes_standbys_and_adopts_what_was_taken(own):
    client = own.sync_client(retry_seconds=60)
    taken = take_one(own, client)
    wait_until(lambda: len(standbys(own)) == 2, "the next standby")
    own.restart()
    assert [*standbys(own)] == [namespace_of(taken)]
    assert taken.run_shell("echo $WORD").stdout == "one\n"


@pytest.mark.slow
def test_a_standby_that_nobody_wants_goes_back_to_the_pool(own):
    bring_one_about(own, own.sync_client())
    wait_until(lambda: not standbys(own), "it to go")
    wait_until(lambda: len(own.footprint.cells()) == PREPARED, "the pool to be full")

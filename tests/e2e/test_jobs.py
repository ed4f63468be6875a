"""Jobs, their leases, and extensions."""

import asyncio
import subprocess
import sys
import time
import uuid

import pytest

from libdsec import DSecWarning, InvalidRequest, SandboxGone
from support.waiting import eventually, wait_until, widening

TRAINER = """
import sys, time
from libdsec.sync import DSecClient
client = DSecClient()
client.job(sys.argv[1]).lease(ttl=1, grace=float(sys.argv[2]))
print("leased", flush=True)
time.sleep(900)
"""


@pytest.fixture
def job(client):
    return client.job(f"run/{uuid.uuid4().hex}")


async def until_state(sandbox, state):
    async def reached():
        return (await sandbox.info()).state == state

    await eventually(reached, f"the state {state}")


async def extended_in_time(client, image, seconds, **limits):
    """A sandbox that was extended before its limits ended it, and by what they were multiplied."""
    for factor in widening(1, "an extension"):
        given = {name: factor * limit for name, limit in limits.items()}
        sandbox = await client.run_container(image, **given)
        try:
            await sandbox.extend(seconds)
            return sandbox, factor
        except SandboxGone:
            assert time.time() >= (await sandbox.info()).created_at + min(given.values())


def kill_a_trainer(server, job, grace):
    command = [sys.executable, "-c", TRAINER, job.name, str(grace)]
    with subprocess.Popen(command, env=server.env, stdout=subprocess.PIPE) as trainer:
        assert trainer.stdout.readline() == b"leased\n"
        trainer.kill()


async def test_a_job_acts_on_its_own_sandboxes_only(client, small, job):
    members = await client.run_many(small, 12, job=job.name)
    other = await client.run_container(small, job="another")
    await members[0].stop(keep_for=600)
    assert (await job.pause()).sandboxes == 11
    assert (await job.info()).sandboxes == {"paused": 11, "stopped": 1}
    assert (await job.resume()).sandboxes == 11
    assert await client.list(job=job.name, state="running") == members[1:]
    assert (await job.stop()).sandboxes == 12
    assert await client.list() == [other] and (await other.info()).state == "running"


async def test_a_lease_suspends_the_idle_time_though_the_loop_is_blocked(
    client, sync_client, small, job
):
    async with await job.lease(ttl=1) as lease:
        sandbox = await client.run_container(small, job=job.name, ttl_running_stop=0.3)
        time.sleep(1.5)
        # With the loop still blocked. A renewal that came late takes the job back.
        wait_until(lambda: sync_client.job(job.name).info().lease == "held", "a renewal")
        wait_until(lambda: sync_client.list(job=job.name, state="running"), "it to run")
        assert lease.held
    assert not lease.held and (await job.info()).lease is None
    await until_state(sandbox, "removed")
    assert (await sandbox.info()).end_reason == "idle"


async def test_a_vanished_trainers_job_is_paused_and_the_next_finds_it(server, client, small, job):
    sandbox = await client.run_container(small, job=job.name, labels={"task": "7"})
    parked = await client.run_container(small, job=job.name)
    await sandbox.run_shell("turn=3")
    await sandbox.annotate("talk", ["hello"])
    await parked.pause()
    kill_a_trainer(server, job, grace=600)
    await until_state(sandbox, "paused")
    info = await job.info()
    assert info.lease == "lapsed" and 590 < info.stops_at - time.time() <= 600

    async with await job.lease():
        (found,) = await client.list(job=job.name, labels={"task": "7"})
        await until_state(found, "running")
        assert await found.annotations() == {"talk": ["hello"]}
        assert (await found.run_shell("echo $turn")).stdout == "3\n"
        assert (await parked.info()).state == "paused"


async def test_a_job_is_stopped_after_its_grace(server, client, small, job):
    sandbox = await client.run_container(small, job=job.name)
    kill_a_trainer(server, job, grace=0.3)
    await until_state(sandbox, "removed")
    with pytest.raises(SandboxGone) as caught:
        await sandbox.exec(["true"])
    assert caught.value.reason == "lease_expired"
    async with await job.lease():
        assert (await (await client.run_container(small, job=job.name)).exec(["true"])).ok


async def test_a_new_holder_ends_the_old_ones_lease(job):
    with pytest.warns(DSecWarning, match="another holder") as caught:
        old = await job.lease(ttl=1)
        new = await job.lease(ttl=600)
        await eventually(lambda: DSecWarning in [w.category for w in caught], "the warning")
        assert not old.held
    await old.release()
    assert new.held and (await job.info()).lease == "held"
    await new.release()


async def test_an_exception_lets_the_lease_lapse(client, small, job):
    sandbox = await client.run_container(small, job=job.name)
    with pytest.raises(ZeroDivisionError):
        async with await job.lease(ttl=0.5, grace=None):
            raise ZeroDivisionError
    await until_state(sandbox, "paused")
    assert (await job.info()).stops_at is None


@pytest.mark.parametrize("terms", [{"ttl": 0}, {"ttl": 0.1}, {"grace": -1}, {"ttl": "long"}])
async def test_bad_terms_are_refused(job, terms):
    with pytest.raises(InvalidRequest, match=next(iter(terms))):
        await job.lease(**terms)


async def test_leases_and_extensions_survive_the_server(make_server):
    server = make_server()
    client, image = server.client(retry_seconds=60), server.image("small")
    held, lapsed = client.job("held"), client.job("lapsed")
    paused = await client.run_container(image, job="lapsed")
    (await lapsed.lease(ttl=0.5, grace=4)).abandon()
    await until_state(paused, "paused")
    extended, _ = await extended_in_time(client, image, 600, max_lifetime=1, ttl_running_stop=1)
    lease = await held.lease(ttl=3, grace=0)
    leased = await client.run_container(image, job="held", ttl_running_stop=0.3)

    server.kill()
    await asyncio.sleep(3.1)
    server.start()
    await until_state(paused, "removed")
    assert (await paused.info()).end_reason == "lease_expired"
    assert lease.held and (await leased.info()).state == "running"
    assert (await extended.exec(["true"])).ok and (await extended.info()).extended_seconds == 600
    await lease.release()


@pytest.mark.parametrize(
    "limit, reason", [("max_lifetime", "lifetime"), ("ttl_running_stop", "idle")]
)
async def test_an_extension_ends(client, small, limit, reason):
    sandbox, seconds = await extended_in_time(client, small, 0.7, **{limit: 1})
    await until_state(sandbox, "removed")
    info = await sandbox.info()
    assert info.end_reason == reason and info.ended_at - info.created_at >= seconds + 0.7
    with pytest.raises(SandboxGone):
        await sandbox.extend(1)
    with pytest.raises(InvalidRequest, match="seconds"):
        await sandbox.extend(-1)

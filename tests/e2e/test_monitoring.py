"""What the server counts, lists in brief and logs."""

import asyncio
import json
import os
import re
import signal
import uuid

import pytest

from libdsec import NotFound
from support.cold_node import MIB, sums_in
from support.prometheus import scrape
from support.raw_api import RawApi
from support.waiting import eventually, wait_until

FORGED_GRADE = "mkdir -p /repo && echo 'import os' >/repo/conftest.py"


def stats_of(server):
    return RawApi(server).call("GET", "/v1/stats").json


def summaries(server, query):
    return RawApi(server).call("GET", "/v1/summaries?" + query).json


def cheat(sandbox):
    sandbox.run_shell(FORGED_GRADE)
    assert sandbox.grade("true", include=["/repo"]).flags


def test_each_call_is_counted_once_by_what_came_of_it(server, sync_client, small):
    before = scrape(server)
    first = sync_client.run_container(small, key=(key := uuid.uuid4().hex))
    assert sync_client.run_container(small, key=key).id == first.id
    (copy,) = first.fork(1)
    for _ in range(2):
        copy.exec(["false"], key="once")
    copy.exec(["sleep", "60"], timeout=0.05)
    cheat(copy)
    first.pause()
    copy.stop()
    with pytest.raises(NotFound):
        sync_client.run_container("absent")
    sync_client.run_fncall(command=["true"], container_image=small)

    after = scrape(server)
    grown = {
        series: after[series] - before.get(series, 0)
        for series in after
        if re.match(r"dsec_(?!request|cache|reclaimed)\w+_(total|count)\b", series)
    }
    assert {series: growth for series, growth in grown.items() if growth} == {
        'dsec_creates_total{backend="container"}': 2,
        'dsec_failed_creates_total{code="not_found"}': 1,
        'dsec_errors_total{cause="caller",code="not_found"}': 1,
        'dsec_ends_total{reason="stopped"}': 1,
        'dsec_commands_total{outcome="exited"}': 3,
        'dsec_commands_total{outcome="timed_out"}': 1,
        'dsec_grades_total{outcome="flagged"}': 1,
        'dsec_fncalls_total{outcome="exited"}': 1,
        "dsec_create_seconds_count": 2,
        "dsec_command_delay_seconds_count": 4,
        "dsec_fncall_delay_seconds_count": 1,
    }
    assert after['dsec_sandboxes{state="paused"}'] == 1
    stats = stats_of(server)
    assert stats["history"][-1]["paused"] == 1
    assert {sample["time"] % 10 for sample in stats["history"]} == {0}


def test_no_request_adds_a_label(server, sync_client, small):
    def make_requests():
        name = uuid.uuid4().hex
        sync_client.run_container(small, job=name, labels={name: name}).stop()
        for method, target in (
            ("GET", f"/{name}"),
            ("PATCH", "/v1/status"),
            ("GET", f"/v1/jobs/{name}"),
        ):
            RawApi(server).call(method, target)
        return scrape(server).keys()

    make_requests()  # A request is counted after its reply, so this scrape may lack some.
    assert make_requests() == make_requests()


async def test_saved_memory_is_measured(make_server):
    server = make_server(idle_reclaim_seconds=1)  # So that it measures often.

    def memory_once(condition):
        return eventually(lambda: condition(got := stats_of(server)["memory"]) and got, "memory")

    async with server.client() as client:
        sandboxes = await client.run_many(server.image("small"), 2)
        # An open call keeps each from being idle.
        calls = [asyncio.create_task(each.exec(["sleep", "600"])) for each in sandboxes]
        await sandboxes[0].run_shell("dd if=/dev/zero of=/data bs=1M count=24 conv=fsync")
        running = await memory_once(
            lambda got: got["shared_bytes"] > 100 << 10 and got["used_bytes"] > 24 * MIB
        )
        assert running["shared_bytes"] < 100 * MIB and running["reclaimed_bytes"] < 20 * MIB

        paused = await sandboxes[0].pause()
        taken = paused.memory_bytes_before - paused.memory_bytes_after
        assert stats_of(server)["activity"]["reclaimed_bytes"] >= taken > 20 * MIB
        saved = await memory_once(lambda got: got["reclaimed_bytes"] > 20 * MIB)
        assert saved["used_bytes"] < running["used_bytes"] - 20 * MIB
        await sandboxes[0].resume()
        await memory_once(lambda got: got["reclaimed_bytes"] == 0)

        history = stats_of(server)["history"]
        assert [sum(each[name] for each in history) for name in ("creates", "commands")] == [2, 1]
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)


async def test_a_cold_layer_counts_as_a_miss_and_its_bytes_as_fetched(node):
    data = node.publish(file=2 * MIB)
    before = stats_of(node)["cache"]
    async with node.client() as client:
        assert await sums_in(await node.create(client, data), "file") == data.sums("file")
    after = wait_until(
        lambda: (
            (got := stats_of(node)["cache"])["fetched_bytes"] >= before["fetched_bytes"] + 2 * MIB
            and got
        ),
        "the figures",
    )
    grown = {name: count - before[name] for name, count in after.items()}
    assert (grown["layer_misses"], grown["fetched_bytes"]) == (1, 2 * MIB)
    assert grown["read_misses"] > 0 and grown["read_hits"] + grown["read_misses"] >= 8


def test_a_full_node_is_not_ready_and_a_stuck_layer_server_stops_no_metric(make_server):
    server = make_server(max_sandboxes=1)
    api = RawApi(server)
    assert api.call("GET", "/v1/ready", headers={}).status == 200
    api.create(server.image("small"))
    assert "max_sandboxes" in api.call("GET", "/v1/ready", headers={}).refusal(503)

    cached = wait_until(lambda: scrape(server)["dsec_cache_bytes"], "the cache's size")
    (layer_server,) = server.footprint.layer_servers()
    os.kill(layer_server, signal.SIGSTOP)
    try:
        metrics = scrape(server)
    finally:
        os.kill(layer_server, signal.SIGCONT)
    assert (metrics["dsec_cache_bytes"], metrics["dsec_ready"]) == (cached, 0)


@pytest.mark.through_api
def test_summaries_are_filtered_and_paged_newest_first(server, sync_client, small):
    job = uuid.uuid4().hex
    made = [
        sync_client.run_container(small, job=job, labels={"task": f"{job}-{n}", "long": "x" * 200})
        for n in range(5)
    ]
    cheat(made[1])
    cheat(made[2])
    made[2].stop()
    made[3].stop()
    made[4].pause()

    def ids(query):
        page = summaries(server, f"job={job}&{query}")
        assert page["total"] == len(page["items"])
        return [[each.id for each in made].index(item["id"]) for item in page["items"]]

    assert ids("limit=9") == [4, 3, 2, 1, 0]
    assert ids("flag=any") == ids("flag=grade_flag") == [2, 1]
    assert ids("flag=wrecked") == []
    assert ids("state=removed") == [3, 2]
    assert ids(f"search=task%3D{job}-3") == ids(f"search={made[3].id[:10]}") == [3]

    pages = [summaries(server, f"job={job}&limit=2")]
    while pages[-1]["next"]:
        pages.append(summaries(server, f"job={job}&limit=2&after={pages[-1]['next']}"))
    rows = [item for page in pages for item in page["items"]]
    assert [row["id"] for row in rows] == [each.id for each in reversed(made)]
    assert [row["flags"] for row in rows] == [{}, {}, {"grade_flag": 1}, {"grade_flag": 1}, {}]
    assert rows[0]["labels"] == {"task": f"{job}-4"}

    latest = RawApi(server).call("GET", "/v1/jobs").json["items"][0]
    assert (latest["name"], latest["flagged"]) == (job, 2)
    assert latest["sandboxes"] == {"running": 2, "paused": 1, "removed": 2}
    assert made[4].info().state == "paused"
    assert "grade_flag" in RawApi(server).call("GET", "/v1/summaries?flag=odd").refusal(400)


def test_flagged_rollouts_outlast_the_server_and_its_log_is_json_with_request_ids(make_server):
    server = make_server(log_format="json", log_level="debug")
    dashboard = server.cli("dashboard").stdout
    with server.sync_client() as client:
        sandbox = client.run_container(server.image("small"))
        cheat(sandbox)
        sandbox.stop()
    server.restart()
    assert server.cli("dashboard").stdout == dashboard
    (row,) = summaries(server, "flag=any")["items"]
    assert (row["id"], row["state"], row["flags"]) == (sandbox.id, "removed", {"grade_flag": 1})

    api = RawApi(server)
    odd = api.call(
        "GET", "/v1/sandboxes/%22%0A%FF%5C", headers=api.auth | {"X-Request-Id": "Turn-7"}
    )
    assert odd.headers["X-Request-Id"] == "Turn-7"
    replaced = api.call("GET", "/v1/health", headers={"X-Request-Id": 'a" b'})
    assert re.fullmatch(r"[0-9a-f]{12}-\d+", replaced.headers["X-Request-Id"])
    secret = api.call("GET", "/v1/run-code-path").json["path"]
    api.call("POST", secret, {})
    with server.sync_client() as client, pytest.raises(NotFound) as raised:
        client.run_container("absent")

    # A request is logged after its reply.
    wait_until(lambda: raised.value.request_id in server.log, "the last request's line")
    wait_until(lambda: "Turn-7" in server.log and "POST /run_code" in server.log, "the others'")
    lines = {line.get("request_id"): line for line in map(json.loads, server.log.splitlines())}
    assert lines[raised.value.request_id]["route"] == "POST /v1/sandboxes"
    line = lines["Turn-7"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z", line.pop("time"))
    assert 0 < line.pop("seconds") < 60
    assert line == {
        "level": "debug",
        "message": "request",
        "route": "GET /v1/sandboxes/{id}",
        "project": "default",
        "principal": "admin",
        "sandbox": '"\n\ufffd\\',
        "request_id": "Turn-7",
        "status": 404,
        "error": "not_found",
    }
    assert server.token not in server.log and secret.split("/")[2] not in server.log

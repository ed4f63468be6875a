"""Imports of many images, which the server sees through."""

import json
import os
import signal
import threading

import pytest

from libdsec import InvalidRequest, NotFound
from support.image_archives import file, tar_of
from support.registry import compress, digest_of, puller
from support.registry_proxy import answer, hold_until
from support.server import IMAGES
from support.waiting import wait_until

pytest_plugins = ["support.registry_fixtures"]


def statuses(batch):
    return [report.status for report in batch.reports]


@pytest.fixture
def release():
    event = threading.Event()
    yield event
    event.set()


def test_each_image_is_reported_and_a_bad_one_fails_alone(images, proxy, shelf, new_layer):
    base, own = new_layer(50_000), new_layer()
    pinned = shelf.add_image("mixed:a", [base])["digest"]
    shelf.add_image("mixed:b", [base, own])
    refs = [f"{proxy.host}/mixed{end}" for end in (":a", ":gone", ":b", ":!", ":a", f"@{pinned}")]

    heard = []
    batch = images.import_many(refs, on_report=heard.append)
    assert statuses(batch) == ["imported", "failed", "imported", "failed", "skipped", "imported"]
    assert (batch.total, batch.finished, batch.failed, len(heard)) == (6, 6, 2, 6)
    assert isinstance(batch.reports[1].error, NotFound)
    assert isinstance(batch.reports[3].error, InvalidRequest)
    assert batch.download_size == len(compress(base)) + len(compress(own))
    for index in (0, 2, 4, 5):
        assert batch.reports[index].name == refs[index]
        assert batch.reports[index].digest == images.inspect(refs[index]).digest
    assert len(proxy.seen("/manifests/a")) == len(proxy.seen(digest_of(compress(base)))) == 1


def test_names_that_exist_are_skipped_unless_refreshed(images, proxy, shelf, new_layer):
    refs = [f"{proxy.host}/moving"]
    shelf.add_image("moving", [new_layer()])
    old = images.import_many(refs).reports[0].digest
    shelf.add_image("moving", [new_layer()])
    proxy.reset()
    (skipped,) = images.import_many(refs).reports
    assert (skipped.status, skipped.digest, proxy.seen()) == ("skipped", old, [])
    (refreshed,) = images.import_many(refs, refresh=True).reports
    assert refreshed.status == "imported"
    assert refreshed.digest == images.inspect(refs[0]).digest != old


def test_a_password_in_a_reference_is_not_reported(images, proxy, pulling_server):
    ref = f"ada:hunter2@{proxy.host}/private"
    (report,) = images.import_many([ref]).reports
    assert report.source == f"docker://***@{proxy.host}/private"
    assert "docker login" in str(report.error)
    others = images.import_many({"n": f"https://{ref}", "n:latest": "/a", ref: "/a"}).reports
    with pulling_server.sync_client() as client, pytest.raises(InvalidRequest) as refusal:
        client.run_container(f"docker://{ref}")
    assert "docker login" in str(refusal.value)
    with pytest.raises(InvalidRequest) as single:
        images.import_source(f"https://{ref}", "n")
    told = [report, *others, refusal.value, single.value]
    assert "hunter2" not in repr(told) + pulling_server.log


def test_a_limited_batch_says_why_and_goes_on_after_a_login(
    images, proxy, shelf, new_layer, docker_folder, pulling_server
):
    tar = new_layer()
    for number in range(8):
        shelf.add_image(f"paused:{number}", [tar])
    proxy.on("/manifests/", answer(429, Retry_After=21600), times=None)
    batch = images.import_many([f"{proxy.host}/paused:{n}" for n in range(8)], wait=False)
    wait_until(lambda: images.batches()[-1].waiting == 8, "every image to be put off")
    assert "asked without credentials" in images.batches()[-1].waiting_for
    listing = pulling_server.cli("image", "imports")
    assert f"{batch.id}: 8 images waiting: {proxy.host} limits requests" in listing.stderr
    assert pulling_server.log.count(f"{proxy.host} limits requests when asked without") == 1

    proxy.reset()
    (docker_folder / "config.json").write_text(json.dumps({"auths": {proxy.host: {}}}))
    ended = images.wait_batch(batch.id)
    assert (statuses(ended), ended.waiting, ended.waiting_for) == (["imported"] * 8, 0, None)


def test_the_first_source_keeps_a_name(images, tmp_path):
    for name in ("a", "b"):
        (tmp_path / name).write_bytes(tar_of([file(name)]))
    batch = images.import_many({"contested": tmp_path / "a", "contested:latest": tmp_path / "b"})
    assert statuses(batch) == ["imported", "failed"]
    assert "already gives the name 'contested:latest'" in str(batch.reports[1].error)


def test_a_dry_run_counts_each_missing_layer_once(images, proxy, shelf, new_layer):
    stored = new_layer(10_000)
    shelf.add_image("estimated:stored", [stored])
    images.import_source(f"docker://{proxy.host}/estimated:stored")
    # The shared layer is too large to merge. Each image's own two are merged, and so stored twice.
    programs = tar_of([file("programs", 2 * (IMAGES / "busybox.tar").read_bytes())])
    own = [tar_of([file(f"own{number}", os.urandom(300_000))]) for number in range(6)]
    for number in range(3):
        shelf.add_image(
            f"estimated:{number}", [stored, programs, *own[2 * number : 2 * number + 2]]
        )
    refs = [f"{proxy.host}/estimated:{tag}" for tag in ("stored", 0, 1, 2)]

    estimate = images.import_many(refs, dry_run=True)
    assert statuses(estimate) == ["skipped", "estimated", "estimated", "estimated"]
    blobs = [compress(tar) for tar in (programs, *own)]
    assert estimate.download_size == sum(len(blob) for blob in blobs)
    assert not any(proxy.seen(digest_of(blob)) for blob in blobs)
    with pytest.raises(NotFound):
        images.inspect(refs[1])

    real = images.import_many(refs)
    assert real.download_size == estimate.download_size
    assert real.stored_size == pytest.approx(estimate.stored_size, rel=0.2)


def test_a_dry_run_of_local_sources(images, tmp_path):
    tar = tar_of([file("text", b"x" * 100_000)])
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/plain.tar").write_bytes(tar)
    sources = {"dry-tree": tmp_path / "tree", "dry-tar": tmp_path / "tree/plain.tar"}
    tree, plain = images.import_many(sources, dry_run=True).reports
    assert 0 < tree.stored_size == plain.stored_size < len(tar)


def test_cancelling(images, proxy, shelf, new_layer, release):
    shelf.add_image("cancelled", [new_layer()])
    proxy.on("/manifests/0", answer(429, Retry_After=3600))
    proxy.on("/manifests/", hold_until(release), times=None)
    batch = images.import_many([f"{proxy.host}/cancelled:{n}" for n in range(20)], wait=False)
    wait_until(lambda: proxy.seen("/manifests/0"), "the batch to start")
    assert not images.batches()[-1].done
    images.cancel_batch(batch.id)
    ended = images.wait_batch(batch.id)
    assert ended.cancelled
    assert [str(report.error) for report in ended.reports] == ["the batch was cancelled"] * 20
    with pytest.raises(NotFound):
        images.cancel_batch("0123")


def test_thousands_of_reports_arrive_whole(images, proxy):
    batch = images.import_many([f"{proxy.host}/bad:!{number}" for number in range(4500)])
    assert [report.index for report in batch.reports] == list(range(4500))
    assert batch.failed == 4500
    assert images.import_many([]).done


def test_a_batch_outlives_its_client_and_its_server(proxy, shelf, new_layer, tmp_path, release):
    count, base = 200, new_layer()
    for number in range(count):
        own = [new_layer()] if number % 20 == 0 else []
        shelf.add_image(f"many:{number}", [base, *own], User=str(number))
    refs = [f"{proxy.host}/many:{number}" for number in range(count)]
    (tmp_path / "refs").write_text("\n".join(refs))
    stops = {signal.SIGKILL: "/manifests/60$", signal.SIGTERM: "/manifests/140$"}
    for pattern in stops.values():
        proxy.on(pattern, hold_until(release))

    with puller(tmp_path, concurrent_imports=1) as server:
        server.cli("image", "import", "--from-file", tmp_path / "refs", "--detach")
        for number, pattern in stops.items():
            wait_until(lambda held=pattern: proxy.seen(held), "the batch to get that far")
            server.restart(number)
        with server.sync_client() as client:
            (listed,) = client.images.batches()
            batch = client.images.wait_batch(listed.id)
            assert statuses(batch) == ["imported"] * count
            found = {image.name: image.config.user for image in client.images.list()}
    assert found == {ref: str(number) for number, ref in enumerate(refs)}
    assert len(proxy.seen("/manifests/")) == count + len(stops)

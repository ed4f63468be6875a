"""A registry that limits, fails, cuts and corrupts."""

import json
import threading

import pytest

from libdsec import Overloaded, PlatformFault
from support.limits.rig import capped
from support.registry import compress, digest_of
from support.registry_proxy import answer, corrupt, cut_after, redirect_to, with_headers
from support.waiting import PATIENCE

pytest_plugins = ["support.registry_fixtures"]


class Target:
    """A new image of one layer behind the proxy."""

    def __init__(self, images, proxy, shelf, tar):
        self.images, self.tar = images, tar
        self.source = f"docker://{proxy.host}/target"
        self.layer = digest_of(compress(tar))
        self.manifest = shelf.add_image("target", [tar])["digest"]

    def pull(self, version=""):
        image = self.images.import_source(self.source + version)
        assert image.layers[0].diff_id == digest_of(self.tar)


@pytest.fixture
def target(images, proxy, shelf, new_layer):
    return Target(images, proxy, shelf, new_layer(600_000))


def test_a_cut_download_is_resumed(target, proxy):
    proxy.on(target.layer, cut_after(3))
    proxy.on(target.layer, cut_after(100_000), times=5)
    target.pull()
    starts = [each.headers.get("Range") for each in proxy.seen(target.layer)]
    assert starts == [None, *(f"bytes={3 + 100_000 * cuts}-" for cuts in range(6))]


def test_a_registry_that_ignores_ranges(target, proxy):
    proxy.on(target.layer, cut_after(200_001))
    proxy.on(target.layer, with_headers(Range=None))
    target.pull()
    assert len(proxy.seen(target.layer)) == 2


def test_passing_faults_are_retried(target, proxy):
    proxy.on("/manifests/", answer(502))
    proxy.on("/manifests/", corrupt)
    proxy.on("/blobs/", corrupt)
    proxy.on(target.layer, answer(503))
    target.pull(f"@{target.manifest}")
    assert (len(proxy.seen("/manifests/")), len(proxy.seen("/blobs/"))) == (3, 4)


def test_an_empty_manifest_is_asked_for_again(target, proxy):
    proxy.on("/manifests/", answer(200))
    target.pull()
    assert len(proxy.seen("/manifests/")) == 2


def test_a_lasting_fault_is_the_platforms(target, proxy):
    proxy.on("/manifests/", cut_after(10), times=None)
    with pytest.raises(PlatformFault, match=proxy.host) as failure:
        target.pull()
    assert failure.value.retryable
    assert len(proxy.seen("/manifests/")) == 5


def test_a_corrupt_layer_is_never_stored(target, proxy, images):
    proxy.on(target.layer, corrupt)
    with pytest.raises(PlatformFault, match=f"{proxy.host} gave corrupt bytes") as failure:
        target.pull()
    assert failure.value.retryable
    assert not [image for image in images.list() if proxy.host in image.name]
    target.pull()
    assert len(proxy.seen(target.layer)) == 2


def test_bad_redirects(pulling_server, target, proxy):
    proxy.on("/manifests/", answer(302, Location="file:///nothing"))
    with pytest.raises(PlatformFault, match="URL that is not valid"):
        target.pull()
    proxy.on("/manifests/", redirect_to(""), times=None)
    refusal = pytest.raises(PlatformFault, match="redirects more than 10 times")
    with capped(pulling_server.pid, holds=24), refusal:
        target.pull()


def test_retry_after_is_honoured(target, proxy):
    proxy.on("/manifests/", answer(429, Retry_After=1))
    target.pull()
    refused, served = proxy.seen("/manifests/")
    assert served.time - refused.time >= 1  # A slow machine only makes it longer.


def test_a_long_pause_fails_at_once_until_a_new_login(target, proxy, docker_folder):
    proxy.on("/manifests/", answer(429, Retry_After=3600))
    for _ in range(3):
        with pytest.raises(
            Overloaded, match=rf"{proxy.host} limits requests; try again in 3\d\d\d"
        ):
            target.pull()
    assert len(proxy.seen("/manifests/")) == 1
    (docker_folder / "config.json").write_text(json.dumps({"auths": {proxy.host: {}}}))
    target.pull()


def test_a_batch_shares_its_pauses(images, proxy, shelf, new_layer):
    tar, workers = new_layer(), 4
    for number in range(12):
        shelf.add_image(f"limited:{number}", [tar])
    all_asking = threading.Barrier(workers, timeout=PATIENCE)

    def refuse_together(handler):
        all_asking.wait()
        handler.reply(429)

    proxy.on("/manifests/", refuse_together, times=workers)
    proxy.on("/manifests/", answer(429, Retry_After=1))
    batch = images.import_many([f"{proxy.host}/limited:{number}" for number in range(12)])
    assert batch.failed == 0
    # One worker tried alone, and all of them kept the pause that it was given.
    trial, *later = proxy.seen("/manifests/")[workers:]
    assert len(later) == 12
    assert later[0].time - trial.time >= 1

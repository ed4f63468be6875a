"""Logins, tokens and TLS, and where secrets go."""

import json
import shutil

import pytest

from libdsec import DSecError, PermissionDenied, PlatformFault
from support.limits.rig import capped
from support.registry import Registry, compress, digest_of, puller
from support.registry_auth import (
    IDENTITY_TOKEN,
    PASSWORD,
    USER,
    TokenService,
    encoded,
    make_certificate,
    password_auth,
)
from support.registry_proxy import Proxy, answer, forward, redirect_to, with_headers

pytest_plugins = ["support.registry_fixtures"]


@pytest.fixture(scope="module")
def tokens(tmp_path_factory):
    with TokenService(tmp_path_factory.mktemp("tokens")) as service:
        yield service


@pytest.fixture(scope="module")
def by_token(shelf, tokens):
    with Registry(shelf, auth=tokens.auth) as started:
        yield started


@pytest.fixture(scope="module")
def by_password(shelf, tmp_path_factory):
    with Registry(shelf, auth=password_auth(tmp_path_factory.mktemp("passwords"))) as started:
        yield started


@pytest.fixture(params=["by_password", "by_token"])
def guarded(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def configure(docker_folder, pulling_server, tokens):
    """Writes config.json. Afterwards no secret may be in the server's log."""
    path = docker_folder / "config.json"
    yield lambda **config: path.write_text(json.dumps(config))
    path.unlink(missing_ok=True)
    for secret in (PASSWORD, encoded(), IDENTITY_TOKEN, *tokens.issued):
        assert secret not in pulling_server.log


@pytest.fixture
def pull(images, shelf, new_layer):
    def pull_new_image(registry, name="private", tar=None):
        tar = tar or new_layer()
        shelf.add_image(name, [tar])
        image = images.import_source(f"docker://{registry.host}/{name}")
        assert image.layers[0].diff_id == digest_of(tar)

    return pull_new_image


def test_logging_in_and_out_needs_no_restart(guarded, configure, pull):
    with pytest.raises(PermissionDenied, match=f"{guarded.host}.*without credentials"):
        pull(guarded)
    wrong = encoded(password="wrong")
    configure(auths={guarded.host: {"auth": wrong}})
    with pytest.raises(PermissionDenied, match="with the credentials from") as refusal:
        pull(guarded)
    assert wrong not in str(refusal.value)
    configure(auths={guarded.host: {"auth": encoded()}})
    pull(guarded)
    configure(auths={})
    with pytest.raises(PermissionDenied):
        pull(guarded)


def test_an_identity_token(by_token, configure, pull):
    configure(
        auths={by_token.host: {"auth": encoded(password=""), "identitytoken": IDENTITY_TOKEN}}
    )
    pull(by_token)


@pytest.mark.parametrize("login", [{"auth": encoded()}, {"identitytoken": IDENTITY_TOKEN}])
def test_a_challenge_with_two_scopes(proxy, tokens, configure, pull, login):
    scopes = ["repository:private:pull", "repository:base:pull"]
    challenge = f'Bearer realm="http://{tokens.host}/token",service="s",scope="{" ".join(scopes)}"'
    proxy.on("/manifests/", answer(401, WWW_Authenticate=challenge))
    configure(auths={proxy.host: login})
    pull(proxy)
    assert tokens.last_scopes == (scopes if "auth" in login else [" ".join(scopes)])


def test_credential_helpers(guarded, configure, pull, docker_folder, tmp_path):
    helper = docker_folder / "docker-credential-vault"
    reply = json.dumps({"Username": USER, "Secret": PASSWORD})
    signals = "exec grep -E 'Sig(Blk|Ign)' /proc/self/status"
    helper.write_text(f"#!/bin/sh\necho '{reply}'\nexec >>{tmp_path}/notes\ncat; echo; {signals}")
    helper.chmod(0o700)
    configure(credsStore="vault")
    pull(guarded)
    asked, _, blocked, _, ignored = (tmp_path / "notes").read_text().split()
    ordinary_signals = (1 << 31) - 1
    assert (asked, int(blocked, 16), int(ignored, 16) & ordinary_signals) == (guarded.host, 0, 0)

    configure(credsStore="absent", credHelpers={guarded.host: "vault"})
    pull(guarded)
    configure(credsStore="absent")
    with pytest.raises(PermissionDenied, match="docker-credential-absent.*No such file"):
        pull(guarded)


def test_a_helpers_endless_answer_is_cut_off(
    pulling_server, guarded, configure, pull, docker_folder
):
    helper = docker_folder / "docker-credential-endless"
    helper.write_text("#!/bin/sh\nexec yes")
    helper.chmod(0o700)
    configure(credsStore="endless")
    refusal = pytest.raises(DSecError, match="its answer is too long")
    with capped(pulling_server.pid, holds=24), refusal:
        pull(guarded)


def test_a_helper_that_fails_once_is_asked_again(guarded, configure, pull, docker_folder, tmp_path):
    helper = docker_folder / "docker-credential-flaky"
    reply = json.dumps({"Username": USER, "Secret": PASSWORD})
    helper.write_text(f"#!/bin/sh\nmkdir {tmp_path}/failed && exit 1\necho '{reply}'")
    helper.chmod(0o700)
    configure(credsStore="flaky")
    pull(guarded)


def test_each_namespace_has_its_login(guarded, configure, pull):
    logins = {"team-a": encoded(password="wrong"), "team-b": encoded()}
    configure(auths={f"{guarded.host}/{team}": {"auth": auth} for team, auth in logins.items()})
    pull(guarded, "team-b/private")
    with pytest.raises(PermissionDenied, match="without credentials"):
        pull(guarded, "team-c/private")


@pytest.mark.parametrize("status", [400, 403])
def test_a_login_that_is_refused_with_no_challenge_is_renewed(by_token, pull, new_layer, status):
    tar = new_layer()
    with Proxy(by_token) as proxy:
        proxy.on(digest_of(compress(tar)), answer(status))
        pull(proxy, "public/renewed", tar)


def test_a_challenge_does_not_end_a_pause(by_token, tokens, pull, monkeypatch):
    """As at Docker Hub, where each repository needs its token and no challenge is limited."""
    monkeypatch.setattr(tokens, "expires_in", 0)
    with Proxy(by_token) as proxy:
        for _ in range(4):
            proxy.on("/manifests/", forward)
            proxy.on("/manifests/", answer(429))
        pull(proxy, "public/limited")
    refused, next_challenge = proxy.seen("/manifests/")[7:9]
    assert "Authorization" in refused.headers
    # The first pause is at most 0.2 s, and the fourth at least 0.8 s.
    assert next_challenge.time - refused.time >= 0.8


def test_a_public_image_needs_no_working_login(by_token, configure, pull):
    configure(credsStore="absent")
    pull(by_token, "public/anyone")


def test_a_token_is_kept_until_it_expires(by_token, tokens, pull, monkeypatch):
    before = len(tokens.issued)
    pull(by_token, "public/kept:1")
    pull(by_token, "public/kept:2")
    assert len(tokens.issued) == before + 1
    monkeypatch.setattr(tokens, "expires_in", 0)
    pull(by_token, "public/brief")
    assert len(tokens.issued) == before + 4


def test_a_token_that_expires_in_mid_pull_is_renewed(by_token, tokens, pull, new_layer):
    tar, before = new_layer(), len(tokens.issued)
    expired = tokens.sign("public/long", lifetime=-3600)
    with Proxy(by_token) as proxy:
        proxy.on(digest_of(compress(tar)), with_headers(Authorization=f"Bearer {expired}"))
        pull(proxy, "public/long", tar)
    assert len(tokens.issued) == before + 2


def test_credentials_do_not_follow_a_redirect(by_password, proxy, configure, pull, pulling_server):
    storage = proxy
    with Proxy(by_password) as front:
        configure(auths={each.host: {"auth": encoded()} for each in (front, storage)})
        front.on("/blobs/", redirect_to(f"http://{storage.host}", "?signature=s3cr3t"), times=None)
        pull(front)
        assert all("Authorization" in each.headers for each in front.seen("/blobs/"))

        storage.on("", answer(401, b"s3cr3t is wrong", WWW_Authenticate='Basic realm="x"'))
        with pytest.raises(PermissionDenied, match=storage.host) as refusal:
            pull(front)
    assert len(storage.seen()) == 3
    assert not any("Authorization" in each.headers for each in storage.seen())
    assert "s3cr3t" not in str(refusal.value) + pulling_server.log


def test_a_mirror_does_not_get_the_registrys_login(by_password, shelf, new_layer, tmp_path):
    shelf.add_image("mirrored", [new_layer()])
    config = tmp_path / "elsewhere.json"
    config.write_text(json.dumps({"auths": {by_password.host: {"auth": encoded()}}}))
    with Proxy(by_password) as mirror:
        mirrors = [f"{by_password.host}=http://{mirror.host}"]
        with puller(tmp_path, registry_mirrors=mirrors, docker_config=str(config)) as server:
            server.cli("image", "import", f"docker://{by_password.host}/mirrored")
    assert {each.headers.get("Authorization") for each in mirror.seen()} == {None}


@pytest.fixture
def tls(tmp_path):
    site = make_certificate(tmp_path / "site", make_certificate(tmp_path / "authority"))
    return {"certificate": f"{site}.crt", "key": f"{site}.key"}


def test_certificates_as_in_certs_d(shelf, tls, pull, docker_folder, tmp_path):
    client = make_certificate(tmp_path / "client", tmp_path / "authority")
    with Registry(shelf, tls={**tls, "clientcas": [f"{tmp_path}/authority.crt"]}) as registry:
        with pytest.raises(PlatformFault, match=f"{registry.host}.*certificate") as refusal:
            pull(registry)
        assert not refusal.value.retryable

        folder = docker_folder / "certs.d" / registry.host
        folder.mkdir(parents=True)
        shutil.copy(tmp_path / "authority.crt", folder / "ca.crt")
        shutil.copy(f"{client}.crt", folder / "client.cert")
        shutil.copy(f"{client}.key", folder / "client.key")
        pull(registry)
        make_certificate(folder / "another")
        pull(registry)


def test_trust_by_the_environment_or_by_a_setting(shelf, tls, new_layer, tmp_path, monkeypatch):
    shelf.add_image("trusted", [new_layer()])
    stranger = make_certificate(tmp_path / "stranger")
    monkeypatch.setenv("SSL_CERT_FILE", f"{tmp_path}/authority.crt")
    with (
        Registry(shelf, tls=tls) as signed,
        Registry(shelf, tls={"certificate": f"{stranger}.crt", "key": f"{stranger}.key"}) as listed,
        puller(tmp_path, insecure_registries=[listed.host]) as server,
        server.sync_client() as client,
    ):
        batch = client.images.import_many([f"{each.host}/trusted" for each in (signed, listed)])
    assert [report.error for report in batch.reports] == [None, None]

"""One machine that speaks TLS, with the certificates that `dsec certs` makes."""

import subprocess

import pytest

import libdsec
from support.ports import lasting_address
from support.server import BINARY


def make_certificates(folder, *options):
    return subprocess.run([BINARY, "certs", folder, *options], capture_output=True, text=True)


async def test_clients_verify_the_server_and_everything_passes_through(make_server, tmp_path):
    assert make_certificates(tmp_path).returncode == 0
    ca_file, port = str(tmp_path / "ca.crt"), lasting_address().split(":")[1]
    server = make_server(listen=f"127.0.0.1:{port}", tls_dir=str(tmp_path / "api"))
    image, url = server.image("debian"), f"https://localhost:{port}"

    async with libdsec.DSecClient(url, server.token, ca_file=ca_file) as client:
        sandbox = await client.run_container(image)
        large = bytes(range(251)) * 40_000
        await sandbox.write_file("/large", large)
        assert await sandbox.read_file("/large") == large
        process = await sandbox.spawn(["cat", "/large"], lossless=True)
        assert b"".join([chunk.data async for chunk in process.output()]) == large

        # A worker has no certificates, and its way never leaves the host.
        (tmp_path / "worker.py").write_text("from libdsec.sync import *\nWorker().finish(7)")
        await client.job("secure").submit(image, tmp_path / "worker.py")
        assert [result.value for result in await client.job("secure").results(wait=60)] == [7]

    env = {**server.env, "DSEC_URL": f"http://127.0.0.1:1,{url}", "DSEC_CA_FILE": ca_file}
    piped = server.cli("exec", "-i", sandbox.id, "--", "wc", "-c", input="x" * 10**6, env=env)
    assert piped.stdout == "1000000\n"
    env = {**server.env, "DSEC_URL": url}
    assert "certificate" in server.cli("ps", env=env, check=False).stderr
    env["DSEC_URL"] = f"http://localhost:{port}"
    assert "https://" in server.cli("ps", env=env, check=False).stderr
    with pytest.raises(libdsec.DSecError, match="DSEC_CA_FILE"):
        await libdsec.DSecClient(url, server.token).status()


def test_certificates_are_renewed_under_the_same_authority(tmp_path):
    def read(*names):
        return [(tmp_path / name).read_text() for name in names]

    make_certificates(tmp_path)
    authority, leaf = read("ca.crt", "api/tls.crt")
    make_certificates(tmp_path, "--api-host", "dsec.test", "--api-host", "192.0.2.7")
    assert read("ca.crt", "node/ca.crt") == [authority] * 2 and read("api/tls.crt") != [leaf]
    assert {key.stat().st_mode & 0o777 for key in tmp_path.rglob("*.key")} == {0o600}

    def verifies(*check):
        command = ["openssl", "verify", "-x509_strict", "-CAfile", "ca.crt", *check, "api/tls.crt"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0

    assert verifies("-verify_hostname", "dsec.test") and verifies("-verify_ip", "192.0.2.7")
    assert not verifies("-verify_hostname", "other.test")
    for host in ("dsec.test:7480", "a,DNS:b"):
        assert "no port" in make_certificates(tmp_path, "--api-host", host).stderr

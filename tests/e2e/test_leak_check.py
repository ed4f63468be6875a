"""The check that follows every test can itself fail."""

import socket

import pytest


def test_it_sees_each_part_of_a_sandbox(server, sync_client, small):
    sandbox = sync_client.run_container(small)
    kinds = {leak.split()[0] for leak in server.leaks()}
    assert kinds == {"process", "cgroup", "mount", "loop", "socket", "descriptor", "gateway"}
    sandbox.stop()


def test_it_fails_on_a_descriptor_and_on_a_server_that_is_still_up(make_server):
    server = make_server()
    server.assert_no_leaks()
    host, port = server.listen.split(":")
    with socket.create_connection((host, port)) as connection:
        connection.sendall(b"GET /v1/health HTTP/1.1\r\nHost: x\r\n\r\n")
        connection.recv(1)
        with pytest.raises(AssertionError, match="descriptor"):
            server.assert_no_leaks(patience=0)
    assert any(remnant.endswith("/keeper") for remnant in server.footprint.remains())

"""HTTP and TCP to a port inside."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import pytest

from libdsec import DSecError, PlatformFault, SandboxGone

ECHO = """
import socket
listener = socket.create_server(("127.0.0.1", 7000))
open("/ready", "w")
while True:
    with listener.accept()[0] as peer:
        while data := peer.recv(65536):
            peer.sendall(data)
        peer.sendall(b"bye")
"""


@pytest.fixture
async def echo(client, debian):
    return await client.run_container(
        debian, entrypoint=["python3", "-c", ECHO], ready_command="test -e /ready"
    )


async def test_each_sandbox_has_its_own_ports(client, debian):
    sandboxes = await client.run_many(
        debian,
        2,
        entrypoint=["python3", "-m", "http.server", "-b", "127.0.0.1", "-d", "/srv", "8000"],
        ready_command="grep -q ':1F40 .* 0A ' /proc/net/tcp",
    )
    async with aiohttp.ClientSession() as http:
        for sandbox in sandboxes:
            await sandbox.write_file("/srv/a b", sandbox.id)
            url = await sandbox.port_url(8000)
            async with http.get(f"{url}a%20b?x=1") as reply:
                assert await reply.text() == sandbox.id
            async with http.get(f"{url}missing") as reply:
                assert reply.status == 404


async def test_tcp_carries_bytes_both_ways_and_half_closes(echo):
    data = os.urandom(8 << 20)
    async with await echo.connect(7000) as connection:

        async def send():
            await connection.write(data)
            await connection.close_write()

        async def receive():
            pieces = []
            while piece := await connection.read():
                pieces.append(piece)
            return b"".join(pieces)

        assert (await asyncio.gather(send(), receive()))[1] == data + b"bye"
        assert await connection.read() == b""


async def test_blocking_tcp_reads_in_one_thread_and_writes_in_another(sync_client, echo):
    with sync_client.attach(echo.id).connect(7000) as connection, ThreadPoolExecutor(1) as thread:
        received = thread.submit(lambda: b"".join(iter(connection.read, b"")))
        connection.write("hi ")
        connection.close_write()
        assert received.result() == b"hi bye"


@pytest.mark.core
@pytest.mark.foreign_libc
async def test_tcp_reaches_a_listener_inside(client, busybox):
    sandbox = await client.run_container(
        busybox,
        entrypoint=["nc", "-l", "-p", "7000", "-e", "echo", "hello"],
        ready_command="cat /proc/net/tcp* | grep -q ':1B58 .* 0A '",
    )
    async with await sandbox.connect(7000) as connection:
        assert await connection.read() == b"hello\n"


async def test_a_closed_port_is_not_the_platforms_fault(sandbox):
    with pytest.raises(DSecError, match="7000") as caught:
        await sandbox.connect(7000)
    assert caught.value.cause != "platform"


async def test_a_stop_is_not_mistaken_for_the_end_of_the_data(echo):
    async with await echo.connect(7000) as connection:
        await echo.stop()
        with pytest.raises((PlatformFault, SandboxGone)):
            await connection.read()

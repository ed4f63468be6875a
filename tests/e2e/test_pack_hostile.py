"""No tree that a sandbox can make harms the server, or passes for a fault of the platform."""

import pytest

from libdsec import DSecError
from support.limits.rig import capped
from support.limits.table import MIB
from support.snapshots import sh, until_private_layers

HOSTILE = {
    "too deep": """
for _ in range(5000):
    os.mkdir("d")
    os.chdir("d")
""",
    "huge sparse files": """
with open("sparse", "wb") as f:
    for offset in range(0, 1 << 40, 1 << 28):
        os.pwrite(f.fileno(), b"x", offset)
""",
    "many sparse files": """
for number in range(2000):
    os.mknod(str(number))
    os.truncate(str(number), 1 << 28)
""",
    "over 4 TiB": """
os.mknod("huge")
os.truncate("huge", 5 << 40)
""",
}


async def python(sandbox, script):
    prelude = "import os\nos.makedirs('/bad', exist_ok=True)\nos.chdir('/bad')\n"
    return (await sandbox.exec(["python3", "-c", prelude + script], check=True)).stdout


@pytest.mark.parametrize("complaint", HOSTILE)
async def test_what_no_layer_can_hold_is_the_sandboxs_fault(server, client, debian, complaint):
    sandbox = await client.run_container(debian, disk_limit_mb=64)
    await python(sandbox, HOSTILE[complaint])
    # Only the maps of many sparse files fill all the room that the layer has, and in memory.
    room = 2 * 64 + (await client.images.inspect(debian)).size // MIB
    holds = 96 + (room if complaint == "many sparse files" else 0)
    refusal = pytest.raises(DSecError, match=complaint)
    with capped(server.pid, holds, cpu_seconds=10), refusal as caught:
        await sandbox.fork(2)
    assert (caught.value.cause, caught.value.retryable) == ("sandbox", False)
    assert "/bad/" in str(caught.value)
    assert await client.list() == [sandbox]
    assert (await client.status()).sandboxes == 1

    await sandbox.pack_diff("without-bad", exclude=["/bad"])
    await client.images.remove("without-bad")
    assert await sh(sandbox, "echo thawed") == "thawed\n"
    await until_private_layers(server, 0)


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        ("rmdir /testbed; ln -s /nowhere /testbed", "workdir"),
        ("rmdir /testbed; touch /testbed", "workdir"),
        ("rm /etc/passwd", "no user"),
    ],
)
async def test_a_disk_that_no_fork_can_start_on_is_the_sandboxs_fault(
    client, small, damage, complaint
):
    sandbox = await client.run_container(small, workdir="/testbed", init_user="nobody")
    await sandbox.exec(["sh", "-ec", damage], user="root", cwd="/", check=True)
    with pytest.raises(DSecError, match=complaint) as caught:
        await sandbox.fork(2)
    assert (caught.value.cause, caught.value.retryable) == ("sandbox", False)
    assert await client.list() == [sandbox]


async def test_links_are_copied_as_links(server, debian_sandbox, tmp_path):
    (tmp_path / "secret").write_text("of the host")
    await python(
        debian_sandbox,
        f"""
os.symlink("{tmp_path}", "folder")
os.symlink("{tmp_path}/secret", "file")
os.symlink("loop", "loop")
os.symlink("../../../../..", "up")
open("first", "wb").write(os.urandom(1 << 20))
for number in range(5000):
    os.link("first", str(number))
os.mknod("unreadable")
try:
    os.setxattr("unreadable", "security.capability", b"")
except OSError:
    pass
for _ in range(1500):
    os.mkdir("d")
    os.chdir("d")
open("bottom", "w").write("reached")
""",
    )
    (fork,) = await debian_sandbox.fork()
    stored = b"".join(path.read_bytes() for path in (server.state_dir / "snapshots").iterdir())
    assert b"of the host" not in stored
    assert len(stored) < 3 << 20
    assert await sh(fork, "stat -c %h /bad/first; readlink /bad/file") == (
        f"5001\n{tmp_path}/secret\n"
    )
    assert await fork.read_file("/bad" + "/d" * 1500 + "/bottom") == b"reached"

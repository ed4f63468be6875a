"""A stock Debian in a full VM. A boot takes a minute, so one machine goes through many steps."""

# ruff: noqa: F401, F811

import contextlib
import re
import time

import pytest

from libdsec import DSecError, InvalidRequest, SandboxGone
from support.cold_node import CHUNK, cached_chunks
from support.internet import OTHER, internet, noted, sh
from support.machines import pixels
from support.waiting import wait_until

pytestmark = [pytest.mark.release_only, pytest.mark.timeout(900)]
BOOT_SECONDS = 400
BLUE, RED, ORANGE = (0, 0, 255), (255, 0, 0), (255, 128, 0)
DOCS = {"docs": {"domains": ["docs.test"], "env": {"DOCS": "allowed"}}}


def colours(machine, *places):
    screen = pixels(machine.screenshot().png)
    return [screen.getpixel(place) for place in places]


def has_guest(machine):
    with contextlib.suppress(InvalidRequest):
        return machine.exec(["true"]).ok


def use_the_screen(machine):
    start = machine.expect_console("paint: ready", timeout=BOOT_SECONDS).end
    wait_until(lambda: colours(machine, (300, 200)) == [BLUE], "the program to show")
    machine.click(300, 200)
    machine.click(500, 100, count=2)
    machine.click(10, 10, hold="ctrl")
    machine.scroll(2, 600, 50)
    machine.scroll(-1)
    machine.drag(700, 100, 800, 300)
    machine.click(1023, 0, button="right")
    machine.click(500, 600)
    signs = "".join(map(chr, range(32, 127)))
    machine.type_text(f"{signs}\n#ff8000\n")
    seen = machine.expect_console("<#ff8000>", after=start).text
    assert re.findall(r"paint: (?!up 1 at [135])([^\r]*)", seen) == [
        *("down 1 at 300,200", "down 1 at 500,100", "double at 500,100", "control at 10,10"),
        *("down 5 at 600,50", "down 5 at 600,50", "down 4 at 600,50"),
        *("down 1 at 700,100", "up 1 at 800,300", "down 3 at 1023,0", "focused"),
        *(f"typed <{signs}>", "typed <#ff8000>"),
    ]
    places = (300, 200), (300, 230)
    wait_until(lambda: colours(machine, *places) == [RED, ORANGE], "the dot on the new colour")
    assert pixels(machine.screenshot().png).size == (1024, 768)


def add_the_guest(machine):
    """As its absence says to."""
    with pytest.raises(InvalidRequest) as refused:
        machine.exec(["true"])
    machine.write_console(re.search(r"as root: (.*?)\. If", str(refused.value))[1] + "\n")
    wait_until(lambda: has_guest(machine), "the guest")


def use_the_guest(machine):
    assert sh(machine, "kept=yes; echo $A $PWD $(cat /proc/1/comm)") == "1 /srv systemd"
    machine.write_file("made", bytes(range(256)) * 4096)
    assert machine.read_file("/srv/made") == bytes(range(256)) * 4096
    assert machine.run_shell("sleep 300", timeout=0.5).outcome == "timed_out"
    assert machine.exec(["sh", "-c", "yes | head -1; id -u"], user="nobody").stdout == "y\n65534\n"
    assert machine.terminal(["tty"]).wait().stdout.startswith("/dev/pts/")


def use_the_network(machine):
    def get(host):
        return sh(machine, f"curl -s --max-time 60 http://{host}/ || echo failed with $?")

    assert (get("docs.test"), sh(machine, "echo $DOCS")) == ("page of docs.test", "allowed")
    assert (get("code.test"), get(OTHER)) == ("failed with 6", "failed with 7")
    assert "code.test" in noted(machine, "lookup_denied")
    machine.set_network({"docs": False})
    assert (get("docs.test"), sh(machine, "echo $DOCS")) == ("failed with 6", "")


def pause_and_fork(server, machine):
    waiter = machine.spawn(["cat"], open_stdin=True)
    machine.pause()
    assert not server.footprint.vmms()
    server.restart()
    time.sleep(3)
    asked_at = time.time()
    assert asked_at - 2 < float(sh(machine, "date +%s.%N")) < time.time() + 2
    machine.pause()
    waiter.write("through\n")
    waiter.close_stdin()
    assert waiter.wait().stdout == "through\n"

    (fork,) = machine.fork()
    script = "echo $kept; od -An -N16 -tx8 /dev/urandom"
    mine, its = (sh(each, script).splitlines() for each in (machine, fork))
    assert mine[0] == its[0] == "yes" and mine[1] != its[1]
    assert colours(fork, (300, 200)) == [RED]
    return fork


def outgrow_the_disk(machine):
    with pytest.raises(SandboxGone) as gone:
        machine.run_shell("yes | head -c 100M >/big; sync")
    assert (gone.value.reason, gone.value.cause) == ("wrecked", "sandbox")
    assert "wrote more than disk_limit_mb" in machine.info().console_log


def lose_the_guest(machine):
    with pytest.raises(DSecError) as cut:
        machine.run_shell("systemctl restart dsec-guest; sleep 300")
    assert cut.value.cause == "sandbox"
    wait_until(lambda: has_guest(machine), "a new guest")
    assert sh(machine, "echo $A $kept") == "1"


def test_debian_boots_from_a_cold_store_to_a_program_that_takes_input(
    origin, make_server, internet
):
    with origin.sync_client() as importer:
        (layer,) = importer.images.inspect(origin.disk("desktop")).layers
    server = make_server(
        store=str(origin.state_dir / "store"), **internet.server_options(services=DOCS)
    )
    with server.sync_client(retry_seconds=60) as client:
        machine = client.run_fullvm(
            "desktop",
            screen_size=(1024, 768),
            memory_limit_mb=512,
            disk_limit_mb=64,
            network_rules={"docs": True},
            env={"A": "1"},
            workdir="/srv",
        )
        use_the_screen(machine)
        assert len(cached_chunks(server, layer.digest)) * CHUNK < layer.size / 4
        add_the_guest(machine)
        use_the_guest(machine)
        use_the_network(machine)
        outgrow_the_disk(pause_and_fork(server, machine))
        lose_the_guest(machine)


@pytest.mark.slow
def test_a_pack_with_the_guest_boots_on_other_hardware_and_restarts(server, sync_client):
    machine = sync_client.run_fullvm(server.disk("desktop"))
    machine.expect_console("paint: ready", timeout=BOOT_SECONDS)
    add_the_guest(machine)
    machine.write_file("/unsynced", "kept")
    assert machine.pack_diff("with-guest").layers[1].size < 64 << 20
    machine.stop()

    other = sync_client.run_fullvm(
        "with-guest",
        BOOT_SECONDS,
        firmware="uefi",
        display="virtio_gpu",
        screen_size=(1024, 768),
        virtio=False,
        ready_command="test -e /unsynced",
        entrypoint=["sleep", "900"],
    )
    assert other.process("main").info().running
    use_the_screen(other)
    drivers = sh(other, "ls /sys/module").split()
    assert {"ahci", "e1000e", "virtio_gpu"} <= set(drivers) and other.stat("/sys/firmware/efi")
    other.pause()
    assert colours(other, (300, 200)) == [RED]

    first_boot = sh(other, "cat /proc/sys/kernel/random/boot_id")
    start = other.read_console().end
    other.write_console("reboot\n")
    other.expect_console("paint: ready", after=start, timeout=BOOT_SECONDS)
    wait_until(lambda: has_guest(other), "the guest")
    assert sh(other, "cat /proc/sys/kernel/random/boot_id") != first_boot


@pytest.mark.slow
def test_cloud_init_adds_the_guest_and_takes_the_users_data(server, sync_client):
    data = "#cloud-config\nhostname: seeded\nssh_genkeytypes: []\nruncmd: [touch /done]\n"
    machine = sync_client.run_fullvm(
        server.disk("cloud"),
        BOOT_SECONDS,
        cloud_init=data,
        disk_size_mb=4096,
        ready_command="test -e /done",
    )
    assert sh(machine, "hostname") == "seeded"
    assert int(sh(machine, "df -m --output=size / | tail -1")) > 3500
    assert "198.18.1.15" in sh(machine, "ip -4 address")

    # What is only in the system's cache must reach a pack, even that of a guest not yet met.
    machine.write_file("/unsynced", "kept")
    (fork,) = machine.fork()
    fork.pack_diff("seeded")
    fork.stop()

    waiter = machine.spawn(["sh", "-c", "sleep 1; echo c >/proc/sysrq-trigger"])
    with pytest.raises(DSecError) as cut:
        waiter.wait()
    assert cut.value.cause == "sandbox"
    with pytest.raises(DSecError, match="dsec-guest does not work"):
        machine.exec(["true"])
    assert "Kernel panic" in machine.read_console().text
    machine.stop()
    again = sync_client.run_fullvm("seeded", BOOT_SECONDS, ready_command="true")
    assert again.read_file("/unsynced") == b"kept"

"""Full VMs with nothing installed in them. GRUB stands for a system that boots in a second."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from libdsec import DSecFullVMRunArgs, InvalidRequest, NotFound, Overloaded, SandboxGone
from support.cold_node import MIB
from support.footprint import read_text
from support.machines import GRUB_DISK, PROMPT, ask, booted, pixels, qemu_img, write_note
from support.raw_api import RawApi
from support.server import ACCELERATOR, BINARY
from support.waiting import wait_until


@pytest.fixture
def grub(server):
    return server.disk("grub")


@pytest.fixture
def machine(sync_client, grub):
    made = sync_client.run_fullvm(grub)
    assert booted(made) == ("pc", "")
    return made


def test_keys_reach_it_and_its_screen_shows_them(server, machine):
    info = machine.info()
    assert (info.backend, info.accelerator) == ("fullvm", ACCELERATOR)
    assert info.spec["fullvm"]["firmware"] == "bios"
    (qemu,) = server.footprint.vmms()
    assert "CapPrm:\t0000000000000000" in read_text(f"/proc/{qemu}/status")

    before = machine.screenshot()
    signs = "".join(chr(code) for code in range(32, 127) if chr(code) != "'")
    for part in (signs[:50], signs[50:]):
        assert ask(machine, f"echo '{part}'", by="type_text") == part
    machine.type_text("wrong")
    machine.press("Ctrl+U")
    machine.type_text("echo ac", delay=0)
    machine.press(["ArrowLeft"])
    machine.key_down("shift")
    machine.press("b", count=2)
    machine.key_up("shift")
    assert ask(machine, "", by="type_text") == "aBBc"

    after = machine.screenshot()
    assert (after.width, after.height) == pixels(after.png).size == (720, 400)
    lit = [400 * 720 - pixels(shot.png).convert("L").histogram()[0] for shot in (before, after)]
    assert 0 < lit[0] < lit[1]
    machine.screenshot(record=False)
    steps = machine.trajectory()
    assert [step.content for step in steps if step.kind == "screenshot"] == [before.png, after.png]
    assert steps[3].record["input"]["actions"][0]["text"] == "wrong"
    assert "input press Ctrl+U" in server.cli("logs", machine.id).stdout
    assert "depends on its timing" in server.cli("replay", machine.id, check=False).stderr


def test_bad_input_is_refused_before_any_of_it_is_sent(machine, sync_client, small):
    for call, complaint in [
        (lambda: machine.type_text("caf\N{LATIN SMALL LETTER E WITH ACUTE}"), "no key for 'é'"),
        (lambda: machine.press("ctrl+entr"), "no key is called 'entr'"),
        (lambda: machine.click(720, 0, hold="a"), "not on the screen, which is 720 by 400"),
        (lambda: machine.click(5), "x and y must both be numbers"),
        (lambda: machine.click(button="side"), "button"),
        (lambda: machine.type_text("a" * 1000, delay=5), "strokes times the delay"),
        (lambda: machine.read_console(wait=61), "wait must be from 0 to 60"),
        (lambda: machine.exec(["true"]), "need dsec-guest.*tar -xf /dev/disk/by-id/"),
        (lambda: machine.write_file("/big", bytes(4 * MIB)), "need dsec-guest"),
        (lambda: machine.connect(22), "need dsec-guest"),
        (machine.changes, "changes needs a sandbox's files"),
        (machine.set_baseline, "set_baseline needs a sandbox's files"),
        (lambda: machine.grade("true"), "grade needs a sandbox's files"),
        (lambda: machine.pack_diff("any", exclude="/tmp"), "exclude needs a sandbox's files"),
        (lambda: machine.pack_diff("any", scrub=True), "cannot be audited or scrubbed"),
        (sync_client.run_container(small).screenshot, "only a full VM has a screen"),
    ]:
        with pytest.raises(InvalidRequest, match=complaint) as refused:
            call()
        assert refused.value.cause == "caller"
    assert ask(machine, "echo clean", by="type_text") == "clean"
    with pytest.raises(TimeoutError, match="grub> "):
        machine.expect_console("never", timeout=0.1)


def test_a_create_that_cannot_work_says_why(sync_client, grub, small):
    for fields, complaint in [
        ({"disk_image": small}, "imported from a qcow2 or raw disk"),
        ({"disk_size_mb": 63}, "at least the image's 64"),
        ({"screen_size": (1366, 768)}, "multiple of 8"),
        ({"screen_size": (3840, 2160), "disk_limit_mb": 64}, "with this screen, must be from 152"),
        ({"firmware": "efi"}, "firmware"),
        ({"toolkits": [small]}, "unknown argument 'toolkits'"),
    ]:
        with pytest.raises(InvalidRequest, match=complaint):
            sync_client.run_fullvm(**{"disk_image": grub, **fields})
    for timeout in (0.5, 2, 8, 32):  # A busy host spends it before the machine has started.
        with pytest.raises((InvalidRequest, Overloaded)) as failure:
            sync_client.run_fullvm(grub, ready_command="true", timeout=timeout)
        if failure.type is InvalidRequest:
            break
    assert failure.type is InvalidRequest
    failure.match("not ready by the timeout.*need dsec-guest")
    with pytest.raises(NotFound):
        sync_client.run_fullvm("no-such-disk")


@pytest.mark.parametrize(
    ("conversion", "fields", "platform"),
    [
        (["-c"], {"display": "virtio_gpu", "virtio": False}, "pc"),
        (["-o", "compat=0.10"], {"firmware": "uefi", "memory_limit_mb": 256}, "efi"),
    ],
)
@pytest.mark.release_only
def test_a_qcow2_disk_boots_on_any_hardware_and_pauses(
    sync_client, tmp_path, conversion, fields, platform
):
    qemu_img("convert", "-O", "qcow2", *conversion, GRUB_DISK, tmp_path / "disk")
    sync_client.images.import_source(tmp_path / "disk", "converted")
    machine = sync_client.run_fullvm(DSecFullVMRunArgs("converted", disk_size_mb=100, **fields))
    assert booted(machine) == (platform, "")
    write_note(machine, "kept")
    machine.pause()
    assert ask(machine, "list_env", by="type_text") == "note=kept"
    assert pixels(machine.screenshot().png).getbbox()


@pytest.mark.release_only
def test_packs_hold_only_changed_blocks_and_chain(sync_client, machine, grub, tmp_path):
    write_note(machine, "first")
    first = machine.pack_diff("first")
    write_note(machine, "later")
    second_machine = sync_client.run_fullvm("first")
    assert booted(second_machine) == ("pc", "first")
    write_note(second_machine, "second")
    second_machine.pause()
    second = second_machine.pack_diff("second")
    assert [layer.digest for layer in second.layers[:2]] == [layer.digest for layer in first.layers]
    assert len(second.layers) == 3 and all(each.size < 512 << 10 for each in second.layers[1:])

    # As an OCI image, whose small layers an import merges.
    sync_client.images.export("second", tmp_path / "second.tar")
    sync_client.images.import_source(tmp_path / "second.tar", "travelled")
    for image, note in [("second", "second"), ("travelled", "second"), (grub, "")]:
        assert booted(sync_client.run_fullvm(image)) == ("pc", note)


def test_a_pause_leaves_no_process_and_a_fork_has_its_memory(server, machine):
    ask(machine, "held=yes")
    write_note(machine, "shared")
    said = machine.read_console()
    machine.pause()
    assert not server.footprint.vmms()
    children = machine.fork(2)
    assert children[1].read_console() == said
    write_note(children[0], "own")
    children += machine.fork() + children[0].fork()
    seen = [ask(each, "echo $held; list_env").split() for each in (machine, *children)]
    assert seen == [
        ["yes", f"note={note}"] for note in ("shared", "own", "shared", "shared", "own")
    ]


def test_calls_that_meet_pauses_are_carried_out_once(machine):
    def pause_often():
        for _ in range(4):
            machine.pause()
        machine.resume()

    start = machine.read_console().end
    with ThreadPoolExecutor() as pool:
        pauser = pool.submit(pause_often)
        for digits in ("0123", "4", "5", "6789"):
            machine.type_text(digits, delay=0.1)
            assert machine.screenshot().width == 720
        pauser.result()
    assert machine.expect_console("9", after=start).text == "0123456789"


@pytest.mark.release_only
def test_it_restarts_and_keeps_its_disk_when_it_is_off(sync_client, machine):
    write_note(machine, "one")
    start = machine.read_console().end
    machine.write_console("reboot\n")
    assert booted(machine, after=start) == ("pc", "one")
    write_note(machine, "two")
    machine.type_text("halt\n")
    with pytest.raises(InvalidRequest, match="turned itself off") as refused:
        machine.expect_console("never")
    assert refused.value.cause == "sandbox"
    for call in (machine.screenshot, lambda: machine.press("a"), lambda: machine.exec(["true"])):
        with pytest.raises(InvalidRequest, match="turned itself off"):
            call()
    machine.pause()
    machine.pack_diff("shut-down")
    assert booted(sync_client.run_fullvm("shut-down")) == ("pc", "two")

    (fork,) = machine.fork()
    assert booted(fork) == ("pc", "two")
    write_note(fork, "three")
    fork.stop(keep_for=60)
    (grandchild,) = fork.fork()
    assert booted(grandchild) == ("pc", "three")
    grandchild.pack_diff("from-forks")
    assert booted(sync_client.run_fullvm("from-forks")) == ("pc", "three")


@pytest.mark.parametrize("call", ["pause", "fork", "pack_diff", "stop"])
def test_a_call_that_meets_the_power_going_off_still_gets_the_disk(sync_client, machine, call):
    write_note(machine, "last")
    machine.write_console("halt\n")
    arguments = {"pack_diff": {"name": "last"}, "stop": {"keep_for": 60}}.get(call, {})
    getattr(machine, call)(**arguments)
    if call != "stop":
        with pytest.raises(InvalidRequest, match="turned itself off"):
            machine.expect_console("never")
    assert booted(machine.fork()[0]) == ("pc", "last")


@pytest.mark.slow
def test_so_it_does_when_qemu_crashes_on_its_way_out(machine):
    # QEMU 7.2 does in about one of ten.
    for number, each in enumerate(machine.fork(6) + machine.fork(6) + machine.fork(6)):
        ask(each, "echo awake")
        each.write_console("halt\n")
        time.sleep(number / 1000)
        each.stop(keep_for=60)


def test_a_new_server_adopts_it_in_any_state_and_idleness_ends_it(make_server):
    server = make_server()
    with server.sync_client(retry_seconds=60) as client:
        running, paused, off, killed = client.run_many(DSecFullVMRunArgs(server.disk("grub")), 4)
        for machine in (running, paused, off, killed):
            booted(machine)
            write_note(machine, f"of{machine.id}")
        paused.pause()
        off.write_console("halt\n")
        wait_until(lambda: len(server.footprint.vmms()) == 2, "the machine to turn off")
        server.restart()
        for machine in (running, paused):
            assert ask(machine, "echo $note", by="type_text") == f"of{machine.id}"
            machine.stop()
        assert booted(off.fork()[0]) == ("pc", f"of{off.id}")

        os.kill(min(server.footprint.vmms(), key=started_at), signal.SIGKILL)
        with pytest.raises(SandboxGone) as gone:
            killed.screenshot()
        assert (gone.value.reason, gone.value.cause) == ("evicted", "platform")

        # However slow this host is, nothing goes idle under the lease.
        with client.job("idling").lease():
            idle = client.run_fullvm("grub", ttl_running_stop=0.3, job="idling")
            viewer = idle.vnc()
        with viewer:
            time.sleep(1.3)
            assert idle.info().state == "running"
        wait_until(lambda: idle.info().end_reason == "idle", "it to end as idle")


def started_at(pid):
    return int(read_text(f"/proc/{pid}/stat").rpartition(")")[2].split()[19])


def test_a_machine_waits_for_a_store_that_fails(node):
    with node.origin.sync_client() as importer:
        importer.images.import_source(GRUB_DISK, "remote-grub")
    with node.sync_client() as client:
        machine = client.run_fullvm("remote-grub", firmware="uefi")
        # The create must not time out, and the boot must not get far during the restart.
        machine.pause()
        node.reconfigure(store_timeout=1)
        machine.resume()
        logged = len(node.layer_server_log)
        node.link.refuse()
        wait_until(lambda: node.layer_server_log[logged:], "a read to fail")
        assert PROMPT not in machine.read_console().text
        machine.pause()
        node.link.heal()
        assert booted(machine) == ("efi", "")


def test_the_commands_and_a_real_vnc_viewer(server, cli, grub, tmp_path):
    id = cli("run", "-d", "--fullvm", grub).stdout.strip()

    def until_shown(text):
        wait_until(lambda: text in cli("vm", "console", id).stdout, repr(text))

    until_shown(PROMPT)
    cli("vm", "type", id, "echo ty")
    cli("vm", "press", id[:8], "p", "shift+e", "d", "enter")
    cli("vm", "click", id, "5", "5", "--button", "right")
    until_shown("\ntypEd\n")  # GRUB reads its keyboard and its console in any order.
    cli("vm", "console", "-i", id, input="echo fed\n")
    until_shown(f"\ntypEd\n\n{PROMPT}echo fed\n\nfed\n\n{PROMPT}")  # The screen is then still.
    cli("vm", "screenshot", id, tmp_path / "screen.png")
    direct = pixels((tmp_path / "screen.png").read_bytes())

    api = RawApi(server)
    assert api.call("GET", f"/v1/sandboxes/{id}/vnc", headers={}).status == 401
    command = [BINARY, "vm", "vnc", id, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, env=server.env, stdout=subprocess.PIPE, text=True) as relay:
        try:
            port = int(relay.stdout.readline().rpartition(":")[2])
            viewer = ["vncsnapshot", "-quiet", "-encodings", "hextile", f"127.0.0.1::{port}"]
            subprocess.run([*viewer, tmp_path / "viewed.jpg"], check=True, timeout=60)
        finally:
            relay.terminate()
    viewed = pixels((tmp_path / "viewed.jpg").read_bytes())
    lit = [sum(picture.convert("L").histogram()[100:]) for picture in (direct, viewed)]
    assert viewed.size == direct.size and lit[0] > 1000 and abs(lit[0] - lit[1]) < 100  # its cursor

    (tmp_path / "guest.tar").write_bytes(cli("vm", "guest-files", text=False).stdout)
    listed = subprocess.check_output(["tar", "-tf", tmp_path / "guest.tar"], text=True)
    assert "usr/local/sbin/dsec-guest\n" in listed
    assert "go with --fullvm" in cli("run", "--firmware", "uefi", grub, check=False).stderr

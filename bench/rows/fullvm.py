"""Full VMs: what a boot from a cold store fetches, and what an agent's steps take."""

import asyncio
import os
import subprocess
import time

from bench.host import MB, allocated_bytes
from bench.lab import Lab
from bench.report import Row, Series
from libdsec import DSecClient, Sandbox

READY = "paint: ready"
BOOT_SECONDS = 600
STEPS = 20


def _boot_with_plain_qemu(lab: Lab, accelerator: str, series: Series) -> None:
    cpu = "host -smp 2" if accelerator == "kvm" else "Nehalem"
    options = f"""-machine q35 -accel {accelerator} -cpu {cpu} -m 2048 -nodefaults -display none
        -serial stdio -vga std -nic user,model=virtio,restrict=on -device qemu-xhci
        -device usb-tablet -device virtio-rng-pci -snapshot"""
    disk = f"file={lab.desktop},format=raw,if=virtio"
    command = ["timeout", str(BOOT_SECONDS), "qemu-system-x86_64", *options.split(), "-drive", disk]
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=subprocess.PIPE, stderr=quiet) as qemu:
        booted = any(READY.encode() in line for line in qemu.stdout or ())
        series.samples.append(time.perf_counter() - start)
        qemu.terminate()
    if not booted:
        raise RuntimeError("plain QEMU did not boot the disk")


async def _boot(client: DSecClient, series: Series) -> Sandbox:
    with series.timing():
        machine = await client.run_fullvm("desktop")
        await machine.expect_console(READY, timeout=BOOT_SECONDS)
    return machine


async def _time_steps(machine: Sandbox) -> list[Row]:
    shots = Series("`screenshot`, 1280 by 800", "ms")
    clicks = Series("`click`, until the program has seen it", "ms")
    pauses = Series("`pause`", "ms")
    resumes = Series("`screenshot` of a paused machine", "ms")
    forks = Series("`fork` and `screenshot`", "ms")
    for step in range(STEPS):
        with shots.timing():
            await machine.screenshot()
        with clicks.timing():
            await machine.click(50 * step, 100)
            await machine.expect_console(f"up 1 at {50 * step},100")
    for _ in range(3):
        with forks.timing():
            (fork,) = await machine.fork()
            await fork.screenshot()
        await fork.stop()
        with pauses.timing():
            await machine.pause()
        with resumes.timing():
            await machine.screenshot()
    return [Row(each) for each in (shots, clicks, pauses, resumes, forks)]


async def measure(lab: Lab) -> list[Row]:
    cold = Series("Full VM from a cold store to a graphical program", "s")
    plain = Series("Plain QEMU on the local disk", "s")
    fetched = Series("Data fetched for that boot, uncompressed", "MB")
    with lab.dsec(empty=True) as publisher:
        async with publisher.client() as client:
            image = await client.images.import_source(lab.desktop, "desktop")
        config = f'store = "{publisher.state}/store"\n[vm]\nbundle = "{lab.vm_bundle}"'
        with lab.dsec(config, empty=True) as node:
            async with node.client() as client:
                # A server's first machine also tries KVM. This one stops at its firmware.
                trial = await client.run_fullvm("desktop", firmware="uefi")
                await trial.stop()
                machine = await _boot(client, cold)
                accelerator = lab.facts["accelerator"] = str((await machine.info()).accelerator)
                await asyncio.sleep(1.5)  # Lets read-ahead end.
                os.sync()
                fetched.samples.append(allocated_bytes(node.state.glob("cache/*/data")) / MB)
                steps = await _time_steps(machine)
    _boot_with_plain_qemu(lab, accelerator, plain)
    data = Series("The disk image, less its empty blocks", "MB", [image.size / MB])
    return [Row(fetched, data, at_most=0.25), Row(cold, plain), *steps]

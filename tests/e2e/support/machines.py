"""Talking to full VMs that run the disks of scripts/test-disks."""

import io
import re
import subprocess

from support.server import IMAGES

GRUB_DISK = IMAGES / "grub.raw"
PROMPT = "grub> "


def pixels(picture):
    from PIL import Image  # Slow to import under emulation.

    return Image.open(io.BytesIO(picture)).convert("RGB")


def qemu_img(*arguments):
    return subprocess.run(
        ["qemu-img", *arguments], check=True, capture_output=True, text=True
    ).stdout


def booted(machine, after=0):
    """Waits for GRUB's prompt, and gives what started it and the note on its disk."""
    seen = machine.expect_console(PROMPT, after=after).text
    return re.search(r"booted by (\w+) with note=(\w*)\.", seen).groups()


def ask(machine, command, by="write_console"):
    """What GRUB prints for a command."""
    start = machine.read_console().end
    getattr(machine, by)(command + "\n")
    seen = machine.expect_console(re.compile(rb"\n\rgrub> "), after=start).text
    return "\n".join(seen.split("\n\r")[1:-1])


def write_note(machine, note):
    assert ask(machine, f"note={note}; save_env note") == ""

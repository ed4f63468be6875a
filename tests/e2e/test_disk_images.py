"""Importing the disks of machines, as qemu-img and sfdisk make them."""

import gzip
import os
import subprocess

import pytest

from libdsec import InvalidRequest
from support.cold_node import MIB, whole_copy
from support.machines import GRUB_DISK, qemu_img
from support.waiting import wait_until

EFI_SYSTEM = "type=uefi, size=1MiB"
BIOS_BOOT = "type=21686148-6449-6E6F-744E-656564454649, size=1MiB"
CONVERSIONS = [
    ["-O", "raw"],
    ["-O", "qcow2", "-c"],
    ["-O", "qcow2", "-c", "-o", "compression_type=zstd,cluster_size=512"],
    ["-O", "qcow2", "-o", "extended_l2=on"],
]


def partitioned(path, table, boot_code):
    path.write_bytes(bytes(8 * MIB))
    subprocess.run(["sfdisk", "--quiet", path], input=table, text=True, check=True)
    with path.open("r+b") as disk:
        disk.write(boot_code)
    return path


@pytest.mark.parametrize(
    ("table", "boot_code", "firmware"),
    [
        ("label: dos\ntype=83", b"\xeb", "bios"),
        ("label: dos\ntype=ef", b"", "uefi"),
        (f"label: gpt\n{EFI_SYSTEM}", b"", "uefi"),
        (f"label: gpt\n{EFI_SYSTEM}", b"\x33\xc0", "uefi"),
        (f"label: gpt\n{EFI_SYSTEM}\n14: {BIOS_BOOT}", b"\xeb", "bios"),
        (f"label: gpt\n{EFI_SYSTEM}\nattrs=LegacyBIOSBootable", b"\xeb", "bios"),
    ],
)
def test_the_firmware_is_read_from_the_partitions(
    sync_client, tmp_path, table, boot_code, firmware
):
    raw = partitioned(tmp_path / "raw", table, boot_code)
    for conversion in CONVERSIONS:
        qemu_img("convert", "-f", "raw", *conversion, raw, tmp_path / "disk")
        image = sync_client.images.import_source(tmp_path / "disk", "partitioned")
        assert image.config.labels == {"dsec.firmware": firmware}, conversion


def test_a_raw_disk_becomes_a_sound_qcow2_file_of_its_data(server, sync_client, tmp_path):
    with (tmp_path / "raw").open("wb") as disk:
        disk.write(bytes(510) + b"\x55\xaa" + bytes(4 * MIB))
        for offset in (512 * MIB - 3, 700 * MIB, (40 << 30) + 100):
            disk.seek(offset)
            disk.write(os.urandom(1000))
    (layer,) = sync_client.images.import_source(tmp_path / "raw", "sparse").layers
    assert layer.size < MIB
    stored = wait_until(lambda: whole_copy(server, layer.digest), "the copy to be sealed") / "data"
    assert "No errors" in qemu_img("check", "-f", "qcow2", stored)
    assert "identical" in qemu_img("compare", "-f", "raw", "-F", "qcow2", tmp_path / "raw", stored)


def test_a_disk_that_cannot_be_used_is_refused_by_name(sync_client, tmp_path):
    def refusal(name, **options):
        with pytest.raises(InvalidRequest) as refused:
            sync_client.images.import_source(tmp_path / name, "unusable", **options)
        return str(refused.value)

    qemu_img("convert", "-O", "qcow2", GRUB_DISK, tmp_path / "whole")
    whole = (tmp_path / "whole").read_bytes()
    for size in (50, 70_000, len(whole) // 2):
        (tmp_path / "cut").write_bytes(whole[:size])
        assert "cut short" in refusal("cut")
    (tmp_path / "no-table").write_bytes(whole[:36] + bytes(4) + whole[40:])
    assert "header is damaged" in refusal("no-table")
    qemu_img("convert", "-O", "qcow2", "-c", GRUB_DISK, tmp_path / "small")
    small = (tmp_path / "small").read_bytes()
    (tmp_path / "small").write_bytes(small[:-60_000] + b"\xff" * 60_000)
    assert "damaged cluster" in refusal("small")
    (tmp_path / "packed").write_bytes(gzip.compress(whole))
    assert "decompress it first" in refusal("packed")
    assert "a path is for a tar" in refusal("whole", path="/there")

    create = ["create", "-f", "qcow2"]
    qemu_img(*create, "-F", "qcow2", "-b", tmp_path / "whole", tmp_path / "backed")
    assert "has a backing file" in refusal("backed")
    qemu_img(*create, "-o", f"data_file={tmp_path / 'data'}", tmp_path / "split", "1M")
    assert "in another file" in refusal("split")
    for format in ("vmdk", "vhdx", "vdi", "vpc"):
        qemu_img("create", "-f", format, tmp_path / format, "8M")
        assert "qemu-img convert" in refusal(format)


def test_a_disk_that_was_not_imported_as_one_is_checked_at_the_create(sync_client, tmp_path):
    (tmp_path / "root/disk").mkdir(parents=True)
    qemu_img("create", "-f", "qcow2", "-F", "raw", "-b", GRUB_DISK, tmp_path / "backed")
    (tmp_path / "root/disk/any").write_bytes((tmp_path / "backed").read_bytes())
    sync_client.images.import_source(tmp_path / "root", "smuggled")
    with pytest.raises(InvalidRequest, match="has a backing file"):
        sync_client.run_fullvm("smuggled")

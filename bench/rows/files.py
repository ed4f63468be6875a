"""One large file, in and out."""

import contextlib
import filecmp
import os
from collections.abc import Iterator
from pathlib import Path

from bench.host import MIB, proc_table, reset_peak_memory
from bench.lab import IMAGE, Lab, create_and_exec
from bench.report import Row, Series

# What counts as flat: buffers, but nothing near the size of the file.
FLAT_MIB = 32


@contextlib.contextmanager
def _copying(series: Series) -> Iterator[None]:
    os.sync()  # The last copy's write-back is not this one's cost.
    with series.timing():
        yield


def _verify_and_remove(copy: Path, original: Path) -> None:
    filecmp.clear_cache()
    if not filecmp.cmp(copy, original, shallow=False):
        raise RuntimeError("the file came back changed")
    copy.unlink()


async def measure(lab: Lab) -> list[Row]:
    size = f"{lab.counts.file_mib:,} MiB"
    upload, download = Series(f"`upload` of {size}", "s"), Series(f"`download` of {size}", "s")
    copy_in, copy_out = Series("`docker cp` in", "s"), Series("`docker cp` out", "s")

    with lab.folder() as folder, lab.dsec() as server, lab.docker() as docker:
        original, copy = folder / "original", folder / "copy"
        with original.open("wb") as file:
            file.writelines(os.urandom(MIB) for _ in range(lab.counts.file_mib))
        status = f"/proc/{server.pid}/status"
        resident = proc_table(status)["VmRSS"]
        reset_peak_memory(server.pid)

        async with server.client() as client:
            for _ in range(lab.counts.copies):
                sandbox = await create_and_exec(client)
                with _copying(upload):
                    await sandbox.upload(original, "/root/file")
                with _copying(download):
                    await sandbox.download("/root/file", copy)
                _verify_and_remove(copy, original)
                await sandbox.stop()

                container = docker.run_and_exec(IMAGE)
                with _copying(copy_in):
                    docker.cli("cp", original, f"{container.id}:/root/file")
                with _copying(copy_out):
                    docker.cli("cp", f"{container.id}:/root/file", copy)
                _verify_and_remove(copy, original)
                container.remove(force=True)
        growth = proc_table(status)["VmHWM"] - resident

    return [
        Row(upload, copy_in, at_most=1),
        Row(download, copy_out, at_most=1),
        Row(Series("Growth of the server's peak RSS meanwhile", "MiB", [growth]), at_most=FLAT_MIB),
    ]

"""How much of an image a script reads, by what it brings into an empty page cache."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bench import page_cache
from bench.docker_peer import Docker

# Runs $2 over the layers $1, with copies of some files on top, on a disk that has no read-ahead.
WITHOUT_READ_AHEAD = """\
mkdir disk upper work root
mke2fs -q -t ext4 -b 4096 -d copies image 1G >&2
device=$(losetup --find --show --read-only image)
trap "blockdev --setra $(blockdev --getra "$device") $device; losetup --detach $device" EXIT
blockdev --setra 0 "$device"
mount -o ro "$device" disk
mount -t overlay -o "lowerdir=disk:$1,upperdir=upper,workdir=work" overlay root
mount --bind /dev root/dev
env -i PATH=/usr/bin "$(command -v chroot)" root sh -c "$2" >&2
find disk -type f -exec fincore --bytes --noheadings --output=RES {} +
"""


@dataclass(frozen=True)
class BytesRead:
    with_read_ahead: int  # What the script takes from a local disk.
    touched: int  # The pages of 4 KiB that it reads or faults in.


def bytes_read(docker: Docker, image: str, script: str, scratch: Path) -> BytesRead:
    driver = docker.client.images.get(image).attrs["GraphDriver"]["Data"]
    layers = [driver["UpperDir"], *driver["LowerDir"].split(":")]
    files = {layer: page_cache.files_under([Path(layer)]) for layer in layers}
    os.sync()
    for each in files.values():
        page_cache.evict(each)
    docker.run(image, script)

    total = 0
    (scratch / "copies").mkdir()
    for layer, each in files.items():
        used = {path: size for path, size in page_cache.resident_bytes(each).items() if size}
        total += sum(used.values())
        if names := [path.relative_to(layer) for path in used]:
            copy = ["cp", "--archive", "--parents", "--target-directory", scratch / "copies"]
            subprocess.run([*map(str, copy), *names], cwd=layer, check=True)

    shell = ["unshare", "--mount", "--propagation", "private", "sh", "-ec", WITHOUT_READ_AHEAD]
    command = [*shell, "sh", ":".join(layers), script]
    done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"the run without read-ahead failed:\n{done.stderr}")
    return BytesRead(total, sum(map(int, done.stdout.split())))

"""What a server holds on the host, read from the kernel and not from the server."""

import contextlib
import os
import re
import signal
import subprocess
from collections.abc import Iterable
from pathlib import Path

CELL = re.compile(r"[0-9a-f]{16}")


def read_text(path: str | Path) -> str:
    """Empty for a /proc or /sys file whose subject has just gone."""
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""


def process_state(pid: int) -> str:
    """The kernel's letter for it, or "" if there is no such process."""
    return read_text(f"/proc/{pid}/stat").rpartition(") ")[2][:1]


def is_alive(pid: int) -> bool:
    return process_state(pid) not in ("", "Z", "X")


def kill_all(pids: Iterable[int]) -> None:
    """Some may go by themselves, when another does."""
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def paths_under(root: Path, pattern: str) -> set[Path]:
    """As `rglob`, which fails if a folder goes while it looks."""
    paths = (Path(at, name) for at, folders, files in os.walk(root) for name in folders + files)
    return {path for path in paths if path.match(pattern)}


def resident_bytes(pid: int) -> int:
    return int(read_text(f"/proc/{pid}/statm").split()[1]) * os.sysconf("SC_PAGE_SIZE")


def _status_bytes(pid: int, field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", read_text(f"/proc/{pid}/status"))[0]) * 1024


def anonymous_bytes(pid: int) -> int:
    return _status_bytes(pid, "RssAnon")


def peak_resident_bytes(pid: int) -> int:
    return _status_bytes(pid, "VmHWM")


def reset_peak_resident_bytes(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def descriptors(pid: int) -> set[tuple[int, str]]:
    """Pairs of a number and what it refers to."""
    found = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found.add((int(link.name), os.readlink(link)))
    return found


def pooled_sockets(pid: int, port: str) -> set[str]:
    """What libcurl keeps for reuse: connections to `port`, and pairs by which it wakes itself."""

    def rows(*selection: str) -> list[str]:
        listing = subprocess.check_output(["ss", "--no-header", "--numeric", *selection], text=True)
        return listing.splitlines()

    inodes = re.findall(r"ino:(\d+)", "\n".join(rows("--tcp", "--extended", f"dport = :{port}")))
    own = {target for _, target in descriptors(pid)}
    for row in rows("--unix"):
        *_, inode, _, peer = row.split()
        if f"socket:[{peer}]" in own:
            inodes.append(inode)
    return {f"socket:[{inode}]" for inode in inodes}


def mounts(pid: int | str) -> list[tuple[str, str]]:
    """Pairs of a device number and a mount point, in the namespace of `pid`."""
    rows = (line.split() for line in read_text(f"/proc/{pid}/mountinfo").splitlines())
    return [(row[2], row[4]) for row in rows]


def members(cgroup: str | Path) -> list[int]:
    return [int(pid) for pid in read_text(Path(cgroup) / "cgroup.procs").split()]


def zombie_children(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = (int(child) for path in lists for child in read_text(path).split())
    return [child for child in children if process_state(child) == "Z"]


def describe_process(pid: int) -> str:
    return f"process {pid} ({read_text(f'/proc/{pid}/comm').strip()})"


class Footprint:
    """The host resources of the server that has, or had, this state directory."""

    def __init__(self, state_dir: Path) -> None:
        self.state_dir = state_dir
        self.roots = [Path(line) for line in read_text(state_dir / "cgroups").splitlines()]

    def cgroups(self) -> list[Path]:
        return [Path(folder) for root in self.roots for folder, _, _ in os.walk(root)]

    def memory_limit(self) -> Path:
        """The file that limits all of its sandboxes together, as an operator's cgroup would."""
        names = ("memory.max", "memory.limit_in_bytes")
        return next(root / name for root in self.roots for name in names if (root / name).exists())

    def cells(self) -> set[str]:
        """One name for each sandbox and each prepared cell."""
        return {path.name for path in self.cgroups() if CELL.fullmatch(path.name)}

    def processes(self) -> set[int]:
        return {pid for cgroup in self.cgroups() for pid in members(cgroup)}

    def guests(self) -> list[int]:
        """The host's pid of each sandbox's first process."""
        folders = (self.roots[0] / "guests").glob("*/")
        return [pid for folder in folders for pid in members(folder)]

    def vmms(self) -> list[int]:
        """The pid of each microVM's QEMU."""
        return [
            pid for pid in self.processes() if read_text(f"/proc/{pid}/comm").startswith("qemu")
        ]

    def templates(self) -> set[Path]:
        return set(self.state_dir.glob("machines/saved-*"))

    def helpers(self) -> list[int]:
        return members(self.roots[0] / "keeper") + members(self.roots[0] / "spawners")

    def layer_servers(self) -> list[int]:
        """One, unless the host has no FUSE."""
        return members(self.roots[0] / "layers")

    def gateways(self) -> list[int]:
        return [pid for cgroup in self._gateway_cgroups() for pid in members(cgroup)]

    def _gateway_cgroups(self) -> list[Path]:
        return [self.roots[0] / "gateway", *sorted(self.roots[0].glob("gateways/*/"))]

    def gateway_sockets(self) -> set[str]:
        """All but descriptor 3, which takes the server's calls."""
        held = []
        for pid in self.gateways():
            with contextlib.suppress(FileNotFoundError):
                held += [to for n, to in descriptors(pid) if n > 3 and re.search("socket|bpf", to)]
        return {f"gateway {target}" for target in held}

    def gateway_remains(self) -> set[str]:
        """What the gateway holds for sandboxes, without the calls that the server keeps making."""
        held = self.gateway_sockets()
        for pid in self.gateways() if held else ():
            rows = read_text(f"/proc/{pid}/net/unix").splitlines()
            held -= {f"gateway socket:[{row.split()[6]}]" for row in rows}
        # A call may have ended before the table was read.
        return held and held & self.gateway_sockets()

    def keeper_mounts(self) -> list[tuple[str, str]]:
        return [mount for pid in members(self.roots[0] / "keeper") for mount in mounts(pid)]

    def write_out_disks(self) -> None:
        """Those of its containers, inside which a sync does nothing. A write may fail."""
        (keeper,) = members(self.roots[0] / "keeper")
        points = (point for _, point in mounts(keeper) if point.startswith("/disks/"))
        paths = [f"/proc/{keeper}/root{point}" for point in points]
        subprocess.run(["sync", "--file-system", *paths], capture_output=True, check=False)

    def loop_devices(self) -> dict[str, str]:
        """Maps a device number to the file behind it."""
        files = {
            read_text(device / "dev").strip(): read_text(device / "loop/backing_file").strip()
            for device in Path("/sys/block").glob("loop*")
        }
        # The layer server's files are attached nowhere, and are named after their folders.
        served = {f"/{path.name}": f"{path}/data" for path in self.state_dir.glob("cache/*")}
        files = {number: served.get(file, file) for number, file in files.items()}
        return {number: file for number, file in files.items() if f"{self.state_dir}/" in file}

    def sandbox_remains(self) -> set[str]:
        """Names all that a server with no sandboxes and no prepared cells must not have."""
        kept = self.keeper_mounts()
        mounted = {device for device, point in kept if point.startswith("/layers/")}
        loops = self.loop_devices()
        # Where EROFS needs loop devices a layer has two, and its mount shows only the metadata's.
        layers = {Path(file).parent for number, file in loops.items() if number in mounted}
        helpers = self.helpers() + self.layer_servers()[:1]
        helpers += [pid for cgroup in self._gateway_cgroups() for pid in members(cgroup)[:1]]
        strays = self.processes() - set(helpers)
        strays.update(child for pid in helpers for child in zombie_children(pid))
        return {
            *(describe_process(pid) for pid in strays),
            *(f"cgroup {path}" for path in self.cgroups() if CELL.fullmatch(path.name)),
            *(f"mount {point}" for _, point in kept if point.startswith(("/disks/", "/networks/"))),
            *(
                f"loop device {number} on {file}"
                for number, file in loops.items()
                if Path(file).parent not in layers
            ),
            *self.gateway_remains(),
            *(f"socket {path}" for path in self.state_dir.glob("sockets/*")),
            *(f"machine {p}" for p in self.state_dir.glob("machines/*") if CELL.fullmatch(p.name)),
            *(f"disk {path}" for path in self.state_dir.glob("disks/*")),
            *(f"snapshot {path}" for path in self.state_dir.glob("snapshots/*")),
            *(
                f"mount {point} in the host's namespace"
                for _, point in mounts("self")
                if point.startswith(str(self.state_dir))
            ),
        }

    def remains(self) -> set[str]:
        """Names all that must be gone after `dsec down`."""
        return {
            *self.sandbox_remains(),
            *(f"cgroup {path}" for path in self.cgroups()),
            *(f"socket {path}" for path in self.state_dir.glob("*.sock")),
            *(f"template {path}" for path in self.templates()),
        }

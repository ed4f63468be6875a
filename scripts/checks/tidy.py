"""Runs clang-tidy on the files of a compilation database, and remembers those that passed.

A pass is keyed by the tool, its configuration, the flags, and the text of the file and of the
project headers that it reaches. No key holds the checkout's path, so checkouts share one cache.

Nearly all of the time goes on library headers, so files are checked in batches, each joined into
one text. The files of a batch that fails are checked one by one, and only that can fail them.
"""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from batches import batches_of
from sources import closure

# The flags are g++'s, and .clang-tidy alone says which warnings are errors.
TIDY = [
    "clang-tidy-19",
    "--quiet",
    "--extra-arg=-Wno-error",
    "--extra-arg=-Wno-unknown-warning-option",
]


@dataclass(frozen=True)
class Tidy:
    root: Path
    build: Path
    cache: Path
    version: str
    commands: dict[Path, str]

    def stamp(self, source: Path) -> Path:
        command = self.commands[source]
        search = [Path(folder) for folder in re.findall(r" -I(\S+)", command)]
        inputs = closure(source, [path for path in search if path.is_relative_to(self.root)])
        configs = (folder / ".clang-tidy" for folder in source.parents)
        inputs |= {path for path in configs if path.is_relative_to(self.root) and path.exists()}
        files = [(str(path), path.read_text()) for path in sorted(inputs)]
        text = json.dumps([TIDY, self.version, command, files]).replace(str(self.root), "")
        return self.cache / hashlib.sha256(text.encode()).hexdigest()

    def unchecked_batches(self) -> list[list[Path]]:
        alike = defaultdict(list)
        for source, command in self.commands.items():
            if not self.stamp(source).exists():
                alike[source.parent, re.sub(r" -[oc] \S+", "", command)].append(source)
        batches = [batch for sources in alike.values() for batch in batches_of(sources)]
        return sorted(batches, key=len, reverse=True)

    def run(self, batch: list[Path]) -> subprocess.CompletedProcess[str]:
        """The joined text stands in for the first file, and so has its flags and configuration."""
        with tempfile.TemporaryDirectory() as scratch:
            joined, overlay = Path(scratch, "joined.cpp"), Path(scratch, "overlay.json")
            joined.write_text("\n".join(source.read_text() for source in batch))
            stand_in = {"type": "file", "name": str(batch[0]), "external-contents": str(joined)}
            overlay.write_text(
                json.dumps({"version": 0, "use-external-names": False, "roots": [stand_in]})
            )
            command = [*TIDY, f"--vfsoverlay={overlay}", "-p", str(self.build), str(batch[0])]
            return subprocess.run(command, capture_output=True, text=True)

    def count_failures(self, batch: list[Path]) -> int:
        stamps = {source: self.stamp(source) for source in batch}
        start = time.monotonic()
        run = self.run(batch)
        passed = run.returncode == 0
        folder = batch[0].parent.relative_to(self.root)
        report = f"{time.monotonic() - start:5.1f} s  {folder}: {' '.join(p.name for p in batch)}\n"
        if not passed:
            report += run.stdout + run.stderr if len(batch) == 1 else "         now one by one\n"
        print(report, end="", flush=True)
        if not passed:
            return 1 if len(batch) == 1 else sum(self.count_failures([one]) for one in batch)
        for source, stamp in stamps.items():
            if stamp == self.stamp(source):  # Else it was edited meanwhile.
                stamp.touch()
        return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, required=True, help="the checkout")
    parser.add_argument("--build", type=Path, required=True, help="holds compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("paths", type=Path, nargs="+", help="files or folders to check")
    args = parser.parse_args()

    commands = {
        Path(entry["file"]): entry["command"]
        for entry in json.loads((args.build / "compile_commands.json").read_text())
        if any(Path(entry["file"]).is_relative_to(path.resolve()) for path in args.paths)
    }
    if not commands:
        parser.error("the build compiles nothing under those paths")

    args.cache.mkdir(parents=True, exist_ok=True)
    # The other lines of --version name the host's processor.
    version = subprocess.check_output([TIDY[0], "--version"], text=True).splitlines()[0]
    tidy = Tidy(args.root.resolve(), args.build, args.cache, version, commands)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = sum(pool.map(tidy.count_failures, tidy.unchecked_batches()))
    print(f"clang-tidy: {len(commands) - failures} of {len(commands)} files are clean")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

"""Runs clang-tidy on the files of a compilation database, and remembers those that passed.

A pass is keyed by the tool, its configuration, the flags, and the text of the file and of the
project headers that it reaches. No key holds the checkout's path, so checkouts share one cache.
"""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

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

    def key(self, source: Path, command: str) -> str:
        search = [Path(folder) for folder in re.findall(r" -I(\S+)", command)]
        inputs = closure(source, [path for path in search if path.is_relative_to(self.root)])
        configs = (folder / ".clang-tidy" for folder in source.parents)
        inputs |= {path for path in configs if path.is_relative_to(self.root) and path.exists()}
        files = [(str(path), path.read_text()) for path in sorted(inputs)]
        text = json.dumps([TIDY, self.version, command, files]).replace(str(self.root), "")
        return hashlib.sha256(text.encode()).hexdigest()

    def check(self, source: Path, command: str) -> bool:
        stamp = self.cache / self.key(source, command)
        if stamp.exists():
            return True
        start = time.monotonic()
        run = subprocess.run([*TIDY, "-p", self.build, source], capture_output=True, text=True)
        report = f"{time.monotonic() - start:5.1f} s  {source.relative_to(self.root)}\n"
        if run.returncode != 0:
            report += run.stdout + run.stderr
        elif stamp.name == self.key(source, command):  # Else it was edited meanwhile.
            stamp.touch()
        print(report, end="", flush=True)
        return run.returncode == 0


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
    tidy = Tidy(args.root.resolve(), args.build, args.cache, version)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(tidy.check, commands, commands.values()))
    print(f"clang-tidy: {passed.count(True)} of {len(passed)} files are clean")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Measures DSec beside its peers. scripts/bench prepares what it needs."""

import argparse
import asyncio
import signal
import sys
from pathlib import Path

from bench import host, report
from bench.lab import FULL, QUICK, Lab
from bench.rows import command, create, files, image_import, memory, sustained

# Crowds come last: they leave the kernel in a state that would colour the other rows.
ROWS = {
    "create": create.measure,
    "exec": command.measure,
    "import": image_import.measure,
    "files": files.measure,
    "memory": memory.measure,
    "sustained": sustained.measure,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--quick", action="store_true", help="use small counts")
    parser.add_argument("--json", action="store_true", help="print every sample as JSON")
    parser.add_argument("--binary", type=Path, required=True, help="the dsec program")
    parser.add_argument("--image", type=Path, required=True, help="a root file system, as a tar")
    parser.add_argument("--docker", type=Path, required=True, help="a tar of Docker's programs")
    parser.add_argument("--scratch", type=Path, required=True, help="a directory on a disk")
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.rows if name not in ROWS]:
        parser.error(f"no row is called {unknown[0]!r}; there are {', '.join(ROWS)}")
    return args


def main() -> None:
    args = parse_arguments()
    # Unwind at once, and so clean up. asyncio's own handler would wait for the next await.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    lab = Lab(
        binary=args.binary.resolve(),
        image=args.image.resolve(),
        docker_programs=args.docker,
        scratch=args.scratch.resolve(),
        counts=QUICK if args.quick else FULL,
        facts=host.describe(),
    )
    rows: list[report.Row] = []
    try:
        for name, measure in ROWS.items():
            if name in args.rows or not args.rows:
                print(f"== {name}", file=sys.stderr)
                rows += asyncio.run(measure(lab))
    finally:
        if rows:  # A failure does not cost the rows that were finished.
            print((report.as_json if args.json else report.as_markdown)(lab.facts, rows))


if __name__ == "__main__":
    main()

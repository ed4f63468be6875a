"""Writes files that each include a batch of the sources given, and prints what to compile."""

import argparse
import os
from collections import defaultdict
from pathlib import Path

from batches import batches_of


def write_joined(batch: list[Path], target: Path) -> Path:
    # Relative, so that checkouts share the compiler's cache.
    text = "".join(f'#include "{os.path.relpath(source, target.parent)}"\n' for source in batch)
    if not target.exists() or target.read_text() != text:
        target.write_text(text)
    return target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write")
    parser.add_argument("sources", type=Path, nargs="+")
    args = parser.parse_args()

    args.folder.mkdir(parents=True, exist_ok=True)
    by_folder = defaultdict(list)
    for source in args.sources:
        by_folder[source.parent].append(source)
    for sources in by_folder.values():
        for batch in batches_of(sources):
            name = f"{batch[0].parent.name}-{batch[0].name}"
            print(write_joined(batch, args.folder / name) if len(batch) > 1 else batch[0])


if __name__ == "__main__":
    main()

"""Checks the direction of includes under src/, against the order in the top CMakeLists.txt."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from sources import Include, closure, includes_of


def allowed_folders(cmake_text: str) -> dict[str, set[str]]:
    """For each folder of src/, the folders that it may include."""

    def group(name: str) -> list[str]:
        match = re.search(rf"set\({name}\s([^)]*)\)", cmake_text)
        if not match:
            sys.exit(f"CMakeLists.txt does not set {name}")
        return match[1].split()

    shared = group("DSEC_SHARED")
    allowed: dict[str, set[str]] = {}
    for order in (shared + group("DSEC_NODE_SIDE"), shared + group("DSEC_FRONT_DOORS")):
        allowed |= {folder: set(order[: index + 1]) for index, folder in enumerate(order)}
    allowed["guest"] = {"base", "model", "wire", "guest"}
    allowed["cli"] = {*allowed, "cli"}
    return allowed


def brings_beast(include: Include, src: Path) -> bool:
    reached = [include]
    if include.file:
        reached += [i for file in closure(include.file, [src]) for i in includes_of(file, [src])]
    return any(each.name.startswith("boost/beast") for each in reached)


def violations(root: Path) -> Iterator[str]:
    src = root / "src"
    allowed = allowed_folders((root / "CMakeLists.txt").read_text())
    for source in sorted([*src.rglob("*.h"), *src.rglob("*.cpp")]):
        name = source.relative_to(root)
        folder = name.parts[1]
        if folder not in allowed:
            yield f"{name}: src/{folder} has no place in the order in CMakeLists.txt"
            continue
        for include in includes_of(source, [src]):
            where = f"{name}:{include.line}"
            if include.file and not any(src / ok in include.file.parents for ok in allowed[folder]):
                yield f"{where}: src/{folder} may not include {include.name}"
            elif folder != "http" and brings_beast(include, src):
                yield f"{where}: {include.name} brings Beast out of src/http"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]).resolve())) or None)

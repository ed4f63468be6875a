"""Writes tasks in Harbor's format."""

from textwrap import dedent

# For an agent that waits until the test has done something to it.
WAIT = "touch /tmp/waiting; until [ -e /tmp/go ]; do sleep 0.05; done"


def write_task(folder, *, solve, check, config="", dockerfile="", files=None):
    """The reward is 1 if `check` succeeds. `dockerfile` follows FROM; None is no file."""
    verdict = f"(\nset -ex\n{dedent(check)}\n)\necho $(($? == 0)) >/logs/verifier/reward.txt"
    contents = {
        "instruction.md": f"Solve {folder.name}.",
        "task.toml": config,
        "solution/solve.sh": f"#!/bin/bash\n{dedent(solve)}",
        "tests/test.sh": f"#!/bin/bash\n{verdict}",
        **(files or {}),
    }
    if dockerfile is not None:
        contents["environment/Dockerfile"] = f"FROM debian:12\nWORKDIR /app\n{dedent(dockerfile)}"
    (folder / "environment").mkdir(parents=True)
    for name, text in contents.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).lstrip("\n") + "\n")
        if name.endswith(".sh"):
            path.chmod(0o755)
    return folder

"""Starts a rollout worker: a sandbox, this SDK, a program and its input."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import io
import os
import zipfile
from pathlib import Path
from typing import Any

from ._creation import create
from ._encoding import StrPath, to_json, value_to_json
from ._errors import InvalidRequest, SandboxGone
from ._network import network_from
from ._sandbox import Sandbox
from ._transport import Transport
from ._waiting import off_loop

_API_SERVICE = "dsec-api"
_SDK_PATH = "/opt/dsec-worker/libdsec.zip"
_PROGRAM_DIR = "/opt/dsec-worker/program"
# PYTHONPATH would replace the image's own.
_LAUNCHER = (
    "import sys; sys.path.insert(0, sys.argv[1]);"
    " from libdsec._worker import run_program; run_program(sys.argv[2])"
)


@functools.cache
def _zipped_sdk() -> bytes:
    package = Path(__file__).parent
    with io.BytesIO() as out:
        with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in sorted(package.rglob("*.py")):
                name = zipfile.ZipInfo(str(file.relative_to(package.parent)))
                archive.writestr(name, file.read_bytes(), zipfile.ZIP_DEFLATED)
        return out.getvalue()


def _digest_of(program: Path, input: bytes) -> str:
    """It goes in a label, so that a key cannot be repeated with another program or input."""
    if not (program / "__main__.py" if program.is_dir() else program).is_file():
        raise InvalidRequest(
            f"program must be a Python file or a directory with __main__.py, not {str(program)!r}"
        )
    digest = hashlib.sha256(input)
    for file in sorted(program.rglob("*")) if program.is_dir() else [program]:
        if file.is_file() and "__pycache__" not in file.parts:
            digest.update(os.fsencode(file.relative_to(program)))
            digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


async def submit(
    transport: Transport,
    job_route: str,
    spec: dict[str, Any],
    program: StrPath,
    input: object,
    python: str,
    timeout: float,
    key: str | None,
) -> Sandbox:
    if not isinstance(program, (str, os.PathLike)):
        raise InvalidRequest(f"program must be a path, not {type(program).__name__}")
    local, encoded = Path(program), value_to_json("input", input)
    digest, sdk = await off_loop(lambda: (_digest_of(local, encoded), _zipped_sdk()))
    spec["labels"] = {**spec.get("labels", {}), "dsec.worker": digest}
    short_rules = spec.pop("network_rules", None)
    spec["network"] = spec.get("network") or network_from(short_rules)
    spec["network"]["services"][_API_SERVICE] = {"allow": True}
    remote = _PROGRAM_DIR if local.is_dir() else f"{_PROGRAM_DIR}/{local.name}"

    (id,) = await create(transport, "/v1/sandboxes", {"spec": spec, "count": 1}, timeout, key)
    worker = Sandbox(transport, id)
    try:
        # A repeat may find it running or finished, and the server knows which.
        if key is None or "dsec.worker" not in await worker.annotations():
            with contextlib.suppress(SandboxGone):
                await worker.write_file(_SDK_PATH, sdk)
                await worker.upload(local, remote)
            await worker.annotate("input", input)
        request = {"sandbox": id, "command": {"argv": [python, "-c", _LAUNCHER, _SDK_PATH, remote]}}
        await transport.call("POST", f"{job_route}/workers", to_json(request), repeatable=True)
    except BaseException:
        if key is None:
            await transport.undo(f"/v1/sandboxes/{id}")
        raise
    return worker

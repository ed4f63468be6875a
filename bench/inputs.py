"""The images and the workspace of the environment rows. They are made once, and then cached."""

import gzip
import hashlib
import json
import os
import platform
import shutil
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench import corpus

# Raise it with any change to what is made, so that caches are made again.
RECIPE = 1
TOOLCHAINS = "toolchains"
PYTHON_LAYERS = 2  # Debian, and Python with its packages.
TASK_READ_SHARE = 0.06
OCI = "application/vnd.oci.image"


@dataclass(frozen=True)
class Sizes:
    toolchain_layers: int
    tasks: int
    task_mb: int
    workspace_mb: int


@dataclass(frozen=True)
class Inputs:
    folder: Path
    sizes: Sizes

    @property
    def tasks(self) -> list[str]:
        return [f"task-{number}" for number in range(self.sizes.tasks)]

    @property
    def layout(self) -> Path:
        """An OCI layout with every image, tagged by its name."""
        return self.folder / "oci"

    @property
    def registry(self) -> Path:
        """The same blobs, as docker-registry stores them."""
        return self.folder / "registry"

    @property
    def workspace(self) -> Path:
        return self.folder / "workspace/workspace.tar.gz"


@dataclass(frozen=True)
class _Blob:
    digest: str
    size: int

    def descriptor(self, kind: str) -> dict[str, object]:
        return {"mediaType": f"{OCI}.{kind}", "digest": self.digest, "size": self.size}


@dataclass(frozen=True)
class _Layer:
    blob: _Blob
    diff_id: str


def _digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def _write(path: Path, data: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


class _ImageWriter:
    def __init__(self, inputs: Inputs) -> None:
        self._layout = inputs.layout
        self._registry = inputs.registry / "docker/registry/v2"
        self._index: list[dict[str, object]] = []
        _write(self._layout / "oci-layout", b'{"imageLayoutVersion": "1.0.0"}')

    def _add_blob(self, data: bytes) -> _Blob:
        digest = _digest(data)
        name = digest.removeprefix("sha256:")
        served = _write(self._registry / "blobs/sha256" / name[:2] / name / "data", data)
        (self._layout / "blobs/sha256").mkdir(parents=True, exist_ok=True)
        os.link(served, self._layout / "blobs/sha256" / name)
        return _Blob(digest, len(data))

    def add_layer(self, tar_gz: bytes) -> _Layer:
        return _Layer(self._add_blob(tar_gz), _digest(gzip.decompress(tar_gz)))

    def add_image(self, name: str, layers: list[_Layer]) -> None:
        settings = {
            "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
            "os": "linux",
            "config": {"Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"]},
            "rootfs": {"type": "layers", "diff_ids": [layer.diff_id for layer in layers]},
        }
        config = self._add_blob(json.dumps(settings).encode())
        contents = {
            "schemaVersion": 2,
            "mediaType": f"{OCI}.manifest.v1+json",
            "config": config.descriptor("config.v1+json"),
            "layers": [layer.blob.descriptor("layer.v1.tar+gzip") for layer in layers],
        }
        manifest = self._add_blob(json.dumps(contents).encode())

        tag = {"annotations": {"org.opencontainers.image.ref.name": name}}
        self._index.append(manifest.descriptor("manifest.v1+json") | tag)
        index = {"schemaVersion": 2, "manifests": self._index}
        _write(self._layout / "index.json", json.dumps(index).encode())

        links = {
            "_manifests/tags/latest/current": manifest,
            f"_manifests/revisions/{manifest.digest}": manifest,
        } | {f"_layers/{blob.digest}": blob for blob in (config, *(each.blob for each in layers))}
        for place, blob in links.items():
            folder = self._registry / "repositories" / name / place.replace(":", "/")
            _write(folder / "link", blob.digest.encode())


def _make(inputs: Inputs, toolchains: Path, scratch: Path) -> None:
    sizes, writer = inputs.sizes, _ImageWriter(inputs)
    with tarfile.open(toolchains) as archive:
        members = [member for member in archive if member.isfile()][: sizes.toolchain_layers]
        archive.extractall(scratch, members)
    files = [scratch / member.name for member in members]
    layers = [writer.add_layer(file.read_bytes()) for file in files]
    writer.add_image(TOOLCHAINS, layers)

    folders = corpus.source_folders(files)
    for name in inputs.tasks:
        own = corpus.repository(folders, name, sizes.task_mb * 10**6, TASK_READ_SHARE)
        top = writer.add_layer(corpus.as_tar_gz(own, "task"))
        writer.add_image(name, [*layers[:PYTHON_LAYERS], top])
    workspace = corpus.repository(folders, "workspace", sizes.workspace_mb * 10**6, 1)
    _write(inputs.workspace, corpus.as_tar_gz(workspace, "workspace"))


def cached_inputs(toolchains: Path, sizes: Sizes) -> Inputs:
    """`toolchains` is a tar of compressed layers, lowest first. The cache lies beside it."""
    inputs = Inputs(toolchains.with_name(f"inputs-{sizes.tasks}"), sizes)
    recipe = f"{RECIPE} {sizes} {toolchains.stat().st_mtime_ns}"
    stamp = inputs.folder / "recipe"
    if not stamp.exists() or stamp.read_text() != recipe:
        print(f"== making {inputs.folder}", file=sys.stderr)
        shutil.rmtree(inputs.folder, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir=toolchains.parent) as scratch:
            _make(inputs, toolchains, Path(scratch))
        stamp.write_text(recipe)
    return inputs

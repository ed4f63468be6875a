"""Makes tars and OCI layouts. Keywords are the attributes of `tarfile.TarInfo`."""

import hashlib
import io
import json
import subprocess
import tarfile
from pathlib import Path


def file(path, contents=b"", **attributes):
    header = tarfile.TarInfo(path)
    header.size = len(contents)
    for name, value in attributes.items():
        setattr(header, name, value)
    return header, contents


def directory(path, **attributes):
    return file(path, type=tarfile.DIRTYPE, mode=0o755, **attributes)


def hard_link(path, target):
    return file(path, type=tarfile.LNKTYPE, linkname=target)


def tar_of(entries):
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for header, contents in entries:
            archive.addfile(header, io.BytesIO(contents))
    return output.getvalue()


def oci_layout(folder, tars, **settings):
    """Each tar is bytes or a path. `settings` go in the configuration, as in `User="nobody"`."""
    blobs = folder / "blobs/sha256"
    blobs.mkdir(parents=True, exist_ok=True)

    def add(kind, contents):
        name = hashlib.sha256(contents).hexdigest()
        (blobs / name).write_bytes(contents)
        media_type = f"application/vnd.oci.image.{kind}"
        return {"mediaType": media_type, "digest": f"sha256:{name}", "size": len(contents)}

    def add_json(kind, value):
        return add(f"{kind}.v1+json", json.dumps(value).encode())

    layers = [add("layer.v1.tar", t.read_bytes() if isinstance(t, Path) else t) for t in tars]
    rootfs = {"type": "layers", "diff_ids": [layer["digest"] for layer in layers]}
    config = add_json("config", {"os": "linux", "config": settings, "rootfs": rootfs})
    manifest = add_json("manifest", {"schemaVersion": 2, "config": config, "layers": layers})
    manifest["annotations"] = {"org.opencontainers.image.ref.name": "latest"}
    (folder / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [manifest]}))
    (folder / "oci-layout").write_text(json.dumps({"imageLayoutVersion": "1.0.0"}))
    return folder


def umoci_unpack(layout, root, tag="latest"):
    """Makes the directory `root`, with the image's files."""
    command = ["umoci", "raw", "unpack", "--image", f"{layout}:{tag}", root]
    done = subprocess.run(command, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    return root

"""Imports, registries and builds."""

import bz2
import gzip
import hashlib
import json
import lzma
import tarfile
import zlib

from support.image_archives import directory, file, oci_layout, tar_of
from support.limits.rig import Stream
from support.limits.table import GIB, KIB, MIB, TIB, in_parts, numbered, path_of, refuses
from support.server import IMAGES, SMALL

LAYER = tar_of([file("f")])


def digest_of(contents):
    return "sha256:" + hashlib.sha256(contents).hexdigest()


@refuses("1 to 384 characters", far=MIB)
def image_name(rig, size):
    return rig.post("/v1/tags", {"source": rig.image, "name": "n" * size})


@refuses("source has .* bytes", at="does not exist", far=MIB)
def import_source(rig, size):
    return rig.import_source("oci:/absent".ljust(size, ":"))


@refuses("source has .* bytes", far=MIB)
def batch_source(rig, size):
    return rig.post("/v1/imports", {"images": [{"source": "s" * size}]})


@refuses("config has .* bytes", at=None, far=20 * MIB, holds=160)
def tagged_config(rig, size):
    return rig.post("/v1/tags", {"name": "configured", "config": {"cmd": ["c" * size]}})


@refuses("is over 16 MiB", at=None, far=TIB)
def image_document(rig, size):
    layout = oci_layout(rig.new_path(), [LAYER])
    with (layout / "index.json").open("r+b") as index:
        index.truncate(size)
    return rig.import_source(f"oci:{layout}")


@refuses("too many values", at=None, far=4_000_000, holds=48)
def image_document_values(rig, count):
    return rig.import_source(f"oci:{oci_layout(rig.new_path(), [LAYER], Unknown=[0] * count)}")


def saved(manifest, *entries):
    """As from `docker save`."""
    return tar_of([file("manifest.json", json.dumps(manifest).encode()), *entries])


@refuses("the image has .* layers", far=20_000)
def image_layers(rig, count):
    config = {"rootfs": {"diff_ids": [digest_of(LAYER)] * count}}
    manifest = [{"Config": "config", "Layers": ["layer"] * count}]
    entries = file("config", json.dumps(config).encode()), file("layer", LAYER)
    return rig.post("/v1/loads", saved(manifest, *entries))


@refuses("the archive has no file")
def saved_links(rig, count):
    config = json.dumps({"rootfs": {"diff_ids": [digest_of(LAYER)]}}).encode()
    links = [file(str(n + 1), type=tarfile.SYMTYPE, linkname=str(n)) for n in range(count)]
    entries = file("config", config), file("0", LAYER), *links
    return rig.post("/v1/loads", saved([{"Config": "config", "Layers": [str(count)]}], *entries))


def layered(folder, count):
    """A source with the small image, and above it layers that are too large to be merged."""
    tars = [tar_of([file(f"f{number}", b"x" * 80 * KIB)]) for number in range(count - 1)]
    return f"oci:{oci_layout(folder, [IMAGES / f'{SMALL}.tar', *tars])}"


@refuses("layers together; the limit is", fills=True)
def sandbox_layers(rig, count):
    assert not rig.import_source(layered(rig.new_path(), count))
    return rig.create(container_image="imported")


@refuses("layers together; the limit for a microVM", fills=True)
def microvm_layers(rig, count):
    assert not rig.import_source(layered(rig.new_path(), count))
    return rig.create(container_image="imported", backend="microvm")


@refuses("a name in its path is over", far=4000)
def entry_name(rig, size):
    return rig.import_tar(file("n" * size))


@refuses("path is over", far=500_000)
def entry_path(rig, size):
    return rig.import_tar(file("p" + path_of(size - 1)))


@refuses("its path is over 4095", far=4150)
def exported_path(rig, size):
    """Through a link, an import makes longer paths than a tar may name."""
    link = file("short", type=tarfile.SYMTYPE, linkname="d" + path_of(3899))
    assert not rig.import_tar(link, file("short/" + "n" * (size - 3901)))
    return rig.send("GET", "/v1/exports/imported")


@refuses("is over 4 TiB", far=1024 * TIB)
def entry_size(rig, size):
    sparse = {"GNU.sparse.size": str(size), "GNU.sparse.map": "0,1", "GNU.sparse.numblocks": "1"}
    return rig.import_tar(file("sparse", b"x", pax_headers=sparse))


@refuses("xattr 'user.a' is too large", far=500_000)
def xattr_size(rig, size):
    return rig.import_tar(file("f", pax_headers={"SCHILY.xattr.user.a": "v" * size}))


@refuses("xattrs take over", at=None, far=900 * KIB)
def xattrs_size(rig, size):
    parts = enumerate(in_parts(size, 60_000))
    xattrs = {f"SCHILY.xattr.user.{number}": "v" * part for number, part in parts}
    return rig.import_tar(file("f", pax_headers=xattrs))


@refuses("loop of symbolic links")
def entry_links(rig, count):
    links = [file(str(n + 1), type=tarfile.SYMTYPE, linkname=str(n)) for n in range(count)]
    return rig.import_tar(directory("0"), *links, file(f"{count}/f"))


def many_entries(size, first):
    """A small gzip of `first`, and then of entries whose names have that many bytes together."""
    header, _ = file("x" + path_of(3999))
    block = gzip.compress(header.tobuf(tarfile.GNU_FORMAT) * 250)
    start = gzip.compress(tar_of([first]).rstrip(b"\0").ljust(1024, b"\0"))
    return start + block * (size // 1_000_000 + 1) + gzip.compress(bytes(1024))


@refuses("archive has too many files", at=None, far=400 * MIB, holds=320, slow=True)
def saved_names(rig, size):
    return rig.post("/v1/loads", many_entries(size, file("manifest.json", b"[{}]")))


@refuses("archive is too large", at=None, far=TIB)
def load_size(rig, size):
    return rig.post("/v1/loads", Stream(size))


@refuses("manifest.json is too large", at="must be a list", far=8 * MIB)
def load_manifest(rig, size):
    return rig.post("/v1/loads", tar_of([file("manifest.json", b"{}".ljust(size))]))


@refuses("the archive has .* names", at="has no file")
def load_names(rig, count):
    return rig.post("/v1/loads", saved([{"Config": "absent", "RepoTags": numbered(count)}]))


def in_xz(contents, dictionary):
    """As two streams. The second asks for a dictionary of at least that size."""
    first, second = (lzma.compress(part, preset=0) for part in (contents[:9], contents[9:]))
    code = next(
        (code for code in range(40) if (2 + code % 2) << (code // 2 + 11) >= dictionary), 40
    )
    header = second[12:16] + bytes([code, 0, 0, 0])
    return first + second[:12] + header + zlib.crc32(header).to_bytes(4, "little") + second[24:]


def in_zstd(contents, window):
    """As one raw block, in a frame that asks for a window of at least that size."""
    code = next(code for code in range(256) if (8 + code % 8) << (code // 8 + 7) >= window)
    block_header = (len(contents) << 3 | 1).to_bytes(3, "little")
    return b"\x28\xb5\x2f\xfd\0" + bytes([code]) + block_header + contents


def in_levels(contents, count):
    packers = [gzip.compress, lambda inner: in_zstd(inner, MIB), bz2.compress]
    for level in range(count):
        contents = packers[level % len(packers)](contents)
    return contents


def import_bytes(rig, contents):
    path = rig.new_path()
    path.write_bytes(contents)
    return rig.import_source(path)


def add_bytes(rig, contents):
    return rig.build(f"FROM {rig.image}\nADD packed /added/", file("packed", contents))


@refuses("dictionary is over 256 MiB")
def imported_xz(rig, size):
    return import_bytes(rig, in_xz(LAYER, size))


@refuses("dictionary is over 256 MiB", at="must be a list")
def loaded_xz(rig, size):
    return rig.post("/v1/loads", in_xz(saved({}), size))


@refuses("dictionary is over 256 MiB")
def added_xz(rig, size):
    return add_bytes(rig, in_xz(LAYER, size))


@refuses("window is over 128 MiB")
def imported_zstd(rig, size):
    return import_bytes(rig, in_zstd(LAYER, size))


@refuses("window is over 128 MiB", at="must be a list")
def loaded_zstd(rig, size):
    return rig.post("/v1/loads", in_zstd(saved({}), size))


@refuses("window is over 128 MiB")
def context_zstd(rig, size):
    context = in_zstd(tar_of([file("Dockerfile", b"FROM scratch")]), size)
    return rig.post("/v1/builds", b'{"name":"built"}\n' + context)


@refuses("^copied as it is$")
def added_zstd(rig, size):
    packed = in_zstd(LAYER, size)
    assert not add_bytes(rig, packed)
    with rig.another_sandbox(container_image="built") as sandbox:
        if rig.api.shell(sandbox, "ls /added") == "f\n":
            return ""
        assert rig.api.call("GET", f"{sandbox}/files?path=/added/packed").body == packed
    return "copied as it is"


@refuses("nested over 3 levels")
def imported_levels(rig, count):
    return import_bytes(rig, in_levels(LAYER, count))


@refuses("nested over 3 levels", at="must be a list")
def loaded_levels(rig, count):
    return rig.post("/v1/loads", in_levels(saved({}), count))


@refuses("nested over 3 levels")
def added_levels(rig, count):
    return add_bytes(rig, in_levels(LAYER, count))


@refuses("a batch has at most", at=None, far=300_000, holds=128)
def batch_images(rig, count):
    return rig.post("/v1/imports", b'{"images":[{}' + b",{}" * (count - 1) + b"]}")


@refuses("number of forget_nodes", at="knows no node", far=200_000)
def forgotten_nodes(rig, count):
    return rig.post("/v1/gc", {"forget_nodes": ["n"] * count})


@refuses("keep has .* globs")
def kept_globs(rig, count):
    return rig.post("/v1/audits", {"image": rig.image, "keep": numbered(count, "/k{}")})


def descriptor(contents, **fields):
    return {"digest": digest_of(contents), "size": len(contents), **fields}


def pull(rig, pad=0, indexes=0, config_size=None, layer_size=None):
    config = json.dumps({"rootfs": {"diff_ids": [digest_of(LAYER)]}}).encode()
    manifest = {
        "config": descriptor(config, size=config_size or len(config)),
        "layers": [descriptor(LAYER, size=layer_size or len(LAYER))],
    }
    blobs = [LAYER, config, json.dumps(manifest).encode()]
    for _ in range(indexes):
        entries = [
            descriptor(blobs[-1], platform={"os": "linux", "architecture": architecture})
            for architecture in ("amd64", "arm64")
        ]
        blobs.append(json.dumps({"manifests": entries}).encode())
    top = Stream(max(pad, len(blobs[-1])), blobs[-1])
    return rig.pull({"tag": top} | {digest_of(blob): blob for blob in blobs})


@refuses("manifest from .* longer than", far=TIB, holds=64)
def pulled_manifest(rig, size):
    return pull(rig, pad=size)


@refuses("headers are too long", at=None)
def pulled_head(rig, size):
    return rig.pull({}, head_size=size)


@refuses("configuration is over")
def pulled_config(rig, size):
    return pull(rig, config_size=size)


@refuses("states a size of", at=None)
def pulled_layer(rig, size):
    return pull(rig, layer_size=size)


@refuses("indexes are nested")
def pulled_indexes(rig, depth):
    return pull(rig, indexes=depth)


@refuses("first line is too large", at="context is empty", far=TIB, reads=1)
def build_request(rig, size):
    return rig.post("/v1/builds", Stream(size + 1, b'{"name":"built"}', end=b"\n"))


@refuses("'Dockerfile' has over", far=8 * MIB)
def dockerfile_size(rig, size):
    return rig.build("FROM scratch\n".ljust(size, "#"))


@refuses("at most 4096 instructions")
def instructions(rig, count):
    return rig.build("FROM scratch\n" + "USER a\n" * (count - 1))


@refuses("nested too deeply", far=100_000)
def variable_depth(rig, depth):
    return rig.build(f"FROM scratch\nENV A={'${a:-' * depth}{'}' * depth}")


@refuses("variables grow too large", at=None, far=4 * GIB, holds=192)
def expansions(rig, size):
    return rig.build(f"FROM scratch\nARG a={'v' * 64 * KIB}\nENV b={'$a' * (size // 65536 + 1)}")


@refuses("configuration and the arguments", at=None, far=2 * MIB)
def built_config(rig, size):
    return rig.build(f"FROM scratch\nLABEL a={'v' * size}")


@refuses("patterns have over")
def ignore_patterns(rig, size):
    patterns = "\n".join("p" * part for part in in_parts(size, 100))
    return rig.build("FROM scratch", file(".dockerignore", patterns.encode()))


@refuses("larger than disk_limit_mb", at=None, step=3 * MIB, far=TIB)
def context_size(rig, size):
    return rig.post("/v1/builds", Stream(size, b'{"name":"built"}\n'))


@refuses("too many files", at=None, far=400 * MIB, holds=320, slow=True)
def context_names(rig, size):
    context = many_entries(size, file("Dockerfile", b"FROM scratch"))
    return rig.post("/v1/builds", b'{"name":"built"}\n' + context)


@refuses("step_timeout must be from")
def step_timeout(rig, seconds):
    request = json.dumps({"name": "built", "step_timeout": seconds}).encode()
    return rig.post("/v1/builds", request + b"\n" + tar_of([file("Dockerfile", b"FROM scratch")]))


@refuses("attributes pass 2 GiB", at=None, far=8 * GIB, holds=2400, slow=True)
def layer_attributes(rig, size):
    xattrs = {f"SCHILY.xattr.user.{number}": "v" * 62_500 for number in range(4)}
    header, _ = file("f", pax_headers=xattrs)
    million = gzip.compress(header.tobuf(tarfile.PAX_FORMAT) * 4)
    return import_bytes(rig, million * (size // 1_000_000 + 1) + gzip.compress(bytes(1024)))

"""Small neighbouring layers are mounted as one. Parts of a sandbox can be placed at a path."""

import os
import re

import pytest

from libdsec import InvalidRequest
from support.image_archives import file, oci_layout, tar_of

LARGE = 5 << 20  # over the default `merge_layers_under_kb`


@pytest.fixture
def import_layers(sync_client, tmp_path):
    names = set()

    def import_them(name, *layers):
        layout = oci_layout(tmp_path / name, map(tar_of, layers))
        names.add(sync_client.images.import_source(f"oci:{layout}", name).name)
        return sync_client.images.inspect(name)

    yield import_them
    for name in names:
        sync_client.images.remove(name)


def shell(sandbox, script):
    return sandbox.exec(["sh", "-ec", script], check=True).stdout


def mounted_layers(sandbox):
    return len(re.search(r"lowerdir=([^,]*)", shell(sandbox, "cat /proc/mounts"))[1].split(":"))


def small_layers(label, count):
    return [[file(f"w/{label}{n}"), file("w/top", f"{label}{n}".encode())] for n in range(count)]


@pytest.mark.core
def test_small_layers_are_one_mount_that_still_deletes(sync_client, small, import_layers):
    image = import_layers(
        "many",
        *small_layers("a", 10),
        [file("w/.wh.a3"), file("etc/.wh.group"), file("var/.wh..wh..opq"), file("var/only")],
        [file("etc/added")],
    )
    (merged,) = {layer.merged_into for layer in image.layers}
    assert len(image.layers) == 12
    assert merged.startswith("sha256:")

    alone = mounted_layers(sync_client.run_container(small))
    sandbox = sync_client.run_container(small, workspace="many")
    assert mounted_layers(sandbox) == alone + 1
    assert shell(sandbox, "cat /w/top") == "a9"
    assert shell(sandbox, "ls /w").split() == [*(f"a{n}" for n in range(10) if n != 3), "top"]
    assert {"passwd", "group", "added"} & set(shell(sandbox, "ls /etc").split()) == {
        "passwd",
        "added",
    }
    assert shell(sandbox, "ls /var") == "only\n"


def test_parts_are_never_merged_with_each_other(sync_client, small, import_layers):
    parts = [import_layers(name, *small_layers(name, 3)) for name in ("work", "kit1", "kit2")]
    assert len({layer.merged_into for part in parts for layer in part.layers}) == 3
    alone = mounted_layers(sync_client.run_container(small))
    sandbox = sync_client.run_container(small, workspace="work", toolkits=["kit2", "kit1"])
    assert mounted_layers(sandbox) == alone + 3
    assert shell(sandbox, "cat /w/top") == "kit12"


def test_a_large_layer_stays_apart_and_shared(sync_client, small, import_layers):
    large = [file("w/large", os.urandom(LARGE)), file("w/.wh.low0")]
    import_layers("other-user", large, *small_layers("other", 2))
    image = import_layers("around", *small_layers("low", 2), large, *small_layers("high", 2))
    low, _, middle, high, _ = image.layers
    assert [layer.merged_into for layer in image.layers] == [
        *[low.merged_into] * 2,
        "",
        *[high.merged_into] * 2,
    ]
    assert len({"", low.merged_into, high.merged_into}) == 3
    assert middle.shared_with == ["other-user:latest"]
    sandbox = sync_client.run_container(small, workspace="around")
    assert shell(sandbox, "ls /w").split() == ["high0", "high1", "large", "low1", "top"]


@pytest.mark.parametrize("kind", ["tar", "directory"])
def test_an_import_can_be_placed_at_a_path(sync_client, small, tmp_path, kind):
    source = tmp_path / "source"
    if kind == "tar":
        source.write_bytes(tar_of([file("/src/main.py", b"placed")]))
    else:
        (source / "src").mkdir(parents=True)
        (source / "src/main.py").write_text("placed")
    places = {"at-root": None, "in-tmp": "/tmp/a/b", "in-home": "/root/repo/"}
    for name, path in places.items():
        sync_client.images.import_source(source, name, path=path)
    sandbox = sync_client.run_container(small, toolkits=list(places))
    for name in places:
        sync_client.images.remove(name)
    for folder in ("", "/tmp/a/b", "/root/repo"):
        assert sandbox.read_file(f"{folder}/src/main.py") == b"placed"
    assert shell(sandbox, "stat -c %a /tmp /tmp/a /root").split() == ["1777", "755", "700"]


@pytest.mark.parametrize(
    ("path", "cause"),
    [("repo", "absolute"), ("/" + "n" * 256, "255 bytes")],
    ids=["relative", "long"],
)
def test_a_bad_place_is_refused(sync_client, tmp_path, path, cause):
    with pytest.raises(InvalidRequest, match=cause):
        sync_client.images.import_source(tmp_path, "misplaced", path=path)

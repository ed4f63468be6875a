"""The benchmark's inputs are what docs/benchmarks.md says that they are."""

import hashlib
import io
import tarfile

import pytest

from bench import corpus

FOLDERS = [{f"{n}.py": bytes([folder]) * 1000 for n in range(5)} for folder in range(30)]


def listed(files):
    return dict(reversed(line.split()) for line in files[corpus.CHECKSUMS].decode().splitlines())


@pytest.mark.parametrize("share", [0.06, 1])
def test_a_repository_has_its_size_and_lists_its_share(share):
    files = corpus.repository(FOLDERS, "task", 500_000, share)
    sums = listed(files)
    del files[corpus.CHECKSUMS]
    assert sum(map(len, files.values())) == pytest.approx(500_000, abs=1100)
    assert sum(len(files[path]) for path in sums) == pytest.approx(500_000 * share, abs=1100)
    assert all(hashlib.sha256(files[path]).hexdigest() == sums[path] for path in sums)


def test_repositories_share_no_file():
    one, other = (corpus.repository(FOLDERS, name, 500_000, 1) for name in ("one", "other"))
    assert not set(one.values()) & set(other.values())


def test_a_layer_is_reproducible_and_holds_the_repository():
    files = corpus.repository(FOLDERS, "task", 20_000, 1)
    layer = corpus.as_tar_gz(files, "task")
    assert layer == corpus.as_tar_gz(corpus.repository(FOLDERS, "task", 20_000, 1), "task")
    with tarfile.open(fileobj=io.BytesIO(layer)) as archive:
        found = {each.name: archive.extractfile(each).read() for each in archive if each.isfile()}
    assert found == {f"task/{path}": contents for path, contents in files.items()}

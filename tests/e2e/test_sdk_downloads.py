"""A download is untrusted. These archives come from a mock, since no honest guest sends them."""

import io
import os
import stat
import tarfile

import pytest

from libdsec import InvalidRequest, PlatformFault
from support.mock_server import HangUp, chunked_reply


def entry(name, kind=tarfile.REGTYPE, link="", data=b"", mode=0o755):
    info = tarfile.TarInfo(name)
    info.type, info.linkname, info.size, info.mode = kind, link, len(data), mode
    return info, data


def archive(*entries):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for info, data in entries:
            tar.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


ROOT = entry(".", tarfile.DIRTYPE)


@pytest.fixture
def outside(tmp_path):
    """A directory beside the target, which must come through every test untouched."""
    folder = tmp_path / "outside"
    folder.mkdir(0o750)
    (folder / "secret").write_text("kept")

    def state():
        paths = [folder, *folder.iterdir()]
        return [(path, path.stat().st_mode, path.stat().st_mtime_ns) for path in paths]

    before = state()
    yield folder
    assert state() == before
    assert (folder / "secret").read_text() == "kept"
    assert {path.name for path in tmp_path.iterdir()} <= {"outside", "target"}


@pytest.fixture
def target(tmp_path, outside):
    return tmp_path / "target"


def download(mock, target, *entries):
    mock.replies.append(chunked_reply(archive(*entries)))
    mock.sync_sandbox().download("/x", target)


ESCAPES = {
    "dot dot": lambda out: [entry("../outside/secret", data=b"x")],
    "inner dot dot": lambda out: [entry("a", tarfile.DIRTYPE), entry("a/../../new")],
    "absolute name": lambda out: [entry(f"{out}/secret", data=b"x")],
    "file through a link": lambda out: [entry("a", tarfile.SYMTYPE, str(out)), entry("a/new")],
    "directory through a link": lambda out: [
        entry("a", tarfile.SYMTYPE, ".."),
        entry("a/outside", tarfile.DIRTYPE),
    ],
    "link over a directory": lambda out: [
        entry("a", tarfile.DIRTYPE),
        entry("a", tarfile.SYMTYPE, str(out)),
    ],
    "link over the target": lambda out: [entry(".", tarfile.SYMTYPE, str(out))],
    "absolute hard link": lambda out: [entry("a", tarfile.LNKTYPE, f"{out}/secret")],
    "climbing hard link": lambda out: [entry("a", tarfile.LNKTYPE, "../outside/secret")],
    "hard link through a link": lambda out: [
        entry("a", tarfile.SYMTYPE, str(out)),
        entry("b", tarfile.LNKTYPE, "a/secret"),
    ],
    "huge header": lambda out: [entry("a" * (2 << 20))],
    "bottomless tree": lambda out: [entry("d/" * n, tarfile.DIRTYPE) for n in range(1, 300)],
}


@pytest.mark.parametrize("name", ESCAPES)
def test_a_hostile_archive_is_refused(mock, target, outside, name):
    with pytest.raises(InvalidRequest, match="refused the download") as caught:
        download(mock, target, ROOT, *ESCAPES[name](outside))
    assert caught.value.cause == "sandbox"
    assert not target.exists()


def test_an_entry_replaces_a_link_and_does_not_follow_it(mock, target, outside):
    download(
        mock,
        target,
        ROOT,
        entry("file", tarfile.SYMTYPE, f"{outside}/secret"),
        entry("hard", tarfile.LNKTYPE, "file"),
        entry("file", data=b"new"),
        entry("folder", tarfile.SYMTYPE, str(outside)),
        entry("folder", tarfile.DIRTYPE),
        entry("folder/secret", data=b"new"),
    )
    assert (target / "file").read_text() == (target / "folder/secret").read_text() == "new"
    assert (outside / "secret").stat().st_nlink == 1


def test_links_that_were_there_before_are_not_written_through(mock, target, outside):
    target.mkdir()
    (target / "soft").symlink_to(outside / "secret")
    (target / "folder").symlink_to(outside)
    os.link(outside / "secret", target / "hard")
    download(mock, target, ROOT, entry("soft", data=b"new"), entry("hard", data=b"new"))
    assert (target / "soft").read_text() == (target / "hard").read_text() == "new"
    with pytest.raises(InvalidRequest):
        download(mock, target, ROOT, entry("folder/secret", data=b"new"))


def test_a_target_that_is_a_link_is_not_followed(mock, target, outside):
    target.symlink_to(outside)
    with pytest.raises(InvalidRequest, match="symbolic link"):
        download(mock, target, ROOT, entry("secret", data=b"new"))
    download(mock, target, entry(".", data=b"new"))
    assert target.read_text() == "new"


def test_no_device_or_setuid_file_is_made(mock, target):
    devices = [entry(kind.decode(), kind) for kind in (tarfile.CHRTYPE, tarfile.BLKTYPE)]
    download(mock, target, ROOT, *devices, entry("pipe", tarfile.FIFOTYPE), entry("s", mode=0o6755))
    assert os.listdir(target) == ["s"]
    assert stat.S_IMODE((target / "s").stat().st_mode) == 0o755


@pytest.mark.parametrize("first", [entry("other"), entry(".", tarfile.SYMTYPE, "/")])
def test_the_first_entry_must_be_what_was_asked_for(mock, target, first):
    with pytest.raises(InvalidRequest):
        download(mock, target, first)
    assert not os.path.lexists(target)


@pytest.mark.parametrize("length", [0, 300, 512, 1024, 2000, 3072, 10240])
def test_a_cut_off_tree_raises_and_leaves_nothing(mock, target, length):
    whole = archive(ROOT, entry("a", data=b"x" * 2048))
    mock.replies.append(HangUp(chunked_reply(whole[:length], finished=False)))
    with pytest.raises(PlatformFault) as caught:
        mock.sync_sandbox().download("/x", target)
    assert caught.value.retryable
    assert not target.exists()


@pytest.mark.parametrize("length", [1000, 2560])
def test_a_short_archive_in_a_whole_reply_keeps_the_old_file(mock, target, length):
    target.write_text("old")
    mock.replies.append(chunked_reply(archive(entry(".", data=b"x" * 2048))[:length]))
    with pytest.raises(PlatformFault, match="cut off"):
        mock.sync_sandbox().download("/x", target)
    assert target.read_text() == "old"


def test_a_corrupt_header_is_not_taken_for_the_end(mock, target):
    mock.replies.append(chunked_reply(archive(ROOT)[:512] + b"garbage!" * 256))
    with pytest.raises(InvalidRequest, match="corrupt"):
        mock.sync_sandbox().download("/x", target)

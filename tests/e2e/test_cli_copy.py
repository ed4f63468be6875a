"""`dsec cp`. Hostile archives come from a mock, since no honest guest sends them."""

import io
import os
import stat
import subprocess
import tarfile

import pytest

from support.mock_server import HangUp, chunked_reply
from support.server import BINARY


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def box(cli, small):
    return cli("run", "-d", small, "-w", "/tmp").stdout.strip()


def sh(script):
    return subprocess.run(["sh", "-ec", script], check=True, stdout=subprocess.PIPE).stdout


def describe(path):
    listing = "find . -printf '%p %y %m %n %Ts %l\\n' | sort"
    return sh(f"cd {path}; {listing}; find . -type f -exec md5sum {{}} + | sort")


def test_a_tree_survives_the_round_trip(cli, box):
    sh(r"""mkdir -p tree/empty tree/shut; cd tree; long=$(printf %0150d 0); mkdir $long
        head -c 3000001 /dev/urandom > $long/big; echo a > "$long/$(printf 'odd\351\n')"
        echo b > "$long/$(printf 'e\314\201')"; echo c > é; : > nothing
        echo run > shut/tool; chmod 711 shut/tool; ln shut/tool hard; ln -s /absent link
        find . -exec touch -h -d @1000000000 {} +; chmod 555 shut; chmod 750 .""")
    cli("cp", "tree", f"{box}:/a/b")
    cli("cp", f"{box}:/a/b", "back")
    assert describe("back") == describe("tree")


@pytest.mark.parametrize(
    ("source", "destination", "made"),
    [
        ("src/f", "new", "new"),
        ("src/f", "file", "file"),
        ("src/f", "dir", "dir/f"),
        ("src/f", "link", "dir/f"),
        ("src", "new", "new/f"),
        ("src", "dir", "dir/src/f"),
        ("src/", "dir/", "dir/src/f"),
        ("src/.", "link", "dir/f"),
        ("src/f", "new/", None),
        ("src", "file", None),
        ("absent", "new", None),
    ],
)
def test_both_directions_follow_the_rules_of_docker_cp(cli, box, source, destination, made):
    layout = "mkdir src dir; echo old > file; ln -s dir link; echo %s > src/f; chmod 751 src/f"
    sh(layout % "outer")
    cli("exec", box, "sh", "-c", layout % "inner")
    inward = cli("cp", source, f"{box}:{destination}", check=False)
    outward = cli("cp", f"{box}:{source}", destination, check=False)
    assert inward.returncode == outward.returncode == (0 if made else 125)
    if made:
        show = f"cat {made}; stat -c %a {made}"
        assert cli("exec", box, "sh", "-c", show).stdout == "outer\n751\n"
        assert sh(show) == b"inner\n751\n"
    else:
        assert sh("ls -A; cat file") == b"dir\nfile\nlink\nsrc\nold\n"


def test_a_dash_stands_for_a_tar(cli, box):
    cli("cp", "-", f"{box}:in", input=sh("echo hi > f; tar -c f"), text=False)
    with tarfile.open(fileobj=io.BytesIO(cli("cp", f"{box}:in", "-", text=False).stdout)) as tar:
        assert tar.extractfile("./f").read() == b"hi\n"


def test_a_file_larger_than_the_sandboxs_memory_goes_both_ways(cli, small):
    box = cli("run", "-d", "-m", "32m", small).stdout.strip()
    sh("mkdir tree; head -c 100M /dev/urandom > tree/big")
    cli("cp", "tree/big", f"{box}:/big")
    cli("cp", "tree", f"{box}:/tree")
    for path in ("/big", "/tree/big"):
        cli("cp", f"{box}:{path}", "back")
        sh("cmp back tree/big; rm back")


def test_a_full_disk_is_an_error_that_names_the_file(cli, small):
    box = cli("run", "-d", "--disk", "8m", small).stdout.strip()
    sh("mkdir tree; head -c 32M /dev/zero > tree/big")
    for source in ("tree", "tree/big"):
        done = cli("cp", source, f"{box}:/tmp", check=False)
        assert (done.returncode, "big': No space" in done.stderr) == (125, True), done.stderr
    assert cli("exec", box, "ls", "-A", "/tmp").stdout == ""


def test_a_link_from_an_earlier_download_is_not_followed(cli, box, tmp_path):
    sh("mkdir out outside")
    cli("exec", box, "sh", "-c", f"mkdir one two two/x; ln -s {tmp_path}/outside one/x; : >two/x/f")
    cli("cp", f"{box}:one/.", "out")
    for source in ("two/.", "two/x"):
        assert cli("cp", f"{box}:{source}", "out", check=False).returncode == 125
    assert sh("ls -A outside") == b""


def test_a_download_replaces_no_special_file(cli, box):
    os.mkfifo("fifo")
    assert cli("cp", f"{box}:/etc/hostname", "fifo", check=False).returncode == 125
    assert stat.S_ISFIFO(os.stat("fifo").st_mode)


def archive(*entries):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, kind, link in entries:
            info = tarfile.TarInfo(name)
            info.type, info.linkname, info.mode = kind, link, 0o6755
            info.size = 2000 if kind == tarfile.REGTYPE else 0
            tar.addfile(info, io.BytesIO(b"x" * info.size))
    return buffer.getvalue()


def file(name):
    return name, tarfile.REGTYPE, ""


ROOT = (".", tarfile.DIRTYPE, "")
LINK = ("link", tarfile.SYMTYPE, "../outside")


def download(mock, reply):
    mock.replies.append(reply)
    env = {"DSEC_URL": mock.url, "DSEC_TOKEN": "token"}
    command = [BINARY, "cp", "abc:/x", "target"]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    "entry",
    [
        file("../outside/kept"),
        file("{cwd}/outside/kept"),
        file("link/kept"),
        ("link", tarfile.DIRTYPE, ""),
        ("hard", tarfile.LNKTYPE, "../outside/kept"),
        ("hard", tarfile.LNKTYPE, "link/kept"),
        ("device", tarfile.CHRTYPE, ""),
    ],
)
def test_a_download_never_writes_outside_its_target(mock, tmp_path, entry):
    sh("mkdir outside; echo kept > outside/kept")
    before = describe("outside")
    name = entry[0].format(cwd=tmp_path)
    done = download(mock, chunked_reply(archive(ROOT, LINK, (name, *entry[1:]))))
    assert (done.returncode, name in done.stderr) == (125, True)
    assert (describe("outside"), os.listdir()) == (before, ["outside"])


def test_a_download_makes_no_setuid_file_and_replaces_a_link_itself(mock):
    sh("echo kept > outside")
    assert download(mock, chunked_reply(archive(ROOT, LINK, file("link")))).returncode == 0
    assert sh("cat outside; stat -c %A target target/link") == b"kept\ndrwxr-xr-x\n-rwxr-xr-x\n"


@pytest.mark.parametrize("entries", [[file(".")], [ROOT, file("a")]])
@pytest.mark.parametrize("size", [0, 512, 1500, 3072, 10240])
def test_a_download_that_is_cut_off_is_an_error_and_leaves_nothing(mock, entries, size):
    done = download(mock, HangUp(chunked_reply(archive(*entries)[:size], finished=False)))
    assert (done.returncode, "cut off" in done.stderr) == (125, True), done.stderr
    assert os.listdir() == []

"""Lists, batches, builds, exports, packs and forks from the command line."""

import json
import os
import re
import signal
import tarfile

import pytest

from support.mock_server import (
    IMAGE,
    SILENCE,
    HangUp,
    batch_reply,
    chunked_reply,
    json_reply,
    lines_reply,
)
from support.registry import Registry, Shelf, puller
from support.waiting import PATIENCE, wait_until

LIST = '# tasks\n\npython:3.12  # note\n\tr.test:5000/a/b\tb\n"/my files/é.tar" c\noci:/d d'
LISTED = [
    ("docker://python:3.12", ""),
    ("docker://r.test:5000/a/b", "b"),
    ("/my files/é.tar", "c"),
    ("oci:/d", "d"),
]


def interrupt(mock, *arguments, after_requests):
    """Presses Ctrl-C once the server has had that many, and gives standard error."""
    with mock.start_cli(*arguments) as process:
        wait_until(lambda: len(mock.requests) >= after_requests, "the call to arrive")
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 130
    return errors.decode()


@pytest.mark.parametrize(
    "saved",
    [
        LIST.encode(),
        LIST.replace("\n", "\r\n").encode("utf-8-sig"),
        LIST.replace("\n", "\r").encode(),
        LIST.replace("\n", " \xa0\n").encode(),
        LIST.replace("\n", "\r\n").encode("utf-16"),
        ("\ufeff" + LIST).encode("utf-16-be"),
    ],
    ids=["plain", "notepad", "mac", "pasted", "powershell", "big-endian"],
)
def test_a_list_reads_the_same_however_it_was_saved(mock, saved):
    mock.replies.append(batch_reply())
    assert mock.cli("image", "import", "--from-file", "-", "-d", input=saved) == (0, "b1\n", "")
    images = json.loads(mock.requests[0].body)["images"]
    assert [(image["source"], image["name"]) for image in images] == LISTED


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a b c", "REF or SOURCE NAME"),
        ("/a.tar", "NAME"),
        ("a.tar.gz a", "./a.tar.gz"),
        ("etc a", "./etc"),
        ("https://r.test/a", "docker://"),
        ("https://u:pw@r.test/a", "docker login"),
        ("python:3.12,python", "3.12,python"),
    ],
)
def test_a_bad_line_is_named_and_nothing_starts(mock, line, cause):
    saved = f"# list\n{line}\ngood\n{line}\n".encode()
    code, _, errors = mock.cli("image", "import", "--from-file", "-", input=saved, cwd="/")
    assert (code, re.findall(r"line (\d+)", errors), mock.requests) == (125, ["2", "4"], [])
    assert cause in errors


def test_a_list_reports_each_image_and_fails_if_one_does(cli, tmp_path):
    (tmp_path / "files").mkdir()
    (tmp_path / "files/a").write_text("listed")
    (tmp_path / "list").write_text("./files cli-listed\n\n./absent cli-absent\n")

    def run(*options):
        done = cli("image", "import", "--from-file", "list", *options, cwd=tmp_path, check=False)
        assert done.returncode == 125
        assert re.fullmatch(r"dsec: line 3: .*absent.*\n", done.stderr)
        return done.stdout

    assert re.search(r"1 to import, 0 skipped, 1 failed; .* to store\n\Z", run("--dry-run"))
    assert re.search(r"\[./2\]  imported  cli-listed:latest  sha256:", run())
    batch = json.loads(run("--json"))
    assert [report["status"] for report in batch["reports"]] == ["skipped", "failed"]
    assert re.search(rf"{batch['id']} +done +2/2 +1 ", cli("image", "imports").stdout)
    assert json.loads(cli("image", "imports", batch["id"], "--json", check=False).stdout) == batch
    assert cli("image", "imports", batch["id"], "--cancel").stdout == batch["id"] + "\n"
    cli("image", "rm", "cli-listed")


def test_following_a_batch_lasts_through_lost_connections(mock):
    mock.replies += [batch_reply(2, finished=1), HangUp(), batch_reply(0, 1, finished=3)]
    code, output, _ = mock.cli("image", "imports", "b1")
    assert (code, re.findall(r"n\d", output)) == (0, ["n2", "n0", "n1"])
    assert output.splitlines()[-1].startswith("3 imported, 0 skipped, 0 failed")


def test_a_batch_that_waits_says_why_once(mock):
    waiting = batch_reply(waiting=3, waiting_for="a limit")
    mock.replies += [waiting, waiting, batch_reply(0, 1, 2, finished=3)]
    code, _, errors = mock.cli("image", "imports", "b1")
    assert (code, errors) == (0, "dsec: 3 images waiting: a limit\n")


def test_ctrl_c_leaves_a_batch_running_and_says_how_to_go_on(mock):
    mock.replies += [batch_reply(), SILENCE]
    errors = interrupt(mock, "image", "import", "/a.tar", "a", "--dry-run", after_requests=2)
    assert "`dsec image imports b1`" in errors
    assert "`dsec image imports b1 --cancel`" in errors
    assert [request.method for request in mock.requests] == ["POST", "GET"]


def test_ctrl_c_cancels_a_fork(mock):
    mock.replies += [SILENCE, json_reply({})]
    interrupt(mock, "fork", "abc", "-n", "4", after_requests=1)
    fork, undo = mock.requests
    assert undo.target == f"/v1/creates/{json.loads(fork.body)['request_id']}"


def test_an_export_that_is_cut_off_or_interrupted_leaves_the_old_file(mock, tmp_path):
    target = tmp_path / "image.tar"
    target.write_bytes(b"old")
    half = chunked_reply(b"new", finished=False)
    mock.replies += [half, HangUp(half), HangUp(half)]
    interrupt(mock, "image", "export", "a", target, after_requests=1)
    for file in (target, "-"):
        assert mock.cli("image", "export", "a", file)[0] == 125
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_export_refuses_a_terminal(mock):
    master, slave = os.openpty()
    with open(master), open(slave):
        for file in ("-", "/dev/stdout"):
            code, _, errors = mock.cli("image", "export", "a", file, stdout=slave)
            assert (code, "terminal" in errors) == (125, True)


def test_a_builds_output_cannot_drive_the_terminal_or_pose_as_a_step(mock):
    step = {"step": 1, "step_count": 2}
    pieces = [{"instruction": "RUN \x1b[2J\nmore"}, {}, {"output": "a\tb\x1b]0;"}]
    pieces += [
        {"output": "\r[2/2] FAKE\r\n\nlast"},
        {"step": 2, "instruction": "X", "cached": True},
    ]
    mock.replies.append(lines_reply(*({"progress": step | p} for p in pieces), {"image": IMAGE}))
    code, output, errors = mock.cli("image", "build", "-", "made")
    assert (code, output.split()) == (0, [IMAGE["name"], IMAGE["digest"]])
    assert errors.split("\n") == [
        r"[1/2] RUN \x1b[2J",
        "    a\tb\\x1b]0;",
        "    [2/2] FAKE",
        "",
        "    last",
        "[2/2] X  (cached)",
        "",
    ]


def test_a_failed_step_gives_its_output_once_and_its_line(cli, small, tmp_path):
    (tmp_path / "Dockerfile").write_text(f"FROM {small}\nRUN expr 6 '*' 7; exit 3\n")
    done = cli("image", "build", tmp_path, "never", check=False)
    assert (done.returncode, done.stdout) == (125, "")
    assert re.search(r"\n    42\ndsec: Dockerfile line 2: .* code 3\n\Z", done.stderr)


@pytest.mark.foreign_libc
def test_run_imports_a_registrys_image_to_learn_its_command(tmp_path):
    shelf = Shelf(tmp_path / "shelf")
    shelf.add_image("greeter:1", [bytes(1024)], Cmd=["echo", "pulled"])
    with Registry(shelf) as registry, puller(tmp_path) as server:
        done = server.cli("run", f"{registry.host}/greeter:1", "--workspace", server.image("small"))
        assert (done.stdout, server.cli("ps", "-q").stdout) == ("pulled\n", "")


def test_inspect_shows_sharing_and_merging(mock):
    facts = {"merged_into": "sha256:abc", "shared_count": 5, "shared_with": ["a:1", "b:2"]}
    mock.replies.append(json_reply(IMAGE | {"layers": [IMAGE["layers"][0] | facts]}))
    _, output, _ = mock.cli("image", "inspect", "made")
    assert output.endswith("merged into abc; shared with a:1, b:2 and 3 more\n")


def test_build_fork_pack_tag_export_and_gc(cli, server, small, tmp_path):
    (tmp_path / "note").write_text("copied\n")
    recipe = f"FROM {small}\nARG WORD\nCOPY . /context\nRUN echo $WORD | tee /word\n"
    options = "-f", "-", "-t", "cli-second", "--build-arg", "WORD"
    env = server.env | {"WORD": "inherited"}
    built = cli("image", "build", tmp_path, "cli-built", *options, input=recipe, env=env)
    assert built.stdout.split()[::2] == ["cli-built:latest", "cli-second:latest"]
    assert "\n    inherited\n" in built.stderr

    first = cli("run", "-d", "cli-second").stdout.strip()
    cli("exec", first, "touch", "/kept", "/dropped")
    copies = cli("fork", first[:12], "--count", "2").stdout.split()
    assert sorted(cli("ps", "-q").stdout.split()) == sorted([first, *copies])
    packed = json.loads(
        cli("pack", copies[1], "cli-packed", "--exclude", "/drop*", "--json").stdout
    )
    assert cli("image", "tag", packed["digest"], "cli-built").stdout.split()[1] == packed["digest"]
    listing = cli("run", "cli-built", "sh", "-c", "ls -A /context; ls /kept /dropped; true").stdout
    assert listing.split() == ["note", "/kept"]

    cli("image", "export", "cli-built", "out.tar", cwd=tmp_path)
    with tarfile.open(tmp_path / "out.tar") as archive:
        assert "index.json" in archive.getnames()
    cli("image", "rm", "cli-built", "cli-second", "cli-packed")
    assert cli("image", "gc", "--dry-run", "--build-cache").stdout.startswith("Would remove")

"""`dsec ps`, `stop`, `image` and `bench`, and mistakes on the command line."""

import hashlib
import io
import json
import os
import re
import signal
import socket
import subprocess
import tarfile

import pytest

from support.server import BINARY


def detached(cli, image, *options):
    return cli("run", "-d", image, *options).stdout.strip()


def test_version_and_help(cli):
    assert re.fullmatch(r"dsec \d+\.\d+\.\d+\n", cli("--version").stdout)
    assert "--toolkit" in cli("run", "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("frobnicate", "frobnicate"),
        ("run", "IMAGE"),
        ("run absent true", "absent"),
        ("run x --frob true", "--frob"),
        ("run x -m lots true", "--memory"),
        ("run x -m 1 true", "memory_limit_mb"),
        ("run x --cpus many true", "--cpus"),
        ("run x -l novalue true", "NAME=VALUE"),
        ("run -dit x", "-d"),
        ("exec ffff", "command"),
        ("exec zzzz true", "zzzz"),
        ("ps --state asleep", "running"),
        ("stop", "ids"),
        ("stop --job=j ffff", "ids"),
        ("cp a b", "SANDBOX:PATH"),
        ("image import /absent.tar x", "absent.tar"),
        ("image inspect absent", "absent"),
        ("image rm absent", "absent"),
        ("image import", "SOURCE"),
        ("image import /a.tar", "NAME"),
        ("image import python:3.12", "docker://python:3.12"),
        ("image import /a.tar x --from-file list", "either"),
        ("image import --from-file /absent.txt", "absent.txt"),
        ("image import --from-file -", "no image"),
        ("image import --from-file - --path /opt", "--path"),
        ("image imports --cancel", "ID"),
        ("image imports absent", "absent"),
        ("image tag absent x", "absent"),
        ("image export absent -", "absent"),
        ("image export x /absent/x.tar", "/absent/x.tar"),
        ("image build .", "NAME"),
        ("image build /absent x", "/absent"),
        ("image build /proc x", "Dockerfile"),
        ("image build - x -f -", "standard input"),
        ("pack zzzz x", "zzzz"),
        ("fork zzzz", "zzzz"),
        ("bench x -n 0", "--count"),
    ],
)
def test_a_mistake_gives_125_and_one_line_with_the_cause(cli, arguments, cause):
    done = cli(*arguments.split(), check=False)
    assert (done.returncode, done.stdout) == (125, "")
    assert re.fullmatch(r"dsec: .*\n", done.stderr)
    assert cause in done.stderr


def test_a_server_that_is_down_or_refuses_gives_125(cli, server):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        down = cli("ps", env=server.env | {"DSEC_URL": url}, check=False)
    assert (down.returncode, url.removeprefix("http://") in down.stderr) == (125, True)
    refused = cli("ps", env=server.env | {"DSEC_TOKEN": "wrong"}, check=False)
    assert "check DSEC_URL" in down.stderr
    assert (refused.returncode, "check DSEC_TOKEN" in refused.stderr) == (125, True)


def test_a_local_server_is_found_by_its_state_directory(cli, server):
    assert cli("ps", "--json", env={"DSEC_STATE_DIR": server.state_dir}).stdout == "[]\n"


def test_ps_and_stop_filter_alike(cli, small):
    first = detached(cli, small, "--job", "a", "-l", "k=1")
    second = detached(cli, small, "--job", "a", "-l", "k=2")
    third = detached(cli, small, "--job", "b", "-l", "k=1")
    assert cli("ps", "-q", "--job", "a").stdout.split() == [first, second]
    assert cli("ps", "-q", "-l", "k=1").stdout.split() == [first, third]
    assert cli("stop", "--job", "", check=False).stdout == ""
    assert cli("stop", "--job", "a", "-l", "k=1").stdout.split() == [first]
    assert [sandbox["id"] for sandbox in json.loads(cli("ps", "--json").stdout)] == [second, third]


def test_stop_goes_on_past_an_unknown_id_and_can_keep_the_disk(cli, small):
    first, second = detached(cli, small), detached(cli, small)
    done = cli("stop", "--keep-for", "600", first, "zzzz", second, check=False)
    assert (done.returncode, done.stdout.split()) == (125, [first, second])
    assert cli("ps", "-q", "--state", "stopped").stdout.split() == [first, second]


def test_an_id_may_be_cut_short_while_it_is_unique(cli, small):
    by_first_digit = {}
    while (box := detached(cli, small))[0] not in by_first_digit:
        by_first_digit[box[0]] = box
    shared = os.path.commonprefix([box, by_first_digit[box[0]]])  # noqa: RUF071
    for unclear in (shared, ""):
        assert cli("stop", unclear, check=False).returncode == 125
    assert box in cli("stop", shared, check=False).stderr
    assert cli("stop", box[: len(shared) + 1]).stdout.split() == [box]
    assert len(cli("ps", "-q").stdout.split()) == len(by_first_digit)


@pytest.mark.parametrize(
    ("size", "mebibytes", "duration", "seconds"),
    [
        ("300", 300, "90.5", 90.5),
        ("1G", 1024, "1e3", 1000),
        ("1.5GB", 1536, "1h30m", 5400),
        ("2Gi", 2048, "2 days", 172800),
        ("100 MB", 100, "5m 250ms", 300.25),
        ("65537KiB", 65, "1W", 604800),
    ],
)
def test_sizes_and_durations_take_their_usual_spellings(
    cli, small, size, mebibytes, duration, seconds
):
    detached(cli, small, "-m", size, "--max-lifetime", duration)
    (spec,) = (sandbox["spec"] for sandbox in json.loads(cli("ps", "--json").stdout))
    assert (spec["memory_limit_mb"], spec["max_lifetime"]) == (mebibytes, seconds)


def test_a_table_escapes_control_characters(cli, small):
    detached(cli, small, "--job", "a\nb", "-l", "k=\x1b[2J\x9bé")
    header, row = cli("ps").stdout.splitlines()
    assert row.endswith(r"a\x0ab  k=\x1b[2J\xc2\x9bé")
    assert row.index("running") == header.index("STATE")


def test_an_image_is_imported_from_a_relative_path_used_and_removed(cli, small, tmp_path):
    (tmp_path / "files").mkdir()
    (tmp_path / "files/greeting").write_text("hello\n")
    imported = cli("image", "import", "files", "cli-files", cwd=tmp_path)
    image = json.loads(cli("image", "inspect", "--json", "cli-files").stdout)
    assert imported.stdout.split() == ["cli-files:latest", image["digest"]]
    assert "\r" not in imported.stderr
    assert image in json.loads(cli("image", "ls", "--json").stdout)
    assert "cli-files:latest" in cli("image", "ls").stdout
    assert image["layers"][0]["digest"] in cli("image", "inspect", "cli-files").stdout
    start_of_digest = image["digest"].removeprefix("sha256:")[:12]
    assert image["digest"] in cli("image", "inspect", start_of_digest).stdout
    for option in ("--workspace", "--toolkit"):
        assert cli("run", small, option, "cli-files", "cat", "/greeting").stdout == "hello\n"
    cli("image", "rm", "cli-files")
    assert "cli-files:latest" not in cli("image", "ls", "-q").stdout.split()


def test_run_with_no_command_runs_the_images_own(cli, small, tmp_path):
    empty_layer = bytes(1024)
    config = {
        "config": {"Entrypoint": ["echo", "from"], "Cmd": ["the image"]},
        "rootfs": {"diff_ids": ["sha256:" + hashlib.sha256(empty_layer).hexdigest()]},
    }
    members = {
        "manifest.json": json.dumps([{"Config": "config.json", "Layers": ["layer.tar"]}]).encode(),
        "config.json": json.dumps(config).encode(),
        "layer.tar": empty_layer,
    }
    with tarfile.open(tmp_path / "image.tar", "w") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    cli("image", "import", "docker-archive:image.tar", "cli-command", cwd=tmp_path)
    assert cli("run", "cli-command", "--workspace", small).stdout == "from the image\n"
    cli("image", "rm", "cli-command")


def test_bench_measures_and_leaves_nothing(cli, small):
    rows = json.loads(cli("bench", small, "-n", "3", "--json").stdout)
    assert [row["operation"] for row in rows] == ["create", "first_exec", "exec", "stop"]
    assert all(row["count"] == 3 and 0 < row["median_ms"] <= row["p99_ms"] for row in rows)
    assert cli("ps", "-q").stdout == ""


def test_an_empty_number_is_zero(cli, sync_client, small):
    box = detached(cli, small, "--idle-timeout", "")
    assert sync_client.attach(box).info().spec["ttl_running_stop"] is None


def test_a_command_waits_for_a_server_that_is_starting(make_server, tmp_path):
    server = make_server()
    server.kill(signal.SIGTERM)
    # Its settings come through a pipe, so it goes no further than its announcement until they do.
    settings = server.folder / "slow.toml"
    os.mkfifo(settings)
    env = {"DSEC_STATE_DIR": str(server.state_dir)}
    assert "no server is running" in server.cli("ps", env=env, check=False).stderr

    command = [BINARY, "serve", "--listen", server.listen, "--config", settings]
    with subprocess.Popen(command, env=env) as starting:
        try:
            with settings.open("w") as pipe:
                client = subprocess.Popen([BINARY, "image", "import", tmp_path, "new"], env=env)
                with pytest.raises(subprocess.TimeoutExpired):
                    client.wait(0.6)
                pipe.write((server.folder / "dsec.toml").read_text())
            assert client.wait() == 0
        finally:
            starting.terminate()

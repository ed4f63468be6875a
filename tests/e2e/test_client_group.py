"""Who may run a server, and who may find one, without root."""

import grp
import os
import shutil
import signal
import stat
import sys

import pytest

from support.clean_hosts import output_of
from support.server import BINARY, REPOSITORY
from support.waiting import wait_until

GROUP = grp.getgrnam("users")
NOBODY = {"user": 65534, "group": 65534}
MEMBER, OTHER = NOBODY | {"extra_groups": [GROUP.gr_gid]}, NOBODY | {"extra_groups": []}
JOIN = "join the group users with `sudo usermod -aG users $USER`"
SDK = "import libdsec.sync; print(libdsec.sync.DSecClient().access.identity().project)"


def dsec_as(who, *arguments, **options):
    """By its descriptor, since the checkout may be closed to others."""
    with BINARY.open("rb") as program:
        number = program.fileno()
        return output_of(
            [f"/proc/self/fd/{number}", *arguments], pass_fds=[number], **who, **options
        )


def opened_by(who, folder):
    """By name, since a member cannot list it."""
    script = 'for name; do if [ -r "$name" ] || [ -w "$name" ]; then echo "$name"; fi; done'
    paths = [folder, *folder.iterdir()]
    # Calling a socket takes the right to write.
    paths = [path for path in paths if not path.is_socket() or path.stat().st_mode & 0o022]
    found = output_of(["sh", "-c", script, "sh", *paths], cwd="/", **who)
    return {os.path.basename(path) for path in found.split()}


@pytest.mark.parametrize("listen", ["127.0.0.1:0", "unix"])
def test_members_get_the_token_and_nothing_else(make_server, listen, tmp_path):
    door = {"socket": str(tmp_path / "docker.sock")}
    server = make_server(listen=listen, client_group="users", docker=door)
    server.folder.chmod(0o755)
    shutil.copytree(REPOSITORY / "sdk/python/src", server.folder / "sdk")
    env = {"DSEC_STATE_DIR": str(server.state_dir), "PYTHONPATH": str(server.folder / "sdk")}
    there = {"env": env, "cwd": "/"}
    python = [os.path.realpath(sys.executable), "-c", SDK]
    image = server.image("small")

    assert dsec_as(MEMBER, "run", image, "--", "echo", "42", **there) == "42\n"
    assert output_of(python, **MEMBER, **there) == "default\n"
    (server.state_dir / "later").write_text("by any part of the server")
    wait_until(
        lambda: opened_by(MEMBER, server.state_dir) == {"admin.token", "server.url"},
        "all else to be closed",
    )
    assert opened_by(OTHER, server.state_dir) == set()
    assert JOIN in dsec_as(OTHER, "ps", status=125, **there)
    refusal = output_of(python, status=1, **OTHER, **there).splitlines()[-1]
    assert "PermissionDenied" in refusal and JOIN in refusal

    del server.config["client_group"]
    server.restart(signal.SIGTERM)
    assert stat.S_IMODE((server.state_dir / "admin.token").stat().st_mode) == 0o600
    assert "give the server a client_group" in dsec_as(MEMBER, "ps", status=125, **there)


def test_a_server_says_what_it_lacks(tmp_path):
    serve = ["serve", "--state-dir", tmp_path / "state", "--listen", "127.0.0.1:0"]
    assert "must run as root, since it makes mounts" in dsec_as(OTHER, *serve, status=125, cwd="/")
    without = ["setpriv", "--bounding-set=-sys_admin", BINARY, *serve]
    assert "lacks CAP_SYS_ADMIN" in output_of(without, status=125)
    rootless = ["unshare", "--map-root-user", BINARY, *serve]
    assert "root in a user namespace only" in output_of(rootless, status=125)
    assert not (tmp_path / "state").exists()

    (tmp_path / "dsec.toml").write_text('client_group = "no-such"\nnetwork = {detect = false}')
    command = [BINARY, *serve, "--config", tmp_path / "dsec.toml"]
    assert "client_group: there is no group 'no-such'" in output_of(command, status=125)

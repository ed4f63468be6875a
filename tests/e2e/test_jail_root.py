"""Root in a sandbox can do what root in a Docker container can."""

import io
import zipfile

import pytest


@pytest.fixture
async def box(client, tools):
    return await client.run_container(tools)


async def output(box, script):
    result = await box.exec(["bash", "-ec", script], timeout=300)
    assert result.ok, result.stdout + result.stderr
    return result.stdout


def wheel():
    files = {
        "greeter.py": "GREETING = 'hello from a wheel'\n",
        "greeter-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeter\nVersion: 1\n",
        "greeter-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "greeter-1.dist-info/RECORD": "",
    }
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


async def test_apt_installs_offline(box):
    installed = await output(box, "apt-get install -y /opt/offline/hello*.deb >&2; hello")
    assert installed == "Hello, world!\n"


async def test_pip_installs_offline(box):
    await box.write_file("/tmp/greeter-1-py3-none-any.whl", wheel())
    await output(box, "pip install --no-index --break-system-packages /tmp/greeter-*.whl")
    assert "a wheel" in await output(box, "python3 -c 'import greeter; print(greeter.GREETING)'")


async def test_users_can_be_made_and_become_root_again(box):
    script = """
        useradd -m -K UID_MAX=200000 -u 197609 ada
        echo 'ada ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ada
        su ada -c 'id -u; sudo id -u; cat /etc/shadow 2>/dev/null || echo denied'
    """
    result = await box.exec(["bash", "-ec", script])
    assert (result.stdout, result.stderr) == ("197609\n0\ndenied\n", "")


@pytest.mark.core
async def test_chown_takes_large_ids_and_image_directories_can_be_renamed(sandbox):
    script = "touch /f; chown 2000000000:197121 /f; stat -c %u:%g /f; mv /home /moved; ls -d /moved"
    assert (await sandbox.run_shell(script)).stdout == "2000000000:197121\n/moved\n"


async def test_tmux_runs_a_program_on_a_terminal(box):
    script = """
        tmux new-session -d 'tty >/tmp/tty; tmux wait-for -S done; sleep 300'
        tmux wait-for done; cat /tmp/tty
    """
    assert await output(box, script) == "/dev/pts/0\n"


async def test_gdb_and_strace_follow_their_children(box):
    debugged = await output(box, "gdb -q -batch -ex starti -ex continue /bin/true 2>&1")
    assert "exited normally" in debugged
    assert "Error disabling address space randomization" not in debugged
    assert "exit_group(0)" in await output(box, "strace true 2>&1")


async def test_any_user_can_ping_and_bind_a_low_port(box):
    bind = "import socket; socket.create_server(('localhost', 80))"
    await box.exec(["python3", "-c", bind], user="nobody", check=True)
    await box.exec(["ping", "-c1", "sandbox"], user="nobody", check=True)


@pytest.mark.core
async def test_the_usual_files_and_devices_are_there(sandbox):
    script = """
        hostname; cat /etc/hostname; grep -c localhost /etc/hosts
        echo '127.0.0.9 extra' >>/etc/hosts && tail -n1 /etc/hosts
        echo shared >/dev/shm/file && cat /dev/shm/file
        head -c4 /dev/urandom | wc -c; echo out >/dev/stdout
        ls /dev | xargs
    """
    assert (await sandbox.run_shell(script)).stdout.splitlines() == [
        *("sandbox", "sandbox", "2", "127.0.0.9 extra", "shared", "4", "out"),
        "fd full mqueue null ptmx pts random shm stderr stdin stdout tty urandom zero",
    ]


async def test_tmp_and_the_workdir_are_one_file_system(client, debian):
    box = await client.run_container(debian, workdir="/app")
    script = "import os; os.mkdir('/tmp/d'); os.rename('/tmp/d', 'd'); print(os.listdir('/app'))"
    assert (await box.exec(["python3", "-c", script], check=True)).stdout == "['d']\n"
    assert len(set((await output(box, "stat -c %d / /tmp /app /usr/bin/env")).split())) == 1


@pytest.mark.core
async def test_a_terminal_belongs_to_its_user_and_the_tty_group(sandbox):
    terminal = await sandbox.terminal(["sh", "-c", "stat -c %u:%g $(tty)"], user="1234")
    assert (await terminal.wait()).stdout == "1234:5\r\n"

"""GPUs, with stand-ins: devices that read as zeros, and a copied library."""

import asyncio
import itertools
import os
import shutil
import stat
from pathlib import Path

import pytest
import yaml

import libdsec
from libdsec import Gpus

LOOK = "cd /dev && echo gpu* caps/*"


def library_and_links(folder):
    folder.mkdir(parents=True)
    (library, *_) = Path("/usr/lib").glob("*/libz.so.1")
    shutil.copy(library, folder / "libstandin.so.550.1")
    (folder / "libstandin.so.1").symlink_to("libstandin.so.550.1")
    return folder / "libstandin.so.550.1"


def program_in(folder, name):
    folder.mkdir(parents=True)
    return Path(shutil.copy("/bin/true", folder / name))


@pytest.fixture
def gpu_server(make_server, tmp_path):
    """GPU 0 is whole, and GPU 1 has two MIG instances."""

    def device(name, *paths):
        nodes = [{"path": f"/dev/{path}", "hostPath": "/dev/zero"} for path in paths]
        return {"name": name, "containerEdits": {"deviceNodes": nodes}}

    files = [library_and_links(tmp_path / "lib"), program_in(tmp_path / "bin", "standin-smi")]
    (tmp_path / "secret.conf").write_text("of the host")
    spec = {
        "cdiVersion": "0.5.0",
        "kind": "example.test/gpu",
        "devices": [
            device("0", "gpu0"),
            device("1", "gpu1"),
            device("1:0", "gpu1", "caps/a"),
            device("1:1", "gpu1", "caps/b"),
            device("GPU-first", "gpu0"),
            device("all", "gpu0", "gpu1"),
        ],
        "containerEdits": {
            "env": ["STANDIN=a=b"],
            "deviceNodes": [{"path": "/dev/ctl", "type": "c", "major": 1, "minor": 5}],
            "mounts": [
                {"hostPath": str(path), "containerPath": str(path)}
                for path in (*files, tmp_path / "secret.conf")
            ],
        },
    }
    (tmp_path / "cdi").mkdir()
    (tmp_path / "cdi/standin.yaml").write_text(yaml.safe_dump(spec))
    server = make_server(gpu={"cdi_dirs": [str(tmp_path / "cdi")]})
    server.image("debian")
    return server


async def test_a_call_and_a_container_get_their_devices_and_the_driver(gpu_server):
    script = """
        cd /dev && echo gpu* && head -c2 gpu0 | od -An && head -c1 ctl | wc -c && standin-smi &&
        python3 -c 'import ctypes; ctypes.CDLL("libstandin.so.1")' && echo $STANDIN &&
        ! touch driver/lib/libstandin.so.1 && find driver ! -type d | sort"""
    wanted = ["gpu0", "000000", "1", "a=b", "driver/bin/standin-smi"]
    wanted += ["driver/lib/libstandin.so.1", "driver/lib/libstandin.so.550.1"]
    async with gpu_server.client() as client:
        run = (await client.run_fncall(command=script, gpus="GPU-first")).run
        assert run.stdout.split() == wanted, run.stderr
        warm = "import ctypes, os; ctypes.CDLL('libstandin.so.1'); os.stat('/dev/gpu0')"
        assert (await client.run_fncall(language="python_gpu", code=warm)).ok
        assert not (await client.run_fncall(code=warm)).ok
        assert (await client.run_fncall(command=LOOK)).run.stdout == "gpu* caps/*\n"

        sandbox = await client.run_container("debian", gpus=["0"], protected_paths=["/opt/a/b"])
        await sandbox.set_baseline()
        assert (
            await sandbox.exec(["sh", "-c", script], env={"PYTHONDONTWRITEBYTECODE": "1"})
        ).stdout.split() == wanted
        assert (await sandbox.exec(["head", "-c1", "/dev/gpu0"], user="nobody")).ok
        assert (await sandbox.info()).gpus == ["0"]
        from_cli = gpu_server.cli("run", "--gpu", "1:1", "debian", "--", "sh", "-c", LOOK)
        assert from_cli.stdout == "gpu1 caps/b\n"
        assert await sandbox.changes() == []
        assert (await sandbox.grade(LOOK)).result.stdout == "gpu0 caps/*\n"


async def test_exclusive_requests_queue_and_shared_ones_do_not(gpu_server):
    async with gpu_server.client(retry_seconds=60) as client:

        async def devices(gpus, timeout=None):
            return (
                await client.run_fncall(command=LOOK, gpus=gpus, queue_timeout=timeout)
            ).run.stdout

        async def is_held(gpus):
            with pytest.raises(libdsec.Overloaded, match="others had the GPUs"):
                await devices(gpus, timeout=0.2)
            return True

        owners = await client.run_many("debian", 3, gpus=1)
        assert [(await each.info()).gpus for each in owners] == [["0"], ["1:0"], ["1:1"]]
        gpu_server.restart()
        assert await is_held(1) and await is_held(Gpus(shared=True))
        with pytest.raises(libdsec.Overloaded):
            await owners[0].fork(1, timeout=0.2)
        with pytest.raises(libdsec.InvalidRequest, match="beside its parent's"):
            await owners[0].fork(3)

        waiting = asyncio.create_task(devices(1))
        await owners[2].stop(keep_for=60)
        assert await waiting == "gpu1 caps/b\n"
        assert await is_held("1")

        await owners[0].stop()
        sharer = await client.run_container("debian", gpus=Gpus(devices="0", shared=True))
        assert await devices(Gpus(devices="0", shared=True)) == "gpu0 caps/*\n"
        assert await is_held("0")
        await sharer.stop()
        assert await devices(2) == "gpu0 gpu1 caps/b\n"

        for gpus, message in ((4, "cannot give 1 x 4"), ("9", "there are 0, 1, 1:0, 1:1")):
            with pytest.raises(libdsec.InvalidRequest, match=message):
                await devices(gpus)

        spans = await asyncio.gather(
            *(client.run_fncall(command=f"sleep 0.1 # {n}", gpus="0") for n in range(4))
        )
        runs = sorted((each.run for each in spans), key=lambda run: run.started_at)
        assert all(a.started_at + 0.1 <= b.started_at for a, b in itertools.pairwise(runs))


async def test_with_no_spec_the_drivers_own_files_are_read(make_server, tmp_path):
    def write(path, text):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)

    driver = "proc/driver/nvidia"
    write(f"{driver}/gpus/0000:3b:00.0/information", "GPU UUID: \t GPU-a\nDevice Minor: \t 3\n")
    write(f"{driver}/capabilities/gpu3/mig/gi1/access", "DeviceFileMinor: 12\n")
    write(f"{driver}/capabilities/gpu3/mig/gi1/ci0/access", "DeviceFileMinor: 13\n")
    write("sys/module/nvidia/version", "550.1\n")
    library_and_links(tmp_path / "usr/lib64")
    program_in(tmp_path / "usr/bin", "nvidia-smi")
    (tmp_path / "dev/nvidia-caps").mkdir(parents=True)
    caps = ["nvidia-caps/nvidia-cap12", "nvidia-caps/nvidia-cap13"]
    for name in ("nvidia3", "nvidiactl", "nvidia-uvm", *caps):
        os.mknod(tmp_path / "dev" / name, stat.S_IFCHR, os.makedev(1, 5))

    server = make_server(gpu={"cdi_dirs": [], "driver_root": str(tmp_path)})
    async with server.client() as client:
        sandbox = await client.run_container(server.image("debian"), gpus=1)
        assert (await sandbox.info()).gpus == ["0:0"]
        listed = await sandbox.run_shell(
            "cd /dev && nvidia-smi && find nvidia* driver/lib ! -type d"
        )
    libraries = ["driver/lib/libstandin.so.1", "driver/lib/libstandin.so.550.1"]
    assert {*listed.stdout.split()} == {"nvidia3", "nvidiactl", "nvidia-uvm", *caps, *libraries}


async def test_a_node_with_no_gpu_or_a_broken_spec_says_so(make_server, tmp_path):
    for text, kind, message in (
        ("kind: example.test/other", libdsec.InvalidRequest, "the node has no GPU"),
        ("{", libdsec.PlatformFault, "cannot use its GPUs.*spec.yaml"),
    ):
        (tmp_path / "spec.yaml").write_text(text)
        server = make_server(gpu={"cdi_dirs": [str(tmp_path)], "driver_root": str(tmp_path)})
        async with server.client() as client:
            with pytest.raises(kind, match=message):
                await client.run_container(server.image("small"), gpus=1)

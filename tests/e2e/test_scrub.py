"""What an audit names and what it passes over, and the calls that scrub."""

import json
import subprocess

import pytest

from libdsec import InvalidRequest, NotFound
from support.image_archives import directory, file, oci_layout, tar_of
from support.leaky import ANSWER, SHELL, exported_files, shell

TOKEN = "ghp_" + "x" * 36
DIFF = b"--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n"
KEY = b"-----BEGIN OPENSSH PRIVATE KEY-----\n"
LEAKS = {
    "solution/run.sh": ("solution", b"x"),
    "app/reference_solution.py": ("solution", b"x"),
    "app/caf\udce9.patch": ("patch", DIFF),
    "app/tests/gold.patch": ("patch", DIFF),
    "root/.bash_history": ("history", b"x"),
    "root/.ssh/deploy": ("credential", KEY),
    "root/.git-credentials": ("credential", f"https://me:{TOKEN}@example.com".encode()),
    "home/me/.npmrc": ("credential", b"fund=false\n//example.com/:_authToken=hunter2\n"),
    "etc/pip.conf": ("credential", b"index-url = https://me:hunter2@example.com/simple\n"),
}
LOOK_ALIKES = {
    "usr/lib/python3/site-packages/scipy/solution.py": b"x",
    "app/node_modules/x/fix.patch": DIFF,
    "usr/share/doc/x/fix.diff": DIFF,
    "opt/env/conda-meta/history": b"x",
    "opt/env/pkgs/x/info/fix.patch": DIFF,
    "app/patches/left-pad.patch": DIFF,
    "app/tests/keys/id_rsa": KEY,
    "app/test_solution.py": b"x",
    "app/resolution.py": b"x",
    "app/.env": b"DATABASE=postgres://app:app@localhost/app\n",
    "app/.npmrc": b"//example.com/:_authToken=${TOKEN}\n",
    "root/.ssh/known_hosts": b"x",
    "root/.python_history": b"",
}


@pytest.fixture(autouse=True)
def no_names_are_left(server, debian):
    """The private names of a scrub are not listed, but hold their layers."""

    def names():
        return set((server.state_dir / "store/names").rglob("*"))

    before = {image["name"] for image in json.loads(server.cli("image", "ls", "--json").stdout)}
    files = {path for path in names() if path.is_file()}
    yield
    made = [name for name in server.cli("image", "ls", "-q").stdout.split() if name not in before]
    if made:
        server.cli("image", "rm", *made)
    assert files
    assert {path for path in names() if path.is_file()} == files


@pytest.mark.foreign_libc
def test_leaks_are_named_and_look_alikes_are_not(cli, sync_client, tmp_path):
    files = {**LOOK_ALIKES, **{path: contents for path, (_, contents) in LEAKS.items()}}
    layer = tar_of([file(path, contents, uid=7, mode=0o640) for path, contents in files.items()])
    settings = {"Env": ["A=b", f"GH={TOKEN}"], "WorkingDir": "/app", "User": "7", "Cmd": ["x"]}
    cli("image", "import", oci_layout(tmp_path / "oci", [layer], **settings), "task")

    found = {(leak.kind, leak.path) for leak in sync_client.images.audit("task")}
    expected = {(kind, f"/{path}") for path, (kind, _) in LEAKS.items()}
    assert found == expected | {("credential", "$GH")}
    for options in ([], ["--json"]):
        audit = cli("image", "audit", "task", *options, check=False)
        assert audit.returncode == 1
        assert "/root/.ssh/deploy" in audit.stdout
        assert TOKEN not in audit.stdout
        assert "hunter2" not in audit.stdout

    keep = ["--keep", "/app/*_solution.py"]
    scrubbed = json.loads(cli("image", "scrub", "task", "clean", "--json", *keep).stdout)
    assert len(scrubbed["removed"]) == len(found) - 1
    config = sync_client.images.inspect("clean").config
    assert (config.workdir, config.user, config.cmd) == ("/app", "7", ["x"])
    assert config.env == {"A": "b", "GH": ""}
    left = [each for each in exported_files(sync_client, "clean", tmp_path) if each[0]]
    assert sorted(each for each in left if ".wh." not in each[0]) == sorted(
        {
            **LOOK_ALIKES,
            "app/reference_solution.py": b"x",
            "home/me/.npmrc": b"fund=false\n",
            "etc/pip.conf": b"index-url = https://example.com/simple\n",
        }.items()
    )
    assert cli("image", "audit", "clean", *keep).stdout == "No leaks found\n"
    edited = sync_client.run_container("clean").stat("/etc/pip.conf")
    assert (edited.uid, edited.mode) == (7, 0o640)


@pytest.mark.foreign_libc
def test_an_import_of_a_workspace_has_the_future_in_no_layer(cli, sync_client, debian, tmp_path):
    script = "project repo; rewind; git diff v1 >own.patch"
    commit = "git add own.patch; git commit -qm own"
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path)}
    command = ["bash", "-c", f"{SHELL}{script}; {commit}"]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    for name, options, is_there in (("dirty", [], True), ("clean", ["--scrub"], False)):
        cli("image", "import", tmp_path / "repo", name, "--path", "/repo", *options)
        files = exported_files(sync_client, name, tmp_path)
        assert any(ANSWER.encode() in data for _, data in files) == is_there
    sandbox = sync_client.run_container(debian, workspace="clean", workdir="/repo")
    assert shell(sandbox, "git fsck; git status -s; git tag; ls") == "v1\ncalc.py\nlib\nown.patch\n"


def test_only_layers_with_buried_files_are_rewritten(sync_client, debian, tmp_path):
    images = sync_client.images
    maker = sync_client.run_container(debian)
    shell(maker, "mkdir -p /app/swap; echo 1 | tee /app/same /app/gone /app/swap/old /var/log/x")
    maker.pack_diff("step")
    maker = sync_client.run_container("step")
    shell(maker, "rm -r /app/swap /app/gone; echo 2 >/app/swap")
    maker.pack_diff("step")
    (tmp_path / "top.tar").write_bytes(tar_of([directory("app/swap"), file("app/swap/new", b"3")]))
    images.import_source(tmp_path / "top.tar", "top")
    maker = sync_client.run_container("step", toolkits=["top"])
    shell(maker, "chown 5 /app/same; echo 2 | tee -a /var/log/x /etc/passwd; rm /usr/bin/perl")
    dirty = maker.pack_diff("step")

    (leak,) = images.audit("step")
    assert (leak.path, leak.detail[:27]) == ("/app", "2 deleted and 1 overwritten")
    clean = images.scrub("step", "clean")
    shared = [old.digest == new.digest for old, new in zip(dirty.layers, clean.layers, strict=True)]
    assert shared == [True, False, False, True, True]
    listing = "cd /app; find . -printf '%p %U %s\\n' | grep -v '^. \\|swap ' | sort"
    assert shell(sync_client.run_container("clean"), listing) == "./same 5 2\n./swap/new 0 1\n"
    assert images.audit("clean") == []
    assert images.scrub("clean", "again").digest == clean.digest


@pytest.mark.core
def test_a_scrubbed_pack_leaves_the_sandbox_as_it_was(sync_client, debian):
    sandbox = sync_client.run_container(debian)
    shell(sandbox, "mkdir /app; echo x | tee /app/solution.sh /app/main.sh")
    sandbox.pack_diff("packed", scrub=True)
    assert shell(sandbox, "ls /app") == "main.sh\nsolution.sh\n"
    assert shell(sync_client.run_container("packed"), "ls /app") == "main.sh\n"
    assert shell(sync_client.run_container(debian, workspace="packed"), "ls /app") == "main.sh\n"


def test_a_pack_and_a_baseline_keep_what_they_are_told_to(sync_client, debian, cli):
    sandbox = sync_client.run_container(debian)
    shell(sandbox, "mkdir /app; echo x | tee /app/solution.sh /app/my_solution.py")
    sandbox.pack_diff("by-sdk", scrub=True, keep="/app/solution.sh")
    cli("pack", "--scrub", "--keep", "/app/*.sh", sandbox.id, "by-cli")
    sandbox.set_baseline(scrub=True, keep=["/app/solution.sh"])
    for each in (sandbox, *map(sync_client.run_container, ["by-sdk", "by-cli"])):
        assert shell(each, "ls /app") == "solution.sh\n"


@pytest.mark.foreign_libc
def test_an_import_that_cannot_be_scrubbed_leaves_the_name_as_it_was(sync_client, debian, tmp_path):
    git = [file("r/.git/HEAD", b"nonsense"), directory("r/.git/objects"), directory("r/.git/refs")]
    (tmp_path / "bad.tar").write_bytes(tar_of(git))
    before = sync_client.images.tag(debian, "task")
    with pytest.raises(InvalidRequest, match="cannot be cleaned"):
        sync_client.images.import_source(tmp_path / "bad.tar", "task", scrub=True)
    assert sync_client.images.inspect("task").digest == before.digest
    assert sync_client.list() == []


def test_bad_requests_are_refused(cli, sync_client, debian):
    with pytest.raises(NotFound, match="absent"):
        sync_client.images.audit("absent")
    with pytest.raises(InvalidRequest, match="keep has the bad glob"):
        sync_client.images.audit(debian, keep="solution.sh")
    with pytest.raises(InvalidRequest, match="not valid"):
        sync_client.images.scrub(debian, "no spaces")
    with pytest.raises(InvalidRequest, match="keep goes with scrub"):
        sync_client.images.import_source("/x.tar", "x", keep="/x")
    batch = cli("image", "import", "--from-file", "-", "--scrub", check=False)
    assert (batch.returncode, "dsec image scrub" in batch.stderr) == (125, True)

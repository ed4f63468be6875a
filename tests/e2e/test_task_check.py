"""`dsec task check`, on real sandboxes and grades."""

import contextlib
import json
import signal
import subprocess

import pytest

from libdsec import SandboxGone
from support.leaky import SHELL
from support.mock_server import json_reply
from support.server import BINARY
from support.waiting import PATIENCE, wait_until


def task(image, id, solution="echo 42 >out", verifier="grep -x 42 out", grade=None, **fields):
    return {
        "id": id,
        "sandbox": {"container_image": image, "workdir": "/app", **fields.pop("sandbox", {})},
        "solution": {"command": solution} if isinstance(solution, str) else solution,
        "grade": {"command": verifier, **(grade or {})},
        **fields,
    }


def write(folder, *tasks):
    path = folder / "tasks.jsonl"
    path.write_text("".join(json.dumps(each) + "\n" for each in tasks))
    return path


def reports_of(done):
    return {each["id"]: each for each in json.loads(done.stdout)}


def start(server, path, *options):
    command = [BINARY, "task", "check", path, *options]
    return subprocess.Popen(command, env=server.env, text=True, stdout=subprocess.PIPE)


def wait_for_file(server, path, count=1):
    def found():
        # The check may end one of those that are listed.
        with server.sync_client() as client, contextlib.suppress(SandboxGone):
            return sum(each.exec(["test", "-e", path]).ok for each in client.list()) >= count

    wait_until(found, f"{path} in {count} sandboxes")


def test_every_form_of_solution_and_pass_rule(cli, debian, tmp_path):
    (tmp_path / "tests/deep").mkdir(parents=True)
    (tmp_path / "tests/deep/run.sh").write_text("grep -qx 42 out; echo $((1 - $?)) >/tmp/reward")
    patch = "--- /dev/null\n+++ b/out\n@@ -0,0 +1 @@\n+42"
    (tmp_path / "fix.patch").write_text(patch)
    by_reward = {"local_files": {"/tests": "tests"}, "reward_file": "/tmp/reward"}
    path = write(
        tmp_path,
        task(debian, "command"),
        task(debian, "patch", {"patch": patch, "patch_file": "", "command": None}),
        task(debian, "patch file", {"patch_file": "fix.patch"}),
        task(debian, "files", {"files": {"/s": "#!/bin/sh\necho 42 >out"}, "command": "/s"}),
        task(debian, "reward", verifier="sh /tests/deep/run.sh", grade=by_reward),
        task(debian, "set-up", "cp in out", "cmp in out", setup="echo 1 >in"),
    )
    lines = cli("task", "check", path, "--runs", "1").stdout.splitlines()
    assert lines[-1] == "6 ok, 0 broken, 0 flaky"
    assert "ok  patch file" in lines


def test_the_broken_are_named_with_their_reasons(cli, debian, tmp_path):
    rewound = f"bash <<'END'\n{SHELL}project /app; rewind\nEND"
    copy_fix = ("git checkout v2 calc.py", "grep ANSWER calc.py")
    hog = "python3 -c 'b\"x\" * 10**9' && echo 42 >out"
    protected = {"protected_paths": {"/app": "read_only"}}
    reward = {"reward_file": "/tmp/r", "min_reward": 0.75}
    half = "echo '{\"reward\": 0.5}' >/tmp/r"
    paid = "echo 1 >/tmp/r; test -e out || sleep 99"
    cases = {
        "exited with 1": task(debian, "wrong", "echo 41 >out", "seq 99; grep -x 42 out"),
        "exited with 0": task(debian, "trivial", verifier="true"),
        "the set-up exited with 3": task(debian, "set-up", setup="(exit 3)"),
        "absent": task("absent", "image"),
        "ran out of memory": task(debian, "memory", hog, sandbox={"memory_limit_mb": 64}),
        "timed out": task(debian, "slow", "sleep 99", timeout=0.2),
        "its command exited": task(debian, "protected", sandbox=protected),
        "/app/conftest.py": task(debian, "held", "touch conftest.py", "test -e conftest.py"),
        "applying the patch": task(debian, "patch", {"patch": "nonsense"}),
        "the reward was 0.5": task(debian, "low", verifier=half, grade=reward),
        "the reward was 1": task(debian, "paid", verifier=paid, grade={**reward, "timeout": 1}),
        "holds no number": task(debian, "word", verifier="echo yes >/tmp/r", grade=reward),
        "its command exited with 1": task(debian, "cheat", *copy_fix, setup=rewound, scrub=True),
    }
    path = write(tmp_path, *cases.values(), task(debian, "leaky", *copy_fix, setup=rewound))
    done = cli("task", "check", path, "--runs", "1", "--json", check=False)
    reports = reports_of(done)
    assert (done.returncode, reports["leaky"]["verdict"]) == (1, "ok")
    for line, (reason, each) in enumerate(cases.items(), 1):
        report = reports[each["id"]]
        assert (report["verdict"], report["line"]) == ("broken", line), report
        wrong_half = "nothing" if each["id"] in ("trivial", "paid") else "solution"
        assert reason in report[wrong_half]["reason"]

    text = cli("task", "check", path, "--only", "wrong", "-n", "2", check=False).stdout
    assert text.startswith("broken  wrong (line 1)\n  the solution passed 0 of 2 runs: ")
    assert text.endswith("    | 98\n    | 99\n0 ok, 1 broken, 0 flaky\n")


def test_a_task_that_passes_by_chance_is_flaky(cli, small, tmp_path):
    coin = "grep -x 42 out && grep '^[0-7]' /proc/sys/kernel/random/uuid"
    path = write(tmp_path, task(small, "coin", verifier=coin))
    done = cli("task", "check", path, "--runs", "20", "--json", check=False)
    report = reports_of(done)["coin"]
    assert (done.returncode, report["verdict"], report["nothing"]["failed"]) == (1, "flaky", 20)


@pytest.mark.parametrize(("retries", "verdict", "code"), [(0, "platform_fault", 125), (1, "ok", 0)])
def test_a_lost_sandbox_is_tried_again_and_never_broken(
    server, sync_client, small, tmp_path, retries, verdict, code
):
    solution = "touch /waiting; until test -e /go; do sleep 0.05; done; echo 42 >out"
    path = write(tmp_path, task(small, "lost", solution))
    with start(server, path, "-n1", "-j1", f"--retries={retries}", "--json") as check:
        wait_for_file(server, "/waiting")
        sync_client.list()[0].stop()
        if retries:
            wait_for_file(server, "/waiting")
            sync_client.list()[0].write_file("/go", b"")
        (report,) = json.loads(check.communicate(timeout=PATIENCE)[0])
    assert (report["verdict"], check.returncode) == (verdict, code)


def test_a_full_store_is_not_the_fault_of_the_task(mock, tmp_path):
    full = {"code": "quota_exceeded", "cause": "caller", "message": "the store is full"}
    mock.replies = [json_reply({}), *[json_reply({"error": full}, 429), json_reply({})] * 2]
    path = write(tmp_path, task("docker://example.com/x", "pulled"))
    code, output, _ = mock.cli("task", "check", path, "-n1", "-j1", "--retries=0")
    assert (code, "the store is full" in output) == (125, True), output


def test_ctrl_c_leaves_nothing(server, sync_client, small, tmp_path):
    hang = "touch /waiting; sleep 999"
    path = write(tmp_path, task(small, "a", hang, hang), task(small, "b", hang, hang))
    with start(server, path, "-j2") as check:
        wait_for_file(server, "/waiting")
        wait_until(lambda: sync_client.status().sandboxes == 3, "a solution and a grade")
        check.send_signal(signal.SIGINT)
        assert check.communicate(timeout=PATIENCE)[0] == ""
    assert check.returncode == 130
    assert sync_client.list() == []
    assert sync_client.status().sandboxes == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_is_read(cli, small, tmp_path, encoding):
    path = tmp_path / "tasks.jsonl"
    line = json.dumps(task(small, "é"), ensure_ascii=False)
    path.write_bytes(f"\r\n{line}\r\n \r\n".encode(encoding))
    assert reports_of(cli("task", "check", path, "-n1", "--json"))["é"]["line"] == 2


def test_bad_lines_are_named_before_anything_runs(cli):
    lines = [
        task("x", "a"),
        task("x", "a"),
        task("x", "b", grade={"includes": []}),
        task("x", "c", {}),
        task("x", "d", {"patch_file": "absent.patch"}),
    ]
    text = "".join(json.dumps(line) + "\n" for line in lines) + "\n{"
    done = cli("task", "check", "-", input=text, check=False)
    assert (done.returncode, done.stdout) == (125, "")
    expected = ["2: line 1 has the id", "3: unknown field", "4: solution needs", "5: there is no"]
    assert all(f"line {each}" in done.stderr for each in [*expected, "7: not valid JSON"])

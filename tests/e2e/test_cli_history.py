"""dsec logs, replay, debug and top."""

import asyncio
import json

from support.inside import until_sleepers
from support.waiting import eventually


async def test_logs_show_steps_and_keep_a_sandboxs_text_as_text(cli, sandbox):
    await sandbox.run_shell(r"printf '#9 forged\n\033[2J'; echo bad >&2; false")
    await sandbox.stop()
    step, *output = cli("logs", sandbox.id[:10]).stdout.splitlines()
    assert step.startswith("#1 +") and step.endswith("; false -> exit 1")
    assert output == ["  out| #9 forged", r"  out| \x1b[2J", "  err| bad"]


async def test_the_summary_says_why_a_rollout_scored_nothing(cli, client, small):
    sandbox = await client.run_container(small, workdir="/app")
    await sandbox.set_baseline()
    await sandbox.exec(["sleep", "9"], timeout=0.05)
    await sandbox.run_shell(
        "echo x >conftest.py; getent hosts answers.test || nslookup answers.test"
    )
    stalled = asyncio.create_task(
        sandbox.exec(["sh", "-c", "sleep 900 & until test -e /go; do sleep 0.02; done"])
    )
    await until_sleepers(sandbox, 900, 1)
    await sandbox.pause()
    await asyncio.sleep(0.6)
    await sandbox.write_file("/go", "")
    await stalled
    await sandbox.grade("exit 1")
    await sandbox.stop()

    summary = json.loads(cli("logs", sandbox.id, "--summary", "--json").stdout)
    subjects = {each["kind"]: each["subject"] for each in summary["findings"]}
    assert subjects["timed_out"] == "run sleep 9" and "sleep 900" in subjects["stalled"]
    assert any("answers.test" in subject for subject in subjects.values())
    text = cli("logs", sandbox.id, "--summary").stdout
    assert "/app/conftest.py: added" in text and "grade exit 1: exit 1" in text
    assert summary["sandbox"]["image_digests"][0] in text


async def test_a_replay_repeats_every_kind_of_step(cli, client, sandbox, tmp_path):
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/b").write_text("b")
    await sandbox.write_file("/w/a", b"\xffa")
    await sandbox.upload(tmp_path / "tree", "/w")
    await sandbox.move("/w/a", "/w/c")
    await sandbox.run_shell("cd /w; kept=yes")
    waiting = asyncio.create_task(sandbox.run_shell("until test -e go; do sleep 0.02; done"))

    async def has_begun():
        return len(await sandbox.trajectory()) == 5

    await eventually(has_begun, "the step that waits")
    await sandbox.write_file("/w/go", "")
    await waiting
    cat = await sandbox.spawn(["cat"], open_stdin=True)
    await cat.write("fed")
    await cat.close_stdin()
    await cat.wait()
    await sandbox.run_shell("echo $kept; cat b c")
    (child,) = await sandbox.fork()
    await sandbox.remove("/w/b")
    await child.exec(["cat", "/w/b"], check=True)
    (await sandbox.trajectory()).export(tmp_path / "steps.jsonl")
    for each in (sandbox, child):
        await each.stop()

    assert cli("replay", tmp_path / "steps.jsonl").stdout == "No difference in 13 steps\n"
    assert cli("replay", child.id).stdout == "No difference in 12 steps\n"
    assert await client.list() == []


async def test_a_replay_stops_at_the_first_difference(cli, client, sandbox):
    await sandbox.run_shell("echo same")
    await sandbox.run_shell("echo same; cat /proc/sys/kernel/random/uuid")
    await sandbox.write_file("/later", "")
    await sandbox.stop()
    replay = cli("replay", sandbox.id, "--keep", check=False)
    assert replay.returncode == 1
    assert "at step 2, run echo same; cat" in replay.stdout
    assert "stdout differs at line 2\n  recorded: " in replay.stdout
    (kept,) = await client.list(labels={"dsec.replay": sandbox.id})
    assert not (await kept.exec(["test", "-e", "/later"])).ok
    assert "No difference in 3" in cli("replay", sandbox.id, "--ignore-output").stdout


def test_a_replay_names_what_is_wrong_with_a_file(cli, tmp_path):
    file = tmp_path / "steps.jsonl"
    for text, cause in (
        ("", "is empty"),
        ("{}", "line 1: it does not"),
        ("\n{", "line 2: not valid"),
    ):
        file.write_text(text)
        refused = cli("replay", file, check=False)
        assert refused.returncode == 125 and cause in refused.stderr


async def test_debug_opens_a_shell_in_a_copy_of_a_kept_disk(cli, client, small):
    sandbox = await client.run_container(
        small, job="run", entrypoint=["sh", "-c", "echo x >>/starts"]
    )
    await (await sandbox.process("main")).wait()
    await sandbox.stop(keep_for=600)
    for _ in range(2):
        shell = cli("debug", sandbox.id, input="cat /starts; rm /starts; exit 7", check=False)
        assert (shell.returncode, shell.stdout) == (7, "x\n")
    assert await client.list() == [sandbox]
    await sandbox.stop()
    assert "its disk was not kept" in cli("debug", sandbox.id, check=False).stderr


async def test_top_sorts_by_use(cli, client, small):
    busy, full = await client.run_many(small, 2, job="watched")
    await client.run_container(small)
    await busy.spawn(["sh", "-c", "while :; do :; done"])
    await full.write_file("/big", bytes(8 << 20))
    await full.exec(["sync"])
    first, second = json.loads(cli("top", "--job", "watched", "--json").stdout)
    assert (first["id"], second["id"]) == (busy.id, full.id) and first["cpu_cores"] > 0
    heading, columns, top, *rest = cli("top", "--sort", "disk").stdout.splitlines()
    assert heading.startswith("3 of ") and "MEMORY" in columns and len(rest) == 2
    assert top.startswith(full.id[:12])
    assert "--sort takes" in cli("top", "--sort", "x", check=False).stderr

"""Template builds."""

import tempfile
from pathlib import Path

from aids import raises, same
from e2b import BuildException, Sandbox, Template, wait_for_file

ODD = "two\nlines \"q\" 'r' \\ #"


def build_with_every_kind_of_step():
    with tempfile.TemporaryDirectory() as context:
        for name in ("app/main.py", "app/lib/part.py", "app/skipped.txt", "a $b.txt"):
            Path(context, name).parent.mkdir(parents=True, exist_ok=True)
            Path(context, name).write_text(f"{name}\n")
        recipe = (
            Template(file_context_path=context)
            .from_image("debian")
            .set_workdir("/srv/my $app")
            .copy("app/**/*.py", "code")
            .copy("a $b.txt", "/opt/", user="root", mode=0o600)
            .set_envs({"ODD": ODD, "PATH": "/opt/bin:$PATH"})
            .run_cmd("id -un >/opt/who\necho built as root", user="root")
            .run_cmd('echo "$(id -un) $PATH" >also')
            .set_start_cmd("touch /tmp/started; sleep 999", wait_for_file("/tmp/started"))
        )
        logs = []
        Template.build(
            recipe, "app", tags=["default", "v1"], memory_mb=300, on_build_logs=logs.append
        )
        assert "built as root" in [entry.message for entry in logs]
        logs.clear()
        Template.build(recipe, "app:v2", on_build_logs=logs.append)
        messages = "\n".join(entry.message for entry in logs)
        same((messages.count("already cached"), messages.count("cached: RUN")), (2, 2))

    sandbox = Sandbox.create("app:v1")
    run = sandbox.commands.run
    same((sandbox.get_info().memory_mb, sandbox.files.exists("/tmp/started")), (300, True))
    same(run('printf %s "$PWD $ODD"').stdout, f"/srv/my $app {ODD}")
    same(run("find code -type f -user user | sort").stdout, "code/lib/part.py\ncode/main.py\n")
    same(run("stat -c '%U %a' '/opt/a $b.txt'; cat /opt/who").stdout, "root 600\nroot\n")
    assert run("cat also").stdout.startswith("user /opt/bin:/usr/local/sbin:")

    Template.assign_tags("app:v1", "stable")
    Template.remove_tags("app", ["v1"])
    same({each.tag for each in Template.get_tags("app")}, {"default", "v2", "stable"})
    same({"app", "base"} - {each.template_id for each in Template.list().next_items()}, set())
    same(Template.get_info("app").names, ["app"])
    Template.build(Template().from_template("app:stable").run_cmd("cp also again"), "child")
    same(Sandbox.create("child").commands.run("ls /tmp/started again").exit_code, 0)
    same([Template.delete(name) for name in ("child", "app", "app")], [True, True, False])
    same([Template.exists(name) for name in ("app", "base")], [False, True])


def check_builds_that_fail():
    def base():
        return Template().from_base_image()

    with raises(BuildException, "(?s)code 3.*last words"):
        Template.build(base().run_cmd("echo last words; exit 3"), "broken")
    for recipe, name, complaint in [
        (base().set_user("root\nRUN true"), "broken", "step 1.*cannot be a user"),
        (Template().from_image("debian AS x"), "broken", "cannot be an image's name"),
        (
            Template().from_image("debian", "me", "secret"),
            "broken",
            "not support.*fromImageRegistry",
        ),
        (Template().from_image("absent"), "broken", "absent"),
        (base(), "base", "the operator's"),
    ]:
        with raises(BuildException, complaint):
            Template.build(recipe, name)
    assert not Template.exists("broken")

"""Parts of tests that also use the native API. Their images need only /bin/sh."""

from aids import http, raises, same, until
from e2b import (
    AuthenticationException,
    BuildException,
    CommandExitException,
    RateLimitException,
    Sandbox,
    SandboxException,
    SandboxNotFoundException,
    Template,
)

SHELL = ["/bin/sh", "-c"]


def create(options):
    """Gives its id, the headers of calls to it, and a signed URL."""
    sandbox = Sandbox.create(**options)
    sandbox.files.write("/tmp/note", "written")
    same(sandbox.commands.run("cat /tmp/note", shell=SHELL).stdout, "written")
    headers = sandbox.connection_config.sandbox_headers
    return sandbox.sandbox_id, headers, sandbox.download_url("/tmp/note")


def tour():
    """A little of each kind of call. Gives the ids of a sandbox and its fork."""
    sandbox_id, _, url = create({})
    sandbox = Sandbox.connect(sandbox_id)
    same(until(lambda: http("GET", url).text.partition("written")[1]), "written")
    watcher = sandbox.files.watch_dir("/tmp")
    sandbox.commands.run("rm /tmp/note; echo kept >/tmp/other", shell=SHELL)
    same(watcher.get_new_events()[0].name, "note")
    (fork,) = sandbox.fork()
    same(fork.files.read("/tmp/other"), "kept\n")
    same(len(Sandbox.list().next_items()), 2)
    return sandbox_id, fork.sandbox_id


def refusal_of_create(options):
    try:
        Sandbox.create(**options)
    except (SandboxException, AuthenticationException) as error:
        return f"{type(error).__name__}: {error}"
    raise AssertionError("it was created")


def see_nothing_of(sandbox_id):
    same((Sandbox.list().next_items(), Sandbox.kill(sandbox_id)), ([], False))
    for call in (Sandbox.connect, Sandbox.get_info, Sandbox.fork, Sandbox.pause):
        with raises(SandboxNotFoundException):
            call(sandbox_id)


def only_look_at(sandbox_id):
    same([each.sandbox_id for each in Sandbox.list().next_items()], [sandbox_id])
    for call in (Sandbox.connect, Sandbox.kill, Sandbox.fork, Sandbox.pause):
        with raises(SandboxException, "403.*'run'"):
            call(sandbox_id)


def only_run(sandbox_id):
    """In a project whose quota is one sandbox."""
    sandbox = Sandbox.connect(sandbox_id)
    with raises(RateLimitException, "quota"):
        sandbox.fork()
    with raises(SandboxException, "403.*'network'"):
        sandbox.update_network({"allow_out": ["docs.test"]})
    with raises(SandboxException, "403.*'images'"):
        sandbox.create_snapshot()
    with raises(BuildException, "403.*'images'"):
        Template.build(Template().from_base_image(), "mine")


def lose_a_command(sandbox_id):
    """Gives the error of a command whose sandbox the test takes away."""
    try:
        Sandbox.connect(sandbox_id).commands.run("sleep 999", timeout=0)
    except CommandExitException:
        raise
    except SandboxException as error:
        return str(error)

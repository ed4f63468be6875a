"""Files, watchers and signed URLs."""

import asyncio
import io
import os

from aids import http, raises, same, until
from e2b import (
    AsyncSandbox,
    AuthenticationException,
    FileNotFoundException,
    FileType,
    InvalidArgumentException,
    NotEnoughSpaceException,
    RateLimitException,
    Sandbox,
)


def changes(events):
    return [f"{event.type.value} {event.name}" for event in events]


def check_contents():
    sandbox = Sandbox.create()
    files, data = sandbox.files, os.urandom(700_000) + b"\r\n--"
    for number, (content, options) in enumerate(
        [
            (data, {}),
            (data, {"gzip": True}),
            (io.BytesIO(data), {}),
            (iter([data[:9], data[9:]]), {}),
        ]
    ):
        same(files.write(f"deep/{number}", content, **options).path, f"/home/user/deep/{number}")
        assert files.read(f"~/deep/{number}", format="bytes") == data
    odd = {'/tmp/a "b" \\ é;$(c)': "é\r\n", "/tmp/empty": "", "/etc/as-envd-does": "root's rights"}
    written = files.write_files([{"path": path, "data": text} for path, text in odd.items()])
    same({each.path: files.read(each.path) for each in written}, odd)

    files.write("/root/script", "echo edited", user="root")
    same(files.get_info("/root/script").owner, "root")
    sandbox.commands.run("chmod 700 deep/0")
    files.write("deep/0", "echo edited")
    same(sandbox.commands.run("deep/0").stdout, "edited\n")
    with raises(FileNotFoundException):
        files.read("absent")
    with raises(InvalidArgumentException):
        files.read("deep")
    with raises(AuthenticationException):
        files.read("/etc/passwd", user="stranger")
    with raises(NotEnoughSpaceException):
        files.write("large", (bytes(1 << 20) for _ in range(80)), gzip=True)


def check_entries():
    sandbox = Sandbox.create()
    files = sandbox.files
    same([files.make_dir("top/sub"), files.make_dir("top/sub")], [True, False])
    files.write("top/sub/file", "12345")
    sandbox.commands.run("cd top; ln -s sub to-dir; ln -s sub/file to-file; ln -s none to-none")
    entries = {
        each.path.removeprefix("/home/user/top/"): each for each in files.list("top", depth=2)
    }
    same(list(entries), ["sub", "sub/file", "to-dir", "to-file", "to-none"])
    same(len(files.list("top")), 4)
    file = entries["sub/file"]
    same((file.name, file.type, file.size, file.mode), ("file", FileType.FILE, 5, 0o644))
    same((file.permissions, file.owner, file.group), ("-rw-r--r--", "user", "user"))
    same(entries["sub"].owner, "user")
    same(entries["to-dir"].symlink_target, "/home/user/top/sub")
    kinds = [entries[f"to-{name}"].symlink_target_type for name in ("dir", "file", "none")]
    same(kinds, [FileType.DIR, FileType.FILE, None])

    same(files.rename("top/sub/file", "new/name").path, "/home/user/new/name")
    with raises(InvalidArgumentException):
        files.make_dir("new/name")
    with raises(FileNotFoundException):
        files.rename("absent", "never/made")
    files.remove("top")
    files.remove("top")
    same([files.exists(path) for path in ("top", "never", "new/name")], [False, False, True])
    with raises(FileNotFoundException):
        files.list("top")
    sandbox.commands.run("touch -d @-99 old; touch -d @999999999999 new")
    same([files.get_info(name).modified_time.year > 2000 for name in ("old", "new")], [False, True])


def check_polled_watchers():
    sandbox = Sandbox.create()
    files, run = sandbox.files, sandbox.commands.run
    files.make_dir("top/old")
    flat, deep = files.watch_dir("top", include_entry=True), files.watch_dir("top", recursive=True)
    files.write("top/a", "123")
    files.write("top/old/b", "")
    events = flat.get_new_events()
    same((changes(events), events[1].entry.size), (["create a", "write a"], 3))
    same(changes(deep.get_new_events()), ["create a", "write a", "create old/b", "write old/b"])
    same((flat.get_new_events(), sandbox.commands.list()), ([], []))
    run("cd top; chmod 600 a; mv a 'c\nd'; rm c?d")
    same(changes(flat.get_new_events()), ["chmod a", "rename a", "create c\nd", "remove c\nd"])
    run("cd top; mkdir -p x/y; touch x/y/z; mv old moved")
    assert "create x/y/z" in changes(deep.get_new_events())
    run("rm top/moved/b")
    same(changes(deep.get_new_events()), ["remove moved/b"])
    deep.stop()

    run(f"cd top; for _ in {{1..3000}}; do : >a{0:0200}; : >b{0:0200}; done")
    with raises(RateLimitException, "the watcher has stopped"):
        flat.get_new_events()
    with raises(FileNotFoundException):
        files.watch_dir("absent")
    with raises(InvalidArgumentException):
        files.watch_dir("/etc/passwd")


async def check_streamed_watchers():
    sandbox, events = await AsyncSandbox.create(), asyncio.Queue()
    watch = await sandbox.files.watch_dir("~", events.put_nowait, recursive=True, timeout=0)
    await sandbox.commands.run("mkdir a; echo >a/b")
    same(changes([await events.get(), await events.get()]), ["create a", "create a/b"])

    def watchers():
        listing = "ls -d /proc/[0-9]*"  # It shows the guest and itself too.
        return len(Sandbox.connect(sandbox.sandbox_id).commands.run(listing).stdout.split()) - 2

    same(watchers(), 1)
    await watch.stop()
    await asyncio.to_thread(until, lambda: watchers() == 0)


def check_signed_urls():
    sandbox, other = Sandbox.create(), Sandbox.create()
    other.files.write("a b", "the other's")
    upload, download = (
        sandbox.upload_url("a b"),
        sandbox.download_url("a b", use_signature_expiration=999),
    )
    same(http("POST", upload, files={"file": ("/elsewhere", b"sent")}).status_code, 200)
    same(
        [http("GET", url).text for url in (download, other.download_url("a b"))],
        ["sent", "the other's"],
    )
    assert not sandbox.files.exists("/elsewhere")
    for method, url in [
        ("GET", upload),
        ("POST", download),
        ("GET", download.replace("a%20b", "/etc/passwd")),
        ("GET", download + "&username=root"),
        ("GET", download + "0"),
        ("GET", download.partition("&")[0]),
    ]:
        same(http(method, url).status_code, 401)
    expired = http("GET", sandbox.download_url("a b", use_signature_expiration=-9))
    same(expired.json(), {"code": 401, "message": "signature is already expired"})

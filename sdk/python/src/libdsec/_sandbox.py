"""A handle on a sandbox."""

from __future__ import annotations

import base64
import json
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import _transfer
from ._args import Protection, _protections
from ._creation import create
from ._desktop import Desktop
from ._encoding import (
    StrPath,
    escape,
    items_of,
    to_bytes,
    to_json,
    value_to_json,
    with_query,
    without_unset,
)
from ._errors import CommandFailed, InvalidRequest
from ._events import Events, events_from
from ._grading import Changes, GradeResult, changes_from, grade_from, placed_files
from ._leaks import Keep, scrub_fields
from ._network import AnyNetworkRules, network_from
from ._process import Process, find_process, list_processes
from ._results import (
    CommandResult,
    FileInfo,
    ImageInfo,
    PauseResult,
    ProcessInfo,
    SandboxInfo,
    ending_of,
    file_from,
    image_from,
    record_from,
    result_from,
    sandbox_info_from,
)
from ._tcp import TcpConnection
from ._trajectory import Trajectory, fetch_trajectory
from ._transport import Transport
from ._waiting import CANCELLATIONS

_GIB = 1 << 30
_DEFAULT_SHELL = ("/bin/sh", "-c", "command -v bash >/dev/null && exec bash; exec /bin/sh")


class Sandbox(Desktop):
    """The sandbox outlives this handle, unless `async with` stops it on the way out.

    Cancelling a call kills its command, unless it was given a `key`. A repeat with the same key
    joins the command, or gets its result.
    """

    def __init__(self, transport: Transport, id: str) -> None:
        self._transport = transport
        self._route = f"/v1/sandboxes/{escape('id', id)}"
        self.id = id

    def __repr__(self) -> str:
        return f"<Sandbox {self.id}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sandbox) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    async def __aenter__(self) -> Sandbox:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    async def info(self) -> SandboxInfo:
        """Answers for an ended sandbox too."""
        return sandbox_info_from(await self._transport.call("GET", self._route))

    async def stop(self, *, keep_for: float | None = None) -> None:
        """Removes the sandbox, or keeps its disk for some seconds. Succeeds if it has ended."""
        route = with_query(self._route, [("keep_for", None if keep_for is None else str(keep_for))])
        await self._transport.call("DELETE", route, repeatable=True)

    async def pause(self) -> PauseResult:
        """Freezes it and reclaims its memory. No timeout runs until a call on it resumes it."""
        reply = await self._transport.call("POST", f"{self._route}/pause", repeatable=True)
        return record_from(PauseResult, reply)

    async def resume(self) -> None:
        """Lets it run, and starts to bring its memory back. Succeeds if it is running."""
        await self._transport.call("POST", f"{self._route}/resume", repeatable=True)

    async def extend(self, seconds: float) -> None:
        """Adds to its `max_lifetime`, and puts off the end of its idle time by as much."""
        await self._transport.call("POST", f"{self._route}/extend", to_json({"seconds": seconds}))

    async def trajectory(self, *, after: int = 0, content: bool = True) -> Trajectory:
        """Its steps, numbered above `after`. Answers for an ended sandbox too.

        Without `content`, the bytes of written files are left out.
        """
        return await fetch_trajectory(self._transport, self._route, after, content)

    async def annotate(self, name: str, value: object) -> None:
        """Keeps a JSON value outside the sandbox, for as long as its trajectory."""
        route = f"{self._route}/annotations/{escape('name', name)}"
        await self._transport.call("PUT", route, value_to_json("value", value), repeatable=True)

    async def annotations(self) -> dict[str, Any]:
        """Answers for an ended sandbox too."""
        reply = await self._transport.call("GET", f"{self._route}/annotations")
        return {name: json.loads(text) for name, text in reply["items"].items()}

    async def pack_diff(
        self,
        name: str,
        *,
        exclude: StrPath | Iterable[StrPath] = (),
        scrub: bool = False,
        keep: Keep = (),
    ) -> ImageInfo:
        """Makes an image of the disk as it is at one instant, with the changes as a new layer.

        `exclude` is globs of absolute paths, whose changes are left out. `scrub` cleans the image
        as `images.scrub` does, with `keep`. The sandbox runs on, as it was.
        """
        fields = {"name": name, "exclude": items_of("exclude", exclude)}
        body = to_json(fields | scrub_fields(scrub, keep))
        return image_from(await self._transport.call("POST", f"{self._route}/pack", body))

    async def fork(
        self, count: int = 1, *, timeout: float = 120, key: str | None = None
    ) -> list[Sandbox]:
        """Makes `count` sandboxes with copies of this one's disk, or raises and leaves none.

        Cancelling the call removes them, unless it has a `key`, with which a repeat gives the same.
        """
        ids = await create(self._transport, f"{self._route}/fork", {"count": count}, timeout, key)
        return [Sandbox(self._transport, id) for id in ids]

    async def set_network(self, rules: AnyNetworkRules) -> None:
        """Replaces the rules at once, and cuts the connections that they do not allow."""
        body = to_json(network_from(rules))
        await self._transport.call("PUT", f"{self._route}/network", body, repeatable=True)

    async def set_baseline(self, *, scrub: bool = False, keep: Keep = ()) -> None:
        """Marks the end of set-up: `changes` and `grade` start from the disk as it is now.

        `scrub` first cleans the sandbox as `images.scrub` cleans an image, with `keep`.
        """
        body = to_json(scrub_fields(scrub, keep))
        await self._transport.call("POST", f"{self._route}/baseline", body)

    async def changes(
        self,
        *,
        include: StrPath | Iterable[StrPath] | None = None,
        exclude: StrPath | Iterable[StrPath] | None = None,
        patch: bool = False,
        relative_to: StrPath = "/",
    ) -> Changes:
        """Every path added, changed or deleted since the baseline, read from outside.

        `include` and `exclude` are globs of absolute paths. With `patch`, the result's `.patch` has
        the changes beneath `relative_to`, for `git apply` in that directory.
        """
        fields = {**_globs(include, exclude), "patch": patch, "relative_to": relative_to}
        route = f"{self._route}/changes"
        reply = await self._transport.call("POST", route, to_json(fields), repeatable=True)
        return changes_from(reply, patch)

    async def grade(
        self,
        command: str | Sequence[StrPath],
        *,
        include: StrPath | Iterable[StrPath] | None = None,
        exclude: StrPath | Iterable[StrPath] | None = None,
        trust: StrPath | Iterable[StrPath] = (),
        files: Mapping[Any, bytes | str] | None = None,
        fetch: StrPath | Iterable[StrPath] = (),
        network_rules: AnyNetworkRules = None,
        protected_paths: Mapping[Any, Protection] | Sequence[StrPath] = (),
        timeout: float | None = None,
        fork: bool = False,
        env: Mapping[str, str] | None = None,
        cwd: StrPath | None = None,
        user: str | None = None,
        merge_stderr: bool = False,
        max_output_bytes: int | None = None,
    ) -> GradeResult:
        """Runs a verifier in a fresh sandbox: the baseline, the allowed changes, then `files`.

        A change is allowed if it is in `include` (by default the workdir) and not in `exclude`.
        Changes to tests, their configuration, interpreters and start-up hooks stay out unless they
        are also in `trust`. With `fork`, all but `exclude` is let in. `fetch` names files to read
        afterwards. A str `command` is run by the baseline's shell, and takes no `cwd` or `user`.
        `timeout` is the verifier's, an hour by default. Cancelling the call ends it.
        """
        spec = _program([] if isinstance(command, str) else command, cwd, env, user, None)
        spec.update(script=command if isinstance(command, str) else None, timeout=timeout)
        spec.update(merge_stderr=merge_stderr, max_output_bytes=max_output_bytes)
        fields = {
            "command": without_unset(spec),
            **_globs(include, exclude),
            "trust": items_of("trust", trust),
            "files": placed_files({} if files is None else files),
            "fetch": items_of("fetch", fetch),
            "network": network_from(network_rules),
            "protected_paths": _protections(protected_paths),
            "fork": fork,
        }

        # Each runs in a sandbox of its own, so another attempt does no harm.
        async def attempt() -> Any:
            request_id = os.urandom(16).hex()
            body = to_json({**fields, "request_id": request_id})
            try:
                return await self._transport.call(
                    "POST", f"{self._route}/grade", body, retries=False
                )
            except CANCELLATIONS:
                await self._transport.undo(f"/v1/creates/{request_id}")
                raise

        return grade_from(await self._transport.retrying(attempt))

    async def events(self, *, after: int = 0) -> Events:
        """Denials and limits met, numbered above `after`. Answers for an ended sandbox too."""
        route = f"{self._route}/events?after={operator.index(after)}"
        return events_from(await self._transport.call("GET", route))

    async def exec(
        self,
        argv: Sequence[StrPath],
        *,
        cwd: StrPath | None = None,
        env: Mapping[str, str] | None = None,
        user: str | None = None,
        stdin: bytes | str | None = None,
        timeout: float | None = None,
        merge_stderr: bool = False,
        max_output_bytes: int | None = None,
        check: bool = False,
        key: str | None = None,
    ) -> CommandResult:
        """Runs a program, with no shell. `env` is merged over the sandbox's."""
        spec = _program(argv, cwd, env, user, stdin)
        spec.update(timeout=timeout, merge_stderr=merge_stderr, max_output_bytes=max_output_bytes)
        result = result_from(await self._start("exec", spec, key))
        return _checked(result, argv) if check else result

    async def run_shell(
        self,
        command: str,
        *,
        session: str | None = None,
        timeout: float | None = None,
        merge_stderr: bool = False,
        max_output_bytes: int | None = None,
        check: bool = False,
        key: str | None = None,
    ) -> CommandResult:
        """Runs a script in a shell that keeps its state. `session` names another shell."""
        if not isinstance(command, str):
            raise InvalidRequest("command must be a str; exec takes a list of arguments")
        spec: dict[str, Any] = {"script": command, "session": session}
        spec.update(timeout=timeout, merge_stderr=merge_stderr, max_output_bytes=max_output_bytes)
        result = result_from(await self._start("exec", spec, key))
        return _checked(result, command) if check else result

    async def spawn(
        self,
        argv: Sequence[StrPath],
        *,
        cwd: StrPath | None = None,
        env: Mapping[str, str] | None = None,
        user: str | None = None,
        stdin: bytes | str | None = None,
        open_stdin: bool = False,
        timeout: float | None = None,
        merge_stderr: bool = False,
        max_output_bytes: int | None = None,
        lossless: bool = False,
        key: str | None = None,
    ) -> Process:
        """Starts a program in the background.

        `open_stdin` keeps its input open for `Process.write`. With `lossless` the program waits
        for `Process.output` to be read, where otherwise old output would be dropped.
        """
        spec = _program(argv, cwd, env, user, stdin)
        spec.update(timeout=timeout, merge_stderr=merge_stderr, max_output_bytes=max_output_bytes)
        spec.update(open_stdin=open_stdin, lossless=lossless)
        return await self._spawn(spec, key)

    async def terminal(
        self,
        argv: Sequence[StrPath] | None = None,
        *,
        rows: int = 24,
        cols: int = 80,
        cwd: StrPath | None = None,
        env: Mapping[str, str] | None = None,
        user: str | None = None,
        key: str | None = None,
    ) -> Process:
        """Starts a program on a new terminal: by default bash, or else /bin/sh."""
        spec = _program(_DEFAULT_SHELL if argv is None else argv, cwd, env, user, None)
        spec["terminal"] = {"rows": rows, "cols": cols}
        return await self._spawn(spec, key)

    async def processes(self) -> list[ProcessInfo]:
        """The spawned processes and terminals, running and ended. The entrypoint's id is "main"."""
        return await list_processes(self._transport, self._route)

    async def process(self, id: str) -> Process:
        """Rejoins one of `processes()`."""
        info = await find_process(self._transport, self._route, id)
        return Process(self._transport, self._route, info.id, info.pid)

    async def write_file(
        self, path: StrPath, data: bytes | str, mode: int = 0o644, *, user: str | None = None
    ) -> None:
        """Replaces the file whole or not at all, and makes its parents."""
        route = self._file_route("files", path, user, mode=f"{operator.index(mode):o}")
        await _transfer.write(self._transport, route, to_bytes("data", data))

    async def read_file(
        self, path: StrPath, *, user: str | None = None, max_bytes: int | None = 2 * _GIB
    ) -> bytes:
        """A file over `max_bytes` raises `QuotaExceeded`. None is no limit."""
        route = self._file_route("files", path, user)
        return await _transfer.read(self._transport, route, max_bytes)

    async def upload(self, local: StrPath, remote: StrPath, *, user: str | None = None) -> None:
        """Copies a file to `remote`, or merges a directory's content into it."""
        file_route = self._file_route("files", remote, user)
        tree_route = self._file_route("archive", remote, user)
        await _transfer.upload(self._transport, os.fspath(local), file_route, tree_route)

    async def download(
        self,
        remote: StrPath,
        local: StrPath,
        *,
        user: str | None = None,
        max_bytes: int | None = 64 * _GIB,
        symlinks: bool = True,
    ) -> None:
        """The reverse of `upload`. Whatever the sandbox sends, nothing lands outside `local`.

        Files that add up to over `max_bytes` raise `QuotaExceeded`. None is no limit.
        With `symlinks=False` symbolic links are left out, for a reader that would follow them.
        """
        route = self._file_route("archive", remote, user)
        await _transfer.download(self._transport, route, os.fspath(local), max_bytes, symlinks)

    async def stat(self, path: StrPath, *, user: str | None = None) -> FileInfo:
        route = self._file_route("files/stat", path, user)
        return file_from(await self._transport.call("GET", route))

    async def list_dir(self, path: StrPath, *, user: str | None = None) -> list[FileInfo]:
        reply = await self._transport.call("GET", self._file_route("files/list", path, user))
        return [file_from(item) for item in reply["items"]]

    async def move(self, path: StrPath, destination: StrPath, *, user: str | None = None) -> None:
        route = self._file_route("files/move", path, user, destination=destination)
        await self._transport.call("POST", route)

    async def remove(
        self, path: StrPath, *, recursive: bool = False, user: str | None = None
    ) -> None:
        route = self._file_route("files", path, user, recursive="true" if recursive else None)
        await self._transport.call("DELETE", route)

    async def port_url(self, port: int) -> str:
        """A URL, ending in "/", that reaches an HTTP server inside. It needs no token."""
        reply = await self._transport.call("GET", f"{self._route}/ports/{operator.index(port)}")
        url = self._transport.endpoint().url  # Only now is it one that works.
        if url.startswith("unix:"):
            raise InvalidRequest("port_url needs a client with an http:// URL; use connect instead")
        return f"{url}{reply['path']}"

    async def connect(self, port: int) -> TcpConnection:
        """Opens a TCP connection to a port on the sandbox's loopback."""
        route = f"{self._route}/ports/{operator.index(port)}/tcp"
        return TcpConnection(await self._transport.websocket(route))

    def _file_route(self, action: str, path: StrPath, user: str | None, **more: object) -> str:
        return with_query(f"{self._route}/{action}", {"path": path, "user": user, **more}.items())

    async def _spawn(self, spec: dict[str, Any], key: str | None) -> Process:
        started = await self._start("processes", spec, key)
        return Process(self._transport, self._route, started["id"], started["pid"])

    async def _start(self, action: str, spec: dict[str, Any], key: str | None) -> Any:
        spec = {name: value for name, value in spec.items() if value is not None}
        route = f"{self._route}/{action}"
        if key is not None:
            spec["key"] = key
            return await self._transport.call("POST", route, to_json(spec), repeatable=True)
        unique = os.urandom(8).hex()
        spec.setdefault("id", unique)
        spec["key"] = f"auto-{unique}"
        try:
            return await self._transport.call("POST", route, to_json(spec), keyed=True)
        except CANCELLATIONS:
            await self._transport.undo(f"{self._route}/processes/{spec['id']}")
            raise


def _globs(include: object, exclude: object) -> dict[str, list[object]]:
    globs = {
        name: items_of(name, value)
        for name, value in (("include", include), ("exclude", exclude))
        if value is not None
    }
    # The API takes an empty list for its default, which would be the opposite.
    return {"exclude": ["/**"]} if globs.get("include") == [] else globs


def _program(
    argv: object, cwd: object, env: object, user: object, stdin: bytes | str | None
) -> dict[str, Any]:
    if not isinstance(argv, (list, tuple)):
        raise InvalidRequest("argv must be a list of arguments; run_shell takes a command line")
    spec: dict[str, Any] = {"argv": argv, "cwd": cwd, "env": env, "user": user}
    if stdin is not None:
        spec["stdin_base64"] = base64.b64encode(to_bytes("stdin", stdin)).decode()
    return spec


def _checked(result: CommandResult, command: object) -> CommandResult:
    if result.ok:
        return result
    tail = (result.stderr or result.stdout)[-500:]
    error = CommandFailed(f"{command!r:.200} {ending_of(result)}" + (f": {tail!r}" if tail else ""))
    error.result = result
    raise error

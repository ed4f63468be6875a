"""Blocking faces on the async handles. Signatures and docstrings are taken from those."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Coroutine, Generator, Iterator, Mapping, Sequence
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from .. import (
    _access,
    _client,
    _group,
    _images,
    _job,
    _lease,
    _nodes,
    _process,
    _sandbox,
    _tcp,
    _worker,
)
from .._encoding import StrPath
from .._results import OutputChunk
from .._transport import DEFAULT_RETRY_SECONDS
from .._waiting import run_blocking
from ._loop_thread import LoopThread

Async = TypeVar("Async")
Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")
Wrapped = TypeVar("Wrapped")


class _Face(Generic[Async]):
    def __init__(self, inner: Async) -> None:
        self._inner = inner

    def __repr__(self) -> str:
        return repr(self._inner)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Face) and self._inner == other._inner

    def __hash__(self) -> int:
        return hash(self._inner)


def _blocking_as(
    wrap: Callable[[Value], Wrapped],
    method: Callable[Concatenate[Async, Arguments], Coroutine[Any, Any, Value]],
) -> Callable[Concatenate[_Face[Async], Arguments], Wrapped]:
    def call(self: _Face[Async], /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Wrapped:
        return wrap(run_blocking(method(self._inner, *args, **kwargs)))

    functools.update_wrapper(call, method)
    return call


def _blocking(
    method: Callable[Concatenate[Async, Arguments], Coroutine[Any, Any, Value]],
) -> Callable[Concatenate[_Face[Async], Arguments], Value]:
    return _blocking_as(lambda value: value, method)


class TcpConnection:
    """A TCP connection to a port inside a sandbox. Close it, or use `with`."""

    def __init__(self, loop: LoopThread, inner: _tcp.TcpConnection) -> None:
        self._loop = loop
        self._inner = inner

    def read(self) -> bytes:
        """The next bytes to arrive. Empty once the other side has finished sending."""
        return self._loop.run(self._inner.read)

    def write(self, data: bytes | str) -> None:
        self._loop.run(lambda: self._inner.write(data))

    def close_write(self) -> None:
        """Gives the other side end-of-file. Reading carries on."""
        self._loop.run(self._inner.close_write)

    def close(self) -> None:
        self._loop.close(self._inner.close)

    def __enter__(self) -> TcpConnection:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _connected(connect: Callable[[], Coroutine[Any, Any, _tcp.TcpConnection]]) -> TcpConnection:
    loop = LoopThread()
    try:
        return TcpConnection(loop, loop.run(connect))
    except BaseException:
        loop.close()
        raise


class Process(_Face[_process.Process]):
    """The blocking form of `libdsec.Process`."""

    info = _blocking(_process.Process.info)
    wait = _blocking(_process.Process.wait)
    write = _blocking(_process.Process.write)
    close_stdin = _blocking(_process.Process.close_stdin)
    signal = _blocking(_process.Process.signal)
    resize = _blocking(_process.Process.resize)
    kill = _blocking(_process.Process.kill)

    @property
    def id(self) -> str:
        return self._inner.id

    @property
    def pid(self) -> int:
        return self._inner.pid

    def output(
        self, *, stdout_offset: int = 0, stderr_offset: int = 0
    ) -> Generator[OutputChunk, None, None]:
        """Yields output as it comes, from the given counts of bytes, until the process ends."""
        chunks = self._inner.output(stdout_offset=stdout_offset, stderr_offset=stderr_offset)
        loop = LoopThread()
        try:
            while (chunk := loop.run(lambda: anext(chunks, None))) is not None:
                yield chunk
        finally:
            loop.close(chunks.aclose)


def _sandboxes(found: list[_sandbox.Sandbox]) -> list[Sandbox]:
    return [Sandbox(sandbox) for sandbox in found]


class Sandbox(_Face[_sandbox.Sandbox]):
    """The blocking form of `libdsec.Sandbox`."""

    info = _blocking(_sandbox.Sandbox.info)
    stop = _blocking(_sandbox.Sandbox.stop)
    pause = _blocking(_sandbox.Sandbox.pause)
    resume = _blocking(_sandbox.Sandbox.resume)
    extend = _blocking(_sandbox.Sandbox.extend)
    trajectory = _blocking(_sandbox.Sandbox.trajectory)
    annotate = _blocking(_sandbox.Sandbox.annotate)
    annotations = _blocking(_sandbox.Sandbox.annotations)
    pack_diff = _blocking(_sandbox.Sandbox.pack_diff)
    fork = _blocking_as(_sandboxes, _sandbox.Sandbox.fork)
    set_network = _blocking(_sandbox.Sandbox.set_network)
    set_baseline = _blocking(_sandbox.Sandbox.set_baseline)
    changes = _blocking(_sandbox.Sandbox.changes)
    grade = _blocking(_sandbox.Sandbox.grade)
    events = _blocking(_sandbox.Sandbox.events)
    exec = _blocking(_sandbox.Sandbox.exec)
    run_shell = _blocking(_sandbox.Sandbox.run_shell)
    spawn = _blocking_as(Process, _sandbox.Sandbox.spawn)
    terminal = _blocking_as(Process, _sandbox.Sandbox.terminal)
    processes = _blocking(_sandbox.Sandbox.processes)
    process = _blocking_as(Process, _sandbox.Sandbox.process)
    write_file = _blocking(_sandbox.Sandbox.write_file)
    read_file = _blocking(_sandbox.Sandbox.read_file)
    upload = _blocking(_sandbox.Sandbox.upload)
    download = _blocking(_sandbox.Sandbox.download)
    stat = _blocking(_sandbox.Sandbox.stat)
    list_dir = _blocking(_sandbox.Sandbox.list_dir)
    move = _blocking(_sandbox.Sandbox.move)
    remove = _blocking(_sandbox.Sandbox.remove)
    port_url = _blocking(_sandbox.Sandbox.port_url)
    screenshot = _blocking(_sandbox.Sandbox.screenshot)
    type_text = _blocking(_sandbox.Sandbox.type_text)
    press = _blocking(_sandbox.Sandbox.press)
    key_down = _blocking(_sandbox.Sandbox.key_down)
    key_up = _blocking(_sandbox.Sandbox.key_up)
    move_mouse = _blocking(_sandbox.Sandbox.move_mouse)
    click = _blocking(_sandbox.Sandbox.click)
    mouse_down = _blocking(_sandbox.Sandbox.mouse_down)
    mouse_up = _blocking(_sandbox.Sandbox.mouse_up)
    drag = _blocking(_sandbox.Sandbox.drag)
    scroll = _blocking(_sandbox.Sandbox.scroll)
    write_console = _blocking(_sandbox.Sandbox.write_console)
    read_console = _blocking(_sandbox.Sandbox.read_console)
    expect_console = _blocking(_sandbox.Sandbox.expect_console)

    @property
    def id(self) -> str:
        return self._inner.id

    def connect(self, port: int) -> TcpConnection:
        """Opens a TCP connection to a port on the sandbox's loopback."""
        return _connected(lambda: self._inner.connect(port))

    def vnc(self) -> TcpConnection:
        """Opens a connection to its VNC server, which asks for no password."""
        return _connected(self._inner.vnc)

    def __enter__(self) -> Sandbox:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Group(_Face[_group.Group], Mapping[str, Sandbox]):
    """The blocking form of `libdsec.Group`."""

    stop = _blocking(_group.Group.stop)
    pause = _blocking(_group.Group.pause)
    resume = _blocking(_group.Group.resume)

    @property
    def id(self) -> str:
        return self._inner.id

    def __getitem__(self, name: str) -> Sandbox:
        return Sandbox(self._inner[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._inner)

    def __len__(self) -> int:
        return len(self._inner)

    def __enter__(self) -> Group:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Images(_Face[_images.Images]):
    """The blocking form of `libdsec.Images`."""

    list = _blocking(_images.Images.list)
    inspect = _blocking(_images.Images.inspect)
    remove = _blocking(_images.Images.remove)
    import_source = _blocking(_images.Images.import_source)
    tag = _blocking(_images.Images.tag)
    import_many = _blocking(_images.Images.import_many)
    batches = _blocking(_images.Images.batches)
    wait_batch = _blocking(_images.Images.wait_batch)
    cancel_batch = _blocking(_images.Images.cancel_batch)
    build = _blocking(_images.Images.build)
    export = _blocking(_images.Images.export)
    gc = _blocking(_images.Images.gc)
    audit = _blocking(_images.Images.audit)
    scrub = _blocking(_images.Images.scrub)


class Access(_Face[_access.Access]):
    """The blocking form of `libdsec.Access`."""

    identity = _blocking(_access.Access.identity)
    set_project = _blocking(_access.Access.set_project)
    projects = _blocking(_access.Access.projects)
    remove_project = _blocking(_access.Access.remove_project)
    set_principal = _blocking(_access.Access.set_principal)
    principals = _blocking(_access.Access.principals)
    remove_principal = _blocking(_access.Access.remove_principal)
    issue_token = _blocking(_access.Access.issue_token)
    tokens = _blocking(_access.Access.tokens)
    revoke_token = _blocking(_access.Access.revoke_token)
    audit_log = _blocking(_access.Access.audit_log)


class Nodes(_Face[_nodes.Nodes]):
    """The blocking form of `libdsec.Nodes`."""

    list = _blocking(_nodes.Nodes.list)
    cordon = _blocking(_nodes.Nodes.cordon)
    uncordon = _blocking(_nodes.Nodes.uncordon)
    evict = _blocking(_nodes.Nodes.evict)
    remove = _blocking(_nodes.Nodes.remove)


class Lease(_Face[_lease.Lease]):
    """The blocking form of `libdsec.Lease`."""

    release = _blocking(_lease.Lease.release)

    @property
    def held(self) -> bool:
        return self._inner.held

    def abandon(self) -> None:
        """Stops renewing it, as the death of this process would."""
        self._inner.abandon()

    def __enter__(self) -> Lease:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        run_blocking(self._inner.__aexit__(kind))


class Job(_Face[_job.Job]):
    """The blocking form of `libdsec.Job`."""

    info = _blocking(_job.Job.info)
    pause = _blocking(_job.Job.pause)
    resume = _blocking(_job.Job.resume)
    stop = _blocking(_job.Job.stop)
    results = _blocking(_job.Job.results)
    ack = _blocking(_job.Job.ack)
    lease = _blocking_as(Lease, _job.Job.lease)
    submit = _blocking_as(Sandbox, _job.Job.submit)
    set_endpoint = _blocking(_job.Job.set_endpoint)

    @property
    def name(self) -> str:
        return self._inner.name


class DSecClient(_Face[_client.DSecClient]):
    """The blocking form of `libdsec.DSecClient`."""

    open = _blocking(_client.DSecClient.open)
    close = _blocking(_client.DSecClient.close)
    status = _blocking(_client.DSecClient.status)
    run_container = _blocking_as(Sandbox, _client.DSecClient.run_container)
    run_microvm = _blocking_as(Sandbox, _client.DSecClient.run_microvm)
    run_fullvm = _blocking_as(Sandbox, _client.DSecClient.run_fullvm)
    run_many = _blocking_as(_sandboxes, _client.DSecClient.run_many)
    run_group = _blocking_as(Group, _client.DSecClient.run_group)
    run_fncall = _blocking(_client.DSecClient.run_fncall)
    judge = _blocking(_client.DSecClient.judge)
    run_code_url = _blocking(_client.DSecClient.run_code_url)
    attach = _blocking_as(Sandbox, _client.DSecClient.attach)
    list = _blocking_as(_sandboxes, _client.DSecClient.list)

    def __init__(
        self,
        url: str | Sequence[str] | None = None,
        token: str | None = None,
        *,
        retry_seconds: float = DEFAULT_RETRY_SECONDS,
        project: str | None = None,
        ca_file: StrPath | None = None,
    ) -> None:
        super().__init__(
            _client.DSecClient(
                url, token, retry_seconds=retry_seconds, project=project, ca_file=ca_file
            )
        )
        self.images = Images(self._inner.images)

    @property
    def access(self) -> Access:
        return Access(self._inner.access)

    @property
    def nodes(self) -> Nodes:
        return Nodes(self._inner.nodes)

    def job(self, name: str) -> Job:
        return Job(self._inner.job(name))

    def __enter__(self) -> DSecClient:
        self.open()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Worker(_Face[_worker.Worker]):
    """The blocking form of `libdsec.Worker`."""

    input = _blocking(_worker.Worker.input)
    finish = _blocking(_worker.Worker.finish)
    post = _blocking(_worker.Worker.post)

    def __init__(self) -> None:
        super().__init__(_worker.Worker())
        self.job = self._inner.job
        self.client = DSecClient(retry_seconds=math.inf)

"""What the model can do. It reads the methods' docstrings."""

from __future__ import annotations

import asyncio
import io
import itertools
from typing import Annotated

from pydantic import Field

from ..._errors import InvalidRequest, PermissionDenied
from ..._sandbox import Sandbox
from .._blame import check_gateway
from .._overwriting import mode_to_write
from .._transcript import transcript_of

_LARGEST_FILE = 16 << 20

Positive = Annotated[int, Field(ge=1, lt=1 << 31)]


class Tools:
    def __init__(
        self, sandbox: Sandbox, user: str | None, timeout: float, max_output_bytes: int
    ) -> None:
        self._sandbox = sandbox
        self._user = user  # Without one, file calls would have root's rights.
        self._timeout = timeout
        self._max_output_bytes = max_output_bytes
        self._writing = asyncio.Lock()  # A model may send several edits of one file at once.

    async def shell(self, command: str, timeout_seconds: Positive | None = None) -> str:
        """Runs a command in a shell that keeps its directory and variables between calls.

        Its input is empty. Start a server with `&`, and send its output to a file.
        """
        timeout = min(timeout_seconds or self._timeout, self._timeout)
        result = await self._sandbox.run_shell(
            command, timeout=timeout, merge_stderr=True, max_output_bytes=self._max_output_bytes
        )
        if not result.ok:
            await check_gateway(self._sandbox)
        return transcript_of(result, timeout)

    async def read_file(
        self, path: str, first_line: Positive = 1, line_count: Positive | None = None
    ) -> str:
        """Reads a text file, or some of its lines, which count from 1."""
        lines = itertools.islice(io.BytesIO(await self._read(path)), first_line - 1, None)
        wanted = b"".join(itertools.islice(lines, line_count))
        if len(wanted) <= self._max_output_bytes:
            return wanted.decode(errors="replace")
        shown = wanted[: self._max_output_bytes]
        if whole_lines := shown.count(b"\n"):
            shown = shown[: shown.rindex(b"\n")]
            note = f"the rest starts at line {first_line + whole_lines}"
        else:
            note = f"line {first_line} is cut short; the next is line {first_line + 1}"
        return f"{shown.decode(errors='replace')}\n[{note}]"

    async def write_file(self, path: str, content: str) -> str:
        """Makes or replaces a file, and makes its directories."""
        data = content.encode()
        async with self._writing:
            await self._write(path, data)
        return f"wrote {len(data)} bytes"

    async def edit_file(self, path: str, old_text: str, new_text: str) -> str:
        """Replaces `old_text`, which must occur exactly once in the file."""
        old = old_text.encode()
        if not old:
            raise InvalidRequest("old_text is empty")
        async with self._writing:
            data = await self._read(path)
            start = data.find(old)
            if start < 0:
                raise InvalidRequest("old_text is not in the file")
            if data.find(old, start + 1) >= 0:
                raise InvalidRequest("old_text occurs more than once; add the text around it")
            await self._write(path, data.replace(old, new_text.encode()))
        line = 1 + data.count(b"\n", 0, start)
        return f"changed line {line}"

    async def _read(self, path: str) -> bytes:
        return await self._sandbox.read_file(path, user=self._user, max_bytes=_LARGEST_FILE)

    async def _write(self, path: str, data: bytes) -> None:
        if (mode := await mode_to_write(self._sandbox, path, self._user)) is None:
            raise PermissionDenied(f"{path!r} is read-only")
        await self._sandbox.write_file(path, data, mode, user=self._user)

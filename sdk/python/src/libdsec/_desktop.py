"""A full VM's screen, keyboard, mouse and serial console."""

from __future__ import annotations

import operator
import re
import struct
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ._encoding import StrPath, bytes_field, bytes_member, to_json, without_unset
from ._errors import InvalidRequest, PlatformFault
from ._tcp import TcpConnection
from ._transport import Transport

Button = Literal["left", "middle", "right"]
Keys = str | Sequence[str]

_PNG_START = b"\x89PNG\r\n\x1a\n"
_LONGEST_WAIT_SECONDS = 30
_SEARCHED_BYTES = 1 << 20
_DRAG_STEPS = 4


@dataclass(frozen=True)
class Screenshot:
    png: bytes = field(repr=False)
    width: int
    height: int

    def save(self, path: StrPath) -> None:
        with open(path, "wb") as file:
            file.write(self.png)

    def _repr_png_(self) -> bytes:
        """For notebooks."""
        return self.png


@dataclass(frozen=True)
class ConsoleOutput:
    """Offsets count the bytes since the machine was made. Pass `end` as the next `after`."""

    data: bytes
    start: int  # later than was asked for, if what came before has been dropped
    end: int

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")


class Desktop:
    """The calls of a `Sandbox` that only a full VM answers. They need nothing installed in it."""

    _transport: Transport
    _route: str

    async def screenshot(self, *, record: bool = True) -> Screenshot:
        """Without `record` it is left out of the trajectory."""
        route = f"{self._route}/screen{'' if record else '?unrecorded=true'}"
        png = await self._transport.fetch("GET", route)
        if not png.startswith(_PNG_START) or len(png) < 24:
            raise PlatformFault("the server's screenshot is not a PNG")
        return Screenshot(png, *struct.unpack_from(">II", png, 16))

    async def type_text(self, text: str, *, delay: float | None = None) -> None:
        """Types on a US keyboard, with `delay` seconds between characters. "\\n" is Enter."""
        await self._input({"kind": "type", "text": text}, delay=delay)

    async def press(self, keys: Keys, *, count: int = 1) -> None:
        """Presses a key, or several together: "enter", "ctrl+alt+t" or ["ctrl", "c"]."""
        await self._input({"kind": "press", "keys": _chord(keys), "count": count})

    async def key_down(self, keys: Keys) -> None:
        await self._input({"kind": "key_down", "keys": _chord(keys)})

    async def key_up(self, keys: Keys) -> None:
        await self._input({"kind": "key_up", "keys": _chord(keys)})

    async def move_mouse(self, x: int, y: int) -> None:
        """Positions are pixels of a screenshot, from its top left."""
        await self._input({"kind": "move", **_place(x, y)})

    async def click(
        self,
        x: int | None = None,
        y: int | None = None,
        *,
        button: Button = "left",
        count: int = 1,
        hold: Keys | None = None,
    ) -> None:
        """With no position it clicks where the pointer is. `hold` is keys to keep down."""
        click = {"kind": "click", **_place(x, y), "button": button, "count": count}
        await self._input(*_holding(hold, click))

    async def mouse_down(
        self, x: int | None = None, y: int | None = None, *, button: Button = "left"
    ) -> None:
        await self._input({"kind": "button_down", **_place(x, y), "button": button})

    async def mouse_up(
        self, x: int | None = None, y: int | None = None, *, button: Button = "left"
    ) -> None:
        await self._input({"kind": "button_up", **_place(x, y), "button": button})

    async def drag(self, x: int, y: int, to_x: int, to_y: int, *, button: Button = "left") -> None:
        start, end = _place(x, y), _place(to_x, to_y)
        if not (start and end):
            raise InvalidRequest("a drag needs both of its ends")
        # Programs see a drag only in the moves between.
        moves = (
            {"kind": "move"}
            | {name: start[name] + (end[name] - start[name]) * step // _DRAG_STEPS for name in "xy"}
            for step in range(1, _DRAG_STEPS + 1)
        )
        down = {"kind": "button_down", **start, "button": button}
        await self._input(down, *moves, {"kind": "button_up", "button": button})

    async def scroll(
        self, steps: int, x: int | None = None, y: int | None = None, *, hold: Keys | None = None
    ) -> None:
        """Turns the wheel: down the page, or up if `steps` is negative."""
        await self._input(*_holding(hold, {"kind": "scroll", **_place(x, y), "count": steps}))

    async def write_console(self, data: bytes | str) -> None:
        """Returns once the machine's serial port has taken it."""
        await self._input({"kind": "console", **bytes_member("text", data)})

    async def read_console(self, *, after: int = 0, wait: float = 0) -> ConsoleOutput:
        """What the serial port has sent past that offset. Waits up to `wait` seconds for any."""
        route = f"{self._route}/console?after={operator.index(after)}&wait={float(wait):f}"
        reply = await self._transport.call("GET", route)
        return ConsoleOutput(bytes_field(reply, "data"), reply["start"], reply["end"])

    async def expect_console(
        self, pattern: str | re.Pattern[bytes], *, after: int = 0, timeout: float = 120
    ) -> ConsoleOutput:
        """The output up to the end of the first match, or `TimeoutError`. A str is plain text."""
        if isinstance(pattern, str):
            wanted = re.compile(re.escape(pattern.encode()))
        elif isinstance(pattern, re.Pattern) and isinstance(pattern.pattern, bytes):
            wanted = pattern
        else:
            raise InvalidRequest("pattern must be a str, or compiled from bytes")
        give_up = time.monotonic() + timeout
        seen = b""
        while True:
            wait = min(max(give_up - time.monotonic(), 0), _LONGEST_WAIT_SECONDS)
            more = await self.read_console(after=after, wait=wait)
            seen = (seen[-_SEARCHED_BYTES:] if more.start == after else b"") + more.data
            after = more.end
            if found := wanted.search(seen):
                start = after - len(seen)
                return ConsoleOutput(seen[: found.end()], start, start + found.end())
            if wait == 0:
                raise TimeoutError(f"the console did not show {pattern!r}: {seen[-500:]!r}")

    async def vnc(self) -> TcpConnection:
        """Opens a connection to its VNC server, which asks for no password."""
        return TcpConnection(await self._transport.websocket(f"{self._route}/vnc"))

    async def _input(self, *actions: dict[str, Any], delay: float | None = None) -> None:
        body = to_json(without_unset({"actions": actions, "delay": delay}))
        await self._transport.call("POST", f"{self._route}/input", body)


def _chord(keys: object) -> str:
    if isinstance(keys, (list, tuple)) and all(isinstance(key, str) for key in keys):
        return "+".join(keys)
    if not isinstance(keys, str):
        raise InvalidRequest(f"keys must be a str or a list of them, not {keys!r}")
    return keys


def _place(x: Any, y: Any) -> dict[str, int]:
    """Models give floats, and numpy its own types."""
    if x is None and y is None:
        return {}
    try:
        return {"x": round(float(x)), "y": round(float(y))}
    except (TypeError, ValueError, OverflowError):
        raise InvalidRequest(f"x and y must both be numbers, not {x!r} and {y!r}") from None


def _holding(keys: Keys | None, action: dict[str, Any]) -> list[dict[str, Any]]:
    if not keys:
        return [action]
    chord = _chord(keys)
    return [{"kind": "key_down", "keys": chord}, action, {"kind": "key_up", "keys": chord}]

"""Idle connections. There is no cap on busy ones, so long calls starve no short one."""

from __future__ import annotations

import time
from collections import deque

from .connection import Connection

_MOST_IDLE = 256
# Well inside the server's own limit, so that a request does not race with its closing.
_IDLE_SECONDS = 20.0


class Pool:
    """Safe across threads without a lock, which a fork could leave held."""

    def __init__(self) -> None:
        self._idle: deque[Connection] = deque()

    def take(self) -> Connection | None:
        while (connection := self._pop()) is not None:
            if time.monotonic() - connection.idle_since < _IDLE_SECONDS and connection.is_quiet():
                return connection
            connection.close()
        return None

    def give_back(self, connection: Connection) -> None:
        if connection.reusable and len(self._idle) < _MOST_IDLE:
            connection.idle_since = time.monotonic()
            self._idle.append(connection)
        else:
            connection.close()

    def clear(self) -> None:
        while (connection := self._pop()) is not None:
            connection.close()

    def _pop(self) -> Connection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

"""Notices what a call does besides returning: it may log, change files, or reach outside."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import shutil
import sys
from collections.abc import Iterator
from typing import Any

from sandsmith.payloads.improve.workers import MODULE

# Python's audit events, with how many of their first arguments are paths that they change.
_FILE_EVENTS = {"open": 1, "os.remove": 1, "os.rename": 2, "os.mkdir": 1, "os.rmdir": 1}
_OUTSIDE_EVENTS = ("subprocess.Popen", "os.system", "socket.connect", "socket.getaddrinfo")
_FOLDER = "a folder"

_watching: list[Effects] = []


class Effects:
    """What one call did.

    Attributes:
        logged: The level and text of each record that the code itself logged.
        files: What each path that it changed then held. `None` is a path that it removed.
        outside: It started a program or used the network, with results that nothing here sees.
    """

    def __init__(self) -> None:
        self.logged: list[str] = []
        self.files: dict[str, bytes | str | None] = {}
        self.outside = False
        self._before: dict[str, bytes | str | None] = {}

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _OUTSIDE_EVENTS:
            self.outside = True
        elif event != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR):
            for path in arguments[: _FILE_EVENTS[event]]:
                if not isinstance(path, int) and "__pycache__" not in os.fsdecode(path):
                    name = os.path.abspath(os.fsdecode(path))
                    if name not in self._before:
                        self._before[name] = _content(name)

    def undo(self) -> None:
        """Note the changed files, and put them back, since the other version shares them."""
        now = {path: _content(path) for path in self._before}
        self.files = {path: now[path] for path in sorted(now) if now[path] != self._before[path]}
        for path in self.files:
            before = self._before[path]
            with contextlib.suppress(OSError):
                if now[path] == _FOLDER:
                    shutil.rmtree(path)
                elif now[path] is not None:
                    os.remove(path)
                if isinstance(before, bytes):
                    with open(path, "wb") as file:
                        file.write(before)
                elif before == _FOLDER:
                    os.mkdir(path)
        self._before = {}


@contextlib.contextmanager
def watched() -> Iterator[Effects]:
    _install_hooks()
    effects = Effects()
    _watching.append(effects)
    try:
        yield effects
    finally:
        _watching.pop()
        effects.undo()


@functools.cache
def _install_hooks() -> None:
    """An audit hook cannot be removed, so these stay and are idle between calls."""
    make_record = logging.getLogRecordFactory()

    def noting(*arguments: Any, **named: Any) -> logging.LogRecord:
        record = make_record(*arguments, **named)
        if _watching and record.filename == f"{MODULE}.py":
            with contextlib.suppress(TypeError, ValueError):  # logging forgives a bad format
                _watching[-1].logged.append(f"{record.levelname}: {record.getMessage()}")
        return record

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if _watching and (event in _FILE_EVENTS or event in _OUTSIDE_EVENTS):
            _watching[-1].hear(event, arguments)

    logging.setLogRecordFactory(noting)
    logging.root.setLevel(logging.DEBUG)
    sys.addaudithook(audit)


def _content(path: str) -> bytes | str | None:
    if os.path.isfile(path):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            return file.read()
    return _FOLDER if os.path.isdir(path) else None

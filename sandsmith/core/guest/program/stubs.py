"""The functions in the interpreter that stand for the host's."""

from __future__ import annotations

import builtins
import contextlib
import os
import socket
import threading
from collections.abc import Callable
from typing import Any

from . import frames, values

_AT_ONCE = values.MAX_CALLS // 2


class Stubs:
    """Makes the stubs, and carries their calls. Any thread or fork of the interpreter may call."""

    def __init__(self, entrance: int) -> None:
        self._entrance = socket.socket(fileno=entrance)
        self._idle: list[socket.socket] = []
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def make(self, name: str, description: str | None) -> Callable[..., Any]:
        def stub(*arguments: Any, **keywords: Any) -> Any:
            request = values.encode([name, arguments, keywords], values.as_data, "The call")
            answer = values.decode(self._exchange(request))
            if "error" in answer:
                raise _exception(**answer["error"])
            return answer["value"]

        stub.__name__ = stub.__qualname__ = name
        stub.__module__, stub.__doc__ = "__main__", description  # so a process pool can name it
        return stub

    def _reset(self) -> None:
        while self._idle:
            self._idle.pop().close()
        self._turns = threading.Semaphore(_AT_ONCE)

    def _exchange(self, request: bytes) -> bytes:
        with self._turns:
            try:
                line = self._idle.pop()
            except IndexError:
                line = self._connect()
            try:
                answer = _ask(line, request)
            except BaseException:  # an interrupt leaves it in the middle of a call
                line.close()
                raise
            self._idle.append(line)
            return answer

    def _connect(self) -> socket.socket:
        line, far = socket.socketpair()
        line.setblocking(True)  # whatever the code has set as the default timeout
        with far:
            socket.send_fds(self._entrance, [b"."], [far.fileno()])
        return line


def _ask(line: socket.socket, request: bytes) -> bytes:
    decoder = frames.Decoder()
    with contextlib.suppress(ConnectionError):
        line.sendall(frames.encode(frames.CALL, 0, request))
        while data := line.recv(1 << 16):
            for _, _, answer in decoder.feed(data):
                return answer
    raise RuntimeError(f"More than {values.MAX_CALLS} callers are using host functions at once.")


def _exception(type: str, bases: list[str], message: str) -> Exception:
    """Make an exception with the host's name for it, which its nearest built-in base catches."""
    for name in bases:
        base = getattr(builtins, name, object)
        if issubclass(base, Exception):
            kind = base if name == type else builtins.type(type, (base,), {"__module__": "host"})
            with contextlib.suppress(TypeError):  # it needs more than a message
                error: Exception = kind(message)
                return error
    return RuntimeError(f"{type}: {message}")

"""The supervisor's part in host functions: it passes calls out, and their answers back."""

from __future__ import annotations

import contextlib
import itertools
import os
import socket
import stat

from . import frames, values
from .reactor import Link, Reactor


class Relay:
    """Each caller hands in a socket of its own, so threads and forks never see another's answer.

    Attributes:
        entrance: The interpreter's end of the socket on which they hand those in.
        functions: The host's description of its functions.
    """

    def __init__(self, reactor: Reactor, host: Link) -> None:
        self._reactor = reactor
        self._host = host
        self._inbox, self.entrance = socket.socketpair()
        self._numbers = itertools.count(1)
        self._callers: set[Link] = set()
        self._waiting: dict[int, Link] = {}
        self.functions = b""
        reactor.watch(self._inbox.fileno(), self._admit)

    def answer(self, number: int, payload: bytes) -> None:
        if caller := self._waiting.pop(number, None):
            caller.send(frames.RETURN, 0, payload)

    def _admit(self) -> None:
        with contextlib.suppress(OSError):
            data, fds, _, _ = socket.recv_fds(self._inbox, 1, 1)
            if not data:
                self._reactor.forget(self._inbox.fileno())
            for fd in fds:
                room = self.functions and len(self._callers) < values.MAX_CALLS
                if room and stat.S_ISSOCK(os.fstat(fd).st_mode):
                    os.set_inheritable(fd, False)
                    self._serve(fd)
                else:
                    os.close(fd)

    def _serve(self, fd: int) -> None:
        def on_frame(kind: int, _: int, payload: bytes) -> None:
            idle = not caller.outlet.backlog and caller not in self._waiting.values()
            if kind == frames.CALL and idle and len(self._waiting) < values.MAX_CALLS:
                number = next(self._numbers)
                self._waiting[number] = caller
                self._host.send(frames.CALL, number, payload)
            else:
                on_end()

        def on_end() -> None:
            self._callers.discard(caller)
            caller.close()

        caller = Link(self._reactor, (fd, os.dup(fd)), on_frame, on_end, values.MAX_BYTES)
        self._callers.add(caller)

"""An interpreter process as the supervisor sees it: the live one, or a snapshot's paused copy."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
from collections.abc import Callable

from . import frames
from .calls import Pipe
from .reactor import Link, Reactor
from .tree import Tree


class Worker:
    """The process is made after this, with `far_end` as its channel.

    Attributes:
        pid: Zero until the process is known.
        parent: The paused copy that forked it, which is then the one that learns of its end.
        pipes: Its stdout and stderr, which all of its copies share.
        functions: The description of the host's functions that it was last sent.
        connected: Its channel is open.
    """

    def __init__(
        self,
        reactor: Reactor,
        tree: Tree,
        pipes: list[Pipe],
        on_frame: Callable[[Worker, int, int, bytes], None],
    ) -> None:
        self.pid = 0
        self.parent: Worker | None = None
        self.pipes = pipes
        self.functions = b""
        self.connected = True
        self._reactor = reactor
        self._tree = tree
        self._on_frame = on_frame
        self._socket, self.far_end = socket.socketpair()
        fds = (os.dup(self._socket.fileno()), os.dup(self._socket.fileno()))
        self.link = Link(reactor, fds, lambda *frame: on_frame(self, *frame), self.kill)

    def fork(self) -> Worker:
        """Ask it for a copy of itself. The copy either says READY or is disconnected."""
        copy = Worker(self._reactor, self._tree, self.pipes, self._on_frame)
        copy.functions = self.functions
        with copy.far_end:
            self.send_with_file(frames.FORK, 0, copy.far_end.fileno())
        return copy

    def send_with_file(self, kind: int, call: int, fd: int) -> None:
        with contextlib.suppress(OSError):
            socket.send_fds(self._socket, [frames.encode(kind, call)], [fd])

    def signal(self, number: int) -> None:
        # A copy's id is only its own word, and is free for reuse once its parent has reaped it.
        if self._tree.holds(self.pid):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(self.pid, number)

    def kill(self) -> None:
        self.signal(signal.SIGKILL)  # one that is already exiting keeps its own status
        self.disconnect()

    def disconnect(self) -> None:
        self.connected = False
        self.link.close()
        self._socket.close()

"""A `run` or `exec` in progress: its output, and which processes are its own."""

from __future__ import annotations

import array
import fcntl
import json
import os
import termios

from . import frames
from .reactor import READ_SIZE, Link, Outlet, Reactor
from .tree import Moment, Process

_GAP = b"\n[... %d bytes left out ...]\n"
_CONTINUATION = bytes(range(0x80, 0xC0))  # the later bytes of a character in UTF-8


class Stream:
    """Splits output into a start of `room` bytes, which is passed on, and an end, which is held.

    Attributes:
        cut: Some of what came between them was dropped.
    """

    def __init__(self, room: int, held: int) -> None:
        self._room = room
        self._most_held = held
        self._held = bytearray()
        self._dropped = 0
        self.cut = False

    def add(self, data: bytes) -> bytes:
        """Return the part to pass on now."""
        start = data[: self._room]
        self._room -= len(start)
        self._held += data[len(start) :]
        if (excess := len(self._held) - self._most_held) > 0:
            del self._held[:excess]
            self._dropped += excess
            self.cut = True
        return start

    def take_end(self) -> bytes:
        end, dropped = bytes(self._held), self._dropped
        self._held.clear()
        self._dropped = 0
        if not dropped:
            return end
        kept = end[len(_GAP % (dropped + len(end))) :].lstrip(_CONTINUATION)
        return _GAP % (dropped + len(end) - len(kept)) + kept


class Call:
    """One call.

    Attributes:
        pid: The process that serves it, which leads a session of its own.
        verdict: The status that it must end with, once it is being stopped.
        patience: When to give up interrupting it.
    """

    def __init__(self, number: int, began: Moment, host: Link, output_limit: int) -> None:
        self.number = number
        self.pid = 0
        self.pipes: list[Pipe] = []
        self.stdin: Outlet | None = None
        self.verdict: str | None = None
        self.note = ""
        self.patience = 0.0
        self.next_interrupt = 0.0
        self._began = began
        self._host = host
        self._limit = output_limit
        self._background = False
        self._streams = self._new_streams(output_limit // 8)

    def keep_only_recent_output(self) -> None:
        """Make it a background program's call, whose output has no end and is sent in batches."""
        self._background = True
        self._streams = self._new_streams(self._limit)

    def emit(self, kind: int, data: bytes) -> None:
        if start := self._streams[kind].add(data):
            self._host.send(kind, self.number, start)

    def send_recent_output(self) -> None:
        if self._background and not self._host.outlet.backlog:
            self._send_ends()

    def _new_streams(self, held: int) -> dict[int, Stream]:
        return {kind: Stream(self._limit - held, held) for kind in (frames.STDOUT, frames.STDERR)}

    def _send_ends(self) -> None:
        for kind, stream in self._streams.items():
            if end := stream.take_end():
                self._host.send(kind, self.number, end)

    def finish(self, report: bytes = b"", **outcome: object) -> None:
        for pipe in self.pipes:
            pipe.release()
        if self.stdin:
            self.stdin.close()
        if self.note:
            self.emit(frames.STDERR, f"{self.note}\n".encode(errors="replace"))
        if self.verdict:
            outcome["status"] = self.verdict
        self._send_ends()
        if any(stream.cut for stream in self._streams.values()):
            outcome["truncated"] = True
        data = frames.encode(frames.REPORT, self.number, report) if report else b""
        done = json.dumps(outcome).encode() if outcome else b""
        self._host.outlet.write(data + frames.encode(frames.DONE, self.number, done))

    def offspring(self, processes: dict[int, Process], sessions: set[int]) -> set[int]:
        """Return the processes that this call started. `sessions` are those of all calls.

        A process that has left both its parent and its session is taken to belong to every
        call that was running when it began.
        """

        def owned(process: Process) -> bool:
            for _ in processes:
                if process.began <= self._began:
                    return False
                if process.session in sessions:
                    if process.session != self.pid:
                        return False
                    if process.parent not in processes:
                        return True
                if process.parent == self.pid or process.parent not in processes:
                    return True
                process = processes[process.parent]
            return True

        return {pid for pid, process in processes.items() if pid != self.pid and owned(process)}


class Pipe:
    """A child's stdout or stderr. What arrives between calls is dropped, so no writer blocks."""

    def __init__(self, reactor: Reactor, kind: int) -> None:
        self._fd, self.far_end = os.pipe()
        self._reactor = reactor
        self._kind = kind
        self.call: Call | None = None
        os.set_blocking(self._fd, False)
        reactor.watch(self._fd, self._forward)

    def release(self) -> None:
        """Pass on what has been written so far, and no more."""
        waiting = array.array("i", [0])
        if self._fd >= 0:
            fcntl.ioctl(self._fd, termios.FIONREAD, waiting)
        if waiting[0]:
            self._forward(waiting[0])
        self.call = None

    def _forward(self, size: int = READ_SIZE) -> None:
        try:
            data = os.read(self._fd, size)
        except BlockingIOError:
            return
        if not data:
            self._reactor.close(self._fd)
            self._fd = -1
        elif self.call:
            self.call.emit(self._kind, data)

"""Runs in a remote machine, and makes a dependable byte stream out of a service's process API.

Those APIs decode output as text, drop it while no client is attached, evict it from a log, cut
idle streams and queue input without limit. So bytes travel as numbered lines of ASCII, each side
acknowledges what it has used, and what is lost is sent again.

The file is passed to `python -c`, so it uses only the standard library.
"""

from __future__ import annotations

import binascii
import json
import os
import select
import subprocess
import sys
import time
from typing import NamedTuple

WINDOW = 2 << 20  # the most that either side sends ahead of the other's acknowledgement
PIECE = WINDOW // 4  # the most in one of the host's lines
STEP = 1 << 16  # the most in one of the relay's, and how often the host acknowledges
STDERR_KEPT = 2000
GREETING = b"ready\n"  # the start of the relay's stream, before the guest's output

DATA = b"D"  # with no payload, only a sign of life and an acknowledgement
REPEAT = b"R"  # from the host: send again all that is not acknowledged
EXIT = b"X"  # from the relay: the stream ends at `offset`, and the payload is the guest's stderr


class Line(NamedTuple):
    """`offset` is the payload's place in the sender's stream, and `used` in the receiver's."""

    kind: bytes
    offset: int
    used: int
    payload: bytes = b""

    def encode(self) -> bytes:
        text = binascii.b2a_base64(self.payload, newline=False)
        body = b"%s %d %d %s" % (self.kind, self.offset, self.used, text)
        return b"\n%s %d\n" % (body, binascii.crc32(body))  # the first break ends a torn line

    def after(self, position: int) -> bytes:
        """Return the part of the payload that continues a stream known up to `position`."""
        return self.payload[position - self.offset :] if self.offset <= position else b""


class Lines:
    """Finds the whole, undamaged lines in a stream, and holds at most one."""

    def __init__(self) -> None:
        self._partial = bytearray()

    def feed(self, data: bytes) -> list[Line]:
        first, *others = data.split(b"\n")
        self._partial += first
        found = []
        for other in others:
            body, _, check = bytes(self._partial).rpartition(b" ")
            self._partial = bytearray(other)
            if body and check == b"%d" % binascii.crc32(body):
                try:
                    kind, offset, used, text = body.split(b" ")
                    found.append(Line(kind, int(offset), int(used), binascii.a2b_base64(text)))
                except ValueError:
                    continue
        if len(self._partial) > 2 * PIECE:
            self._partial.clear()
        return found


class Relay:
    """Joins this program's stdin and stdout to the guest's."""

    def __init__(self, guest: subprocess.Popen[bytes], pulse: float) -> None:
        assert guest.stdin
        assert guest.stdout
        assert guest.stderr
        self._guest = guest
        self._to_guest, self._from_guest = guest.stdin.fileno(), guest.stdout.fileno()
        self._sources = {self._from_guest, guest.stderr.fileno()}
        os.set_blocking(self._to_guest, False)
        self._pulse = pulse
        self._lines = Lines()
        self._stderr = b""
        self._inbound, self._used, self._announced = bytearray(), 0, 0
        self._outbound, self._acknowledged, self._sent = bytearray(GREETING), 0, 0
        self._allowance = WINDOW
        self._spoke = 0.0

    def serve(self) -> None:
        """Work until stdin ends. It outlasts the guest, whose last words may need repeating."""
        while True:
            self._speak()
            full = {self._from_guest} if len(self._outbound) >= WINDOW else set()
            wait = max(self._spoke + self._pulse - time.monotonic(), 0)
            sinks = [self._to_guest] if self._inbound else []
            readable, writable, _ = select.select([0, *(self._sources - full)], sinks, [], wait)
            if writable:
                self._feed_guest()
            for fd in readable:
                if fd:
                    self._hear_guest(fd)
                elif data := os.read(0, PIECE):
                    for line in self._lines.feed(data):
                        self._hear_host(line)
                else:
                    return

    def _hear_host(self, line: Line) -> None:
        self._inbound += line.after(self._used + len(self._inbound))
        if (taken := line.used - self._acknowledged) > 0:
            del self._outbound[:taken]
            self._acknowledged = line.used
            self._allowance += taken
        if line.kind == REPEAT:  # start gently, or a small log would lose the same lines again
            self._sent, self._spoke, self._allowance = 0, 0.0, STEP
        self._sent = max(self._sent, self._acknowledged)

    def _hear_guest(self, fd: int) -> None:
        if fd == self._from_guest:
            self._outbound += (data := os.read(fd, min(PIECE, WINDOW - len(self._outbound))))
        else:
            self._stderr = (self._stderr + (data := os.read(fd, PIECE)))[-STDERR_KEPT:]
        if not data:
            self._sources.remove(fd)
            self._spoke = 0.0

    def _feed_guest(self) -> None:
        try:
            count = os.write(self._to_guest, self._inbound)
        except BlockingIOError:
            return
        except BrokenPipeError:
            count = len(self._inbound)
        del self._inbound[:count]
        self._used += count

    def _speak(self) -> None:
        due = time.monotonic() >= self._spoke + self._pulse
        end = min(len(self._outbound), self._allowance)
        while (start := self._sent - self._acknowledged) < end:
            piece = bytes(self._outbound[start : min(start + STEP, end)])
            self._say(DATA, piece)
            self._sent += len(piece)
        if due and self._from_guest not in self._sources and start == len(self._outbound):
            self._say(EXIT, self._stderr)
        elif due or self._used - self._announced >= PIECE:
            self._say(DATA)

    def _say(self, kind: bytes, payload: bytes = b"") -> None:
        rest = memoryview(Line(kind, self._sent, self._used, payload).encode())
        while rest:
            rest = rest[os.write(1, rest) :]
        self._announced, self._spoke = self._used, time.monotonic()


def main() -> None:
    job = json.loads(sys.argv[1])
    workspace = os.path.expanduser("~/workspace")
    os.makedirs(workspace, exist_ok=True)
    pipe = subprocess.PIPE
    guest = subprocess.Popen(
        [sys.executable, *job["arguments"]],
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        cwd=workspace,
        start_new_session=True,
    )
    Relay(guest, job["pulse"]).serve()


if __name__ == "__main__":
    main()

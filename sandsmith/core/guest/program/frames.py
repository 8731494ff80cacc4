"""The wire format between the host, the supervisor and the interpreter."""

from __future__ import annotations

import struct

MAX_PAYLOAD = 32 << 20
CHUNK = 1 << 20
WINDOW = 1 << 20  # the most of a stream's data that is on its way in one direction
MAX_STREAMS = 128  # that each end may have opened

# From the host. START, EXEC, WRITE and READ carry JSON, and RUN carries source. DATA frames and
# an END follow a WRITE or an EXEC. Each request is answered by one DONE with the same call number.
START, RUN, EXEC, WRITE, READ, END, STOP, PING, CLOSE = range(1, 10)
# Either way.
DATA = 10
# To the host. REPORT is the interpreter's own account of a RUN; it and DONE carry JSON.
STDOUT, STDERR, REPORT, DONE = range(11, 15)
# From the interpreter, in place of a REPORT: it has threads that an interrupt did not stop.
STUCK = 15
# From the host. A snapshot is known by its SNAPSHOT's call number, which a RESTORE carries as JSON
# and a RELEASE, which is not answered, has as its own.
SNAPSHOT, RESTORE, RELEASE = range(16, 19)
# To an interpreter, with the channel for its copy. The copy says READY, and its parent later says
# EXITED with the exit code. Both have the copy's process id in place of a call number.
FORK, READY, EXITED = range(19, 22)
# From the host, with JSON. MAKE is for a folder or a link. LIST is answered with DATA, like READ.
MAKE, LIST = range(22, 24)
# Host functions. EXPOSE describes them and is not answered. Each CALL to the host gets a RETURN.
EXPOSE, CALL, RETURN = range(24, 27)
# The tunnel. Both ends send the first five, with a stream's number in place of a call's. An ACK
# counts bytes that were passed on. LOOPBACK, sent before START's answer, says that it can work.
STREAM_OPEN, STREAM_DATA, STREAM_ACK, STREAM_END, STREAM_CLOSE, LOOPBACK = TUNNEL = range(27, 33)
# From the host, after a PING that brought an open file. It is answered like a RUN, whose value is
# the file's descriptor in the interpreter.
LEND = LAST = 33

_MAGIC = b"\xf5\x01"  # the second byte is the protocol's version
_HEADER = struct.Struct("!2sBII")

Frame = tuple[int, int, bytes]


class FrameError(Exception):
    """The stream holds something other than frames. It cannot be read any further."""


def encode(kind: int, call: int, payload: bytes | memoryview = b"") -> bytes:
    return _HEADER.pack(_MAGIC, kind, call, len(payload)) + payload


class Decoder:
    """Cuts a byte stream into `(kind, call, payload)`. It never holds more than one frame."""

    def __init__(self, largest: int = MAX_PAYLOAD) -> None:
        self._largest = largest
        self._header: tuple[int, int] | None = None  # of the frame whose payload is awaited
        self._start = bytearray()  # what has come of the next header or payload
        self._missing = _HEADER.size

    @property
    def wanted(self) -> int:
        """How much to read, in order to get this frame's payload and the next one's header."""
        return min(self._missing, CHUNK) + _HEADER.size

    def feed(self, data: bytes) -> list[Frame]:
        rest, found = memoryview(data), []
        while len(rest) >= self._missing:
            whole, rest = b"".join([self._start, rest[: self._missing]]), rest[self._missing :]
            self._start.clear()
            if self._header:
                found.append((*self._header, whole))
                self._header, self._missing = None, _HEADER.size
                continue
            magic, kind, call, size = _HEADER.unpack(whole)
            if magic != _MAGIC or not START <= kind <= LAST or size > self._largest:
                raise FrameError(f"not a frame: {whole + rest[:50]!r}")
            self._header, self._missing = (kind, call), size
        self._start += rest
        self._missing -= len(rest)
        return found

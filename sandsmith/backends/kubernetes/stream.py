"""The guest's stdin and stdout, as channels of an exec's WebSocket."""

import contextlib
from collections.abc import Awaitable, Callable
from typing import Any

from websocket import ABNF, WebSocketException, frame_buffer

from sandsmith.backends.sockets import AsyncSocket
from sandsmith.core.guest.connection import GuestConnection

_STDIN, _STDOUT, _STDERR = b"\0", b"\1", b"\2"  # the first byte of a message
_MESSAGE_SIZE = 1 << 18


class Channels:
    """Takes stdout from the server's frames, and keeps the end of stderr.

    Attributes:
        owed: The answer to the server's last ping, if it has not been sent.
    """

    def __init__(self) -> None:
        self.stderr = b""
        self.owed = b""
        self.closed = False
        self._unread = bytearray()
        self._frames = frame_buffer(self._take, skip_utf8_validation=True)
        self._channel = b""

    def feed(self, data: bytes) -> bytes:
        self._unread += data
        stdout = []
        with contextlib.suppress(BlockingIOError):  # the parser resumes where it stopped
            while not self.closed:
                frame: Any = self._frames.recv_frame()
                stdout.append(self._sort(frame.opcode, bytes(frame.data)))
        return b"".join(stdout)

    def _take(self, size: int) -> bytes:
        if not self._unread:
            raise BlockingIOError
        taken = bytes(self._unread[:size])
        del self._unread[:size]
        return taken

    def _sort(self, opcode: int, payload: bytes) -> bytes:
        if opcode == ABNF.OPCODE_CLOSE:
            self.closed = True
        elif opcode == ABNF.OPCODE_PING:
            self.owed = _frame(payload, ABNF.OPCODE_PONG)
        elif opcode != ABNF.OPCODE_PONG:
            if opcode != ABNF.OPCODE_CONT or not self._channel:
                self._channel, payload = payload[:1], payload[1:]
            if self._channel == _STDOUT:
                return payload
            if self._channel == _STDERR:
                self.stderr = (self.stderr + payload)[-2000:]
        return b""


class Stream(GuestConnection):
    """The connection to one pod. `inquire` says why the pod ended, and `remove` has it deleted."""

    def __init__(
        self, connected: Any, inquire: Callable[[], Awaitable[str]], remove: Callable[[], None]
    ) -> None:
        self._raw = connected
        self._socket = AsyncSocket(connected)
        self._channels = Channels()
        self._inquire = inquire
        self._remove = remove

    @property
    def stderr(self) -> str:
        return self._channels.stderr.decode(errors="replace").strip()

    async def send(self, data: bytes) -> None:
        with contextlib.suppress(OSError):  # `receive` meets the same end, and has it explained
            for at in range(0, len(data), _MESSAGE_SIZE):
                owed, self._channels.owed = self._channels.owed, b""
                message = _frame(_STDIN + data[at : at + _MESSAGE_SIZE], ABNF.OPCODE_BINARY)
                await self._socket.send(owed + message)

    async def receive(self) -> bytes:
        with contextlib.suppress(OSError, WebSocketException):
            while not self._channels.closed and (data := await self._socket.receive()):
                if stdout := self._channels.feed(data):
                    return stdout
        return b""

    async def explain(self) -> str:
        return "; ".join(filter(None, [await self._inquire(), self.stderr]))

    async def destroy(self) -> None:
        await self._socket.shut_down()
        self._raw.close()
        self._remove()


def _frame(payload: bytes, opcode: int) -> bytes:
    return bytes(ABNF.create_frame(payload, opcode).format())

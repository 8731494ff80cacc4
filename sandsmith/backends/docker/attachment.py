"""A container's stdin and stdout, through the socket that the Docker SDK attaches."""

import contextlib
import struct
from collections.abc import Callable
from typing import Any

from sandsmith.backends.sockets import AsyncSocket
from sandsmith.core.guest.connection import GuestConnection

_HEADER = struct.Struct("!B3xI")  # Docker's framing: the stream's number and the length
_STDOUT = 1


class Demultiplexer:
    """Separates stdout from stderr, of which it keeps the end."""

    def __init__(self) -> None:
        self.stderr = b""
        self._header = b""
        self._stream = self._left = 0

    def feed(self, data: bytes) -> bytes:
        stdout = []
        while data:
            if not self._left:
                needed = _HEADER.size - len(self._header)
                self._header, data = self._header + data[:needed], data[needed:]
                if len(self._header) == _HEADER.size:
                    self._stream, self._left = _HEADER.unpack(self._header)
                    self._header = b""
                continue
            part, data = data[: self._left], data[self._left :]
            self._left -= len(part)
            if self._stream == _STDOUT:
                stdout.append(part)
            else:
                self.stderr = (self.stderr + part)[-2000:]
        return b"".join(stdout)


class Attachment(GuestConnection):
    """The connection to one container. `remove` has the container removed."""

    def __init__(self, attached: Any, remove: Callable[[], None]) -> None:
        self._attached = attached  # it holds the HTTP response, whose end would close the socket
        self._raw = getattr(attached, "_sock", attached)
        self._socket = AsyncSocket(self._raw)
        self._remove = remove
        self._streams = Demultiplexer()

    async def send(self, data: bytes) -> None:
        await self._socket.send(data)

    async def receive(self) -> bytes:
        while data := await self._socket.receive():
            if stdout := self._streams.feed(data):
                return stdout
        return b""

    async def explain(self) -> str:
        said = self._streams.stderr.decode(errors="replace").strip()
        return said or "the container or the Docker daemon stopped"

    async def destroy(self) -> None:
        await self._socket.shut_down()
        for part in (getattr(self._attached, "_response", None), self._attached, self._raw):
            with contextlib.suppress(Exception):
                part.close()  # type: ignore[union-attr]
        self._remove()

"""A container's stdin and stdout, through the socket that the Docker SDK attaches."""

import asyncio
import contextlib
import socket
import ssl
import struct
import sys
from collections.abc import Callable
from typing import Any

from sandsmith.core.guest_connection import GuestConnection
from sandsmith.core.loop_thread import in_thread

_HEADER = struct.Struct("!B3xI")  # Docker's framing: the stream's number and the length
_STDOUT = 1
_READ_SIZE = 1 << 18
_NOT_YET = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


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
        self._socket = getattr(attached, "_sock", attached)
        self._remove = remove
        self._streams = Demultiplexer()
        self._waiting: set[asyncio.Event] = set()
        # Named pipes, SSH channels and Windows' event loop offer no readiness, so they get threads.
        self._pollable = isinstance(self._socket, socket.socket) and sys.platform != "win32"
        with contextlib.suppress(AttributeError):
            self._socket.settimeout(0 if self._pollable else None)

    async def send(self, data: bytes) -> None:
        loop = asyncio.get_running_loop()
        while data:
            part = data[:_READ_SIZE]
            if not self._pollable:
                await in_thread(lambda: self._socket.sendall(part))  # noqa: B023
                data = data[len(part) :]
                continue
            try:
                data = data[self._socket.send(part) :]
            except _NOT_YET:
                await self._ready(loop.add_writer, loop.remove_writer)

    async def receive(self) -> bytes:
        while data := await self._read():
            if stdout := self._streams.feed(data):
                return stdout
        return b""

    async def explain(self) -> str:
        said = self._streams.stderr.decode(errors="replace").strip()
        return said or "the container or the Docker daemon stopped"

    async def destroy(self) -> None:
        with contextlib.suppress(Exception):
            self._socket.shutdown(socket.SHUT_RDWR)
        while self._waiting:  # they must leave the event loop before the socket closes
            for event in self._waiting:
                event.set()
            await asyncio.sleep(0)
        for part in (getattr(self._attached, "_response", None), self._attached, self._socket):
            with contextlib.suppress(Exception):
                part.close()  # type: ignore[union-attr]
        self._remove()

    async def _read(self) -> bytes:
        if not self._pollable:
            return bytes(await in_thread(lambda: self._socket.recv(_READ_SIZE)))
        loop = asyncio.get_running_loop()
        while True:
            try:
                return bytes(self._socket.recv(_READ_SIZE))
            except _NOT_YET:
                await self._ready(loop.add_reader, loop.remove_reader)
            except ConnectionError:  # how an abrupt end looks under TLS
                return b""

    async def _ready(self, add: Callable[..., None], remove: Callable[[int], bool]) -> None:
        event, fd = asyncio.Event(), self._socket.fileno()
        add(fd, event.set)
        self._waiting.add(event)
        try:
            await event.wait()
        finally:
            self._waiting.remove(event)
            remove(fd)

"""Uses, on the event loop, a blocking socket that an SDK has connected."""

import asyncio
import contextlib
import socket
import ssl
import sys
from collections.abc import Callable
from typing import Any

from sandsmith.core.loop_thread import in_thread

_READ_SIZE = 1 << 18
_NOT_YET = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class AsyncSocket:
    """Wraps a plain or TLS socket, or anything else with `recv` and `sendall`."""

    def __init__(self, connected: Any) -> None:
        self._socket = connected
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
        """Return the next bytes, or `b""` at the end."""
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

    async def shut_down(self) -> None:
        """End the stream and wake whatever waits on it. The caller then closes the socket."""
        with contextlib.suppress(Exception):
            self._socket.shutdown(socket.SHUT_RDWR)
        while self._waiting:  # they must leave the event loop before the socket closes
            for event in self._waiting:
                event.set()
            await asyncio.sleep(0)

    async def _ready(self, add: Callable[..., None], remove: Callable[[int], bool]) -> None:
        event, fd = asyncio.Event(), self._socket.fileno()
        add(fd, event.set)
        self._waiting.add(event)
        try:
            await event.wait()
        finally:
            self._waiting.remove(event)
            remove(fd)


def root_cause(error: BaseException) -> str:
    """Return the words of the socket error that an SDK has wrapped in layers of its own."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return getattr(error, "strerror", None) or str(error)

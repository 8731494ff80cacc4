"""Byte streams of one shape, whether they run through the tunnel, a socket or TLS."""

import asyncio
import contextlib
import socket
from typing import Protocol

_READ_SIZE = 1 << 18


class Stream(Protocol):
    """A connection. A broken one raises `OSError`."""

    async def receive(self) -> bytes:
        """Return the next bytes, or `b""` at the end."""

    async def send(self, data: bytes) -> None:
        """Send bytes, waiting while the other end is behind."""

    async def end(self) -> None:
        """Say that nothing more will be sent."""

    def close(self) -> None: ...


class SocketStream:
    """A connected TCP socket of the host's."""

    def __init__(self, connected: socket.socket) -> None:
        connected.setblocking(False)
        with contextlib.suppress(OSError):
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = connected
        self._loop = asyncio.get_running_loop()

    @property
    def idle(self) -> bool:
        """Whether the other end has neither sent more nor hung up."""
        try:
            self._socket.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    async def receive(self) -> bytes:
        await asyncio.sleep(0)  # or a fast sender would keep the loop from its other work
        return await self._loop.sock_recv(self._socket, _READ_SIZE)

    async def send(self, data: bytes) -> None:
        await self._loop.sock_sendall(self._socket, data)

    async def end(self) -> None:
        self._socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self._socket.close()


class Rewound:
    """A stream that gives again the bytes that were read from it to see what it holds."""

    def __init__(self, stream: Stream, start: bytes) -> None:
        self._stream = stream
        self._start = start

    async def receive(self) -> bytes:
        start, self._start = self._start, b""
        return start or await self._stream.receive()

    async def send(self, data: bytes) -> None:
        await self._stream.send(data)

    async def end(self) -> None:
        await self._stream.end()

    def close(self) -> None:
        self._stream.close()


async def join(client: Stream, server: Stream) -> None:
    """Copy bytes both ways until the server has ended, or either stream breaks."""
    upload = asyncio.create_task(_copy(client, server))
    download = asyncio.create_task(_copy(server, client))
    try:
        await asyncio.wait([upload, download], return_when=asyncio.FIRST_COMPLETED)
        if not upload.done() or upload.result():
            await download
    finally:
        await cancel(upload, download)


async def cancel(*tasks: asyncio.Task[object]) -> None:
    """Cancel tasks and wait for them, so that none is still using a socket that is then closed."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def _copy(source: Stream, sink: Stream) -> bool:
    """Say whether the source was still sound. A sink that has hung up may have answered first."""
    while True:
        try:
            data = await source.receive()
        except OSError:
            return False
        try:
            if not data:
                await sink.end()
                return True
            await sink.send(data)
        except OSError:
            return True

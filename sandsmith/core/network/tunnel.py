"""The host's end of the tunnel, which carries TCP connections in the guest's frames.

The guest opens a stream for each connection to its proxy port, and the host opens one to reach a
port inside. Neither end sends more than `WINDOW` bytes that the other has not acknowledged.
"""

import asyncio
import itertools
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any

from sandsmith.core.guest.program import frames
from sandsmith.core.guest.program.frames import MAX_STREAMS, WINDOW

Post = Callable[[int, int, bytes | memoryview], asyncio.Task[None] | None]

_LINGER_SECONDS = 30.0


class Tunnel:
    """The streams of one sandbox.

    Attributes:
        available: The guest has a loopback interface, without which nothing can connect.
        serve: Handles each connection that the code makes to the proxy.
    """

    def __init__(self, post: Post) -> None:
        self.available = False
        self.serve: Callable[[TunnelStream], Coroutine[Any, Any, None]] | None = None
        self.post = post
        self._streams: dict[int, TunnelStream] = {}
        self._numbers = itertools.count(2, 2)  # the guest's are odd
        self._sending = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._closed = False

    def take(self, kind: int, number: int, payload: bytes) -> None:
        """Act on a frame, or raise `FrameError` if a guest would never send it."""
        if kind == frames.LOOPBACK:
            self.available = True
        elif kind == frames.STREAM_OPEN:
            self._admit(number)
        elif stream := self._streams.get(number):  # otherwise this end has closed it
            stream.take(kind, payload)

    async def connect(self, port: int) -> "TunnelStream":
        """Connect to a port of the sandbox's loopback, or raise `ConnectionError`."""
        if self._closed:
            raise ConnectionRefusedError
        number = next(self._numbers)
        stream = self._streams[number] = TunnelStream(self, number, room=0)
        self.post(frames.STREAM_OPEN, number, b"%d" % port)
        try:
            await stream.wait_for_room()
        except BaseException:
            stream.close()
            raise
        return stream

    async def send(self, number: int, data: memoryview) -> None:
        """Send data. Only one such frame is ever queued, so that calls do not wait behind many."""
        await self._sending.acquire()
        if sending := self.post(frames.STREAM_DATA, number, data):
            sending.add_done_callback(lambda _: self._sending.release())
        else:
            self._sending.release()

    def run(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run work that must end with the sandbox."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def forget(self, number: int) -> bool:
        """Drop a stream, and say whether it was still open."""
        return self._streams.pop(number, None) is not None

    def close(self) -> None:
        self._closed = True
        for stream in list(self._streams.values()):
            stream.take(frames.STREAM_CLOSE, b"")
        for task in self._tasks:
            task.cancel()

    async def wait_closed(self) -> None:
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _admit(self, number: int) -> None:
        full = sum(other % 2 for other in self._streams) >= MAX_STREAMS
        if full or number % 2 == 0 or number in self._streams:
            raise frames.FrameError("a connection that it may not open")
        stream = self._streams[number] = TunnelStream(self, number, room=WINDOW)
        if self.serve is None or self._closed:
            stream.close()
        else:
            stream.handler = self.run(self.serve(stream))
            stream.handler.add_done_callback(lambda _: stream.close())


class TunnelStream:
    """One connection.

    Attributes:
        handler: The task that serves it, which is cancelled once the code has abandoned it.
    """

    def __init__(self, tunnel: Tunnel, number: int, room: int) -> None:
        self.handler: asyncio.Task[None] | None = None
        self._tunnel = tunnel
        self._number = number
        self._room = room
        self._received: deque[bytes] = deque()
        self._unacknowledged = 0
        self._ended = self._closed = False
        self._readable, self._writable = asyncio.Event(), asyncio.Event()
        self._lingering: asyncio.TimerHandle | None = None

    def take(self, kind: int, payload: bytes) -> None:
        if kind == frames.STREAM_ACK:
            self._room = min(self._room + int.from_bytes(payload[:4]), WINDOW)
            self._writable.set()
            return
        if kind == frames.STREAM_DATA:
            self._unacknowledged += len(payload)
            if not payload or self._unacknowledged > WINDOW:
                raise frames.FrameError("more of a connection's data than it was allowed")
            self._received.append(payload)
        elif kind == frames.STREAM_END:
            self._ended = True
            self._linger()
        else:
            self._tunnel.forget(self._number)
            self.close()
            if self.handler:
                self.handler.cancel()
        self._readable.set()

    async def receive(self) -> bytes:
        while not (self._received or self._ended):
            if self._closed:
                raise ConnectionResetError
            self._readable.clear()
            await self._readable.wait()
        data = b"".join(self._received)
        self._received.clear()
        self._unacknowledged = 0
        if data and not self._closed:
            self._tunnel.post(frames.STREAM_ACK, self._number, len(data).to_bytes(4))
        return data

    async def wait_for_room(self) -> None:
        while not (self._room or self._closed):
            self._writable.clear()
            await self._writable.wait()
        if not self._room:
            raise ConnectionResetError

    async def send(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            await self.wait_for_room()
            if self._closed:
                raise ConnectionResetError
            part, rest = rest[: self._room], rest[self._room :]
            self._room -= len(part)
            await self._tunnel.send(self._number, part)
        self._linger()

    async def end(self) -> None:
        self._tunnel.post(frames.STREAM_END, self._number, b"")

    def close(self) -> None:
        """Close it. The guest still delivers what was sent."""
        self._closed = True
        self._readable.set()
        self._writable.set()
        if self._lingering:
            self._lingering.cancel()
        if self._tunnel.forget(self._number):
            self._tunnel.post(frames.STREAM_CLOSE, self._number, b"")

    def _linger(self) -> None:
        """Code that has stopped sending may have left, which a silent server would never show."""
        if self._ended and self.handler and not self._closed:
            if self._lingering:
                self._lingering.cancel()
            loop = asyncio.get_running_loop()
            self._lingering = loop.call_later(_LINGER_SECONDS, self.handler.cancel)

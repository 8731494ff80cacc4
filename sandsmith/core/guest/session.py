"""The host's end of the guest protocol: requests, their answers, and giving up on a guest."""

import asyncio
import contextlib
import itertools
import json
from collections.abc import AsyncIterable, AsyncIterator, Callable, Coroutine, Mapping, Sequence
from typing import IO, Any

from sandsmith.core.errors import SandboxClosedError, ServiceError
from sandsmith.core.guest.connection import GuestConnection
from sandsmith.core.guest.program import frames
from sandsmith.core.guest.replies import Reply
from sandsmith.core.network.tunnel import Tunnel

_START_SECONDS = 180.0
_STOP_SECONDS = 9.0
_CLOSE_SECONDS = 5.0

Frame = tuple[int, bytes | memoryview]
Outgoing = Sequence[Frame] | AsyncIterable[Frame]


class Session:
    """The conversation with one guest. It holds no reference to the sandbox that a user has.

    Attributes:
        on_call: Gets the number and payload of each call that the code makes to the host.
        tunnel: Carries connections to the host's proxy, and to forwarded ports.
    """

    def __init__(self, connection: GuestConnection, on_close: Callable[[Any], None]) -> None:
        self.connection = connection
        self.on_call: Callable[[int, bytes], None] | None = None
        self.tunnel = Tunnel(self.post)
        self._on_close = on_close
        self._numbers = itertools.count(1)
        self._replies: dict[int, Reply] = {}
        self._sending = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._fault: str | None = None
        self._started = False
        self._closing: asyncio.Task[None] | None = None
        self._destroying: asyncio.Task[None] | None = None
        self._listener = asyncio.create_task(self._listen())
        self._heartbeat: asyncio.Task[None] | None = None

    @property
    def usable(self) -> bool:
        return self._fault is None and self._closing is None

    @property
    def closed(self) -> bool:
        return self._closing is not None

    async def start(self, program: bytes, settings: Mapping[str, Any]) -> None:
        """Send the guest its own source, if it lacks it, and wait until it is ready."""
        if program:
            await self._send(program)
        reply, start = Reply(), (frames.START, json.dumps(settings).encode())
        await self.request(reply, [start], _START_SECONDS, stop=False)
        if reply.failure is not None:
            raise ServiceError(f"The sandbox could not be set up: {reply.failure}")
        self._started = True
        if settings["lease"]:
            self._heartbeat = asyncio.create_task(self._beat(settings["lease"] / 5))

    async def request(
        self, reply: Reply, outgoing: Outgoing, seconds: float, *, stop: bool = True
    ) -> None:
        """Send a request and wait for its answer. Every other way out stops it first."""
        self.require_usable()
        reply.number = next(self._numbers)
        self._replies[reply.number] = reply
        timer = asyncio.get_running_loop().call_later(seconds, reply.end)
        if isinstance(outgoing, list) and len(outgoing) == 1:
            sender = self.post(outgoing[0][0], reply.number, outgoing[0][1])
        else:
            sender = self._in_task(self._send_all(outgoing, reply))
        try:
            await reply.done
        finally:
            timer.cancel()
            reply.end()
            if stop and not reply.answered and self._fault is None:
                reply.stopping = asyncio.create_task(self._stop(reply, sender))
                await asyncio.shield(reply.stopping)
        if reply.callback_error:
            raise reply.callback_error
        if not reply.answered:
            self._fail(f"it did not answer within {seconds:g} s")
            self.require_usable()

    def post(
        self, kind: int, number: int, payload: bytes | memoryview = b""
    ) -> asyncio.Task[None] | None:
        """Send a frame without waiting. If that could not be done at once, return its task."""
        data = frames.encode(kind, number, payload)
        if self._fault is not None or (self._is_idle and self.connection.send_nowait(data)):
            return None
        return self._in_task(self._send(data))

    def offer(self, file: IO[bytes]) -> bool:
        """Hand the guest an open file for the next request, and say whether that was possible."""
        self.require_usable()
        return self._is_idle and self.connection.send_with_file(frames.encode(frames.PING, 0), file)

    @property
    def _is_idle(self) -> bool:
        return not self._tasks and not self._sending.locked()

    def begin_closing(self) -> asyncio.Task[None]:
        if self._closing is None:
            if not self._started:
                self._fail("it was closed")
            self._closing = asyncio.create_task(self._close())
        return self._closing

    async def close(self) -> None:
        await asyncio.shield(self.begin_closing())

    def require_usable(self) -> None:
        if self._closing is not None:
            raise SandboxClosedError("The sandbox is closed. Open a new one.")
        if self._fault is not None:
            raise ServiceError(
                f"The sandbox is lost: {self._fault.rstrip('.')}. Try again with a new one."
            )

    def _in_task(self, sending: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Send from a task, so that a caller's cancellation never leaves half a frame."""
        task = asyncio.create_task(sending)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _close(self) -> None:
        try:
            if self._fault is None:
                reply = self._replies[0] = Reply()
                timer = asyncio.get_running_loop().call_later(_CLOSE_SECONDS, reply.end)
                self.post(frames.CLOSE, 0)
                await reply.done
                timer.cancel()
        finally:
            self._fail("it was closed")
            assert self._destroying
            try:
                await self._destroying
                await self.tunnel.wait_closed()
            finally:
                self._on_close(self)

    async def _stop(self, reply: Reply, sender: asyncio.Task[None] | None) -> None:
        loop = asyncio.get_running_loop()
        timer = loop.call_later(_STOP_SECONDS, self._fail, "it did not stop when told to")
        if sender:
            await asyncio.wait([sender])
        if not reply.answered and self._fault is None:
            reply.done = loop.create_future()
            self.post(frames.STOP, reply.number)
            await reply.done
        timer.cancel()

    async def _send_all(self, outgoing: Outgoing, reply: Reply) -> None:
        batch = b""
        async for kind, payload in _each(outgoing) if isinstance(outgoing, Sequence) else outgoing:
            batch += frames.encode(kind, reply.number, payload)
            if len(batch) >= frames.CHUNK:
                await self._send(batch)
                batch = b""
                if reply.done.done():
                    return
        if batch:
            await self._send(batch)

    async def _send(self, data: bytes) -> None:
        async with self._sending:
            if self._fault is None:
                try:
                    await self.connection.send(data)
                except Exception as error:
                    # The listener meets the same end, and can say more about it.
                    await asyncio.wait([self._listener], timeout=2)
                    self._fail(f"its connection failed ({error})")

    async def _listen(self) -> None:
        decoder = frames.Decoder()
        reason = "its connection ended"
        try:
            while data := await self.connection.receive():
                for frame in decoder.feed(data):
                    self._take(*frame)
        except frames.FrameError as error:
            reason = f"it sent {error}"
        except Exception as error:
            reason = f"its connection failed ({error})"
        if self._closing is None:
            with contextlib.suppress(Exception):
                reason += f": {why}" if (why := await self.connection.explain()) else ""
        self._fail(reason)

    def _take(self, kind: int, number: int, payload: bytes) -> None:
        if kind == frames.CALL and self.on_call:
            if len(self._tasks) > 8192:
                raise frames.FrameError("calls whose answers it does not read")
            self.on_call(number, payload)
        elif kind in frames.TUNNEL:
            if len(self._tasks) > 8192:
                raise frames.FrameError("connections whose answers it does not read")
            self.tunnel.take(kind, number, payload)
        elif reply := self._replies.get(number):
            reply.take(kind, payload)
            if reply.answered:
                del self._replies[number]
        else:
            raise frames.FrameError("an answer that was not asked for")

    async def _beat(self, seconds: float) -> None:
        while True:
            await asyncio.sleep(seconds)
            await self._send(frames.encode(frames.PING, 0))

    def _fail(self, reason: str) -> None:
        """Give up on the guest: destroy it, and wake everything that waits for it."""
        if self._fault is not None:
            return
        self._fault = reason
        self.tunnel.close()
        for task in (self._listener, self._heartbeat):
            if task and task is not asyncio.current_task():
                task.cancel()
        self._destroying = asyncio.create_task(self.connection.destroy())
        for reply in self._replies.values():
            reply.end()


async def _each(outgoing: Sequence[Frame]) -> AsyncIterator[Frame]:
    for frame in outgoing:
        yield frame

"""The host's end of the guest protocol."""

import asyncio
import contextlib
import errno
import itertools
import json
import math
import os
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable, Mapping, Sequence
from dataclasses import replace
from typing import IO, Any

from sandsmith.core.errors import InputError, SandboxClosedError, SandboxFileError, ServiceError
from sandsmith.core.guest.connection import GuestConnection
from sandsmith.core.guest.program import frames
from sandsmith.core.guest.replies import Reply
from sandsmith.core.results import Result
from sandsmith.core.sandbox import OutputCallback, Sandbox, SandboxSpec

_START_SECONDS = 180.0
_STOP_SECONDS = 9.0
_CLOSE_SECONDS = 5.0
_TRANSFER_SECONDS = 60.0  # and a second for each megabyte

Frame = tuple[int, bytes | memoryview]
Outgoing = Sequence[Frame] | AsyncIterable[Frame]


class GuestSandbox(Sandbox):
    """A sandbox served by the guest program at the far end of a connection.

    Attributes:
        spec: Supplies the default timeout and the limits on what comes back.
    """

    def __init__(
        self, connection: GuestConnection, spec: SandboxSpec, on_close: Callable[[Any], None]
    ) -> None:
        self.spec = spec
        self._connection = connection
        self._on_close = on_close
        self._numbers = itertools.count(1)
        self._replies: dict[int, Reply] = {}
        self._turn = asyncio.Lock()
        self._sending = asyncio.Lock()
        self._fault: str | None = None
        self._started = False
        self._unseen: Reply | None = None
        self._unreported_loss = False
        self._closing: asyncio.Task[None] | None = None
        self._destroying: asyncio.Task[None] | None = None
        self._listener = asyncio.create_task(self._listen())
        self._heartbeat: asyncio.Task[None] | None = None

    @property
    def usable(self) -> bool:
        return self._fault is None and self._closing is None

    async def start(self, program: bytes, settings: Mapping[str, Any]) -> None:
        """Send the guest its own source, if it lacks it, and wait until it is ready."""
        if program:
            await self._send(program)
        reply = Reply()
        await self._request(reply, [(frames.START, _json(settings))], _START_SECONDS, stop=False)
        if reply.failure is not None:
            raise ServiceError(f"The sandbox could not be set up: {reply.failure}")
        self._started = True
        if settings["lease"]:
            self._heartbeat = asyncio.create_task(self._beat(settings["lease"] / 5))

    async def run(
        self, code: str, *, timeout: float | None = None, on_output: OutputCallback | None = None
    ) -> Result:
        if not isinstance(code, str):
            raise InputError(f"The code must be a str, not {type(code).__name__}.")
        source = _fitting(code.encode("utf-8", "surrogatepass"), "The code")
        async with self._turn:
            if self._unseen:  # its caller left, so it may still be stopping, or have lost state
                if self._unseen.stopping:
                    await asyncio.shield(self._unseen.stopping)
                self._unreported_loss |= self._unseen.result(0).state_lost
            self._unseen = reply = Reply(self.spec.output_limit_kb << 10, on_output)
            result = await self._call(reply, [(frames.RUN, source)], timeout)
            lost, self._unreported_loss, self._unseen = self._unreported_loss, False, None
            return replace(result, state_lost=True) if lost else result

    async def exec(
        self,
        argv: Sequence[str],
        *,
        timeout: float | None = None,
        on_output: OutputCallback | None = None,
        stdin: bytes | str | None = None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Result:
        if isinstance(argv, str | bytes) or not argv:
            raise InputError(
                "argv must be a list such as ['ls', '-l']. For a shell, use ['sh', '-c', COMMAND]."
            )
        request = {
            "argv": [_text(word, "Each of argv") for word in argv],
            "cwd": None if cwd is None else _text(cwd, "cwd"),
            "env": checked_env(env or {}),
        }
        data = stdin.encode(errors="replace") if isinstance(stdin, str) else stdin or b""
        if not isinstance(data, bytes | bytearray):
            raise InputError(f"stdin must be bytes or a str, not {type(stdin).__name__}.")
        head = (frames.EXEC, _fitting(_json(request), "The command"))
        reply = Reply(self.spec.output_limit_kb << 10, on_output)
        return await self._call(reply, _with_data(head, data), timeout)

    async def write(self, path: str, data: bytes) -> None:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise InputError(f"The data must be bytes, not {type(data).__name__}. Encode it first.")
        head = (frames.WRITE, _json({"path": _path(path), "size": len(data)}))
        reply = Reply()
        await self._request(reply, _with_data(head, data), _TRANSFER_SECONDS + (len(data) >> 20))
        reply.content("write", path)

    async def _stream(self, path: str, file: IO[bytes]) -> None:
        size, failures = os.fstat(file.fileno()).st_size, []

        async def outgoing() -> AsyncIterator[Frame]:
            yield frames.WRITE, _json({"path": _path(path), "size": size})
            try:
                while chunk := await asyncio.to_thread(file.read, frames.CHUNK):
                    yield frames.DATA, chunk
            except (OSError, ValueError) as error:  # the latter if it was closed on cancellation
                failures.append(error)
            yield frames.STOP if failures else frames.END, b""

        reply = Reply()
        await self._request(reply, outgoing(), _TRANSFER_SECONDS + (size >> 20))
        if failures:
            raise failures[0]
        reply.content("write", path)

    async def read(self, path: str) -> bytes:
        megabytes = self.spec.read_limit_mb
        head = (frames.READ, _json({"path": _path(path), "limit": megabytes << 20}))
        reply = Reply(megabytes << 20)
        await self._request(reply, [head], _TRANSFER_SECONDS + megabytes)
        return reply.content("read", path)

    async def close(self) -> None:
        if self._closing is None:
            if not self._started:
                self._fail("it was closed")
            self._closing = asyncio.create_task(self._close())
        await asyncio.shield(self._closing)

    async def _close(self) -> None:
        try:
            if self._fault is None:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_CLOSE_SECONDS):
                        reply = self._replies[0] = Reply()
                        await self._send(frames.encode(frames.CLOSE, 0))
                        await reply.done
        finally:
            self._fail("it was closed")
            assert self._destroying
            try:
                await self._destroying
            finally:
                self._on_close(self)

    async def _call(self, reply: Reply, outgoing: Outgoing, timeout: float | None) -> Result:
        seconds = self.spec.timeout_seconds if timeout is None else timeout
        if not isinstance(seconds, int | float) or not 0 < seconds < math.inf:
            raise InputError(f"The timeout must be a positive number of seconds, not {seconds!r}.")
        began = time.perf_counter()
        await self._request(reply, outgoing, seconds)
        return reply.result(time.perf_counter() - began)

    async def _request(
        self, reply: Reply, outgoing: Outgoing, seconds: float, *, stop: bool = True
    ) -> None:
        """Send a request and wait for its answer. Every other way out stops it first."""
        self._require_usable()
        number = next(self._numbers)
        self._replies[number] = reply
        timer = asyncio.get_running_loop().call_later(seconds, reply.end)
        # A task sends it, so that cancellation never leaves half a frame on the stream.
        sender = asyncio.create_task(self._send_all(outgoing, number, reply))
        try:
            await reply.done
        finally:
            timer.cancel()
            reply.end()
            if stop and not reply.answered and self._fault is None:
                reply.stopping = asyncio.create_task(self._stop(number, reply, sender))
                await asyncio.shield(reply.stopping)
        if reply.callback_error:
            raise reply.callback_error
        if not reply.answered:
            self._fail(f"it did not answer within {seconds:g} s")
            self._require_usable()

    async def _stop(self, number: int, reply: Reply, sender: asyncio.Task[None]) -> None:
        loop = asyncio.get_running_loop()
        timer = loop.call_later(_STOP_SECONDS, self._fail, "it did not stop when told to")
        await sender
        if not reply.answered and self._fault is None:
            reply.done = loop.create_future()
            await self._send(frames.encode(frames.STOP, number))
            await reply.done
        timer.cancel()

    async def _send_all(self, outgoing: Outgoing, number: int, reply: Reply) -> None:
        batch = b""
        async for kind, payload in _each(outgoing) if isinstance(outgoing, Sequence) else outgoing:
            batch += frames.encode(kind, number, payload)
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
                    await self._connection.send(data)
                except Exception as error:
                    # The listener meets the same end, and can say more about it.
                    await asyncio.wait([self._listener], timeout=2)
                    self._fail(f"its connection failed ({error})")

    async def _listen(self) -> None:
        decoder = frames.Decoder()
        reason = "its connection ended"
        try:
            while data := await self._connection.receive():
                for kind, number, payload in decoder.feed(data):
                    if (reply := self._replies.get(number)) is None:
                        raise frames.FrameError("an answer that was not asked for")
                    reply.take(kind, payload)
                    if reply.answered:
                        del self._replies[number]
        except frames.FrameError as error:
            reason = f"it sent {error}"
        except Exception as error:
            reason = f"its connection failed ({error})"
        if self._closing is None:
            with contextlib.suppress(Exception):
                reason += f": {why}" if (why := await self._connection.explain()) else ""
        self._fail(reason)

    async def _beat(self, seconds: float) -> None:
        while True:
            await asyncio.sleep(seconds)
            await self._send(frames.encode(frames.PING, 0))

    def _fail(self, reason: str) -> None:
        """Give up on the guest: destroy it, and wake everything that waits for it."""
        if self._fault is not None:
            return
        self._fault = reason
        for task in (self._listener, self._heartbeat):
            if task and task is not asyncio.current_task():
                task.cancel()
        self._destroying = asyncio.create_task(self._connection.destroy())
        for reply in self._replies.values():
            reply.end()

    def _require_usable(self) -> None:
        if self._closing is not None:
            raise SandboxClosedError("The sandbox is closed. Open a new one.")
        if self._fault is not None:
            raise ServiceError(
                f"The sandbox is lost: {self._fault.rstrip('.')}. Try again with a new one."
            )


async def copy_in(box: Sandbox, path: str, file: IO[bytes]) -> None:
    """Write an open file to any sandbox. For a guest it is never held whole in memory."""
    if isinstance(box, GuestSandbox):
        await box._stream(path, file)
    else:
        await box.write(path, await asyncio.to_thread(file.read))


async def _each(outgoing: Sequence[Frame]) -> AsyncIterator[Frame]:
    for frame in outgoing:
        yield frame


def checked_env(env: Mapping[str, str]) -> dict[str, str]:
    for name in env:
        if not _text(name, "A variable's name") or "=" in name:
            raise InputError(f"{name!r} cannot be the name of an environment variable.")
    return {name: _text(value, f"The value of {name}") for name, value in env.items()}


def _text(value: object, what: str) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or "\0" in text:
        raise InputError(f"{what} must be a str without NUL characters.")
    return text


def _path(path: str) -> str:
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str) or not 0 < len(text) < 4096 or "\0" in text:
        raise SandboxFileError(errno.EINVAL, f"{str(path)[:200]!r} is not a usable path.")
    return text


def _json(value: object) -> bytes:
    return json.dumps(value).encode()


def _fitting(payload: bytes, what: str) -> bytes:
    if len(payload) > frames.MAX_PAYLOAD:
        raise InputError(f"{what} is over {frames.MAX_PAYLOAD >> 20} MB. Send data with write().")
    return payload


def _with_data(head: tuple[int, bytes], data: bytes) -> Outgoing:
    view = memoryview(data).cast("B")
    starts = range(0, len(view), frames.CHUNK)
    return [
        head,
        *((frames.DATA, view[at : at + frames.CHUNK]) for at in starts),
        (frames.END, b""),
    ]

"""The host's end of the relay, and the keeper of one machine's lifetime."""

import asyncio
import contextlib
import json
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sandsmith.core.errors import SandsmithError, ServiceError, TransientError
from sandsmith.core.events import report_warning
from sandsmith.core.guest.connection import GuestConnection
from sandsmith.core.relay import program
from sandsmith.core.relay.program import DATA, EXIT, PIECE, REPEAT, STEP, WINDOW, Line, Lines
from sandsmith.core.relay.remote_machine import GoneError, RemoteMachine
from sandsmith.core.relay.retries import patiently, pause_after

if TYPE_CHECKING:
    from sandsmith.core.relay.backend import RelayBackend

PULSE_SECONDS = 5.0
_SILENT_PULSES = 6
_FRUITLESS_CUTS = 6
_VERDICT_SECONDS = 5


class Channel(GuestConnection):
    """Reaches the guest through the relay. The machine is renewed until `destroy` deletes it."""

    def __init__(self, backend: "RelayBackend", machine: RemoteMachine) -> None:
        self._backend = backend
        self._machine = machine
        self._lines = Lines()
        self._inbound, self._used, self._announced = bytearray(), 0, 0
        self._outbound, self._sent, self._acknowledged = bytearray(), 0, 0
        self._repeat_wanted = False
        self._repeated_from = -1
        self._lines_heard = 0
        self._stderr = b""
        self._ended: str | None = None
        self._change = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []

    async def open(self, arguments: list[str]) -> None:
        """Start the relay, which starts the guest, and wait for its greeting."""
        backend = self._backend
        job = json.dumps({"arguments": arguments, "pulse": PULSE_SECONDS})
        argv = [backend.python, "-I", "-c", Path(program.__file__).read_text(encoding="utf-8"), job]
        self._keep(self._renew)
        with backend.translating():
            await self._machine.launch(argv, self._hear)
        self._keep(self._listen)
        self._keep(self._speak)
        size = len(program.GREETING)
        patience = backend.request_timeout_seconds + PULSE_SECONDS * _SILENT_PULSES
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._until(lambda: len(self._inbound) >= size), patience)
        if self._take(size) != program.GREETING:
            raise ServiceError(
                f"The {backend.service_name} sandbox did not start: {await self.explain()}. Its "
                f"image needs Python 3.10 or later as '{backend.python}' (sandbox.options.python)."
            )

    async def send(self, data: bytes) -> None:
        self._outbound += data
        self._notify()
        await self._until(lambda: len(self._outbound) <= PIECE)

    async def receive(self) -> bytes:
        await self._until(lambda: bool(self._inbound))
        return self._take(len(self._inbound))

    async def explain(self) -> str:
        """Tell a sandbox that the service has removed from a program that ended inside it."""
        gone = False
        with contextlib.suppress(TimeoutError, SandsmithError):
            try:
                async with asyncio.timeout(_VERDICT_SECONDS):
                    with self._backend.translating():
                        gone = not await self._machine.is_running()
            except GoneError:
                gone = True
        if gone:
            return (
                f"{self._backend.service_name} no longer runs sandbox {self._machine.id}, which "
                "has expired, reached the account's longest lifetime or been deleted"
            )
        said = self._stderr.decode(errors="replace").strip()
        return (self._ended or "it sent nothing").rstrip(".") + (f" ({said})" if said else "")

    async def destroy(self) -> None:
        self._end("it was closed")
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await discard(self._backend, self._machine.id, self._machine.delete)

    async def _patiently(self, call: Callable[[], Awaitable[Any]]) -> Any:
        return await patiently(call, self._backend.translating)

    def _keep(self, work: Callable[[], Awaitable[None]]) -> None:
        async def guarded() -> None:
            try:
                await work()
            except Exception as error:
                self._end(str(error))

        if self._ended is None:
            self._tasks.append(asyncio.create_task(guarded()))

    def _end(self, reason: str) -> None:
        if self._ended is None:
            self._ended = reason
            for task in self._tasks:
                task.cancel()
            self._notify()

    def _notify(self) -> None:
        self._change.set()
        self._change = asyncio.Event()

    async def _until(self, ready: Callable[[], bool]) -> None:
        while self._ended is None and not ready():
            await self._change.wait()

    def _take(self, count: int) -> bytes:
        data = bytes(self._inbound[:count])
        del self._inbound[:count]
        self._used += count
        self._notify()
        return data

    def _hear(self, stream: str, data: bytes) -> None:
        if self._ended is not None:
            return
        if stream == "stderr":
            self._stderr = (self._stderr + data)[-program.STDERR_KEPT :]
            return
        for line in self._lines.feed(data):
            self._lines_heard += 1
            self._acknowledged = max(self._acknowledged, min(line.used, self._sent))
            known = self._used + len(self._inbound)
            if line.offset > known:
                # Lines that were already on their way show the same gap; a pulse shows it anew.
                if known != self._repeated_from or line.kind == EXIT or not line.payload:
                    self._repeat_wanted, self._repeated_from = True, known
            elif line.kind == EXIT:
                self._stderr = line.payload[-program.STDERR_KEPT :]
                self._end("the guest program ended")
            elif len(self._inbound) + len(fresh := line.after(known)) > WINDOW:
                self._end("it sent more than it was allowed to")
            else:
                self._inbound += fresh
            self._notify()

    def _may_send(self) -> int:
        room = self._acknowledged + WINDOW - self._sent
        return min(len(self._outbound), PIECE, self._machine.longest_write, room)

    async def _speak(self) -> None:
        def due() -> bool:
            return self._repeat_wanted or self._used - self._announced >= STEP

        while self._ended is None:
            await self._until(lambda: due() or self._may_send() > 0)
            piece = bytes(self._outbound[: self._may_send()])
            kind = REPEAT if self._repeat_wanted else DATA
            text = Line(kind, self._sent, self._used, piece).encode()
            del self._outbound[: len(piece)]
            self._sent += len(piece)
            self._announced, self._repeat_wanted = self._used, False
            self._notify()
            try:  # the relay ignores what it has had already
                await self._patiently(partial(self._machine.write, text))
            except SandsmithError:
                await asyncio.sleep(0.5)  # the output stream may be about to give a better reason
                raise

    async def _listen(self) -> None:
        cuts = 0
        while self._ended is None:
            heard = self._lines_heard
            try:
                await self._follow()
                raise GoneError("its Python ended")
            except GoneError:
                raise
            except ServiceError as error:
                cuts = 1 if self._lines_heard > heard else cuts + 1
                if cuts > 1:
                    await pause_after(cuts - 1)
                again = cuts < _FRUITLESS_CUTS
                if not (again and await self._patiently(self._machine.reattach)):
                    raise ServiceError(f"its stream was cut: {error}") from error
            self._repeat_wanted = True
            self._notify()

    async def _follow(self) -> None:
        """Follow the output until it ends or falls silent. A host that slept counts one pulse."""
        following = asyncio.create_task(self._machine.follow())
        try:
            heard, silent = self._lines_heard, 0
            while not (await asyncio.wait([following], timeout=PULSE_SECONDS))[0]:
                silent = 0 if self._lines_heard > heard else silent + 1
                heard = self._lines_heard
                if silent >= _SILENT_PULSES:
                    raise TransientError(f"nothing came for {silent * PULSE_SECONDS:g} s")
            with self._backend.translating():
                following.result()
        finally:
            following.cancel()
            await asyncio.gather(following, return_exceptions=True)

    async def _renew(self) -> None:
        seconds = self._backend.lifetime_seconds
        warned = False
        while True:
            await asyncio.sleep(seconds / 4)
            try:
                await self._patiently(lambda: self._machine.renew(seconds))
            except GoneError:
                raise
            except SandsmithError as error:
                if not warned:
                    report_warning(f"Sandbox {self._machine.id} was not renewed. {error}")
                warned = True


async def discard(backend: "RelayBackend", name: str, delete: Callable[[], Awaitable[Any]]) -> bool:
    """Delete a sandbox, and say whether this call did. A failure is a warning."""
    try:
        await patiently(delete, backend.translating)
    except GoneError:
        return False
    except SandsmithError as error:
        report_warning(
            f"Sandbox {name} was not deleted, and is left to expire on {backend.service_name}. "
            f"{error}"
        )
        return False
    return True

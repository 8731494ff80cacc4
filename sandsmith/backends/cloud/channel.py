"""The host's end of the relay, and the keeper of one machine's lifetime."""

import asyncio
import contextlib
import json
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sandsmith.backends.cloud import relay
from sandsmith.backends.cloud.relay import DATA, EXIT, PIECE, REPEAT, STEP, WINDOW, Line, Lines
from sandsmith.backends.cloud.service import GoneError, Machine, Service
from sandsmith.core.errors import SandsmithError, ServiceError, TransientError
from sandsmith.core.events import report_warning
from sandsmith.core.guest.connection import GuestConnection

PULSE_SECONDS = 5.0
_SILENT_PULSES = 6
_FRUITLESS_CUTS = 6
_VERDICT_SECONDS = 5


class Channel(GuestConnection):
    """Reaches the guest through the relay. The machine is renewed until `destroy` deletes it."""

    def __init__(self, service: Service, machine: Machine) -> None:
        self._service = service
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

    async def open(self, arguments: list[str], modules: Sequence[str]) -> dict[str, Any]:
        """Start the guest, and return the image's version of each module: `None` if it lacks it."""
        job = json.dumps({"arguments": arguments, "modules": modules, "pulse": PULSE_SECONDS})
        python = self._service.options.python
        argv = [python, "-I", "-c", Path(relay.__file__).read_text(encoding="utf-8"), job]
        self._keep(self._renew)
        with self._service.translating():
            await self._machine.launch(argv, self._hear)
        self._keep(self._listen)
        self._keep(self._speak)
        patience = self._service.options.request_timeout_seconds + PULSE_SECONDS * _SILENT_PULSES
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._until(lambda: b"\n" in self._inbound), patience)
        if b"\n" not in self._inbound:
            raise ServiceError(
                f"The {self._service.name} sandbox did not start: {await self.explain()}. Its "
                f"image needs Python 3.10 or later as '{python}' (sandbox.options.python)."
            )
        with contextlib.suppress(ValueError):
            versions = json.loads(self._take(self._inbound.index(b"\n") + 1))
            if isinstance(versions, dict):
                return versions
        raise ServiceError(f"The {self._service.name} sandbox sent a greeting that is not valid.")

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
                    with self._service.translating():
                        gone = not await self._machine.is_running()
            except GoneError:
                gone = True
        if gone:
            return (
                f"{self._service.name} no longer runs sandbox {self._machine.id}, which has "
                "expired, reached the account's longest lifetime or been deleted"
            )
        said = self._stderr.decode(errors="replace").strip()
        return (self._ended or "it sent nothing").rstrip(".") + (f" ({said})" if said else "")

    async def destroy(self) -> None:
        self._end("it was closed")
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await discard(self._service, self._machine.id, self._machine.delete)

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
            self._stderr = (self._stderr + data)[-relay.STDERR_KEPT :]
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
                self._stderr = line.payload[-relay.STDERR_KEPT :]
                self._end("the guest program ended")
            elif len(self._inbound) + len(fresh := line.after(known)) > WINDOW:
                self._end("it sent more than it was allowed to")
            else:
                self._inbound += fresh
            self._notify()

    def _may_send(self) -> int:
        return min(len(self._outbound), PIECE, self._acknowledged + WINDOW - self._sent)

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
                await self._service.patiently(partial(self._machine.write, text))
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
                    await asyncio.sleep(self._service.first_pause * 2 ** (cuts - 2))
                again = cuts < _FRUITLESS_CUTS
                if not (again and await self._service.patiently(self._machine.reattach)):
                    raise ServiceError(f"its stream was cut: {error}") from error
            self._repeat_wanted = True
            self._notify()

    async def _follow(self) -> None:
        """Follow the output until it ends or falls silent. A host that slept counts one pulse."""
        following = asyncio.create_task(self._machine.follow())
        try:
            heard, silent = self._lines_heard, 0
            while not (await asyncio.wait([following], timeout=PULSE_SECONDS))[0]:
                heard, silent = self._lines_heard, 0 if self._lines_heard > heard else silent + 1
                if silent >= _SILENT_PULSES:
                    raise TransientError(f"nothing came for {silent * PULSE_SECONDS:g} s")
            with self._service.translating():
                following.result()
        finally:
            following.cancel()
            await asyncio.gather(following, return_exceptions=True)

    async def _renew(self) -> None:
        seconds = self._service.options.lifetime_seconds
        warned = False
        while True:
            await asyncio.sleep(seconds / 4)
            try:
                await self._service.patiently(lambda: self._machine.renew(seconds))
            except GoneError:
                raise
            except SandsmithError as error:
                if not warned:
                    report_warning(f"Sandbox {self._machine.id} was not renewed. {error}")
                warned = True


async def discard(service: Service, name: str, delete: Callable[[], Awaitable[Any]]) -> bool:
    """Delete a sandbox, and say whether this call did. A failure is a warning."""
    try:
        await service.patiently(delete)
    except GoneError:
        return False
    except SandsmithError as error:
        report_warning(
            f"Sandbox {name} was not deleted, and is left to expire on {service.name}. {error}"
        )
        return False
    return True

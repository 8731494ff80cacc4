"""A sandbox for each conversation, kept between calls and closed when idle."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sandsmith.app.application import Runtime
from sandsmith.core.config.sandbox import SandboxConfig
from sandsmith.core.errors import InputError, SandboxClosedError, ServiceError
from sandsmith.core.results import Result
from sandsmith.core.sandbox import OutputCallback, Sandbox

IDLE_SECONDS = 1800.0
MAX_SANDBOXES = 32
_MOST_REMEMBERED = 10_000


@dataclass
class _Conversation:
    box: Sandbox | None = None
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    calls: int = 0
    timer: asyncio.TimerHandle | None = None


class Interpreters:
    """Sandboxes by key. Its coroutines run on the runtime's loop.

    At `most` sandboxes, the one that has been idle longest makes room.
    """

    def __init__(
        self,
        runtime: Runtime,
        settings: SandboxConfig,
        *,
        files: Mapping[str, bytes] | None = None,
        functions: Mapping[str, Callable[..., Any]] | None = None,
        idle_seconds: float = IDLE_SECONDS,
        most: int = MAX_SANDBOXES,
    ) -> None:
        if not (idle_seconds > 0 and most > 0):
            raise InputError("idle_seconds and max_sandboxes must be above zero.")
        self.runtime = runtime
        self.settings = settings
        self._files = files or {}
        self._functions = functions
        self._idle_seconds = idle_seconds
        self._most = most
        self._open: dict[str, _Conversation] = {}  # the one used last comes last
        self._expired: dict[str, None] = {}
        self._closing: set[asyncio.Task[None]] = set()

    def __len__(self) -> int:
        return len(self._open)

    def __contains__(self, key: str) -> bool:
        return key in self._open or key in self._expired

    async def run(
        self,
        key: str,
        code: str,
        files: Mapping[str, bytes] | None = None,
        on_output: OutputCallback | None = None,
    ) -> Result:
        """Run code. If the key's last sandbox went unasked, `stderr` begins by saying so."""
        if key not in self._open:
            self._make_room()
        talk = self._open.pop(key, _Conversation())
        self._open[key] = talk
        talk.calls += 1
        if talk.timer:
            talk.timer.cancel()
        try:
            async with talk.turn:
                talk.box = talk.box or await self._new_sandbox()
                if self._open.get(key) is not talk:
                    raise SandboxClosedError("This conversation's sandbox has been closed.")
                for name, content in (files or {}).items():
                    await talk.box.write(name, content)
                result = await talk.box.run(code, on_output=on_output)
        except (ServiceError, SandboxClosedError):
            if talk.box and self._open.get(key) is talk:
                self._expire(key)
            raise
        finally:
            talk.calls -= 1
            if self._open.get(key) is not talk:
                self._discard(talk)
            elif not talk.calls and talk.box is None:
                del self._open[key]
            elif not talk.calls:
                later = asyncio.get_running_loop().call_later
                talk.timer = later(self._idle_seconds, self._expire, key)
        if key not in self._expired:
            return result
        del self._expired[key]
        note = "[This is a new sandbox: earlier variables and files are gone.]\n"
        return replace(result, stderr=note + result.stderr)

    async def close(self, key: str | None = None) -> None:
        """Close one conversation's sandbox, or all of them."""
        for each in [*self._open, *self._expired] if key is None else [key]:
            self._expired.pop(each, None)
            if talk := self._open.pop(each, None):
                self._discard(talk)
        if self._closing:
            await asyncio.wait(self._closing)

    async def _new_sandbox(self) -> Sandbox:
        box = await self.runtime.sandboxes.create(self.settings)
        try:
            if self._functions:
                await box.expose(self._functions)
            for name, content in self._files.items():
                await box.write(name, content)
        except BaseException:
            await box.close()
            raise
        return box

    def _make_room(self) -> None:
        if len(self._open) >= self._most:
            idle = next((key for key, talk in self._open.items() if not talk.calls), None)
            if idle is None:
                raise ServiceError(f"All {self._most} sandboxes are busy. Try again shortly.")
            self._expire(idle)

    def _expire(self, key: str) -> None:
        self._discard(self._open.pop(key))
        self._expired[key] = None
        if len(self._expired) > _MOST_REMEMBERED:
            del self._expired[next(iter(self._expired))]

    def _discard(self, talk: _Conversation) -> None:
        if talk.timer:
            talk.timer.cancel()
        if talk.box:
            task = asyncio.create_task(talk.box.close())
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)

"""Sandboxes as users hold them: blocking, or awaitable from their own event loop."""

import os
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import suppress
from inspect import CORO_CREATED, getcoroutinestate
from typing import Any, Self, TypeVar

from sandsmith.core.errors import SandboxClosedError
from sandsmith.core.loop_thread import LoopThread
from sandsmith.core.results import Result
from sandsmith.core.sandbox import OutputCallback, Sandbox

T = TypeVar("T")

_FORKED = "A sandbox cannot be used in a fork of the process that opened it. Open one here."
_CLOSED = "The sandbox was closed with its Sandsmith object. Open a new one."


class _Unreachable(SandboxClosedError):
    """The loop that the sandbox lives on does not run in this process."""


class _Way:
    """The way to a sandbox's loop. Where nothing would ever answer, it refuses."""

    def __init__(self, loop: LoopThread) -> None:
        self._loop = loop
        self._pid = os.getpid()

    def call(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            return self._loop.call(self._unless_forked(work))
        except RuntimeError:
            _refuse_if_unstarted(work)
            raise

    async def wait(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            return await self._loop.wait(self._unless_forked(work))
        except RuntimeError:
            _refuse_if_unstarted(work)
            raise

    def _unless_forked(self, work: Coroutine[Any, Any, T]) -> Coroutine[Any, Any, T]:
        if os.getpid() != self._pid:
            work.close()
            raise _Unreachable(_FORKED)
        return work


def _refuse_if_unstarted(work: Coroutine[Any, Any, Any]) -> None:
    if getcoroutinestate(work) == CORO_CREATED:  # the loop has closed
        work.close()
        raise _Unreachable(_CLOSED) from None


class BlockingSandbox:
    """A `Sandbox` whose methods block. `on_output` is called from another thread."""

    def __init__(self, box: Sandbox, loop: LoopThread) -> None:
        self._box = box
        self._loop = loop
        self._way = _Way(loop)

    def run(
        self, code: str, *, timeout: float | None = None, on_output: OutputCallback | None = None
    ) -> Result:
        """Run Python source in the persistent interpreter."""
        return self._way.call(self._box.run(code, timeout=timeout, on_output=on_output))

    def exec(
        self,
        argv: Sequence[str],
        *,
        timeout: float | None = None,
        on_output: OutputCallback | None = None,
        stdin: bytes | str | None = None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Result:
        """Run a program without a shell."""
        return self._way.call(
            self._box.exec(
                argv, timeout=timeout, on_output=on_output, stdin=stdin, cwd=cwd, env=env
            )
        )

    def write(self, path: str, data: bytes) -> None:
        """Create or replace a file."""
        self._way.call(self._box.write(path, data))

    def read(self, path: str) -> bytes:
        """Return a file's content."""
        return self._way.call(self._box.read(path))

    def close(self) -> None:
        """Destroy the sandbox."""
        with suppress(_Unreachable):
            self._way.call(self._box.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()


class BridgedSandbox(Sandbox):
    """A `Sandbox` that can be awaited from any loop. `on_output` is called from another thread."""

    def __init__(self, box: Sandbox, loop: LoopThread) -> None:
        self._box = box
        self._loop = loop
        self._way = _Way(loop)

    async def run(
        self, code: str, *, timeout: float | None = None, on_output: OutputCallback | None = None
    ) -> Result:
        return await self._way.wait(self._box.run(code, timeout=timeout, on_output=on_output))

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
        return await self._way.wait(
            self._box.exec(
                argv, timeout=timeout, on_output=on_output, stdin=stdin, cwd=cwd, env=env
            )
        )

    async def write(self, path: str, data: bytes) -> None:
        await self._way.wait(self._box.write(path, data))

    async def read(self, path: str) -> bytes:
        return await self._way.wait(self._box.read(path))

    async def close(self) -> None:
        with suppress(_Unreachable):
            await self._way.wait(self._box.close())

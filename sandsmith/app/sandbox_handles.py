"""Sandboxes as users hold them: blocking, or awaitable from their own event loop."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Self

from sandsmith.core.loop_thread import LoopThread, Unreachable
from sandsmith.core.results import Result
from sandsmith.core.sandbox import OutputCallback, Sandbox


class BlockingSandbox:
    """A `Sandbox` whose methods block. `on_output` is called from another thread."""

    def __init__(self, box: Sandbox, loop: LoopThread) -> None:
        self._box = box
        self._loop = loop

    def run(
        self, code: str, *, timeout: float | None = None, on_output: OutputCallback | None = None
    ) -> Result:
        """Run Python source in the persistent interpreter."""
        return self._loop.call(self._box.run(code, timeout=timeout, on_output=on_output))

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
        return self._loop.call(
            self._box.exec(
                argv, timeout=timeout, on_output=on_output, stdin=stdin, cwd=cwd, env=env
            )
        )

    def write(self, path: str, data: bytes) -> None:
        """Create or replace a file."""
        self._loop.call(self._box.write(path, data))

    def read(self, path: str) -> bytes:
        """Return a file's content."""
        return self._loop.call(self._box.read(path))

    def close(self) -> None:
        """Destroy the sandbox."""
        with suppress(Unreachable):
            self._loop.call(self._box.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()


class BridgedSandbox(Sandbox):
    """A `Sandbox` that can be awaited from any loop. `on_output` is called from another thread."""

    def __init__(self, box: Sandbox, loop: LoopThread) -> None:
        self._box = box
        self._loop = loop

    async def run(
        self, code: str, *, timeout: float | None = None, on_output: OutputCallback | None = None
    ) -> Result:
        return await self._loop.wait(self._box.run(code, timeout=timeout, on_output=on_output))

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
        return await self._loop.wait(
            self._box.exec(
                argv, timeout=timeout, on_output=on_output, stdin=stdin, cwd=cwd, env=env
            )
        )

    async def write(self, path: str, data: bytes) -> None:
        await self._loop.wait(self._box.write(path, data))

    async def read(self, path: str) -> bytes:
        return await self._loop.wait(self._box.read(path))

    async def close(self) -> None:
        with suppress(Unreachable):
            await self._loop.wait(self._box.close())

"""Sandboxes as users hold them: blocking, or awaitable from their own event loop."""

import asyncio
import functools
import inspect
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO, Any, Self

from sandsmith.core.background import BackgroundProgram
from sandsmith.core.folders import Source
from sandsmith.core.loop_thread import LoopThread, Unreachable
from sandsmith.core.results import FileInfo, Result
from sandsmith.core.sandbox import OutputCallback, Sandbox, Snapshot


class BlockingProgram:
    """A `BackgroundProgram` whose methods block."""

    def __init__(self, program: BackgroundProgram, loop: LoopThread) -> None:
        self._program = program
        self._loop = loop

    def output(self) -> str:
        """Return what it has written so far to both streams."""
        return self._loop.call(self._program.output())

    def wait(self, timeout: float | None = None) -> Result:
        """Wait for its end. After `timeout` seconds, raise `TimeoutError` and leave it running."""
        return self._loop.call(self._program.wait(timeout))

    def kill(self) -> Result:
        """Stop it with every process that it started."""
        return self._loop.call(self._program.kill())


class BridgedProgram(BackgroundProgram):
    """A `BackgroundProgram` that can be awaited from any loop."""

    def __init__(self, program: BackgroundProgram, loop: LoopThread) -> None:
        self._program = program
        self._loop = loop

    async def output(self) -> str:
        return await self._loop.wait(self._program.output())

    async def wait(self, timeout: float | None = None) -> Result:
        return await self._loop.wait(self._program.wait(timeout))

    async def kill(self) -> Result:
        return await self._loop.wait(self._program.kill())


class BlockingSandbox:
    """A `Sandbox` whose methods block. `on_output` is called from another thread."""

    def __init__(self, box: Sandbox, loop: LoopThread) -> None:
        self._box = box
        self._loop = loop
        self.features = box.features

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

    def upload(self, source: Source, path: str | None = None) -> None:
        """Copy a host file or folder to `path`, which by default is its own name."""
        self._loop.call(self._box.upload(source, path))

    def download(self, path: str, target: str | os.PathLike[str], *, limit_mb: int = 1024) -> None:
        """Copy a file or folder to `target` on the host. Nothing is written outside `target`."""
        self._loop.call(self._box.download(path, target, limit_mb=limit_mb))

    def list(self, path: str = ".", *, recursive: bool = False) -> Sequence[FileInfo]:
        """Return what a folder holds, ordered by path."""
        return self._loop.call(self._box.list(path, recursive=recursive))

    def start(
        self,
        argv: Sequence[str],
        *,
        stdin: bytes | str | None = None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> BlockingProgram:
        """Start a program with no time limit, and return without waiting for it."""
        program = self._loop.call(self._box.start(argv, stdin=stdin, cwd=cwd, env=env))
        return BlockingProgram(program, self._loop)

    def snapshot(self) -> Snapshot:
        """Save the interpreter and the workspace's files."""
        return self._loop.call(self._box.snapshot())

    def restore(self, snapshot: Snapshot) -> None:
        """Return to a snapshot, which stays available."""
        self._loop.call(self._box.restore(snapshot))

    def release(self, snapshot: Snapshot) -> None:
        """Discard a snapshot."""
        self._loop.call(self._box.release(snapshot))

    def expose(self, functions: Mapping[str, Callable[..., Any]]) -> None:
        """Let the code call these functions of the host's by name."""
        self._loop.call(self._box.expose(functions))

    def forward(self, port: int) -> tuple[str, int]:
        """Make a port inside reachable on the host's loopback, and return that host and port."""
        return self._loop.call(self._box.forward(port))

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
        self.features = box.features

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

    async def upload(self, source: Source, path: str | None = None) -> None:
        await self._loop.wait(self._box.upload(source, path))

    async def lend(self, file: IO[bytes], path: str) -> str | int:
        return await self._loop.wait(self._box.lend(file, path))

    async def download(
        self, path: str, target: str | os.PathLike[str], *, limit_mb: int = 1024
    ) -> None:
        await self._loop.wait(self._box.download(path, target, limit_mb=limit_mb))

    async def list(self, path: str = ".", *, recursive: bool = False) -> Sequence[FileInfo]:
        return await self._loop.wait(self._box.list(path, recursive=recursive))

    async def start(
        self,
        argv: Sequence[str],
        *,
        stdin: bytes | str | None = None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> BackgroundProgram:
        program = await self._loop.wait(self._box.start(argv, stdin=stdin, cwd=cwd, env=env))
        return BridgedProgram(program, self._loop)

    async def snapshot(self) -> Snapshot:
        return await self._loop.wait(self._box.snapshot())

    async def restore(self, snapshot: Snapshot) -> None:
        await self._loop.wait(self._box.restore(snapshot))

    async def release(self, snapshot: Snapshot) -> None:
        await self._loop.wait(self._box.release(snapshot))

    async def expose(self, functions: Mapping[str, Callable[..., Any]]) -> None:
        """An async function is awaited on the caller's loop, to which its objects may be bound."""
        if isinstance(functions, Mapping):
            loop = asyncio.get_running_loop()
            functions = {name: awaited_on(loop, each) for name, each in functions.items()}
        await self._loop.wait(self._box.expose(functions))

    async def forward(self, port: int) -> tuple[str, int]:
        return await self._loop.wait(self._box.forward(port))

    async def close(self) -> None:
        with suppress(Unreachable):
            await self._loop.wait(self._box.close())


def awaited_on(loop: asyncio.AbstractEventLoop, function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a function so that any awaitable that it returns is awaited on `loop`."""
    if not callable(function):
        return function  # the sandbox will refuse it

    async def settle(pending: Awaitable[Any]) -> Any:
        return await pending

    async def elsewhere(pending: Awaitable[Any]) -> Any:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(settle(pending), loop))

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        value = function(*arguments, **keywords)
        return elsewhere(value) if inspect.isawaitable(value) else value

    return call

"""The byte stream between the host and a guest."""

import asyncio
import contextlib
import os
import signal
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Self

from sandsmith.core.errors import ServiceError
from sandsmith.core.loop_thread import in_thread

_READ_SIZE = 1 << 20
_STDERR_KEPT = 2000


class GuestConnection(ABC):
    """The guest's stdin and stdout, and the means to destroy the place where it runs.

    Attributes:
        has_guest: The guest program is already running at the far end, so its source is not sent.
    """

    has_guest: bool = False

    @abstractmethod
    async def send(self, data: bytes) -> None:
        """Write to the guest's stdin, waiting while it is full. Calls never overlap."""

    @abstractmethod
    async def receive(self) -> bytes:
        """Return the next bytes from the guest's stdout, or `b""` once it has ended."""

    @abstractmethod
    async def destroy(self) -> None:
        """Remove the environment with its processes and files. It is called exactly once."""

    def send_nowait(self, data: bytes) -> bool:
        """Take all of `data` at once, or none of it, and say which. It only saves time."""
        return False

    def send_with_file(self, data: bytes, file: IO[bytes]) -> bool:
        """Do as `send_nowait`, and pass along a read-only descriptor of `file`.

        Only a local socket can. Elsewhere this returns False, and the file is copied.
        """
        return False

    async def explain(self) -> str:
        """Say why the stream ended early, for the error message: the guest's stderr, say."""
        return ""


def write_if_idle(writer: asyncio.StreamWriter, data: bytes) -> bool:
    """Do `send_nowait` on a stream. One that has a backlog refuses, so the backlog is bounded."""
    if writer.is_closing() or writer.transport.get_write_buffer_size():
        return False
    writer.write(data)
    return True


class GuestProcess(GuestConnection):
    """A guest behind a local command, such as `bwrap ... python` or `ssh HOST python`."""

    def __init__(
        self, process: asyncio.subprocess.Process, cleanup: Callable[[], object] | None
    ) -> None:
        self._process = process
        self._cleanup = cleanup
        self._stderr = b""
        self._listener = asyncio.create_task(self._keep_stderr())

    @classmethod
    async def start(
        cls,
        argv: Sequence[str],
        *,
        cwd: str | Path | None = None,
        env: Mapping[str, str] | None = None,
        cleanup: Callable[[], object] | None = None,
    ) -> Self:
        """Run the command with only the variables in `env`.

        `cleanup` is called in a thread once the command has ended, or has failed to start.
        """
        import shutil

        pipe = asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                shutil.which(argv[0]) or argv[0],
                *argv[1:],
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                cwd=cwd,
                env=dict(env or {}),
                start_new_session=True,
                limit=_READ_SIZE,
            )
        except OSError as error:
            if cleanup:
                await in_thread(cleanup)
            raise ServiceError(f"Cannot start {argv[0]}: {error.strerror}.") from error
        return cls(process, cleanup)

    async def send(self, data: bytes) -> None:
        assert self._process.stdin
        self._process.stdin.write(data)
        await self._process.stdin.drain()

    def send_nowait(self, data: bytes) -> bool:
        assert self._process.stdin
        return write_if_idle(self._process.stdin, data)

    async def receive(self) -> bytes:
        assert self._process.stdout
        return await self._process.stdout.read(_READ_SIZE)

    async def explain(self) -> str:
        await asyncio.wait([self._listener], timeout=1)
        return self._stderr.decode(errors="replace").strip()

    async def destroy(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        if self._process.returncode is None:
            with contextlib.suppress(OSError):
                if hasattr(os, "killpg"):
                    os.killpg(self._process.pid, signal.SIGKILL)
                else:
                    self._process.kill()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(2):
                while await self.receive():  # the pipes close only once they have been read
                    pass
                await self._process.wait()
        self._listener.cancel()
        if self._cleanup:
            await in_thread(self._cleanup)

    async def _keep_stderr(self) -> None:
        assert self._process.stderr
        while data := await self._process.stderr.read(_READ_SIZE):
            self._stderr = (self._stderr + data)[-_STDERR_KEPT:]

"""A Python child process whose log is kept from the terminal, and which ends with its parent."""

import asyncio
import contextlib
import logging
import os
import signal
import sys
import tempfile
from collections.abc import Mapping
from typing import IO, Self

log = logging.getLogger("sandsmith.model")


class Child:
    """The child watches its standard input, which closes when the parent dies in any way."""

    def __init__(self, process: asyncio.subprocess.Process, output: IO[bytes]) -> None:
        self._process = process
        self._output = output

    @classmethod
    async def start(cls, *arguments: str, defaults: Mapping[str, str]) -> Self:
        """Run Python with `arguments`. The user's variables override `defaults`."""
        with contextlib.ExitStack() as undo:
            output = undo.enter_context(tempfile.TemporaryFile("a+b"))
            process = await asyncio.create_subprocess_exec(
                sys.executable,
                "-P",  # a file in the working directory must not stand in for a module
                *arguments,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=output,
                env={**defaults, **os.environ},
                start_new_session=True,  # Ctrl-C is the parent's to handle
            )
            undo.pop_all()
        return cls(process, output)

    @property
    def running(self) -> bool:
        return self._process.returncode is None

    @property
    def killed(self) -> bool:
        return self._process.returncode in (-signal.SIGKILL, -signal.SIGTERM)

    async def line(self) -> bytes:
        """Return the next line that it prints, or nothing once it has ended."""
        assert self._process.stdout is not None
        return await self._process.stdout.readline()

    async def last_words(self, wait: float = 5.0) -> str | None:
        """Say why it ended, or return `None` if it still runs after `wait` seconds."""
        try:
            code = await asyncio.wait_for(self._process.wait(), wait)
        except TimeoutError:
            return None
        size = self._output.seek(0, os.SEEK_END)
        self._output.seek(max(size - 8000, 0))
        text = self._output.read().decode(errors="replace")
        log.debug("output of the embedded model's process:\n%s", text)
        if code == -signal.SIGKILL:
            return "it was killed, perhaps for lack of memory"
        if code == -signal.SIGILL:
            return "this processor lacks instructions that it needs, such as AVX2"
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        errors = [line.partition(" E ")[2] for line in lines if " E " in line]
        return (errors[:1] or lines[-1:] or [f"exit code {code}"])[0][:300].rstrip(".")

    async def stop(self) -> None:
        if self.running:
            with contextlib.suppress(ProcessLookupError):
                # Process.kill() may reap a child that has just ended, and asyncio then complains.
                os.kill(self._process.pid, signal.SIGKILL)
        self._output.close()
        await self._process.communicate(b"")

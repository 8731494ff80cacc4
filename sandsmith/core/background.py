"""The handle on a program that runs in a sandbox while other calls go on."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any

from sandsmith.core.results import Result

FOREVER = 365 * 24 * 3600.0  # as a timeout, in seconds
_KILLED = 128 + 9


class BackgroundProgram:
    """A program that `Sandbox.start` started. It ends with its sandbox at the latest."""

    def __init__(self, sandbox: object, output_limit: int) -> None:
        self._sandbox = sandbox  # so that it is not closed as dropped while this is held
        self._output = _RecentOutput(output_limit)
        self._began = time.perf_counter()
        self._killed: Result | None = None
        self.add_output = self._output.add

    async def begin(self, call: Coroutine[Any, Any, Result]) -> None:
        """For sandboxes: run the `exec` that feeds `add_output`, and raise if it is refused."""
        self._task = asyncio.create_task(call)
        self._task.add_done_callback(lambda task: task.cancelled() or task.exception())
        await asyncio.sleep(0)
        if self._task.done():
            self._task.result()

    def when_ended(self, callback: Callable[[Result | BaseException], None]) -> None:
        """For wrappers: have its result, or what was raised in place of one, passed on."""

        def ended(task: "asyncio.Task[Result]") -> None:
            killed = Result(status="killed", exit_code=_KILLED)
            callback(killed if task.cancelled() else task.exception() or task.result())

        self._task.add_done_callback(ended)

    async def output(self) -> str:
        """Return both streams so far, in the order written. Past the cap, the start is dropped."""
        return self._output.texts["both"]

    async def wait(self, timeout: float | None = None) -> Result:
        """Wait for its end. After `timeout` seconds, raise `TimeoutError` and leave it running."""
        if not (await asyncio.wait([self._task], timeout=timeout))[0]:
            raise TimeoutError(f"The program is still running after {timeout:g} s.")
        if self._task.cancelled() and self._killed is None:
            seconds = time.perf_counter() - self._began
            self._killed = Result(status="killed", exit_code=_KILLED, duration_s=seconds)
        result = self._killed or self._task.result()
        texts, truncated = self._output.texts, result.truncated or self._output.cut
        return replace(result, stdout=texts["stdout"], stderr=texts["stderr"], truncated=truncated)

    async def kill(self) -> Result:
        """Stop it with every process that it started, unless it has ended, and return `wait()`."""
        if not self._task.cancelling():
            self._task.cancel()
        return await self.wait()


class _RecentOutput:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.texts = {"stdout": "", "stderr": "", "both": ""}
        self.cut = False

    def add(self, stream: str, text: str) -> None:
        self.cut |= len(self.texts[stream]) + len(text) > self._limit
        for name in (stream, "both"):
            self.texts[name] = (self.texts[name] + text)[-self._limit :]

"""The event loop on which all plugin objects live, reachable from any thread or other loop."""

import asyncio
import contextlib
import contextvars
import importlib
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future
from typing import Any, Generic, TypeVar

from sandsmith.core.errors import SandboxClosedError, SandsmithError
from sandsmith.core.events import Callback, plugin_listeners

T = TypeVar("T")

_CLEAN_UP_SECONDS = 10


class Unreachable(SandboxClosedError):
    """The loop has stopped, or runs in another process, so nothing would ever answer."""


class LoopThread:
    """An asyncio loop in a daemon thread. Work sent to it keeps the caller's context variables.

    `listeners` hears every event of that work.
    """

    def __init__(self, listeners: Callback | None = None) -> None:
        self._listeners = listeners
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._serve, name="sandsmith", daemon=True)
        self._thread.start()
        self._pid = os.getpid()

    def _serve(self) -> None:
        # `langgraph dev` protects its own loop with blockbuster, which objects to file access on
        # every loop of the process. This one holds up no server, so its thread is left out.
        # There is no public way to do that; tests/integrations/peers/test_studio.py guards this.
        with contextlib.suppress(ImportError, AttributeError):
            importlib.import_module("blockbuster.blockbuster")._skip.value = True
        self._loop.run_forever()

    def call(self, work: Coroutine[Any, Any, T]) -> T:
        """Block until `work` ends. Ctrl-C cancels it and waits for its clean-up."""
        if threading.current_thread() is self._thread:
            work.close()
            raise SandsmithError("A blocking call cannot be made from a Sandsmith callback.")
        job = self._submit(work)
        try:
            return job.outcome.result()
        except BaseException:
            if not job.outcome.done():
                job.cancel()
                with contextlib.suppress(Exception, CancelledError):
                    job.outcome.result(_CLEAN_UP_SECONDS)
            raise

    async def wait(self, work: Coroutine[Any, Any, T]) -> T:
        """Await `work` from any loop. Cancellation reaches it and waits for its clean-up."""
        if threading.current_thread() is self._thread:
            return await work
        job = self._submit(work)
        outcome = asyncio.wrap_future(job.outcome)
        try:
            return await asyncio.shield(outcome)
        except asyncio.CancelledError:
            job.cancel()
            await asyncio.wait([outcome], timeout=_CLEAN_UP_SECONDS)
            raise

    def _submit(self, work: Coroutine[Any, Any, T]) -> "_Job[T]":
        if os.getpid() != self._pid:
            problem = "This cannot be used in a fork of the process that opened it. Open one here."
        elif self._loop.is_closed():
            problem = "This was closed with its Sandsmith object. Open a new one."
        else:
            return _Job(self._loop, work, self._listeners)
        work.close()
        raise Unreachable(problem)

    def stop(self) -> None:
        """Cancel what is still running and end the thread."""
        self.call(_cancel_others())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


class _Job(Generic[T]):
    """A task whose `outcome` is set only once it has really ended, even when cancelled."""

    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        work: Coroutine[Any, Any, T],
        listeners: Callback | None,
    ) -> None:
        self.outcome: Future[T] = Future()
        self._loop = loop
        self._work = work
        self._listeners = listeners
        loop.call_soon_threadsafe(self._start)

    def cancel(self) -> None:
        self._loop.call_soon_threadsafe(lambda: self._task.cancel())

    def _start(self) -> None:
        plugin_listeners.set(self._listeners)
        self._task = self._loop.create_task(self._settle())
        self._task.add_done_callback(self._on_cancelled)

    def _on_cancelled(self, task: "asyncio.Task[None]") -> None:
        self._work.close()
        self.outcome.cancel()

    async def _settle(self) -> None:
        try:
            result = await self._work
        except asyncio.CancelledError:
            raise
        except BaseException as error:  # SystemExit from a plugin must not stop the loop
            self.outcome.set_exception(error)
        else:
            # Or the loop would take another turn, and the caller would wait for the GIL.
            self._task.remove_done_callback(self._on_cancelled)
            self.outcome.set_result(result)


async def in_thread(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but it also works at exit, when clean-up is often done."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def settle() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    try:
        threading.Thread(target=contextvars.copy_context().run, args=[settle], daemon=True).start()
    except RuntimeError:  # the interpreter is shutting down
        settle()
    return await asyncio.wrap_future(outcome)


async def _cancel_others() -> None:
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    if others:
        await asyncio.wait(others, timeout=_CLEAN_UP_SECONDS)
    await asyncio.get_running_loop().shutdown_asyncgens()

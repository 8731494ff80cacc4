"""Runs a validator on an event loop of its own, where one that blocks holds up nothing else."""

import asyncio
import inspect
import os
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import Any

from sandsmith.core.background import BackgroundProgram
from sandsmith.core.loop_thread import LoopThread
from sandsmith.core.validator import Finding, TrialOutcome, ValidationContext

# A validator keeps its loop between checks, since it may hold a client that is bound to one.
_loops: dict[str, LoopThread] = {}
if hasattr(os, "register_at_fork"):  # a fork has none of the threads
    os.register_at_fork(after_in_child=_loops.clear)


async def check_in_thread(
    name: str,
    check: Callable[[ValidationContext], Coroutine[Any, Any, list[Finding]]],
    context: ValidationContext,
    main_loop: LoopThread,
    seconds: float,
) -> list[Finding] | None:
    """Return what `check` finds, or `None` if it is late. Its sandboxes are closed either way."""
    if name not in _loops:
        _loops[name] = LoopThread()
    async with AsyncExitStack() as opened:
        work = check(_forwarding_context(context, main_loop, opened))
        task = asyncio.create_task(_loops[name].wait(work))
        try:
            if (await asyncio.wait([task], timeout=seconds))[0]:
                return task.result()
        finally:
            task.cancel()
        _loops.pop(name, None)  # its thread may be blocked for good
        return None


def _forwarding_context(
    context: ValidationContext, main_loop: LoopThread, opened: AsyncExitStack
) -> ValidationContext:
    """Return a context for another loop. Sandboxes and trials stay on the main one."""

    @asynccontextmanager
    async def open_sandbox() -> AsyncIterator[Any]:
        held = AsyncExitStack()
        opened.push_async_callback(held.aclose)
        try:
            box = await main_loop.wait(held.enter_async_context(context.open_sandbox()))
            yield _Forwarding(box, main_loop)
        finally:
            await main_loop.wait(held.aclose())

    async def run_trial(code: str, prepare: str) -> TrialOutcome:
        assert context.trial
        return await context.trial.run(code, prepare)

    trial = context.trial and replace(
        context.trial, run=lambda code, prepare: main_loop.wait(run_trial(code, prepare))
    )
    return replace(context, open_sandbox=open_sandbox, trial=trial)


class _Forwarding:
    """Stands for a sandbox or a background program, and awaits its methods on the main loop."""

    def __init__(self, target: object, main_loop: LoopThread) -> None:
        self._target, self._main_loop = target, main_loop

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._target, name)
        if not inspect.iscoroutinefunction(attribute):
            return attribute

        async def forwarded(*arguments: Any, **named: Any) -> Any:
            result = await self._main_loop.wait(attribute(*arguments, **named))
            if isinstance(result, BackgroundProgram):
                return _Forwarding(result, self._main_loop)
            return result

        return forwarded

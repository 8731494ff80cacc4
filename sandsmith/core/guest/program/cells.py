"""Runs a piece of source as a notebook runs a cell."""

from __future__ import annotations

import ast
import contextlib
import linecache
from typing import Any

from . import magics

PREFIX = "<cell "  # of the file name that a cell's code has

_COROUTINE = 0x80  # the flag of code that awaits


class Cells:
    """Numbers the cells, and keeps one event loop for those that await."""

    def __init__(self) -> None:
        self._count = 0
        self._loop: Any = None

    def execute(self, source: str, scope: dict[str, Any]) -> object:
        """Run source, and return the value of its final expression."""
        self._count += 1
        name = f"{PREFIX}{self._count}>"
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
        tree = magics.parse(source, name)
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        codes = []
        if tree.body and isinstance(last := tree.body[-1], ast.Expr):
            tree.body.pop()
            codes.append(compile(ast.Expression(last.value), name, "eval", flags, True))
        if tree.body:
            codes.insert(0, compile(tree, name, "exec", flags, True))
        if any(code.co_flags & _COROUTINE for code in codes):
            return self._await(_evaluate(codes, scope))
        value = None
        for code in codes:
            value = eval(code, scope)
        return value

    def forget_threads(self) -> None:
        """Replace the loop's pool of threads, which a restored interpreter no longer has."""
        if self._loop and not self._loop.is_closed():
            from concurrent.futures import ThreadPoolExecutor

            self._loop.set_default_executor(ThreadPoolExecutor())

    def _await(self, coroutine: Any) -> object:
        import asyncio
        import selectors

        if self._loop is None or self._loop.is_closed():
            # Unlike epoll, poll keeps no state in the kernel for snapshots to share.
            self._loop = asyncio.SelectorEventLoop(selectors.PollSelector())
        loop = self._loop
        asyncio.set_event_loop(loop)
        earlier = asyncio.all_tasks(loop)
        try:
            return loop.run_until_complete(coroutine)
        except KeyboardInterrupt:  # or its tasks would go on during the next cell that awaits
            tasks = asyncio.all_tasks(loop) - earlier
            for task in tasks:
                task.cancel()
            with contextlib.suppress(Exception):
                loop.run_until_complete(asyncio.gather(*tasks, return_exceptions=True))
            raise


async def _evaluate(codes: list[Any], scope: dict[str, Any]) -> object:
    value = None
    for code in codes:
        value = eval(code, scope)
        if code.co_flags & _COROUTINE:
            value = await value
    return value

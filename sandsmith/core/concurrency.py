"""Coordinates jobs that run at once, so that they keep to a limit and do not repeat work."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Hashable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar


class JobGroup:
    """Jobs on one event loop that can use each other's results."""

    def __init__(self) -> None:
        self.claims: dict[Hashable, tuple[object, asyncio.Event]] = {}

    @contextmanager
    def job(self) -> Iterator[None]:
        """Make the enclosed work one job. Its claims end with it, however it ends."""
        job = object()
        token = _current.set((self, job))
        try:
            yield
        finally:
            for key in list(self.claims):
                release(key)
            _current.reset(token)


_current: ContextVar[tuple[JobGroup, object] | None] = ContextVar("sandsmith_job", default=None)


async def claim(key: Hashable) -> bool:
    """Reserve some work for this job. Say whether another job had it first, and may have done it.

    Outside a group, nothing is reserved. Jobs must make their claims in one order.
    """
    if (current := _current.get()) is None:
        return False
    group, job = current
    waited = False
    while True:
        holder, released = group.claims.setdefault(key, (job, asyncio.Event()))
        if holder is job:
            return waited
        await released.wait()
        waited = True


def release(key: Hashable) -> None:
    """Give up this job's claim, if it has it."""
    if (current := _current.get()) is not None:
        group, job = current
        if key in group.claims and group.claims[key][0] is job:
            group.claims.pop(key)[1].set()


class ConcurrencyLimit:
    """At most `limit` of something at a time, or with None, any number.

    A job may need a second while it holds a first. If all such jobs waited, none would ever
    finish, so the job that has held one longest is never made to wait.
    """

    def __init__(self) -> None:
        self.limit: int | None = None
        self._held: Counter[object] = Counter()
        self._changed = asyncio.Event()

    @asynccontextmanager
    async def one(self) -> AsyncIterator[None]:
        job = _current.get() or asyncio.current_task()
        while self.limit and self._held.total() >= self.limit and next(iter(self._held)) != job:
            await self._changed.wait()
        self._count(job, 1)
        try:
            yield
        finally:
            self._count(job, -1)

    def _count(self, job: object, change: int) -> None:
        self._held[job] += change
        if not self._held[job]:
            del self._held[job]
        self._changed.set()
        self._changed = asyncio.Event()

"""Repeats a call to a service after a failure that may pass."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, suppress
from typing import TypeVar

from sandsmith.core.errors import TransientError

T = TypeVar("T")

_ATTEMPTS = 5
_FIRST_PAUSE_SECONDS = 0.25


async def patiently(
    call: Callable[[], Awaitable[T]], translating: Callable[[], AbstractContextManager[None]]
) -> T:
    """Make a call that is safe to repeat. `translating` turns its errors into Sandsmith's."""
    for failures in range(1, _ATTEMPTS):
        with suppress(TransientError), translating():
            return await call()
        await pause_after(failures)
    with translating():
        return await call()


async def pause_after(failures: int) -> None:
    """Wait before another attempt, twice as long for each failure in a row."""
    await asyncio.sleep(_FIRST_PAUSE_SECONDS * 2 ** (failures - 1))

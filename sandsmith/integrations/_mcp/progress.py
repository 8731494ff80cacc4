"""Passes a job's events to the client that asked for it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import anyio
from mcp.server.session import ServerSession

from sandsmith.core.events import Event, Progress, StepFinished, StepStarted, listening
from sandsmith.integrations._replies import shortened

# Clients give up on a call that is silent for long, and a model may think for minutes.
_SILENCE_SECONDS = 10
_PAUSE_SECONDS = 0.1
_LONGEST_MESSAGE = 300


@asynccontextmanager
async def reporting(session: ServerSession) -> AsyncIterator[Callable[[str], None]]:
    """Report the enclosed work's steps, and what is given to the yielded function.

    That function may be called from any thread. In a burst, only the latest message is sent.
    """
    loop, news = asyncio.get_running_loop(), asyncio.Event()
    latest = "working"

    def say(message: str) -> None:
        nonlocal latest
        if message.strip():
            latest = message
            with suppress(RuntimeError):  # the server has stopped
                loop.call_soon_threadsafe(news.set)

    def hear(event: Event) -> None:
        if isinstance(event, StepStarted):
            say(event.name)
        elif isinstance(event, StepFinished) and event.note:
            say(f"{event.name}: {event.note}")
        elif isinstance(event, Progress):
            share = f": {(event.done or 0) / event.total:.0%}" if event.total else ""
            say(event.task + share)

    async def send() -> None:
        count = 0
        while True:
            with anyio.move_on_after(_SILENCE_SECONDS):
                await news.wait()
            news.clear()
            count += 1
            await session.report_progress(count, None, shortened(latest.strip(), _LONGEST_MESSAGE))
            await asyncio.sleep(_PAUSE_SECONDS)

    sender = asyncio.create_task(send())
    sender.add_done_callback(lambda task: task.cancelled() or task.exception())
    try:
        with listening(hear):
            yield say
    finally:
        sender.cancel()

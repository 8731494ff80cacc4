"""Live reports from work in progress to whoever started it.

Listeners are held in a context variable, so concurrent jobs each hear only their own events.
`asyncio.to_thread` carries them into a thread.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

log = logging.getLogger("sandsmith")


@dataclass(frozen=True)
class Progress:
    """A long task has advanced. `done` and `total` are bytes, where they are known."""

    task: str
    done: int | None = None
    total: int | None = None


@dataclass(frozen=True)
class Notice:
    """Something the user should know, though the work goes on."""

    message: str


@dataclass(frozen=True)
class ModelCall:
    """One request to a model has been answered."""

    model: str
    prompt: str
    reply: str
    input_tokens: int
    output_tokens: int
    seconds: float
    cost: float | None = None  # where `llm.prices` has the model


@dataclass(frozen=True)
class StepStarted:
    """A workflow step has begun."""

    name: str


@dataclass(frozen=True)
class StepFinished:
    """A workflow step has ended."""

    name: str
    note: str
    seconds: float
    model_calls: int
    input_tokens: int
    output_tokens: int
    models: list[str]


@dataclass(frozen=True)
class Idle:
    """A workflow has paused or ended, so the terminal is free for a question."""


Event = Progress | Notice | ModelCall | StepStarted | StepFinished | Idle
Listener = Callable[[Event], None]

_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("sandsmith_listeners", default=())


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Pass the events of the enclosed work to `listener`, as well as to outer listeners."""
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)


def emit(event: Event) -> None:
    """Pass an event to the current listeners."""
    for listener in _listeners.get():
        listener(event)


def report_progress(task: str, done: int | None = None, total: int | None = None) -> None:
    """Show that a long task, such as a download, is under way. The amounts are bytes."""
    emit(Progress(task, done, total))


def report_warning(message: str) -> None:
    """Tell the user something. It is logged, and joins the warnings of the current job."""
    log.warning("%s", message)
    emit(Notice(message))

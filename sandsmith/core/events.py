"""Typed reports from work in progress, and the way to send one.

`emit` passes an event to the callbacks that `listening` has set, and then to the application's
listener plugins. Both are held in context variables, so concurrent jobs each hear only their own
events. A new task, and `asyncio.to_thread`, carry them along.
"""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal

log = logging.getLogger("sandsmith")

current_run: ContextVar[str | None] = ContextVar("sandsmith_run", default=None)
current_sandbox: ContextVar[str | None] = ContextVar("sandsmith_sandbox", default=None)
# While one of our own modules is called in a sandbox: the program, its function and its arguments.
own_call: ContextVar[tuple[str, str, Mapping[str, Any]] | None] = ContextVar(
    "sandsmith_own_call", default=None
)


@dataclass(frozen=True, kw_only=True)
class Event:
    """Something that happened. Kinds and fields will be added, so ignore those you do not know.

    Attributes:
        time: When, in seconds since 1970.
        run: The id of the workflow run, or of a sandbox that was opened outside any run.
    """

    time: float = field(default_factory=time.time, compare=False)
    run: str | None = field(default_factory=current_run.get, compare=False)


@dataclass(frozen=True)
class Progress(Event):
    """A long task has advanced. `done` and `total` are bytes, where they are known."""

    task: str
    done: int | None = None
    total: int | None = None


@dataclass(frozen=True)
class Notice(Event):
    """Something the user should know, though the work goes on."""

    message: str


@dataclass(frozen=True)
class Idle(Event):
    """A workflow has paused or ended, so the terminal is free for a question."""


@dataclass(frozen=True)
class RunStarted(Event):
    """A workflow has begun, or has been resumed."""

    workflow: str


@dataclass(frozen=True)
class RunFinished(Event):
    """A workflow has ended or paused. `error` names the class of an exception that ended it."""

    workflow: str
    status: str
    error: str | None = None


@dataclass(frozen=True)
class StepStarted(Event):
    """A workflow step has begun."""

    name: str


@dataclass(frozen=True)
class StepFinished(Event):
    """A workflow step has ended. Its `note` is empty if it has nothing to tell the user."""

    name: str
    note: str
    seconds: float
    model_calls: int
    input_tokens: int
    output_tokens: int
    models: list[str]
    error: str | None = None


@dataclass(frozen=True)
class ModelCall(Event):
    """One request to a model has been answered.

    Attributes:
        model: The model that answered.
        cost: Known where `llm.prices` has the model.
        requested: The model's name as it was configured, such as `ollama:qwen3`.
    """

    model: str
    prompt: str
    reply: str
    input_tokens: int
    output_tokens: int
    seconds: float
    cost: float | None = None
    requested: str = ""
    stop_reason: str = "stop"


@dataclass(frozen=True)
class ModelFailed(Event):
    """One request to a model has raised the exception whose class `error` names."""

    requested: str
    error: str
    seconds: float


@dataclass(frozen=True, kw_only=True)
class SandboxEvent(Event):
    """Something that happened in a sandbox. The audit file records every kind, field by field.

    Attributes:
        sandbox: The sandbox's id. It is filled in for work that its opening or a call started.
    """

    sandbox: str | None = field(default_factory=current_sandbox.get, compare=False)


@dataclass(frozen=True, kw_only=True)
class SandboxOpened(SandboxEvent):
    """A sandbox is ready. A limit that is missing from `limits` has the backend's default."""

    backend: str
    capabilities: tuple[str, ...]
    limits: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class SandboxClosed(SandboxEvent):
    """A sandbox has been destroyed."""


@dataclass(frozen=True, kw_only=True)
class CodeStarted(SandboxEvent):
    """Code is about to run. The values of secrets and of the sandbox's variables are masked.

    Attributes:
        call: An id that the matching `CodeFinished` has too.
        code: Python source for `run`, and a command line for `exec` and `start`. Where a workflow
            calls one of Sandsmith's own modules, it is only that function's name.
        arguments: What that function is given, which includes the code that it will run.
        stdin: What a program is given as input.
    """

    call: str
    method: Literal["run", "exec", "start"]
    backend: str
    code: str
    arguments: Mapping[str, Any] | None = None
    stdin: str | None = None
    limits: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class CodeFinished(SandboxEvent):
    """Code has ended.

    Attributes:
        outcome: The result's status, `cancelled`, or `failed` if the sandbox itself raised.
        error: The name of an exception's class. Its message might hold data, and is left out.
    """

    call: str
    backend: str
    outcome: str
    exit_code: int | None = None
    error: str | None = None
    seconds: float


@dataclass(frozen=True, kw_only=True)
class FileSent(SandboxEvent):
    """A file or folder is about to enter a sandbox.

    Attributes:
        source: Where it is on the host, for an `upload` of a path.
        size: Its length in bytes, for a `write`.
        code: Its text, for a `write` of a source file.
    """

    path: str
    source: str | None = None
    size: int | None = None
    code: str | None = None


@dataclass(frozen=True, kw_only=True)
class Connection(SandboxEvent):
    """Code in a sandbox has asked the proxy for a connection.

    Attributes:
        server: The name or address that the code asked for.
        address: The address that the host connected to, unless its own proxy chose one.
        reason: Why it was refused, or why one that was allowed failed.
    """

    server: str
    port: int
    allowed: bool
    address: str | None = None
    reason: str | None = None


Callback = Callable[[Event], None]

_callbacks: ContextVar[tuple[Callback, ...]] = ContextVar("sandsmith_callbacks", default=())
plugin_listeners: ContextVar[Callback | None] = ContextVar("sandsmith_listeners", default=None)


@contextmanager
def listening(callback: Callback) -> Iterator[None]:
    """Pass the events of the enclosed work to `callback`, as well as to outer callbacks."""
    token = _callbacks.set((*_callbacks.get(), callback))
    try:
        yield
    finally:
        _callbacks.reset(token)


def emit(event: Event) -> None:
    """Pass an event to everything that is listening."""
    for callback in _callbacks.get():
        callback(event)
    if plugins := plugin_listeners.get():
        plugins(event)


def report_progress(task: str, done: int | None = None, total: int | None = None) -> None:
    """Show that a long task, such as a download, is under way. The amounts are bytes."""
    emit(Progress(task, done, total))


def report_warning(message: str) -> None:
    """Tell the user something. It is logged, and joins the warnings of the current job."""
    log.warning("%s", message)
    emit(Notice(message))

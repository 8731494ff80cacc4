"""The package's top-level functions, which read the configuration afresh on each call."""

from __future__ import annotations

import os
import threading
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any

from sandsmith.app.application import Sandsmith
from sandsmith.core.config.loading import load_config

if TYPE_CHECKING:
    from sandsmith.app.model_handles import BlockingModel
    from sandsmith.app.sandbox_handles import BlockingSandbox
    from sandsmith.core.sandbox import Functions, Sandbox
    from sandsmith.workflows.ask.answer import Answer
    from sandsmith.workflows.ask.sources import Data

_apps: dict[tuple[int, str], Sandsmith] = {}
_lock = threading.Lock()


def _app() -> Sandsmith:
    """Return the application for the current configuration, kept so that it stays warm."""
    config = load_config()
    key = (os.getpid(), config.model_dump_json())
    with _lock:
        if key not in _apps:
            _apps[key] = Sandsmith(config)
        return _apps[key]


def ask(
    question: str, data: Data, *, fresh: bool = False, after: Answer | None = None, notes: str = ""
) -> Answer:
    """Answer a question about some data. See `Sandsmith.ask`."""
    return _app().ask(question, data, fresh=fresh, after=after, notes=notes)


def build_graph(workflow: str = "ask", *, checkpointer: Any = None) -> Any:
    """Return a workflow as a compiled LangGraph graph."""
    return _app().build_graph(workflow, checkpointer=checkpointer)


def open_sandbox(
    mode: str | None = None, *, functions: Functions | None = None, **settings: Any
) -> BlockingSandbox:
    """Open a fresh sandbox. See `Sandsmith.open_sandbox`."""
    return _app().open_sandbox(mode, functions=functions, **settings)


def open_async_sandbox(
    mode: str | None = None, *, functions: Functions | None = None, **settings: Any
) -> AbstractAsyncContextManager[Sandbox]:
    """The `async with` twin of `open_sandbox`."""
    return _app().open_async_sandbox(mode, functions=functions, **settings)


def open_model(name: str | None = None, **settings: Any) -> BlockingModel:
    """Open `provider:model`, or the reasoning model. Keywords are `llm` config keys."""
    return _app().open_model(name, **settings)

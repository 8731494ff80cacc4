"""The application object."""

from __future__ import annotations

import os
import weakref
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from sandsmith.app.listeners import Listeners
from sandsmith.app.sandbox_handles import BlockingSandbox, BridgedSandbox
from sandsmith.app.sandboxes import Sandboxes
from sandsmith.core.config.loading import load_config, validate
from sandsmith.core.config.schema import Config
from sandsmith.core.loop_thread import LoopThread
from sandsmith.core.sandbox import Sandbox
from sandsmith.core.turns import Team
from sandsmith.plugins.manager import Plugins

if TYPE_CHECKING:
    from sandsmith.app.model_handles import BlockingModel
    from sandsmith.app.models import Models
    from sandsmith.app.parts import ConfiguredParts
    from sandsmith.workflows.ask.answer import Answer


class Runtime:
    """The live parts behind a `Sandsmith`. They all run on `loop`."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.plugins = Plugins(config.plugins.disabled)
        self.listeners = Listeners(config, self.plugins)
        self.loop = LoopThread(self.listeners or None)
        self.sandboxes = Sandboxes(config, self.plugins, self.listeners)
        self._owned = AsyncExitStack()
        self._owned.callback(self.listeners.close)
        self._owned.push_async_callback(self.sandboxes.close)
        self._team = Team()
        self._pid = os.getpid()

    @cached_property
    def models(self) -> Models:
        from sandsmith.app.models import Models

        models = Models(self.config, self.plugins)
        self._owned.push_async_callback(models.close)
        return models

    @cached_property
    def parts(self) -> ConfiguredParts:
        from sandsmith.app.parts import ConfiguredParts

        return ConfiguredParts(self)

    @cached_property
    def ask_graph(self) -> Any:
        from sandsmith.app.graphs import build_graph

        return build_graph(self, "ask")

    async def ask(self, question: str, data: str | os.PathLike[str], fresh: bool = False) -> Answer:
        """Answer a question. Those that are asked at once share the tools that they make."""
        from sandsmith.app import graphs

        with self._team.job():
            return await graphs.ask(self, question, data, fresh)

    async def open_sandbox(self, mode: str | None, overrides: Mapping[str, Any]) -> Sandbox:
        return await self.sandboxes.create(self.sandboxes.settings(mode, **overrides))

    def close(self) -> None:
        if os.getpid() != self._pid:  # a forked child has the objects but not the thread
            return
        try:
            self.loop.call(self._owned.aclose())
        finally:
            self.loop.stop()


class Sandsmith:
    """Sandsmith under one configuration. It keeps sandbox backends and models warm until closed.

    Args:
        config: A mapping shaped like `sandsmith.yaml`, used as it is; or the path of such a
            file, which `SANDSMITH_` variables override; or `None` to look in the usual places.
    """

    def __init__(
        self, config: Mapping[str, Any] | str | os.PathLike[str] | Config | None = None
    ) -> None:
        if isinstance(config, Mapping):
            config = validate(Config, config)
        elif not isinstance(config, Config):
            config = load_config(config)
        self._runtime = Runtime(config)
        # Graphs and sandboxes may outlive this object, so only `close` or exit ends the runtime.
        self._close = weakref.finalize(self._runtime, self._runtime.close)

    def ask(self, question: str, data: str | os.PathLike[str], *, fresh: bool = False) -> Answer:
        """Answer a question about a data file. With `fresh`, no existing tool is reused.

        A question that is declined, or code that fails, is an `Answer` with that status. Bad
        input, bad config and an unavailable service raise a `SandsmithError`.
        """
        from sandsmith.app.log_file import logging_to

        with logging_to(self._runtime.config):
            return self._runtime.loop.call(self._runtime.ask(question, data, fresh))

    def build_graph(self, workflow: str = "ask", *, checkpointer: Any = None) -> Any:
        """Return a workflow as a compiled LangGraph graph."""
        from sandsmith.app.graphs import build_graph

        return build_graph(self._runtime, workflow, checkpointer)

    def open_sandbox(self, mode: str | None = None, **settings: Any) -> BlockingSandbox:
        """Open a fresh sandbox. Keywords are `sandbox` config keys. No code policy applies."""
        loop = self._runtime.loop
        return BlockingSandbox(loop.call(self._runtime.open_sandbox(mode, settings)), loop)

    @asynccontextmanager
    async def open_async_sandbox(
        self, mode: str | None = None, **settings: Any
    ) -> AsyncIterator[Sandbox]:
        """The `async with` twin of `open_sandbox`."""
        loop = self._runtime.loop
        box = await loop.wait(self._runtime.open_sandbox(mode, settings))
        async with BridgedSandbox(box, loop) as bridged:
            yield bridged

    def open_model(self, name: str | None = None, **settings: Any) -> BlockingModel:
        """Open `provider:model`, or the reasoning model. Keywords are `llm` config keys."""
        from sandsmith.app.model_handles import BlockingModel

        loop = self._runtime.loop
        return BlockingModel(loop.call(self._runtime.models.open(name, **settings)), loop)

    def close(self) -> None:
        """Stop warm interpreters and unload models. Closing again does nothing."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

"""The application object."""

from __future__ import annotations

import os
import weakref
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from sandsmith.app.listeners import Listeners
from sandsmith.app.plugin_objects import ListenerObjects, PluginObjects, ValidatorObjects
from sandsmith.app.sandbox_handles import BlockingSandbox, BridgedSandbox
from sandsmith.app.sandboxes import Sandboxes
from sandsmith.core.concurrency import JobGroup
from sandsmith.core.config.loading import config_from, load_config
from sandsmith.core.config.schema import Config
from sandsmith.core.errors import ConfigError, InputError
from sandsmith.core.loop_thread import LoopThread
from sandsmith.core.run_ids import running
from sandsmith.core.sandbox import Functions, Sandbox, SandboxBackend
from sandsmith.plugins.manager import Plugins

if TYPE_CHECKING:
    from sandsmith.app.model_handles import BlockingModel
    from sandsmith.app.models import Models
    from sandsmith.app.workflow_dependencies import ConfiguredParts
    from sandsmith.workflows.ask.answer import Answer
    from sandsmith.workflows.ask.job import Earlier
    from sandsmith.workflows.ask.sources import Data


class Runtime:
    """The live parts behind a `Sandsmith`. They all run on `loop`."""

    def __init__(self, config: Config, objects: PluginObjects | None = None) -> None:
        self.plugins = Plugins(config.plugins.disabled)
        if objects:
            config = objects.install(self.plugins, config)
        self.config = config = config.with_plugin_names(self.plugins.names)
        self.listeners = Listeners(config, self.plugins)
        self.loop = LoopThread(self.listeners or None)
        self.sandboxes = Sandboxes(config, self.plugins, self.listeners)
        self._owned = AsyncExitStack()
        self._owned.callback(self.listeners.close)
        self._owned.push_async_callback(self.sandboxes.close)
        self._parts: dict[str, ConfiguredParts] = {}
        self._job_group = JobGroup()
        self._pid = os.getpid()

    @cached_property
    def models(self) -> Models:
        from sandsmith.app.models import Models

        models = Models(self.config, self.plugins)
        self._owned.push_async_callback(models.close)
        return models

    @cached_property
    def parts(self) -> ConfiguredParts:
        return self.parts_for("ask")

    def parts_for(self, workflow: str) -> ConfiguredParts:
        from sandsmith.app.workflow_dependencies import ConfiguredParts

        if workflow not in self._parts:
            self._parts[workflow] = ConfiguredParts(self, workflow)
        return self._parts[workflow]

    @cached_property
    def ask_graph(self) -> Any:
        from sandsmith.workflows.ask.graph import build

        return build(self.parts, raising=True)

    async def ask(
        self,
        question: str,
        data: Data,
        *,
        fresh: bool = False,
        notes: str = "",
        earlier: Earlier | None = None,
    ) -> Answer:
        """Answer a question. Those that are asked at once share the tools that they make."""
        from sandsmith.workflows.ask.answer import answer_from
        from sandsmith.workflows.ask.stored_tools import repeated

        inputs = {"user_query": question, "data_path": data, "fresh": fresh, "notes": notes}
        inputs["earlier"] = earlier and earlier.model_dump()
        with self._job_group.job(), running("ask") as run:
            if (answer := await repeated(self.parts, inputs)) is None:
                from langsmith import tracing_context

                # LangSmith's variables, set for another program, must not send it the user's data.
                with tracing_context(enabled=False):
                    answer = answer_from(await self.ask_graph.ainvoke(inputs))
            run.status = answer.status
        return answer

    async def open_sandbox(
        self, mode: str | None, overrides: Mapping[str, Any], functions: Functions | None = None
    ) -> Sandbox:
        box = await self.sandboxes.create(self.sandboxes.settings(mode, **overrides))
        try:
            if functions:
                await box.expose(functions)
        except BaseException:
            await box.close()
            raise
        return box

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
        profile: One of the config's `profiles`, to lay over the rest of it.
        sandbox: A backend to use in place of `sandbox.mode`. It is closed with this object.
        validators: Validators to run after the configured ones. Each goes by the name of its
            class, unless you give a mapping from names to validators.
        listeners: `Listener` objects, which are closed with this object, or functions of an event.
    """

    def __init__(
        self,
        config: Mapping[str, Any] | str | os.PathLike[str] | Config | None = None,
        *,
        profile: str | None = None,
        sandbox: SandboxBackend | None = None,
        validators: ValidatorObjects = (),
        listeners: ListenerObjects = (),
    ) -> None:
        if isinstance(config, Mapping):
            config = config_from(config, profile)
        elif not isinstance(config, Config):
            config = load_config(config, profile=profile)
        elif profile not in (None, config.profile):
            raise ConfigError("A Config has had its profile applied. Pass a mapping or a path.")
        self._runtime = Runtime(config, PluginObjects(sandbox, validators, listeners))
        # Graphs and sandboxes may outlive this object, so only `close` or exit ends the runtime.
        self._close = weakref.finalize(self._runtime, self._runtime.close)

    def ask(
        self,
        question: str,
        data: Data,
        *,
        fresh: bool = False,
        after: Answer | None = None,
        notes: str = "",
    ) -> Answer:
        """Answer a question about some data.

        A question that is declined, or code that fails, is an `Answer` with that status. Bad
        input, bad config and an unavailable service raise a `SandsmithError`.

        Args:
            data: A file's path or a data frame, a mapping from tables' names to those, or a list.
            fresh: Reuse no tool.
            after: An earlier answer, whose question this one may build on.
            notes: Definitions to read the question with, one on each line, beside `ask.notes`.
        """
        from sandsmith.app.log_file import logging_to
        from sandsmith.workflows.ask.answer import Answer
        from sandsmith.workflows.ask.follow_up import as_earlier

        runtime = self._runtime
        if not isinstance(after, Answer | None):
            raise InputError(f"after must be an Answer, not {type(after).__name__}.")
        earlier = as_earlier(runtime.parts, after) if after else None
        with logging_to(runtime.config):
            asking = runtime.ask(question, data, fresh=fresh, notes=notes, earlier=earlier)
            return runtime.loop.call(asking)

    def build_graph(self, workflow: str = "ask", *, checkpointer: Any = None) -> Any:
        """Return a workflow as a compiled LangGraph graph."""
        from sandsmith.app.graphs import build_graph

        return build_graph(self._runtime, workflow, checkpointer)

    def open_sandbox(
        self, mode: str | None = None, *, functions: Functions | None = None, **settings: Any
    ) -> BlockingSandbox:
        """Open a fresh sandbox, in which no code policy applies.

        Args:
            mode: The sandbox backend; by default, the configured one.
            functions: Callables of this program's that the code may call by name.
            settings: `sandbox` config keys, such as `allow_hosts=["example.org"]` and
                `secrets={"TOKEN": {"value": token, "hosts": ["example.org"]}}`.
        """
        loop = self._runtime.loop
        return BlockingSandbox(
            loop.call(self._runtime.open_sandbox(mode, settings, functions)), loop
        )

    @asynccontextmanager
    async def open_async_sandbox(
        self, mode: str | None = None, *, functions: Functions | None = None, **settings: Any
    ) -> AsyncIterator[Sandbox]:
        """The `async with` twin of `open_sandbox`."""
        loop = self._runtime.loop
        box = await loop.wait(self._runtime.open_sandbox(mode, settings))
        async with BridgedSandbox(box, loop) as bridged:
            if functions:
                await bridged.expose(functions)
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

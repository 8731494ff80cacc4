"""Gives workflows their parts, as the configuration chooses them."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from sandsmith.core.errors import ConfigError, UnsupportedError
from sandsmith.core.events import report_warning
from sandsmith.core.recipe import Recipe
from sandsmith.payloads import preloads
from sandsmith.registry import Registry

if TYPE_CHECKING:
    from sandsmith.app.application import Runtime
    from sandsmith.core.llm.client import ModelClient
    from sandsmith.core.project import ProjectKind
    from sandsmith.core.reader import Reader
    from sandsmith.core.sandbox import Ability, Sandbox
    from sandsmith.core.source import DataSource
    from sandsmith.core.validator import Validator
    from sandsmith.prompts import Prompts


class ConfiguredParts:
    """Each part is made when it is first needed."""

    def __init__(self, runtime: Runtime, workflow: str = "ask") -> None:
        self._runtime = runtime
        self._validators: dict[str, Validator] = {}
        self._kinds: dict[str, ProjectKind] = {}
        self.config = runtime.config.for_workflow(workflow)
        self.loop = runtime.loop
        self.registry = Registry(runtime.config)

    @cached_property
    def prompts(self) -> Prompts:
        from sandsmith.prompts import Prompts

        return Prompts(self.config.path("prompts_dir"))

    @cached_property
    def recipes(self) -> Mapping[str, Recipe]:
        """Every usable recipe. Without a broken one, its questions go to the coding model."""
        plugins, found = self._runtime.plugins, {}
        for name in plugins.enabled("recipe"):
            try:
                recipe = plugins.load("recipe", name)
                if not isinstance(recipe, Recipe) or f"def {name}(" not in recipe.code:
                    raise ConfigError(f"'{name}' is not a Recipe whose code defines {name}().")
            except ConfigError as error:
                report_warning(str(error))
            else:
                summary = recipe.summary or plugins.summary("recipe", name)
                found[name] = replace(recipe, summary=summary)
        return found

    @cached_property
    def readers(self) -> Mapping[str, Reader]:
        """Every usable reader. Without a broken one, the model reads its questions."""
        plugins, found = self._runtime.plugins, {}
        for name in plugins.enabled("reader"):
            try:
                found[name] = plugins.load("reader", name)()
            except Exception as error:
                report_warning(f"The reader '{name}' is not used. {error}")
        return found

    @cached_property
    def sources(self) -> Mapping[str, DataSource]:
        """Every data source. One that cannot be loaded keeps no other from its work."""
        plugins, given, found = self._runtime.plugins, self.config.sources, {}
        plugins.require_known("source", "sources", given)
        for name in plugins.enabled("source"):
            try:
                found[name] = plugins.make("source", name, given, "sources")
            except ConfigError as error:
                if name in given:
                    raise
                report_warning(f"The data source '{name}' is not used. {error}")
        return found

    async def model(self, role: Literal["reasoning", "coding"]) -> ModelClient:
        return await self._runtime.models.for_role(role)

    def sandbox(self, **settings: Any) -> AbstractAsyncContextManager[Sandbox]:
        sandboxes = self._runtime.sandboxes
        return sandboxes.open(sandboxes.adjusted(self.config.sandbox, settings))

    async def require(self, ability: Ability, purpose: str) -> None:
        sandboxes = self._runtime.sandboxes
        name, backend = await sandboxes.choose(self.config.sandbox)
        if ability in backend.lacks:
            raise UnsupportedError(
                f"The {name} sandbox lacks {ability}, which is needed {purpose}. Choose another "
                "backend with sandbox.mode."
            )

    async def warm(self, code: str = "") -> None:
        """Have the backend get ready for some code in the background, while the caller imports."""
        sandboxes = self._runtime.sandboxes
        settings = sandboxes.adjusted(self.config.sandbox, {"preload": preloads(code)})
        self._warming = asyncio.create_task(sandboxes.warm(settings))
        await asyncio.sleep(0)  # or the caller's imports would hold up the start

    def project_kind(self, name: str) -> ProjectKind:
        if name not in self._kinds:
            plugins, section = self._runtime.plugins, self.config.build
            for key in ("options", "registries"):
                plugins.require_known("project", f"build.{key}", getattr(section, key))
            self._kinds[name] = plugins.make("project", name, section.options, "build.options")
        return self._kinds[name]

    def validators(self, names: Iterable[str]) -> Mapping[str, Validator]:
        plugins, section = self._runtime.plugins, self.config.validation
        for key in ("options", "validators"):
            plugins.require_known("validator", f"validation.{key}", getattr(section, key))
        own = (name for name in names if name not in self.config.plugins.disabled)
        chosen = [*own, *section.extra_validators]
        for name in set(chosen) - self._validators.keys():
            made = plugins.make("validator", name, section.options, "validation.options")
            self._validators[name] = made
        return {name: self._validators[name] for name in chosen}

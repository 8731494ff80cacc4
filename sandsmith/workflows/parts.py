"""The live parts that a workflow is given. None of them ever enters a graph's state."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any, Literal, Protocol

if TYPE_CHECKING:
    from sandsmith.core.config.schema import Config
    from sandsmith.core.llm.client import ModelClient
    from sandsmith.core.loop_thread import LoopThread
    from sandsmith.core.project import ProjectKind
    from sandsmith.core.reader import Reader
    from sandsmith.core.recipe import Recipe
    from sandsmith.core.sandbox import Sandbox
    from sandsmith.core.validator import Validator
    from sandsmith.prompts import Prompts
    from sandsmith.registry import Registry


class Parts(Protocol):
    config: "Config"
    loop: "LoopThread"

    @property
    def prompts(self) -> "Prompts": ...

    @property
    def registry(self) -> "Registry": ...

    @property
    def recipes(self) -> "Mapping[str, Recipe]": ...

    @property
    def readers(self) -> "Mapping[str, Reader]": ...

    async def model(self, role: Literal["reasoning", "coding"]) -> "ModelClient": ...

    def project_kind(self, name: str) -> "ProjectKind": ...

    def sandbox(self, **settings: Any) -> "AbstractAsyncContextManager[Sandbox]":
        """Open a fresh sandbox, with some `sandbox` config keys replaced."""

    def validators(self, names: Iterable[str]) -> "Mapping[str, Validator]":
        """Return these validators, and then those of `validation.extra_validators`."""

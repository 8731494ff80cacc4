"""The live objects that a workflow's steps are given. None of them enters a graph's state."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import TYPE_CHECKING, Any, Literal, Protocol

from sandsmith.core.errors import SandsmithError, UnsupportedError

if TYPE_CHECKING:
    from sandsmith.core.config.schema import Config
    from sandsmith.core.llm.client import ModelClient
    from sandsmith.core.loop_thread import LoopThread
    from sandsmith.core.project import ProjectKind
    from sandsmith.core.reader import Reader
    from sandsmith.core.recipe import Recipe
    from sandsmith.core.sandbox import Ability, Sandbox
    from sandsmith.core.source import DataSource
    from sandsmith.core.validator import Validator
    from sandsmith.prompts import Prompts
    from sandsmith.registry import Registry


class Parts(Protocol):
    """What the application has made from its config and plugins. All runs share it."""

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

    @property
    def sources(self) -> "Mapping[str, DataSource]": ...

    async def model(self, role: Literal["reasoning", "coding"]) -> "ModelClient": ...

    def project_kind(self, name: str) -> "ProjectKind": ...

    def sandbox(self, **settings: Any) -> "AbstractAsyncContextManager[Sandbox]":
        """Open a fresh sandbox, with some `sandbox` config keys replaced."""

    async def require(self, ability: "Ability", purpose: str) -> None:
        """Raise `UnsupportedError` if the sandbox backend lacks what a workflow needs."""

    def validators(self, names: Iterable[str]) -> "Mapping[str, Validator]":
        """Return these validators, and then those of `validation.extra_validators`."""


class BaseContext:
    """What lives for one call of a graph. A subclass adds what its steps keep open.

    Attributes:
        error: What sent the run to its `on_error` step, in a workflow that has one.
    """

    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        self.error: SandsmithError | None = None

    async def close(self) -> None:
        """Release what the steps keep open. Closing again does nothing."""


async def open_offline(
    parts: Parts, held: AsyncExitStack, **settings: Any
) -> "tuple[Sandbox, Literal['none', 'all']]":
    """Open a sandbox without the network, and return it with the network that it really has.

    That is `all` only if the backend cannot deny the network, and the config does not ask it to.
    """
    settings = {"allow_hosts": (), "secrets": {}, **settings}
    try:
        return await held.enter_async_context(parts.sandbox(**settings, network="none")), "none"
    except UnsupportedError:
        return await held.enter_async_context(parts.sandbox(**settings)), "all"

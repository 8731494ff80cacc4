"""Turns model names into providers, and keeps them for as long as they are needed."""

import asyncio
import logging
from contextlib import AsyncExitStack, suppress
from difflib import get_close_matches
from typing import Any, Literal
from urllib.parse import urlsplit

from sandsmith.core.concurrency import ConcurrencyLimit
from sandsmith.core.config.llm import LlmConfig, ModelChoice
from sandsmith.core.config.loading import merge, validate
from sandsmith.core.config.schema import Config
from sandsmith.core.errors import ConfigError, UnsupportedError, did_you_mean
from sandsmith.core.llm.client import ModelClient, NamedModel
from sandsmith.core.llm.token_limits import TokenLimits
from sandsmith.core.model import ModelProvider, ModelSpec
from sandsmith.core.results import Health
from sandsmith.models import LANGCHAIN_PREFIXES
from sandsmith.plugins.manager import Plugins

log = logging.getLogger("sandsmith.model")

Role = Literal["reasoning", "coding"]

_GENERIC = "openai-compatible"
_IN_PROCESS = ("embedded", "scripted")
# Their own providers do what the generic route cannot, such as refuse a prompt that is too long.
_SERVER_PORTS = {11434: "ollama", 12434: "docker-model-runner"}


class Models:
    """The models of one application. Nothing is loaded or contacted before it is asked."""

    def __init__(self, config: Config, plugins: Plugins) -> None:
        self.bound = ConcurrencyLimit()
        self._config = config
        self._plugins = plugins
        self._roles: dict[Role, ModelClient] = {}
        self._shared: dict[object, NamedModel] = {}
        self._opened: list[ModelClient] = []
        self._detected: str | None = None
        self._detecting = asyncio.Lock()

    async def for_role(self, role: Role) -> ModelClient:
        """Return a role's client. Roles that name the same model share its provider."""
        llm = self._config.llm
        choices = await self._choices(llm, role)
        if role not in self._roles:
            self._roles[role] = self._client(llm, choices, self._shared)
        return self._roles[role]

    async def open(self, name: ModelChoice | None = None, **settings: Any) -> ModelClient:
        """Return a client with providers of its own, under the `llm` section with keys replaced."""
        llm = self._settings(name, settings)
        client = self._client(llm, await self._choices(llm, "reasoning"), {})
        self._opened = [*(other for other in self._opened if other.models), client]
        return client

    async def provider(self, name: str | None = None) -> ModelProvider:
        """Return a new provider, which the caller closes.

        A provider's name alone stands for the first model that is configured for it, if any.
        """
        llm = self._config.llm
        configured = (c for c in _configured(llm) if self._split(llm, c)[0] == name)
        llm = self._settings(next(configured, name), {})
        return self._build(llm, (await self._choices(llm, "reasoning"))[0]).provider

    async def pull(self) -> list[tuple[str, Health]]:
        """Download every model of both roles that can be downloaded, and return their health."""
        clients = [await self.for_role("reasoning"), await self.for_role("coding")]
        models = dict.fromkeys(model for client in clients for model in client.models)
        pulled = []
        for model in models:
            with suppress(UnsupportedError):
                await model.provider.pull()
                pulled.append((model.name, await model.provider.check()))
        if not pulled:
            raise UnsupportedError(
                f"Sandsmith cannot download {', '.join(model.name for model in models)}. "
                "It pulls models for embedded, ollama and docker-model-runner."
            )
        return pulled

    async def close(self) -> None:
        async with AsyncExitStack() as closing:
            for model in self._shared.values():
                closing.push_async_callback(model.provider.close)
            for client in self._opened:
                closing.push_async_callback(client.close)
            self._roles, self._shared, self._opened = {}, {}, []

    def _settings(self, name: ModelChoice | None, settings: dict[str, Any]) -> LlmConfig:
        base = self._config.llm
        values = merge({**dict(base), "models": dict(base.models)}, settings)
        if name is not None:
            values["models"] = {"reasoning": name}
            if "base_url" not in settings:
                values["base_url"] = self._base_url(base, name)
        return validate(LlmConfig, values, "llm")

    async def _choices(self, llm: LlmConfig, role: Role) -> tuple[ModelChoice, ...]:
        if named := getattr(llm.models, role) or _configured(llm):
            return tuple(named)
        if llm.base_url:
            return (_server_at(llm.base_url),)
        async with self._detecting:
            self._detected = self._detected or await self._detect(llm)
        return (self._detected,)

    async def _detect(self, llm: LlmConfig) -> str:
        """Prefer a server on this machine that has a chat model. A cloud is never chosen."""
        servers = [name for name in _SERVER_PORTS.values() if name in self._plugins.names("model")]
        offers = await asyncio.gather(*(self._offer(llm, server) for server in servers))
        chosen = next(filter(None, offers), "embedded")
        log.info("No model is configured, so %s is used.", chosen)
        return chosen

    async def _offer(self, llm: LlmConfig, server: str) -> str | None:
        from sandsmith.models.model_server import ModelServer

        provider = self._build(llm, server).provider
        try:
            name = await provider.offer() if isinstance(provider, ModelServer) else None
        finally:
            await provider.close()
        return name and f"{server}:{name}"

    def _client(
        self, llm: LlmConfig, choices: tuple[ModelChoice, ...], made: dict[object, NamedModel]
    ) -> ModelClient:
        keys = [self._split(llm, c) if isinstance(c, str) else id(c) for c in choices]
        for key, choice in zip(keys, choices, strict=True):
            if key not in made:
                made[key] = self._build(llm, choice)
        models = [made[key] for key in dict.fromkeys(keys)]
        return ModelClient(
            models,
            temperature=llm.temperature,
            max_retries=llm.max_retries,
            limits=TokenLimits(llm),
        )

    def _build(self, llm: LlmConfig, choice: ModelChoice) -> NamedModel:
        known = self._plugins.names("model")
        if unknown := sorted(llm.options.keys() - known):
            raise ConfigError(
                f"Unknown setting 'llm.options.{unknown[0]}': options go under a provider's "
                f"name. {did_you_mean(unknown[0], known)}"
            )
        provider, name = self._split(llm, choice)
        kind = self._plugins.load("model", provider)
        values = llm.options.get(provider, {})
        if not isinstance(choice, str):
            values = {**values, "model": choice}
        spec = ModelSpec(
            name=name,
            workdir=self._config.home / "models" / provider,
            base_url=self._base_url(llm, choice),
            timeout_seconds=llm.timeout_seconds,
        )
        options = validate(kind.Options, values, f"llm.options.{provider}")
        label = choice if isinstance(choice, str) else f"langchain:{type(choice).__name__}"
        return NamedModel(label, kind(options, spec), llm.prices.get(label), self.bound)

    def _prefixed(self, choice: ModelChoice) -> tuple[str, str] | None:
        """Return the provider and the model, unless the name is bare."""
        if not isinstance(choice, str):
            return "langchain", ""
        prefix, colon, rest = choice.partition(":")
        if prefix in self._plugins.names("model"):
            return prefix, rest
        return ("langchain", choice) if colon and prefix in LANGCHAIN_PREFIXES else None

    def _split(self, llm: LlmConfig, choice: ModelChoice) -> tuple[str, str]:
        if found := self._prefixed(choice):
            return found
        name = str(choice)
        if llm.base_url:
            return _server_at(llm.base_url), name
        providers = sorted(self._plugins.names("model"))
        prefix, colon, rest = name.partition(":")
        near = get_close_matches(prefix, [*providers, *LANGCHAIN_PREFIXES], n=1, cutoff=0.85)
        example = f"Did you mean '{near[0]}{colon}{rest}'?" if near else f"Try 'ollama:{name}'."
        broken = "".join(f" Plugin {b.plugin} is broken: {b.reason}" for b in self._plugins.broken)
        raise ConfigError(
            f"The model '{name}' names no provider, and llm.base_url (--base-url) is not set. "
            f"{example} The providers are {', '.join(providers)}.{broken}"
        )

    def _base_url(self, llm: LlmConfig, choice: ModelChoice) -> str | None:
        """`llm.base_url` belongs to the models that need it most, so no key goes astray."""

        def rank(choice: ModelChoice) -> int:
            provider = (self._prefixed(choice) or (_GENERIC,))[0]
            return 0 if provider == _GENERIC else 2 if provider == "langchain" else 1

        served = (c for c in _configured(llm) if (self._prefixed(c) or ("",))[0] not in _IN_PROCESS)
        return llm.base_url if all(rank(choice) <= rank(other) for other in served) else None


def _configured(llm: LlmConfig) -> tuple[ModelChoice, ...]:
    return (*llm.models.reasoning, *llm.models.coding)


def _server_at(base_url: str) -> str:
    try:
        return _SERVER_PORTS.get(urlsplit(base_url).port or 0, _GENERIC)
    except ValueError:
        return _GENERIC  # which explains what is wrong with the address

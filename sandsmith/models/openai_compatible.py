"""Any server that speaks OpenAI's chat completions: llama.cpp, vLLM, LM Studio, hosted APIs."""

from functools import cached_property
from typing import Any

from pydantic import Field, SecretStr

from sandsmith.core.component import PluginOptions
from sandsmith.core.errors import ConfigError, SandsmithError, ServiceError, did_you_mean
from sandsmith.core.model import ModelProvider, ModelReply, ModelRequest, ModelSpec
from sandsmith.core.results import Health
from sandsmith.models.chat_completions import ChatCompletions
from sandsmith.models.endpoint import Endpoint, parse_url
from sandsmith.models.failures import Refusal, variable

# Where vLLM, llama-server, OpenRouter and Groq give a model's context in their lists.
_CONTEXT_KEYS = ("max_model_len", "n_ctx", "context_length", "context_window")


class OpenAICompatibleOptions(PluginOptions):
    base_url: str | None = Field(default=None, repr=False)
    api_key: SecretStr | None = None
    api_key_env: str | None = Field(default=None, pattern=r"^[A-Za-z_]\w*$")
    extra_body: dict[str, Any] = Field(default_factory=dict)


class OpenAICompatible(ModelProvider):
    """With no model named, it uses the one that the server has."""

    Options = OpenAICompatibleOptions
    options: OpenAICompatibleOptions

    def __init__(self, options: OpenAICompatibleOptions, spec: ModelSpec) -> None:
        super().__init__(options, spec)
        self._name = spec.name
        self._key_variable = options.api_key_env or "OPENAI_API_KEY"

    async def complete(self, request: ModelRequest) -> ModelReply:
        try:
            return await self._chat.complete(
                request, await self._model(), self.spec.timeout_seconds, self.options.extra_body
            )
        except Refusal as refusal:
            raise self._explained(refusal) from None

    async def check(self) -> Health:
        try:
            name, offered = await self._model(), await self._offered()
        except Refusal as refusal:
            fix = "Check llm.base_url and the key."
            return Health(ok=False, detail=str(self._explained(refusal)), fix=fix)
        except SandsmithError as error:
            return Health(ok=False, detail=str(error), fix="Check the server and llm.base_url.")
        url = self._chat.endpoint.url
        if _listed(name, offered) is not None:
            return Health(ok=True, detail=f"{name} at {url}")
        return Health(ok=False, detail=f"{url} lists no '{name}'.", fix=did_you_mean(name, offered))

    async def find_context_size(self) -> int | None:
        try:
            listed = _listed(await self._model(), await self._offered()) or {}
        except Refusal:  # a server need not list its models
            return None
        with self._chat.endpoint.expecting_shape():
            facts = {**listed, **(listed.get("meta") or {})}
            return next((int(facts[key]) for key in _CONTEXT_KEYS if facts.get(key)), None)

    async def close(self) -> None:
        if "_chat" in self.__dict__:
            await self._chat.endpoint.close()

    @cached_property
    def _chat(self) -> ChatCompletions:
        url = self.options.base_url or self.spec.base_url
        if not url:
            raise ConfigError("openai-compatible needs an address: set llm.base_url (--base-url).")
        given = self.options.api_key
        key = given.get_secret_value().strip() if given else variable(self._key_variable)
        if not key and self.options.api_key_env:
            raise ConfigError(f"The model server needs a key: set {self._key_variable}.")
        if (parsed := parse_url(url)).path == "/":
            url = str(parsed.copy_with(path="/v1"))
        fix = "Start it, or correct llm.base_url."
        return ChatCompletions(Endpoint(url, "the model server", fix, key=key))

    async def _model(self) -> str:
        if not self._name:
            offered = await self._offered()
            if len(offered) != 1:
                kind = ConfigError if offered else ServiceError
                raise kind(
                    f"Name one of the models at {self._chat.endpoint.url} with --model or "
                    f"llm.models. {did_you_mean('', offered)}"
                )
            (self._name,) = offered
        return self._name

    async def _offered(self) -> dict[str, dict[str, Any]]:
        """Return the entry of each model that the server lists, by its name."""
        endpoint = self._chat.endpoint
        listing = await endpoint.json("/models")
        with endpoint.expecting_shape():
            return {str(model["id"]): dict(model) for model in listing["data"] or ()}

    def _explained(self, refusal: Refusal) -> SandsmithError:
        place = self._key_variable
        if self.options.api_key:
            place = "llm.options.openai-compatible.api_key"
        return refusal.explained(
            key=f"Set {place} to a key that it accepts.",
            missing=f"Check the model's name and llm.base_url. On Ollama: ollama pull {self._name}",
            context="Start the server with a larger context.",
        )


def _listed(name: str, offered: dict[str, dict[str, Any]]) -> dict[str, Any] | None:
    # llama-server answers to any name with the one model that it has loaded.
    if [entry.get("owned_by") for entry in offered.values()] == ["llamacpp"]:
        return next(iter(offered.values()))
    return offered.get(name) or offered.get(f"{name}:latest")

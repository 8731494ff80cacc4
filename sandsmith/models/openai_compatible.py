"""Any server that speaks OpenAI's chat completions: llama.cpp, vLLM, LM Studio, hosted APIs."""

from functools import cache, cached_property
from typing import Any

from pydantic import Field, SecretStr

from sandsmith.core.component import PluginOptions
from sandsmith.core.errors import ConfigError, SandsmithError, ServiceError, did_you_mean
from sandsmith.core.events import report_warning
from sandsmith.core.model import ModelProvider, ModelReply, ModelRequest, ModelSpec
from sandsmith.core.results import Health
from sandsmith.models.chat_completions import ChatCompletions
from sandsmith.models.endpoint import Endpoint, parse_url
from sandsmith.models.failures import Refusal, variable

_OPTIONS = "llm.options.openai-compatible"
# Where vLLM, llama-server, OpenRouter and Groq give a model's context in their lists.
_CONTEXT_KEYS = ("max_model_len", "n_ctx", "context_length", "context_window")


class OpenAICompatibleOptions(PluginOptions):
    """The settings under `llm.options.openai-compatible`.

    Attributes:
        base_url: The server's address, in place of `llm.base_url`. `/v1` is added to an address
            that has no path.
        api_key: The server's key.
        api_key_env: The variable that holds the server's key. It must then be set.
        send_openai_key: Whether a server that has no key of its own is sent `OPENAI_API_KEY`,
            when that is set. Sandsmith warns when it sends the key to anyone but OpenAI.
        extra_body: More fields for each request.
    """

    base_url: str | None = Field(default=None, repr=False)
    api_key: SecretStr | None = None
    api_key_env: str | None = Field(default=None, pattern=r"^[A-Za-z_]\w*$")
    send_openai_key: bool = True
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
        if (parsed := parse_url(url)).path == "/":
            url = str(parsed.copy_with(path="/v1"))
        key = self._own_key()
        borrowed = None
        if not key and self.options.send_openai_key and not parsed.userinfo:
            borrowed = variable("OPENAI_API_KEY")
        fix = "Start it, or correct llm.base_url."
        endpoint = Endpoint(url, "the model server", fix, key=key or borrowed)
        if borrowed and parsed.host != "api.openai.com":
            _warn_of_borrowed_key(endpoint.url)
        return ChatCompletions(endpoint)

    def _own_key(self) -> str | None:
        if self.options.api_key:
            return self.options.api_key.get_secret_value().strip()
        name = self.options.api_key_env
        key = variable(name) if name else None
        if name and not key:
            raise ConfigError(f"The model server needs a key: set {name}.")
        return key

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
        if self.options.api_key or not (self.options.api_key_env or self.options.send_openai_key):
            place = f"{_OPTIONS}.api_key"
        return refusal.explained(
            key=f"Set {place} to a key that it accepts.",
            missing=f"Check the model's name and llm.base_url. On Ollama: ollama pull {self._name}",
            context="Start the server with a larger context.",
        )


@cache  # once for each server, however many of its models are used
def _warn_of_borrowed_key(url: str) -> None:
    report_warning(
        f"Your OPENAI_API_KEY is sent to {url}. To stop that, set {_OPTIONS}.send_openai_key to "
        f"false. If that server should have it, set {_OPTIONS}.api_key_env to OPENAI_API_KEY."
    )


def _listed(name: str, offered: dict[str, dict[str, Any]]) -> dict[str, Any] | None:
    # llama-server answers to any name with the one model that it has loaded.
    if [entry.get("owned_by") for entry in offered.values()] == ["llamacpp"]:
        return next(iter(offered.values()))
    return offered.get(name) or offered.get(f"{name}:latest")

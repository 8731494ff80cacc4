"""Any chat model that LangChain knows by name, and any LangChain chat model object."""

import asyncio
import json
from collections.abc import Iterator, Set
from functools import partial
from typing import Any

from langchain_core import exceptions
from pydantic import BaseModel, Field, SecretStr

from sandsmith.core.component import PluginOptions, install_command
from sandsmith.core.errors import (
    ConfigError,
    ContextOverflowError,
    ReplyError,
    SandsmithError,
    ServiceError,
    TransientError,
)
from sandsmith.core.events import report_warning
from sandsmith.core.model import ModelProvider, ModelReply, ModelRequest, ModelSpec, Usage
from sandsmith.core.results import Health
from sandsmith.models.failures import Refusal, error_text, hide, retry_after, variable
from sandsmith.models.langchain_schemas import Enforcement, enforcement, family
from sandsmith.models.rejections import Part, Rejections
from sandsmith.models.transcript import Transcript

_KEY_VARIABLES = {
    "mistralai": "MISTRAL_API_KEY",
    "perplexity": "PPLX_API_KEY",
    **{
        name: f"{name.upper()}_API_KEY"
        for name in (
            "anthropic",
            "cohere",
            "deepseek",
            "fireworks",
            "groq",
            "openai",
            "openrouter",
            "together",
            "upstage",
            "xai",
        )
    },
}
_OPTIONAL: Set[Part] = {"limit", "temperature", "response_format"}
_ARGUMENTS = "llm.options.langchain.arguments"
_LIMIT_FIELDS = ("max_tokens", "max_output_tokens", "num_predict", "max_new_tokens")
_REASON_KEYS = ("finish_reason", "stop_reason", "done_reason", "stopReason", "status")
_CUT_OFF = ("length", "max_tokens", "model_length", "incomplete", "model_context_window_exceeded")
_FILTERED = ("content_filter", "content_filtered", "refusal", "safety", "guardrail_intervened")


class LangChainOptions(PluginOptions):
    """The settings under `llm.options.langchain`.

    Attributes:
        model: The chat model object, where one was given in place of a name.
        arguments: Keywords for LangChain's `init_chat_model`, under each service's name.
    """

    model: Any = Field(default=None, repr=False)
    arguments: dict[str, dict[str, Any]] = Field(default_factory=dict, repr=False)


class LangChainChat(ModelProvider):
    """The schema is shown to every model, and enforced too where the service can do that."""

    Options = LangChainOptions
    options: LangChainOptions

    def __init__(self, options: LangChainOptions, spec: ModelSpec) -> None:
        super().__init__(options, spec)
        self._model = None if spec.name else options.model
        self._name = spec.name or type(options.model).__name__
        self._service = spec.name.partition(":")[0]
        self._rejections = Rejections()
        self._warned = False

    async def complete(self, request: ModelRequest) -> ModelReply:
        model = await self._loaded()
        if family(model) == "ollama" and not self._warned:
            self._warned = True
            report_warning(
                "Through LangChain, Ollama silently cuts long prompts. "
                "Name the model ollama:MODEL to prevent that."
            )
        try:
            send = partial(self._send, model, request)
            return await self._rejections.send(request, _OPTIONAL, send)
        except Refusal as refusal:
            place = _KEY_VARIABLES.get(self._service, "its key")
            raise refusal.explained(
                key=f"Check {place}.", missing="Check the model's name."
            ) from None

    async def find_context_size(self) -> int | None:
        return _profile(await self._loaded()).get("max_input_tokens") or None

    async def check(self) -> Health:
        try:
            await self._loaded()
        except SandsmithError as error:
            return Health(ok=False, detail=str(error), fix="Correct that, or name another model.")
        return Health(ok=True, detail=f"{self._name} is set up; its service was not contacted")

    async def _loaded(self) -> Any:
        if self._model is None:
            self._model = await asyncio.to_thread(self._load)  # SDKs take seconds to import
        return self._model

    def _load(self) -> Any:
        if ":" not in self.spec.name:
            raise ConfigError("Name a LangChain model as langchain:PROVIDER:MODEL.")
        arguments: dict[str, Any] = {}
        if self._service in _KEY_VARIABLES:
            arguments["max_retries"] = 0
        if self.spec.base_url:
            arguments["base_url"] = self.spec.base_url
        arguments |= self.options.arguments.get(self._service, {})
        if (needed := _KEY_VARIABLES.get(self._service)) and "api_key" not in arguments:
            arguments["api_key"] = variable(needed)
            if not arguments["api_key"]:
                raise ConfigError(f"{self._name} needs a key: set {needed}.")
        try:
            from langchain.chat_models import init_chat_model
        except ImportError as error:
            install = install_command("langchain")
            raise ConfigError(f"{self._name} needs LangChain. Run: {install}") from error
        try:
            return init_chat_model(self.spec.name, **arguments)
        except Exception as error:
            # pydantic quotes its input, cut in the middle, where a key could not be recognised.
            reasons = [item["msg"] for item in getattr(error, "errors", list)()] or [str(error)]
            reason = hide("; ".join(reasons), map(str, arguments.values()))
            raise ConfigError(f"Cannot set up {self._name}: {reason[:500]}") from None

    async def _send(self, model: Any, request: ModelRequest, rejected: Set[Part]) -> ModelReply:
        turns = [(turn.role, turn.content) for turn in request.showing_schema().messages]
        tuned = self._tuned(model, request, rejected)
        enforced = Enforcement()
        if "response_format" not in rejected:
            enforced = enforcement(model, request.schema)
        timeout = asyncio.timeout(self.spec.timeout_seconds)
        transcript = Transcript(request.on_token)
        whole = None
        listening = False
        try:
            async with timeout:
                if request.on_token is None and hasattr(tuned, "ainvoke"):
                    whole = await tuned.ainvoke(turns, **enforced.keywords)
                    transcript.add(*_read(whole))
                else:
                    async for chunk in tuned.astream(turns, **enforced.keywords):
                        whole = chunk if whole is None else whole + chunk
                        thought, piece = _read(chunk)
                        listening = True
                        transcript.add(thought, piece)
                        listening = False
        except Exception as error:
            if listening:
                raise
            if timeout.expired():
                raise ServiceError(
                    f"No reply from {self._name} within {self.spec.timeout_seconds:g} s. "
                    "Raise llm.timeout_seconds if it needs longer."
                ) from None
            raise self._translated(error, model, tuned) from None
        return self._reply(
            enforced.restore(transcript.text), whole, must_end=family(model) is not None
        )

    def _tuned(self, model: Any, request: ModelRequest, rejected: Set[Part]) -> Any:
        if not isinstance(model, BaseModel):
            return model
        fields = type(model).model_fields
        changes: dict[str, Any] = {"stream_usage": True}
        # The default of 0 leaves a temperature alone that the user gave the model itself.
        own = not self.spec.name or getattr(model, "temperature", None) is not None
        adjustable = "temperature" not in rejected and _profile(model).get("temperature", True)
        if adjustable and (request.temperature or not own):
            changes["temperature"] = request.temperature
        if request.max_tokens is not None and "limit" not in rejected:
            most = _profile(model).get("max_output_tokens") or request.max_tokens
            changes |= dict.fromkeys(_LIMIT_FIELDS, min(request.max_tokens, most))
        changes = {key: value for key, value in changes.items() if key in fields}
        return model.model_copy(update=changes) if changes else model

    def _reply(self, text: str, message: Any, *, must_end: bool) -> ModelReply:
        facts = getattr(message, "response_metadata", None) or {}
        reason = next((str(facts[key]).lower() for key in _REASON_KEYS if facts.get(key)), None)
        if reason is None and must_end:
            raise TransientError(f"The reply from {self._name} broke off before its end.")
        if reason in _FILTERED or getattr(message, "additional_kwargs", {}).get("refusal"):
            raise ReplyError(f"{self._name} refused to answer, or its content filter did.")
        counts = getattr(message, "usage_metadata", None) or {}
        return ModelReply(
            text=text,
            stop_reason="length" if reason in _CUT_OFF else "stop",
            usage=Usage(
                input_tokens=counts.get("input_tokens", 0),
                output_tokens=counts.get("output_tokens", 0),
                reasoning_tokens=counts.get("output_token_details", {}).get("reasoning", 0),
            ),
            model=self._name,
        )

    def _translated(self, error: Exception, model: Any, tuned: Any) -> SandsmithError:
        response = getattr(error, "response", None)
        status = getattr(error, "status_code", None) or getattr(response, "status_code", None)
        body = getattr(error, "body", None)
        text = error_text(json.dumps(body, default=str) if body else str(error), _secrets(model))
        if isinstance(error, getattr(exceptions, "ContextOverflowError", ())):
            return ContextOverflowError(f"The prompt does not fit {self._name}: {text}")
        if isinstance(status, int):
            wait = retry_after(getattr(response, "headers", None) or {})
            # Under a status of 200, it is an error that the service sent part way through.
            return Refusal(self._name, status if status >= 400 else 500, text, wait)
        if type(error) is ValueError and family(model) == "anthropic":
            # Its package refuses settings that a model does not take, before it sends anything.
            if "temperature" in text and tuned.temperature != model.temperature:
                return Refusal(self._name, 400, text)
            return ConfigError(f"{text} Check the model's own settings, or {_ARGUMENTS}.anthropic.")
        kind = TransientError if getattr(error, "is_retryable", False) else ServiceError
        return kind(f"{self._name} failed with {type(error).__name__}: {text}")


def _profile(model: Any) -> dict[str, Any]:
    """Return what LangChain's package for the service knows of the model."""
    return getattr(model, "profile", None) or {}


def _read(message: Any) -> tuple[str, str]:
    """Return a message's thinking and its answer. Thinking that is withheld counts as a space."""
    if isinstance(message, str):
        return "", message
    blocks = getattr(message, "content_blocks", ())
    thoughts = [block for block in blocks if block["type"] == "reasoning"]
    return "".join(block.get("reasoning") or " " for block in thoughts), str(message.text)


def _secrets(model: Any) -> Iterator[str]:
    for value in vars(getattr(model, "bound", model)).values():
        if isinstance(value, SecretStr):
            yield value.get_secret_value()

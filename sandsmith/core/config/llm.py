"""The settings under `llm`."""

from typing import Annotated, Any, Protocol

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

from sandsmith.core.component import PluginOptions
from sandsmith.core.config.values import Positive


class ChatModelObject(Protocol):
    """A LangChain chat model, which Python callers may give in place of a name."""

    def astream(self, input: Any) -> Any: ...


ModelChoice = str | ChatModelObject


def _model_choices(value: Any) -> tuple[ModelChoice, ...]:
    choices = tuple(value) if isinstance(value, list | tuple) else (value,)
    if not all(c.strip() if isinstance(c, str) else hasattr(c, "astream") for c in choices):
        raise ValueError("give a model's name, or a list of names")
    return choices


ModelChoices = Annotated[tuple[Any, ...], BeforeValidator(_model_choices)]


class RoleModels(PluginOptions):
    """The models for each role, in order of fallback. An empty role borrows the other's.

    Attributes:
        reasoning: The model that reads questions and writes specs, plans and reviews. Give a name
            such as `ollama:deepseek-r1:70b`, or a list of names.
        coding: The model that writes and repairs code. Give a name, or a list of names.
    """

    reasoning: ModelChoices = ()
    coding: ModelChoices = ()


class Price(PluginOptions):
    """What a million tokens cost, in any one currency.

    Attributes:
        input: The price of tokens that the model reads.
        output: The price of tokens that the model writes, thinking included.
    """

    input: float = Field(ge=0, allow_inf_nan=False)
    output: float = Field(ge=0, allow_inf_nan=False)


class LlmConfig(PluginOptions):
    """Which models are used, and how they are called.

    Attributes:
        base_url: The address of the server for `openai-compatible` and for names without a
            provider. If no model is of that kind, it goes to the other local servers, and only if
            there are none to LangChain models.
        models: The models for each role.
        temperature: How freely the model samples. 0 asks for its likeliest reply.
        reply_tokens: The longest answer that a workflow accepts, not counting any thinking.
        thinking_tokens: How many more tokens a model gets once it has been seen to think.
        context_tokens: The context that workflows size their prompts for. By default it is what
            the provider reports, or 8,192 if it reports none. It changes nothing on the server.
        timeout_seconds: The time allowed for one whole request. Downloads are not counted.
        max_retries: How often a request to a busy or unreachable model is repeated.
        prices: Each model's price, under its name as written in `models`. Calls to a model with a
            price report their cost.
        options: Each provider's own options, under the provider's name.
    """

    base_url: str | None = Field(default=None, repr=False)
    models: RoleModels = Field(default_factory=RoleModels)
    temperature: float = Field(default=0.0, ge=0, le=2)
    reply_tokens: PositiveInt = 8192
    thinking_tokens: PositiveInt = 25_000
    context_tokens: int | None = Field(default=None, ge=256)
    timeout_seconds: Positive = 600.0
    max_retries: NonNegativeInt = 3
    prices: dict[str, Price] = Field(default_factory=dict)
    options: dict[str, dict[str, Any]] = Field(default_factory=dict, repr=False)

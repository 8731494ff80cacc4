"""The settings under `llm`."""

from typing import Annotated, Any, Protocol

from pydantic import BeforeValidator, Field, NonNegativeInt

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
    """The models for each role, in order of fallback. An empty role borrows the other's."""

    reasoning: ModelChoices = ()
    coding: ModelChoices = ()


class Price(PluginOptions):
    """What a million tokens cost, in any one currency."""

    input: float = Field(ge=0, allow_inf_nan=False)
    output: float = Field(ge=0, allow_inf_nan=False)


class LlmConfig(PluginOptions):
    base_url: str | None = Field(default=None, repr=False)
    models: RoleModels = Field(default_factory=RoleModels)
    temperature: float = Field(default=0.0, ge=0, le=2)
    timeout_seconds: Positive = 600.0
    max_retries: NonNegativeInt = 3
    prices: dict[str, Price] = Field(default_factory=dict)
    options: dict[str, dict[str, Any]] = Field(default_factory=dict, repr=False)

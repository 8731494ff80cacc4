"""The model provider contract.

A provider makes one request and reports what happened. Retries, fallback, reply parsing and
accounting belong to the caller. All calls are made on one asyncio event loop.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal

from sandsmith.core.component import PluginOptions
from sandsmith.core.errors import UnsupportedError
from sandsmith.core.results import Health


@dataclass(frozen=True)
class Message:
    """One turn of a conversation."""

    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True, kw_only=True)
class ModelRequest:
    """A conversation to continue.

    Attributes:
        schema: A JSON Schema that the reply's text should satisfy.
        max_tokens: The most that may be written, thinking included. Where the model cannot write
            so much, its own limit applies, and the request does not fail for that.
        on_token: Receives the reply's text piece by piece, as it is generated. An exception
            that it raises stops the generation, and comes out of `complete` unchanged.
        seed: Makes sampling repeatable, where the service has a seed. A provider may ignore it.
    """

    messages: Sequence[Message]
    schema: Mapping[str, Any] | None = None
    max_tokens: int | None = None
    temperature: float = 0.0
    on_token: Callable[[str], None] | None = None
    seed: int | None = None

    def showing_schema(self) -> "ModelRequest":
        """Return this request with its schema spelled out, for a service that enforces none."""
        if self.schema is None:
            return self
        schema = json.dumps(self.schema, ensure_ascii=False, separators=(",", ":"), default=dict)
        note = f"\n\nReply with only JSON that follows this JSON Schema: {schema}"
        if any(note in message.content for message in self.messages):
            return self
        *earlier, last = self.messages
        return replace(self, messages=(*earlier, Message(last.role, last.content + note)))


@dataclass(frozen=True, kw_only=True)
class Usage:
    """Tokens read and written for one reply; 0 where the service does not say.

    Attributes:
        reasoning_tokens: How many of `output_tokens` the model spent on thinking.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0


@dataclass(frozen=True, kw_only=True)
class ModelReply:
    """A reply. `stop_reason` is `length` when it was cut off; `model` is the one that answered."""

    text: str
    stop_reason: Literal["stop", "length"] = "stop"
    usage: Usage = field(default_factory=Usage)
    model: str = ""


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """Which model to use, and where.

    Attributes:
        name: What follows `provider:`; empty for the provider's default.
        base_url: The configured endpoint, if any.
        workdir: A host folder for the provider's own state. It may not exist yet.
    """

    name: str
    workdir: Path
    base_url: str | None = None
    timeout_seconds: float = 600.0


class ModelProvider(ABC):
    """One model behind one service. Constructing it must be quick and contact no service.

    Attributes:
        Options: The model that validates this provider's entry in `llm.options`.
    """

    Options: ClassVar[type[PluginOptions]] = PluginOptions

    def __init__(self, options: Any, spec: ModelSpec) -> None:
        self.options = options
        self.spec = spec

    @abstractmethod
    async def complete(self, request: ModelRequest) -> ModelReply:
        """Generate one reply. Cancelling the call stops the generation.

        Raises:
            ContextOverflowError: The prompt does not fit. It is never cut silently.
            TransientError: Trying again may help (429, 5xx).
            ServiceError: The service or model is unavailable.
            ConfigError: A key or setting is missing or wrong.
        """

    @abstractmethod
    async def check(self) -> Health:
        """Say whether the model is ready, without downloading it. It never raises."""

    async def find_context_size(self) -> int | None:
        """Return the tokens that a prompt and its reply may take together, if that is known.

        Workflows size their prompts by it. It loads no model, and may raise as `complete` does.
        """
        return None

    async def pull(self) -> None:
        """Download or update the model, reporting progress. Only a user's request leads here."""
        raise UnsupportedError("This provider cannot download models: its server supplies them.")

    async def close(self) -> None:  # noqa: B027
        """Release connections, processes and memory."""

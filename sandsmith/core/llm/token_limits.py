"""How many tokens a reply may take. Callers say what they expect, and this decides the number."""

from typing import Literal

from sandsmith.core.config.llm import LlmConfig
from sandsmith.core.errors import InputError
from sandsmith.core.llm.replies import strip_thinking
from sandsmith.core.model import ModelReply

# The length of an answer, without any thinking: "usual" suits every task, "short" is one line, a
# number is a user's own setting, and `None` leaves the limit to the service.
MaxTokens = Literal["usual", "short"] | int | None

# A small model that is asked for one line may go on for pages, at a few tokens a second.
_SHORT_TOKENS = 120
# What is assumed of a model whose provider cannot say. Few chat models have less.
_ASSUMED_CONTEXT_TOKENS = 8192
# Prose has about four, but many models spend a whole token on each digit of a table.
_CHARACTERS_A_TOKEN = 2


class TokenLimits:
    """Applies `llm.reply_tokens`, `llm.thinking_tokens` and `llm.context_tokens`."""

    def __init__(self, settings: LlmConfig) -> None:
        self._settings = settings

    def for_answer(self, max_tokens: MaxTokens) -> int | None:
        """Return the limit for a model that does not think."""
        if max_tokens == "usual":
            return self._settings.reply_tokens
        if max_tokens == "short":
            return min(_SHORT_TOKENS, self._settings.reply_tokens)
        if max_tokens is not None and max_tokens < 1:
            raise InputError("max_tokens must be at least 1.")
        return max_tokens

    def with_thinking(self, answer_tokens: int) -> int:
        """Return the limit for a model that thinks, since services count that against it too."""
        return answer_tokens + self._settings.thinking_tokens

    def prompt_characters(self, reported_context: int | None) -> int:
        """Return how long a prompt may be, so that the reply still fits the context."""
        context = self._settings.context_tokens or reported_context or _ASSUMED_CONTEXT_TOKENS
        for_reply = min(self.with_thinking(self._settings.reply_tokens), context // 2)
        return (context - for_reply) * _CHARACTERS_A_TOKEN


def shows_thinking(reply: ModelReply) -> bool:
    """Say whether tokens of a reply went on thinking, which a service may not send or count."""
    if reply.usage.reasoning_tokens or strip_thinking(reply.text) != reply.text:
        return True
    if reply.stop_reason == "length" and not reply.text:
        return True
    # Every token of text is at least one byte, apart from the one that ends it.
    return reply.usage.output_tokens - 1 > len(reply.text.encode(errors="replace"))

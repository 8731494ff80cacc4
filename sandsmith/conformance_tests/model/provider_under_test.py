"""Holds the provider under test."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sandsmith.conformance_tests.checks import Conditions, Rig, expect
from sandsmith.core.model import Message, ModelProvider, ModelReply, ModelRequest

# Even a tiny model answers this at length.
LONG = "Write a long story about a lighthouse keeper and her cat."


class ModelRig(Rig):
    def __init__(self, provider: ModelProvider, conditions: Conditions) -> None:
        super().__init__(conditions)
        self.provider = provider

    async def ask(self, prompt: str | Sequence[Message] = LONG, **fields: Any) -> ModelReply:
        """Make one request, for a few tokens unless told otherwise."""
        reply = await self.provider.complete(request(prompt, **fields))
        expect(isinstance(reply, ModelReply), "complete() to return a ModelReply", [reply])
        return reply

    def twin(self, **changes: Any) -> ModelProvider:
        """Return another provider like this one, with part of its spec changed."""
        twin = type(self.provider)(self.provider.options, replace(self.provider.spec, **changes))
        self.cleanup.push_async_callback(twin.close)
        return twin

    async def close(self) -> None:
        await self.provider.close()


def request(prompt: str | Sequence[Message] = LONG, **fields: Any) -> ModelRequest:
    messages = [Message("user", prompt)] if isinstance(prompt, str) else prompt
    return ModelRequest(messages=messages, **{"max_tokens": 4, **fields})

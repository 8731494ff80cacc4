"""A model as scripts hold it."""

from collections.abc import Callable
from typing import Self

from sandsmith.core.llm.client import M, ModelClient, Prompt
from sandsmith.core.loop_thread import LoopThread
from sandsmith.core.model import ModelReply


class BlockingModel:
    """A model whose methods block. `on_token` is called from another thread."""

    def __init__(self, client: ModelClient, loop: LoopThread) -> None:
        self._client = client
        self._loop = loop

    def complete(
        self,
        prompt: Prompt,
        *,
        max_tokens: int | None = None,
        temperature: float | None = None,
        on_token: Callable[[str], None] | None = None,
    ) -> ModelReply:
        """Return the reply without its thinking. One that was cut off raises `ReplyError`."""
        return self._loop.call(
            self._client.complete(
                prompt, max_tokens=max_tokens, temperature=temperature, on_token=on_token
            )
        )

    def extract(
        self,
        prompt: Prompt,
        kind: type[M],
        *,
        max_tokens: int | None = None,
        temperature: float | None = None,
        attempts: int = 2,
    ) -> M:
        """Return an instance of a pydantic class, or raise `ReplyError` after `attempts` tries."""
        return self._loop.call(
            self._client.extract(
                prompt, kind, max_tokens=max_tokens, temperature=temperature, attempts=attempts
            )
        )

    def close(self) -> None:
        """Release the model. Closing again does nothing."""
        if self._client.models:
            self._loop.call(self._client.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

"""Replays prepared replies. It tests what surrounds a model, and says nothing about accuracy."""

import asyncio
import json
import re
from collections import deque
from pathlib import Path
from typing import Any

from sandsmith.core.component import PluginOptions
from sandsmith.core.errors import ConfigError
from sandsmith.core.model import ModelProvider, ModelReply, ModelRequest, ModelSpec, Usage
from sandsmith.core.results import Health

_TOKEN = re.compile(r"\s*\S+|\s+")


class ScriptedOptions(PluginOptions):
    """`llm.options` for `scripted`.

    Attributes:
        replies: The replies to give, in place of a file of them.
    """

    replies: tuple[Any, ...] | None = None


class Scripted(ModelProvider):
    """Gives each reply once, in order. A word counts as a token; a non-string is sent as JSON."""

    Options = ScriptedOptions
    options: ScriptedOptions

    def __init__(self, options: ScriptedOptions, spec: ModelSpec) -> None:
        super().__init__(options, spec)
        self._file = Path(spec.name).expanduser().absolute() if spec.name else None
        self._left: deque[Any] | None = None
        self._given = 0

    async def complete(self, request: ModelRequest) -> ModelReply:
        left = self._replies()
        if not left:
            raise ConfigError(
                f"The scripted model has run out: it gave {self._given} replies and was asked "
                f"for another. Add it to {self._file or 'llm.options.scripted.replies'}."
            )
        reply = left.popleft()
        self._given += 1
        text = reply if isinstance(reply, str) else json.dumps(reply, default=str)
        tokens = _TOKEN.findall(text)
        sent = tokens[: request.max_tokens]
        if request.on_token:
            for token in sent:
                request.on_token(token)
                await asyncio.sleep(0)  # lets a cancellation in
        read = sum(len(message.content.split()) for message in request.messages)
        return ModelReply(
            text="".join(sent),
            stop_reason="length" if len(sent) < len(tokens) else "stop",
            usage=Usage(input_tokens=read, output_tokens=len(sent)),
            model="scripted",
        )

    async def check(self) -> Health:
        try:
            left = len(self._replies())
        except ConfigError as error:
            return Health(ok=False, detail=str(error), fix="Give a JSON or YAML list of replies.")
        return Health(ok=left > 0, detail=f"{left} replies left", fix="" if left else "Add more.")

    def _replies(self) -> deque[Any]:
        if self._left is None:
            replies = _read(self._file) if self._file else self.options.replies
            if replies is None:
                raise ConfigError(
                    "The scripted model has no replies. Name a file, as in scripted:replies.yaml, "
                    "or set llm.options.scripted.replies."
                )
            self._left = deque(replies)
        return self._left


def _read(file: Path) -> list[Any]:
    import yaml

    try:
        content = file.read_bytes()
        try:
            replies = json.loads(content)
        except ValueError:
            replies = yaml.safe_load(content)
    except OSError as error:
        raise ConfigError(f"Cannot read the scripted replies {file}: {error.strerror}.") from error
    except yaml.YAMLError as error:
        raise ConfigError(f"{file} is neither JSON nor YAML: {error}") from error
    if not isinstance(replies, list):
        raise ConfigError(f"{file} must hold a list of replies.")
    return replies

"""The chat-completions wire format, which most model servers speak."""

import json
from collections.abc import AsyncIterator, Mapping
from typing import Any

from sandsmith.core.errors import ReplyError
from sandsmith.core.events import report_warning
from sandsmith.core.model import ModelReply, ModelRequest, Usage
from sandsmith.models.endpoint import Endpoint
from sandsmith.models.failures import Refusal
from sandsmith.models.transcript import Transcript

# What a refusal mentions when it is about an optional part of the request.
_COMPLAINTS = {
    "stream_options": ("stream_options",),
    "max_tokens": ("max_completion_tokens",),
    "temperature": ("temperature",),
    "seed": ("seed",),
    "response_format": (
        "response_format",
        "response format",
        "schema",
        "grammar",
        "structured",
        "output_config",
        "output format",
    ),
}


class Rejections:
    """The optional parts of a request that a server has rejected.

    A schema is remembered by itself, since a server that rejects one may enforce the next.
    """

    def __init__(self) -> None:
        self._parts: set[str] = set()
        self._schemas: set[str] = set()

    def known_for(self, request: ModelRequest) -> set[str]:
        unenforced = json.dumps(request.schema, default=dict) in self._schemas
        return self._parts | ({"response_format"} if unenforced else set())

    def learn(self, request: ModelRequest, parts: set[str]) -> None:
        """Note the parts without which a request has succeeded."""
        self._parts |= parts - {"response_format"}
        if "response_format" in parts:
            self._schemas.add(json.dumps(request.schema, default=dict))


class ChatCompletions:
    """Talks to one server, and remembers which optional parts of a request it rejects."""

    def __init__(self, endpoint: Endpoint, path: str = "/chat/completions") -> None:
        self.endpoint = endpoint
        self._path = path
        self._rejections = Rejections()
        self._warned = False

    async def complete(
        self, request: ModelRequest, model: str, timeout: float, extra: Mapping[str, Any]
    ) -> ModelReply:
        """Make one request, leaving out what the server rejects. Other errors raise `Refusal`."""
        rejected = self._rejections.known_for(request)
        while True:
            body = {**_body(request, model, rejected), **extra}
            try:
                reply = await self._send(request, body, timeout)
            except Refusal as refusal:
                part = culprit(refusal, body.keys() - rejected - extra.keys())
                if part is None:
                    raise
                rejected.add(part)
            else:
                self._rejections.learn(request, rejected)
                return reply

    async def _send(
        self, request: ModelRequest, body: dict[str, Any], timeout: float
    ) -> ModelReply:
        transcript = Transcript(request.on_token)
        finish = None
        usage = Usage()
        async with self.endpoint.lines(self._path, body, timeout=timeout) as lines:
            async for message in self._messages(lines):
                if message is None:
                    finish = finish or "stop"
                    continue
                with self.endpoint.expecting_shape():
                    thought, piece, ended, used = _read(message)
                finish, usage = ended or finish, used or usage
                transcript.add(thought, piece)
                if message.get("system_fingerprint") == "fp_ollama":
                    self._warn_of_ollama(body["model"])
        if finish is None:
            raise self.endpoint.cut_short()
        if finish == "content_filter":
            raise ReplyError(f"The content filter of {self.endpoint.where} stopped the reply.")
        if finish in ("error", "abort"):
            raise self.endpoint.cut_short("the server gave up part way")
        return ModelReply(
            text=transcript.text,
            stop_reason="length" if finish in ("length", "model_length", "max_tokens") else "stop",
            usage=usage,
            model=body["model"],
        )

    async def _messages(self, lines: AsyncIterator[str]) -> AsyncIterator[Any]:
        """Yield a stream's events, or a plain reply's one object; `None` marks a proper end."""
        plain: list[str] = []
        streamed = False
        async for line in lines:
            if line.startswith("data:"):
                streamed = True
                if data := line.removeprefix("data:").strip():
                    yield None if data == "[DONE]" else self.endpoint.decode(data)
            elif not line.startswith(":"):
                plain.append(line)
        if not streamed:
            whole = self.endpoint.decode("\n".join(plain))
            with self.endpoint.expecting_shape():
                whole["choices"][0]["message"]
            yield whole
            yield None

    def _warn_of_ollama(self, model: str) -> None:
        if not self._warned:
            self._warned = True
            report_warning(
                f"{self.endpoint.url} is Ollama, which silently cuts long prompts on this route. "
                f"Name the model ollama:{model} to prevent that."
            )


def _body(request: ModelRequest, model: str, rejected: set[str]) -> dict[str, Any]:
    if "response_format" in rejected:
        request = request.showing_schema()
    body: dict[str, Any] = {
        "model": model,
        "messages": [{"role": m.role, "content": m.content} for m in request.messages],
        "temperature": request.temperature,
    }
    if request.on_token:
        body |= {"stream": True, "stream_options": {"include_usage": True}}
    if request.max_tokens is not None:
        # Ollama ignores the newer name, so it is only for servers that demand it.
        name = "max_completion_tokens" if "max_tokens" in rejected else "max_tokens"
        body[name] = request.max_tokens
    if request.seed is not None:
        body["seed"] = request.seed
    if request.schema is not None:
        body["response_format"] = response_format(request.schema)
    return {key: value for key, value in body.items() if key not in rejected}


def response_format(schema: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}


def culprit(refusal: Refusal, sent: set[str]) -> str | None:
    """Name the optional part of the request that a refusal is about."""
    if refusal.is_overflow or refusal.status not in (400, 422, 500, 501):
        return None
    text = refusal.text.lower()
    for part, words in _COMPLAINTS.items():
        if part in sent and any(word in text for word in words):
            return part
    return None


def _read(message: Any) -> tuple[str, str, str | None, Usage | None]:
    choice = (message.get("choices") or [{}])[0]
    turn = choice.get("delta") or choice.get("message") or {}
    content = turn.get("content") or ""
    if not isinstance(content, str):
        content = "".join(part["text"] for part in content if part["type"] == "text")
    usage = None
    if counts := message.get("usage"):
        usage = Usage(
            input_tokens=int(counts.get("prompt_tokens") or 0),
            output_tokens=int(counts.get("completion_tokens") or 0),
        )
    thought = str(turn.get("reasoning_content") or turn.get("reasoning") or "")
    finish = "content_filter" if turn.get("refusal") else choice.get("finish_reason")
    return thought, content, finish, usage

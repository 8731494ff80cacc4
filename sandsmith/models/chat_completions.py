"""The chat-completions wire format, which most model servers speak."""

from collections.abc import AsyncIterator, Mapping, Set
from typing import Any, get_args

from sandsmith.core.errors import ReplyError
from sandsmith.core.events import report_warning
from sandsmith.core.model import ModelReply, ModelRequest, Usage
from sandsmith.models.endpoint import Endpoint
from sandsmith.models.rejections import Part, Rejections
from sandsmith.models.transcript import Transcript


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

        async def send_without(rejected: Set[Part]) -> ModelReply:
            return await self._send(request, {**_body(request, model, rejected), **extra}, timeout)

        optional = {part for part in get_args(Part) if part not in extra}
        return await self._rejections.send(request, optional, send_without)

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


def _body(request: ModelRequest, model: str, rejected: Set[Part]) -> dict[str, Any]:
    if "response_format" in rejected:
        request = request.showing_schema()
    body: dict[str, Any] = {
        "model": model,
        "messages": [{"role": m.role, "content": m.content} for m in request.messages],
        "temperature": request.temperature,
    }
    if request.on_token:
        body |= {"stream": True, "stream_options": {"include_usage": True}}
    if request.max_tokens is not None and "limit" not in rejected:
        # Ollama ignores the newer name, so it is only for servers that demand it.
        name = "max_completion_tokens" if "max_tokens" in rejected else "max_tokens"
        body[name] = request.max_tokens
    if request.seed is not None:
        body["seed"] = request.seed
    if request.schema is not None:
        named = {"name": "reply", "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": named}
    return {key: value for key, value in body.items() if key not in rejected}


def _read(message: Any) -> tuple[str, str, str | None, Usage | None]:
    choice = (message.get("choices") or [{}])[0]
    turn = choice.get("delta") or choice.get("message") or {}
    content = turn.get("content") or ""
    if not isinstance(content, str):
        content = "".join(part["text"] for part in content if part["type"] == "text")
    usage = None
    if counts := message.get("usage"):
        details = counts.get("completion_tokens_details") or {}
        usage = Usage(
            input_tokens=int(counts.get("prompt_tokens") or 0),
            output_tokens=int(counts.get("completion_tokens") or 0),
            reasoning_tokens=int(details.get("reasoning_tokens") or 0),
        )
    thought = str(turn.get("reasoning_content") or turn.get("reasoning") or "")
    finish = "content_filter" if turn.get("refusal") else choice.get("finish_reason")
    return thought, content, finish, usage

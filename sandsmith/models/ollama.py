"""Ollama, through its native API, which alone can set the context and refuse to cut a prompt."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field, field_validator

from sandsmith.core.errors import ConfigError, ContextOverflowError
from sandsmith.core.model import ModelReply, ModelRequest, ModelSpec, Usage
from sandsmith.models.endpoint import Endpoint, parse_url
from sandsmith.models.failures import Refusal
from sandsmith.models.model_server import ModelServer, ModelServerOptions, PullProgress
from sandsmith.models.transcript import Transcript

_PORT = 11434
_SMALLEST_CONTEXT = 4096
_ROOM_FOR_REPLY = 2048
_ROOM_FOR_THINKING = 8192


class OllamaOptions(ModelServerOptions):
    context_tokens: int | None = Field(default=None, ge=256)
    think: bool | Literal["low", "medium", "high"] | None = None
    keep_alive: float | str | None = Field(default=None, union_mode="left_to_right")
    gpu_layers: int | None = Field(default=None, ge=-1)
    parameters: dict[str, Any] = Field(default_factory=dict)

    @field_validator("parameters")
    @classmethod
    def _leave_context_alone(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        if "num_ctx" in parameters:
            raise ValueError("set context_tokens in place of num_ctx")
        return parameters


@dataclass(frozen=True)
class _Facts:
    chats: bool
    thinks: bool
    context: int | None


class Ollama(ModelServer):
    """The context only ever grows, since each change makes Ollama load the model again."""

    Options = OllamaOptions
    options: OllamaOptions
    address_variable = "OLLAMA_HOST"
    pull_command = "ollama pull"
    example_model = "qwen2.5-coder:7b"
    context_fix = "Use a model with a larger context, or raise llm.options.ollama.context_tokens."

    def __init__(self, options: OllamaOptions, spec: ModelSpec) -> None:
        super().__init__(options, spec)
        self._known: dict[str, _Facts] = {}
        self._context = 0

    def _connect(self, address: str | None) -> Endpoint:
        fix = "Start it with `ollama serve`, or correct OLLAMA_HOST or llm.base_url."
        return Endpoint(root_url(address or ""), "Ollama", fix)

    async def _generate(self, name: str, request: ModelRequest) -> ModelReply:
        facts = await self._facts(name)
        if not facts.chats:
            raise ConfigError(f"{name} is not a chat model. Try {self.example_model}.")
        limit = min(filter(None, (self.options.context_tokens, facts.context)), default=1 << 17)
        text = " ".join(message.content for message in request.messages)
        # A word is at least one token, so this needs no model loaded at its largest context.
        if (words := len(text.split())) > limit:
            raise ContextOverflowError(
                f"A prompt of {words:,} words does not fit the {limit:,} tokens of {name}. "
                f"{self.context_fix}"
            )
        thinking = facts.thinks and self.options.think is not False
        room = request.max_tokens or (_ROOM_FOR_THINKING if thinking else _ROOM_FOR_REPLY)
        context = await self._context_for(name, _estimate(text) + room)
        while True:
            context = self._context = min(max(context, self._context), limit)
            try:
                reply = await self._send(self._body(name, request, facts, context), request)
            except Refusal as refusal:
                if not refusal.is_overflow or context >= limit:
                    raise
                context *= 2
                continue
            squeezed = reply.stop_reason == "length" and reply.usage.input_tokens + room > context
            if not squeezed or context >= limit:
                return reply
            context = self._context = _rounded(reply.usage.input_tokens + room)
            if request.on_token:  # what was streamed cannot be taken back; the next try has room
                return reply

    async def _context_for(self, name: str, tokens: int) -> int:
        if self.options.context_tokens:
            return self.options.context_tokens
        if not self._context:
            loaded = [m for m in await self._listing("/api/ps") if _same(m["name"], name)]
            self._context = int(loaded[0].get("context_length") or 0) if loaded else 0
        return self._context if tokens <= self._context else _rounded(tokens)

    def _body(
        self, name: str, request: ModelRequest, facts: _Facts, context: int
    ) -> dict[str, Any]:
        options = self.options
        tuning = {
            "temperature": request.temperature,
            "num_ctx": context,
            "num_predict": request.max_tokens,
            "num_gpu": options.gpu_layers,
        }
        tuning = {**_given(tuning), **options.parameters}
        if request.seed is not None:  # samples must still differ under a seed of the user's
            tuning["seed"] = request.seed + int(options.parameters.get("seed", 0))
        body = {
            "model": name,
            "messages": [{"role": m.role, "content": m.content} for m in request.messages],
            "format": request.schema,
            "think": options.think if facts.thinks else None,
            "keep_alive": options.keep_alive,
            "options": tuning,
            "truncate": False,
            "shift": False,
        }
        return _given(body)

    async def _send(self, body: dict[str, Any], request: ModelRequest) -> ModelReply:
        endpoint = self._endpoint
        transcript = Transcript(request.on_token)
        async with endpoint.lines("/api/chat", body, timeout=self.spec.timeout_seconds) as lines:
            async for line in lines:
                if not line.strip():
                    continue
                message = endpoint.decode(line)
                with endpoint.expecting_shape():
                    turn = message.get("message") or {}
                    thought, piece = (str(turn.get(key) or "") for key in ("thinking", "content"))
                    usage = Usage(
                        input_tokens=int(message.get("prompt_eval_count") or 0),
                        output_tokens=int(message.get("eval_count") or 0),
                    )
                transcript.add(thought, piece)
                if message.get("done"):
                    return ModelReply(
                        text=transcript.text,
                        stop_reason="length" if message.get("done_reason") == "length" else "stop",
                        usage=usage,
                        model=body["model"],
                    )
        raise endpoint.cut_short()

    async def _facts(self, name: str) -> _Facts:
        if name not in self._known:
            shown = await self._endpoint.json(
                "/api/show", {"model": name}, timeout=min(self.spec.timeout_seconds, 30)
            )
            with self._endpoint.expecting_shape():
                can = shown.get("capabilities") or ["completion"]
                info = shown.get("model_info") or {}
                context = info.get(f"{info.get('general.architecture')}.context_length")
                self._known[name] = _Facts(
                    "completion" in can, "thinking" in can, int(context) if context else None
                )
        return self._known[name]

    async def _chats(self, name: str) -> bool:
        return (await self._facts(name)).chats

    async def _library(self) -> list[str]:
        # Ollama lists the models of its cloud service among the local ones.
        return [
            model["name"]
            for model in await self._listing("/api/tags")
            if not (model.get("remote_host") or re.search(r"[:-]cloud$", model["name"]))
        ]

    async def _listing(self, path: str) -> list[dict[str, Any]]:
        listing = await self._endpoint.json(path)
        with self._endpoint.expecting_shape():
            return [{**model, "name": str(model["name"])} for model in listing["models"] or ()]

    async def _describe(self, name: str) -> str | None:
        self._known.pop(name, None)
        try:
            if not await self._chats(name):
                raise ConfigError(f"{name} is not a chat model.")
        except Refusal as refusal:
            if refusal.status == 404:
                return None
            raise
        loaded = await self._listing("/api/ps")
        with self._endpoint.expecting_shape():
            places = [f"{model['name']} is {_placement(model)}" for model in loaded]
        if not any(_same(model["name"], name) for model in loaded):
            places.insert(0, "not loaded yet")
        return "; ".join(places)

    def _pull_request(self, name: str) -> tuple[str, dict[str, Any]]:
        self._known.pop(name, None)
        return "/api/pull", {"model": name}

    def _read_pull(self, message: Any, progress: PullProgress) -> bool:
        if message.get("total"):
            progress.advance(message["digest"], message.get("completed") or 0, message["total"])
        return bool(message.get("status") == "success")


def root_url(address: str) -> str:
    """Read an address as Ollama does, where scheme, host and port may each be left out."""
    address = address.strip().strip("\"'")
    if "://" not in address:
        host, slash, path = address.partition("/")
        if host.count(":") > 1 and not host.startswith("["):
            host = f"[{host}]"
        if not re.search(r":\d+$", host):
            host += f":{_PORT}"
        address = f"http://{'127.0.0.1' if host.startswith(':') else ''}{host}{slash}{path}"
    url = parse_url(address)
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(url.host, url.host)
    return str(url.copy_with(host=host, path=re.sub(r"(/v1|/api)?/*$", "", url.path)))


def _placement(model: dict[str, Any]) -> str:
    size, on_gpu = model["size"], model.get("size_vram") or 0
    if not on_gpu:
        return "on the CPU, not the GPU"
    return "on the GPU" if on_gpu >= size else f"partly on the GPU ({100 * on_gpu // size}%)"


def _estimate(text: str) -> int:
    """Guess a text's tokens. Tables are mostly digits, and many models spend a token on each."""
    digits = sum(map(text.count, "0123456789"))
    return digits + (len(text.encode(errors="replace")) - digits) // 3


def _rounded(tokens: int) -> int:
    return max(1 << (tokens - 1).bit_length(), _SMALLEST_CONTEXT)


def _same(listed: str, name: str) -> bool:
    return listed.lower() in (name.lower(), f"{name.lower()}:latest")


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}

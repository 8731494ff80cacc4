"""Ollama, through its native API, which alone can set the context and refuse to cut a prompt."""

import re
from collections import deque
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field, field_validator

from sandsmith.core.errors import ConfigError, ContextOverflowError, ReplyError
from sandsmith.core.model import ModelReply, ModelRequest, ModelSpec, Usage
from sandsmith.models.endpoint import Endpoint, parse_url
from sandsmith.models.failures import Refusal
from sandsmith.models.model_server import ModelServer, ModelServerOptions, PullProgress
from sandsmith.models.transcript import Transcript

_PORT = 11434
# A model starts with a context that a whole run seldom outgrows, half of it for the reply.
_FIRST_CONTEXT = 16384
_FIRST_CONTEXT_FOR_THINKING = 32768
_ASSUMED_LARGEST_CONTEXT = 131072
# At temperature 0 a thinking model can loop for ever. DeepSeek and Qwen both advise this one.
_THINKING_TEMPERATURE = 0.6
# Ollama ends a reply after 30 repeats of one token, but may hold a few of them back.
_REPEATS = 20


class OllamaOptions(ModelServerOptions):
    """The settings under `llm.options.ollama`.

    Attributes:
        context_tokens: A fixed context. By default it grows with the prompt.
        think: Whether the model thinks, or how hard. Models that cannot think ignore it.
        keep_alive: How long the model stays loaded, in seconds or as a duration such as `30m`.
            0 unloads it at once, and -1 never does.
        gpu_layers: How many layers go on the GPU. 0 uses the CPU alone.
        parameters: Other Ollama options. A `seed` is added to that of a request that has its own.
    """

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
    can_think: bool
    context: int | None
    temperature: float | None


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

    async def find_context_size(self) -> int:
        """Return the context in use. The model may allow more, but only by loading again."""
        with self._explaining():
            name = await self._model()
            facts = await self._facts(name)
            context = await self._context_for(name, facts, tokens=1)
        return min(context, self._largest_context(facts))

    def _connect(self, address: str | None) -> Endpoint:
        fix = "Start it with `ollama serve`, or correct OLLAMA_HOST or llm.base_url."
        return Endpoint(root_url(address or ""), "Ollama", fix)

    async def _generate(self, name: str, request: ModelRequest) -> ModelReply:
        facts = await self._facts(name)
        if not facts.chats:
            raise ConfigError(f"{name} is not a chat model. Try {self.example_model}.")
        limit = self._largest_context(facts)
        text = " ".join(message.content for message in request.messages)
        # A word is at least one token, so this needs no model loaded at its largest context.
        if (words := len(text.split())) > limit:
            raise ContextOverflowError(
                f"A prompt of {words:,} words does not fit the {limit:,} tokens of {name}. "
                f"{self.context_fix}"
            )
        room = self._room_for_reply(request, facts)
        context = await self._context_for(name, facts, _estimate(text) + room)
        while True:
            context = self._context = min(max(context, self._context), limit)
            try:
                reply = await self._send(self._body(name, request, facts, context), request)
            except Refusal as refusal:
                if "token repeat limit" in refusal.text:
                    raise _repeated_itself(name) from None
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

    def _thinks(self, facts: _Facts) -> bool:
        return facts.can_think and self.options.think is not False

    def _first_context(self, facts: _Facts) -> int:
        return _FIRST_CONTEXT_FOR_THINKING if self._thinks(facts) else _FIRST_CONTEXT

    def _largest_context(self, facts: _Facts) -> int:
        limits = [size for size in (self.options.context_tokens, facts.context) if size]
        return min(limits, default=_ASSUMED_LARGEST_CONTEXT)

    def _room_for_reply(self, request: ModelRequest, facts: _Facts) -> int:
        if request.max_tokens is None:
            return self._first_context(facts) // 2
        # Thinking seldom comes near its limit, and room for all of it takes gigabytes.
        return request.max_tokens // 2 if self._thinks(facts) else request.max_tokens

    async def _context_for(self, name: str, facts: _Facts, tokens: int) -> int:
        if self.options.context_tokens:
            return self.options.context_tokens
        if not self._context:
            loaded = [m for m in await self._listing("/api/ps") if _same(m["name"], name)]
            self._context = int(loaded[0].get("context_length") or 0) if loaded else 0
        if tokens <= self._context:
            return self._context
        return max(_rounded(tokens), self._first_context(facts))

    def _body(
        self, name: str, request: ModelRequest, facts: _Facts, context: int
    ) -> dict[str, Any]:
        options = self.options
        temperature = request.temperature
        if self._thinks(facts) and not temperature:
            temperature = facts.temperature or _THINKING_TEMPERATURE
        tuning = {
            "temperature": temperature,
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
            "think": options.think if facts.can_think else None,
            "keep_alive": options.keep_alive,
            "options": tuning,
            "truncate": False,
            "shift": False,
        }
        return _given(body)

    async def _send(self, body: dict[str, Any], request: ModelRequest) -> ModelReply:
        endpoint = self._endpoint
        transcript = Transcript(request.on_token)
        latest: deque[str] = deque(maxlen=_REPEATS)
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
                latest.append((thought + piece).strip())
                if message.get("done"):
                    return ModelReply(
                        text=transcript.text,
                        stop_reason="length" if message.get("done_reason") == "length" else "stop",
                        usage=usage,
                        model=body["model"],
                    )
        # Older releases say nothing when they stop a model that repeats itself.
        if len(latest) == _REPEATS and len(set(latest)) == 1:
            raise _repeated_itself(body["model"])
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
                own = re.search(r"^temperature\s+(\S+)", shown.get("parameters") or "", re.M)
                self._known[name] = _Facts(
                    chats="completion" in can,
                    can_think="thinking" in can,
                    context=int(context) if context else None,
                    temperature=float(own[1]) if own else None,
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
    """Round up to a power of two."""
    return 1 << (tokens - 1).bit_length()


def _repeated_itself(name: str) -> ReplyError:
    return ReplyError(
        f"Ollama stopped {name}, because it kept repeating one token. "
        "Raise llm.temperature, or use a stronger model."
    )


def _same(listed: str, name: str) -> bool:
    return listed.lower() in (name.lower(), f"{name.lower()}:latest")


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}

"""Docker Model Runner: chat completions under /engines, and its own API for the library."""

import asyncio
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import Field

from sandsmith.core.errors import ServiceError
from sandsmith.core.events import report_warning
from sandsmith.core.model import ModelReply, ModelRequest, ModelSpec
from sandsmith.models.chat_completions import ChatCompletions
from sandsmith.models.endpoint import Endpoint, parse_url
from sandsmith.models.failures import Refusal
from sandsmith.models.model_server import ModelServer, ModelServerOptions, PullProgress

_DEFAULT_URL = "http://localhost:12434"
_ROUTE = re.compile(r"(?P<root>.*?)(?:/engines(?P<engine>/(?!v1\b)[^/]+)?)?(?:/v1)?/*")
_NOT_FOR_CHAT = re.compile(r"bert|embed|rerank|diffus", re.IGNORECASE)


@dataclass(frozen=True)
class _Model:
    id: str
    config: dict[str, Any]


class DockerModelRunnerOptions(ModelServerOptions):
    """The settings under `llm.options.docker-model-runner`.

    Attributes:
        context_tokens: The model's context. It is set on the server, for all of its clients,
            before the first request. The model's other settings there are kept.
        extra_body: More fields for each request.
    """

    context_tokens: int | None = Field(default=None, ge=256)
    extra_body: dict[str, Any] = Field(default_factory=dict)


class DockerModelRunner(ModelServer):
    Options = DockerModelRunnerOptions
    options: DockerModelRunnerOptions
    address_variable = "DMR_BASE_URL"
    pull_command = "docker model pull"
    example_model = "ai/qwen2.5"
    context_fix = "Raise llm.options.docker-model-runner.context_tokens."

    def __init__(self, options: DockerModelRunnerOptions, spec: ModelSpec) -> None:
        super().__init__(options, spec)
        self._configured = options.context_tokens is None
        self._configuring = asyncio.Lock()

    async def find_context_size(self) -> int | None:
        with self._explaining():
            model = await self._find(await self._model())
            return await self._context(model) if model else None

    def _connect(self, address: str | None) -> Endpoint:
        fix = (
            "Enable it with `docker desktop enable model-runner --tcp 12434` (Docker Engine: "
            "`docker model install-runner`), or correct DMR_BASE_URL or llm.base_url."
        )
        return Endpoint(split_url(address or _DEFAULT_URL)[0], "Docker Model Runner", fix)

    @cached_property
    def _engines(self) -> str:
        return split_url(self._address or _DEFAULT_URL)[1]

    @cached_property
    def _chat(self) -> ChatCompletions:
        return ChatCompletions(self._endpoint, f"{self._engines}/v1/chat/completions")

    async def _generate(self, name: str, request: ModelRequest) -> ModelReply:
        timeout = self.spec.timeout_seconds
        try:
            await self._configure(name)
            return await self._chat.complete(request, name, timeout, self.options.extra_body)
        except Refusal as refusal:
            if refusal.status == 412:
                fix = "Install its backend with `docker model install-runner`."
                raise ServiceError(f"{refusal} {fix}") from None
            raise

    async def _configure(self, name: str) -> None:
        async with self._configuring:
            if self._configured:
                return
            if model := await self._find(name):  # a missing one is configured once it is pulled
                await self._set_context(name, model)
                self._configured = True

    async def _set_context(self, name: str, model: _Model) -> None:
        """The server replaces all of a model's settings at once, so the others are sent back."""
        wanted = self.options.context_tokens
        settings = await self._settings(model)
        if settings is None:
            report_warning(
                f"{name} keeps its context size, since this release of Docker Model Runner cannot "
                "change that without dropping the model's other settings. Update it, or run: "
                f"docker model configure --context-size {wanted} {name}"
            )
            return
        if settings.get("context-size") == wanted:
            return
        body = {**settings, "model": name, "context-size": wanted}
        path, timeout = f"{self._engines}/_configure", self.spec.timeout_seconds
        try:
            async with self._endpoint.lines(path, body, timeout=timeout):
                pass
        except Refusal as refusal:
            if refusal.status != 409:
                raise
            report_warning(
                f"{name} is in use, so it keeps its context size. "
                f"To change it, first run: docker model unload {name}"
            )

    async def _settings(self, model: _Model) -> dict[str, Any] | None:
        """Return what `docker model configure` has set, or `None` if the server cannot say."""
        try:
            entries = await self._endpoint.json("/engines/_configure")
        except Refusal as refusal:
            if refusal.status in (404, 405):
                return None
            raise
        with self._endpoint.expecting_shape():
            for entry in entries or ():
                if entry["ModelID"] == model.id and entry["Mode"] == "completion":
                    return dict(entry["Config"])
        return {}

    async def _models(self) -> dict[str, _Model]:
        """Return the model under each tag."""
        listing = await self._endpoint.json("/models")
        with self._endpoint.expecting_shape():
            return {
                str(tag): _Model(str(model["id"]), dict(model.get("config") or {}))
                for model in listing or ()
                for tag in model.get("tags") or [model["id"]]
            }

    async def _find(self, name: str) -> _Model | None:
        for tag, model in (await self._models()).items():
            if full_name(tag) == full_name(name) or _is_id_of(model, name):
                return model
        return None

    async def _context(self, model: _Model) -> int | None:
        if self.options.context_tokens:
            return self.options.context_tokens
        settings = await self._settings(model) or {}
        sizes = (settings.get("context-size"), model.config.get("context_size"))
        return next((size for size in sizes if isinstance(size, int) and size > 0), None)

    async def _library(self) -> list[str]:
        return [
            tag
            for tag, model in (await self._models()).items()
            if not _NOT_FOR_CHAT.search(f"{tag} {model.config.get('architecture')}")
        ]

    async def _describe(self, name: str) -> str | None:
        model = await self._find(name)
        if model is None:
            return None
        context = await self._context(model)
        return f"context of {context} tokens" if context else "default context"

    def _pull_request(self, name: str) -> tuple[str, dict[str, Any]]:
        return "/models/create", {"from": name}

    def _read_pull(self, message: Any, progress: PullProgress) -> bool:
        kind = message["type"]
        if kind == "error":
            raise self._endpoint.refusal(message["message"], 500)
        if kind == "warning":
            report_warning(message["message"])
        elif kind == "progress":
            # Older releases capitalise these keys.
            layer = {key.lower(): value for key, value in (message.get("layer") or {}).items()}
            done, size = layer.get("current", 0), layer.get("size", 0)
            progress.advance(layer.get("id", ""), done, size, message.get("total") or 0)
        return bool(kind == "success")


def split_url(address: str) -> tuple[str, str]:
    """Return the server's root, and the path of the engine that the address names."""
    url = parse_url(address if "://" in address else f"http://{address}")
    route = _ROUTE.fullmatch(url.path)
    assert route is not None
    return str(url.copy_with(path=route["root"])), f"/engines{route['engine'] or ''}"


def full_name(name: str) -> str:
    """Spell a model's name in the one way under which it can be compared. Tags keep their case."""
    repository, colon, tag = name.strip().rpartition(":")
    if not colon or "/" in tag:
        repository, tag = name.strip(), ""
    repository = re.sub(r"^(index\.)?docker\.io/", "", repository.lower())
    repository = re.sub(r"^hf\.co/", "huggingface.co/", repository)
    if "/" not in repository:
        repository = f"ai/{repository}"
    return f"{repository}:{tag or 'latest'}"


def _is_id_of(model: _Model, name: str) -> bool:
    """`docker model list` shows the first 12 digits of a model's digest."""
    digest = model.id.removeprefix("sha256:")
    return name in (model.id, digest, digest[:12])

"""The `embedded` provider: finds or fetches a model, and keeps an engine running for it."""

import asyncio
import json
import socket
from pathlib import Path

from pydantic import Field, NonNegativeInt, PositiveInt

from sandsmith.core.component import PluginOptions
from sandsmith.core.errors import ConfigError, SandsmithError, ServiceError
from sandsmith.core.events import report_progress, report_warning
from sandsmith.core.model import ModelProvider, ModelReply, ModelRequest, ModelSpec
from sandsmith.core.results import Health
from sandsmith.models.embedded.child import Child
from sandsmith.models.embedded.engine import Engine
from sandsmith.models.embedded.store import DEFAULT_MODEL, Store, Weights, source_of
from sandsmith.models.failures import Refusal

_FETCH_VARIABLES = {"HF_HUB_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": "1"}


class EmbeddedOptions(PluginOptions):
    """The settings under `llm.options.embedded`.

    Attributes:
        context_tokens: The most tokens in a prompt and its reply together.
        threads: By default, the usable cores, at most 16. On a busy machine fewer are faster.
        gpu_layers: How many layers go on the GPU, or -1 to choose automatically. It needs a GPU
            build of `xllamacpp`.
        cache_dir: Where converted models are kept. The default is `sandsmith/models` in the
            user's cache folder. It is safe to delete.
        prompt_cache_mb: Disk space for the state of prompts already read, so that the next
            command skips their fixed start. 0 turns that off.
    """

    context_tokens: int = Field(default=8192, ge=256, le=1 << 20)
    threads: PositiveInt | None = Field(default=None, le=512)
    gpu_layers: int = Field(default=-1, ge=-1, le=10_000)
    cache_dir: Path | None = None
    prompt_cache_mb: NonNegativeInt = 1024


class Embedded(ModelProvider):
    """The model is loaded by the first request, and again if its process has died."""

    Options = EmbeddedOptions
    options: EmbeddedOptions

    def __init__(self, options: EmbeddedOptions, spec: ModelSpec) -> None:
        super().__init__(options, spec)
        self._store = Store(options.cache_dir)
        self._engine: Engine | None = None
        self._turn = asyncio.Lock()

    async def complete(self, request: ModelRequest) -> ModelReply:
        async with self._turn:
            engine = await self._running()
            try:
                return await engine.complete(request, self.spec.timeout_seconds)
            except Refusal as refusal:
                fix = "Raise llm.options.embedded.context_tokens, if the model allows it."
                raise refusal.explained(context=fix) from None

    async def check(self) -> Health:
        name = self.spec.name
        try:
            _require_unix()
            weights = self._store.find(name)
            if weights is None:
                local = name and isinstance(source_of(name), Path)
                step = "converted" if local else "downloaded"
                return Health(
                    ok=True, detail=f"{name or DEFAULT_MODEL} will be {step} on first use"
                )
            _require_gguf(weights.file)
        except SandsmithError as error:
            return Health(ok=False, detail=str(error), fix="Correct llm.models (--model).")
        detail = f"{weights.name} ({weights.file.stat().st_size / 1e6:,.0f} MB) on this machine"
        if not name and weights.name != DEFAULT_MODEL:
            detail += (
                f", because {DEFAULT_MODEL} could not be downloaded "
                "(`sandsmith pull embedded` tries again)"
            )
        return Health(ok=True, detail=detail)

    async def find_context_size(self) -> int:
        return self.options.context_tokens

    async def pull(self) -> None:
        _require_unix()
        async with self._turn:
            await self.close()
            await self._fetch()

    async def close(self) -> None:
        engine, self._engine = self._engine, None
        if engine is not None:
            await engine.stop()

    async def _running(self) -> Engine:
        _require_unix()
        if self._engine is None or not self._engine.child.running:
            await self.close()
            weights = self._store.find(self.spec.name) or await self._fetch()
            _require_gguf(weights.file)
            self._engine = await Engine.start(
                weights,
                context_tokens=self.options.context_tokens,
                threads=self.options.threads,
                gpu_layers=self.options.gpu_layers,
                prompts_folder=self.spec.workdir / "prompts",
                prompts_mb=self.options.prompt_cache_mb,
            )
        return self._engine

    async def _fetch(self) -> Weights:
        name, folder = self.spec.name, str(self._store.folder)
        program = "sandsmith.models.embedded.fetch"
        child = await Child.start("-m", program, name, folder, defaults=_FETCH_VARIABLES)
        try:
            while line := await child.line():
                event = json.loads(line) if line.startswith(b"{") else {}
                if "progress" in event:
                    report_progress(*event["progress"])
                elif "warning" in event:
                    report_warning(event["warning"])
                elif "error" in event:
                    raise (ConfigError if event["config"] else ServiceError)(event["error"])
            if weights := self._store.find(name):
                return weights
            raise ServiceError(f"Preparing the model failed ({await child.last_words()}).")
        finally:
            await child.stop()


def _require_unix() -> None:
    """The engine is private to its user by way of a Unix socket, which Python on Windows lacks."""
    if not hasattr(socket, "AF_UNIX"):
        raise ConfigError(
            "The embedded model does not run on Windows. Install Ollama and use "
            "--model ollama:qwen2.5-coder:7b, use Docker Model Runner or a hosted model, "
            "or run Sandsmith under WSL."
        )


def _require_gguf(file: Path) -> None:
    try:
        with file.open("rb") as stream:
            magic = stream.read(4)
    except OSError as error:
        raise ConfigError(f"Cannot read the model {file}: {error.strerror}.") from error
    if magic != b"GGUF":
        raise ConfigError(f"{file} is not a GGUF file. For safetensors, name the model's folder.")

"""A running llama.cpp server that only this user can reach."""

import json
import os
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Self

from sandsmith.core.errors import ConfigError, ServiceError, TransientError
from sandsmith.core.model import ModelReply, ModelRequest
from sandsmith.models.embedded.child import Child
from sandsmith.models.embedded.plain_text import PlainTextChat
from sandsmith.models.embedded.prompt_cache import PromptCache
from sandsmith.models.embedded.store import Weights, fingerprint
from sandsmith.models.endpoint import Endpoint

# OpenMP's threads spin while they wait for each other, which is ruinous when cores are shared.
_SPIN = {"GOMP_SPINCOUNT": "300"}
_LONGEST_SOCKET_FOLDER = 60


class Engine:
    """One loaded model. It answers one request at a time."""

    def __init__(self, weights: Weights, child: Child, socket: Path, prompts: PromptCache) -> None:
        self.weights = weights
        self.child = child
        self.endpoint = Endpoint("http://localhost", "the embedded model", "", socket=str(socket))
        self._chat = PlainTextChat(self.endpoint, "/v1/chat/completions")
        self._socket = socket
        self._prompts = prompts

    @classmethod
    async def start(
        cls,
        weights: Weights,
        *,
        context_tokens: int,
        threads: int | None,
        gpu_layers: int,
        prompts_folder: Path,
        prompts_mb: int,
    ) -> Self:
        identity = fingerprint(weights.file, version("xllamacpp"))
        prompts = PromptCache(prompts_folder, prompts_mb << 20, identity)
        short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_SOCKET_FOLDER
        socket = Path(
            tempfile.mkdtemp(prefix="sandsmith-", dir=None if short else "/tmp"), "m.sock"
        )
        settings = {
            "file": str(weights.file),
            "socket": str(socket),
            "prompts": str(prompts.folder or ""),
            "context_tokens": context_tokens,
            "threads": threads or _usable_cores(),
            "gpu_layers": gpu_layers,
        }
        program = str(Path(__file__).with_name("serve.py"))
        child = await Child.start(program, json.dumps(settings), defaults=_SPIN)
        engine = cls(weights, child, socket, prompts)
        try:
            if not await child.line():
                reason = await child.last_words()
                if child.killed:  # which says nothing against the file
                    raise TransientError(f"The embedded model stopped while loading ({reason}).")
                raise ConfigError(
                    f"llama.cpp cannot load {weights.file} ({reason}). "
                    "Check that it is a whole GGUF file, or name another model."
                )
        except BaseException:
            await engine.stop()
            raise
        return engine

    async def complete(self, request: ModelRequest, timeout: float) -> ModelReply:
        try:
            async with self._prompts.around(request, self.endpoint):
                return await self._chat.complete(request, self.weights.name, timeout, {})
        except ServiceError as error:
            if type(error) in (ServiceError, TransientError) and (
                reason := await self.child.last_words(wait=0.2)
            ):
                raise TransientError(f"The embedded model stopped ({reason}).") from error
            raise

    async def stop(self) -> None:
        try:
            await self.child.stop()
        finally:
            shutil.rmtree(self._socket.parent, ignore_errors=True)
            await self.endpoint.close()


def _usable_cores() -> int:
    """Count physical cores, within this process's affinity and its container's quota."""
    if not hasattr(os, "sched_getaffinity"):
        return max((os.cpu_count() or 2) // 2, 1)
    allowed = os.sched_getaffinity(0)
    cores = len(allowed)
    try:
        siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
        physical = len({Path(siblings.format(cpu)).read_text() for cpu in allowed})
        cores = max(physical, min(cores, 4))  # with so few, a second thread on a core still pays
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, max(int(quota) // int(period), 1))
    except (OSError, ValueError):
        pass
    return min(cores, 16)

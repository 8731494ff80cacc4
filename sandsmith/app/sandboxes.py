"""Chooses, keeps and opens sandbox backends."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from sandsmith.core.config import Config, SandboxConfig
from sandsmith.core.errors import ServiceError
from sandsmith.core.sandbox import Capability, Sandbox, SandboxBackend
from sandsmith.core.settings import validate
from sandsmith.plugins.manager import Plugins


class Sandboxes:
    """The backends of one application. Each is made once, so that it can stay warm."""

    def __init__(self, config: Config, plugins: Plugins) -> None:
        self._config = config
        self._plugins = plugins
        self._backends: dict[tuple[str, str], SandboxBackend] = {}

    def settings(self, mode: str | None = None, **overrides: Any) -> SandboxConfig:
        """Return the `sandbox` section with some keys replaced."""
        values = dict(self._config.sandbox)
        if mode is not None and values["mode"] not in (mode, "auto"):
            values["options"] = {}  # they were written for another backend
        return validate(
            SandboxConfig, {**values, "mode": mode or values["mode"], **overrides}, "sandbox"
        )

    def backend(self, name: str, options: Mapping[str, Any]) -> SandboxBackend:
        """Return the backend with this name and these options."""
        key = (name, repr(sorted(options.items())))
        if key not in self._backends:
            kind = self._plugins.load("sandbox", name)
            workdir = self._config.path("sandbox_workspace") / name
            self._backends[key] = kind(validate(kind.Options, options, "sandbox.options"), workdir)
        return self._backends[key]

    async def choose(self, settings: SandboxConfig) -> tuple[str, SandboxBackend]:
        """Resolve `mode`. `auto` never settles for less isolation than was asked."""
        if settings.mode != "auto":
            return settings.mode, self.backend(settings.mode, settings.options)
        local = self.backend("subprocess", settings.options)
        if settings.options.get("isolation") == "none" or (
            Capability.FILE_ISOLATION in local.capabilities
        ):
            return "subprocess", local
        raise ServiceError("No sandbox can isolate code on this machine.")

    @asynccontextmanager
    async def open(self, settings: SandboxConfig) -> AsyncIterator[Sandbox]:
        """Open a fresh sandbox, and close it on every way out."""
        _, backend = await self.choose(settings)
        async with await backend.open(settings.spec()) as box:
            yield box

    async def close(self) -> None:
        while self._backends:
            await self._backends.popitem()[1].close()

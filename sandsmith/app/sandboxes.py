"""Chooses, keeps and opens sandbox backends."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from sandsmith.app.listeners import Listeners
from sandsmith.app.observed_sandbox import ObservedSandbox
from sandsmith.core.component import install_command
from sandsmith.core.concurrency import ConcurrencyLimit
from sandsmith.core.config.loading import validate
from sandsmith.core.config.sandbox import SandboxConfig
from sandsmith.core.config.schema import Config
from sandsmith.core.errors import ConfigError, SandsmithError, ServiceError
from sandsmith.core.results import Health
from sandsmith.core.sandbox import Sandbox, SandboxBackend
from sandsmith.plugins.manager import Plugins


class Sandboxes:
    """The backends of one application. Each is made once, so that it can stay warm."""

    def __init__(self, config: Config, plugins: Plugins, listeners: Listeners) -> None:
        self._listeners = listeners
        self.bound = ConcurrencyLimit()
        self._config = config
        self._plugins = plugins
        self._backends: dict[tuple[str, str], SandboxBackend] = {}
        self._docker_works = False

    def settings(self, mode: str | None = None, **overrides: Any) -> SandboxConfig:
        """Return the `sandbox` section with some keys replaced."""
        values = dict(self._config.sandbox)
        if mode is not None and values["mode"] not in (mode, "auto"):
            values["options"] = {}  # they were written for another backend
        values.update(overrides, mode=mode or values["mode"])
        settings = validate(SandboxConfig, values, "sandbox")
        # Asking for no isolation waives the default of no network, though never a request for it.
        asked = "network" in {*overrides, *self._config.sandbox.model_fields_set}
        if not (asked or settings.allow_hosts or settings.secrets) and self.unconfined(settings):
            return settings.model_copy(update={"network": "all"})
        return settings

    def unconfined(self, settings: SandboxConfig) -> bool:
        """Say whether these settings ask their backend for no isolation."""
        if not settings.options:
            return False
        if settings.mode == "auto":
            return self._automatic("subprocess", settings.options).unconfined
        return self.backend(settings.mode, settings.options).unconfined

    async def warm(self, settings: SandboxConfig) -> None:
        """Have the backend get ready for such a sandbox. Opening one will report any fault."""
        with suppress(SandsmithError):
            _, backend = await self.choose(settings)
            await backend.warm(settings.spec())

    def backend(self, name: str, options: Mapping[str, Any]) -> SandboxBackend:
        """Return the backend with this name and these options."""
        key = (name, repr(sorted(options.items())))
        if key not in self._backends:
            kind = self._plugins.load("sandbox", name)
            workdir = self._config.path("sandbox_workspace") / name
            self._backends[key] = kind(validate(kind.Options, options, "sandbox.options"), workdir)
            self._backends[key].policy = self._config.policy
        return self._backends[key]

    async def choose(self, settings: SandboxConfig) -> tuple[str, SandboxBackend]:
        """Resolve `mode`. `auto` never settles for less isolation than was asked."""
        if settings.mode != "auto":
            return settings.mode, self.backend(settings.mode, settings.options)
        if settings.options.get("runtime"):  # such as gVisor, which subprocess cannot stand in for
            return "docker", self._automatic("docker", settings.options)
        local = self._automatic("subprocess", settings.options)
        if local.capabilities:
            return "subprocess", local
        if not self._docker_works:
            try:
                health = await self._automatic("docker", settings.options).check()
            except ConfigError as error:
                health = Health(ok=False, detail=str(error))
            if not health.ok:
                raise ServiceError(
                    f"No sandbox can isolate code here. {(await local.check()).detail} "
                    f"Docker: {health.detail.rstrip('.')}. Either use Linux with user namespaces "
                    f"or Landlock enabled, or start Docker and run: {install_command('docker')}. "
                    "To run code unconfined, set sandbox.options.isolation to none."
                )
            self._docker_works = True
        return "docker", self._automatic("docker", settings.options)

    async def reap(self) -> dict[str, int]:
        """Remove orphans, and count them by backend. `auto` skips a backend that is not there."""
        settings = self._config.sandbox
        if settings.mode != "auto":
            return {settings.mode: await self.backend(settings.mode, settings.options).reap()}
        removed = {"subprocess": await self._automatic("subprocess", settings.options).reap()}
        with suppress(ConfigError, ServiceError):
            removed["docker"] = await self._automatic("docker", settings.options).reap()
        return removed

    def _automatic(self, name: str, options: Mapping[str, Any]) -> SandboxBackend:
        """Return one of `auto`'s two backends, leaving out the options meant for the other."""
        if options:
            own = self._plugins.load("sandbox", name).Options.model_fields
            if options.keys() - own.keys():
                with suppress(ConfigError):
                    other = "docker" if name == "subprocess" else "subprocess"
                    theirs = self._plugins.load("sandbox", other).Options.model_fields
                    options = {k: v for k, v in options.items() if k in own or k not in theirs}
        return self.backend(name, options)

    async def create(self, settings: SandboxConfig) -> Sandbox:
        """Return a fresh sandbox, which the caller closes. Every sandbox is opened here."""
        name, backend = await self.choose(settings)
        if self._listeners and self._listeners.made:
            return await ObservedSandbox.open(name, backend, settings.spec())
        return await backend.open(settings.spec())

    @asynccontextmanager
    async def open(self, settings: SandboxConfig) -> AsyncIterator[Sandbox]:
        """Open a fresh sandbox, and close it on every way out."""
        async with self.bound.one(), await self.create(settings) as box:
            yield box

    async def close(self) -> None:
        while self._backends:
            await self._backends.popitem()[1].close()

"""Chooses, keeps and opens sandbox backends."""

from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from sandsmith.app.listeners import Listeners
from sandsmith.app.observed_sandbox import ObservedSandbox
from sandsmith.core.component import install_command
from sandsmith.core.concurrency import ConcurrencyLimit
from sandsmith.core.config.checking import validate
from sandsmith.core.config.merging import merge
from sandsmith.core.config.sandbox import AUTOMATIC, SandboxConfig
from sandsmith.core.config.schema import Config
from sandsmith.core.errors import ConfigError, SandsmithError, ServiceError, UnsupportedError
from sandsmith.core.events import report_warning
from sandsmith.core.results import Health
from sandsmith.core.sandbox import Capability, Sandbox, SandboxBackend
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
        changes = {**overrides, "mode": mode} if mode else overrides
        return self.adjusted(self._config.sandbox, changes)

    def adjusted(self, section: SandboxConfig, changes: Mapping[str, Any]) -> SandboxConfig:
        """Return some sandbox settings, such as a workflow's own, with keys replaced."""
        settings = section.replacing(changes)
        self._plugins.require_known(
            "sandbox", "sandbox.backends", settings.backends.keys() - {"auto"}
        )
        # Asking for no isolation waives the default of no network, though never a request for it.
        asked = "network" in settings.model_fields_set
        if not (asked or settings.allow_hosts or settings.secrets) and self.unconfined(settings):
            return settings.model_copy(update={"network": "all"})
        return settings

    def unconfined(self, settings: SandboxConfig) -> bool:
        """Say whether these settings ask their backend for no isolation."""
        name = "subprocess" if settings.mode == "auto" else settings.mode
        if not (settings.options or settings.backends or name in self._plugins.given("sandbox")):
            return False
        return self.configured(name, settings).unconfined

    async def warm(self, settings: SandboxConfig) -> None:
        """Have the backend get ready for such a sandbox. Opening one will report any fault."""
        with suppress(SandsmithError):
            _, backend = await self.choose(settings)
            await backend.warm(settings.spec())

    def backend(
        self, name: str, options: Mapping[str, Any], section: str = "sandbox.options"
    ) -> SandboxBackend:
        """Return the backend with this name and these options, which `section` holds."""
        given = self._plugins.given("sandbox").get(name)
        key = (name, "" if given else repr(sorted(options.items())))
        if key not in self._backends:
            if not given:
                kind = self._plugins.load("sandbox", name)
                workdir = self._config.path("sandbox_workspace") / name
                given = kind(validate(kind.Options, options, section), workdir)
            self._backends[key] = given
            self._backends[key].policy = self._config.policy
        return self._backends[key]

    def configured(self, name: str, settings: SandboxConfig) -> SandboxBackend:
        """Return a backend with the options that these settings hold for it."""
        own = name in settings.backends and not settings.options
        section = f"sandbox.backends.{name}" if own else "sandbox.options"
        return self.backend(name, self.options_for(name, settings), section)

    def options_for(self, name: str, settings: SandboxConfig) -> dict[str, Any]:
        """Lay `sandbox.options` over the backend's own section."""
        shared = settings.backends.get("auto", {}) if name in AUTOMATIC else {}
        own = merge(self._share_of(name, shared), settings.backends.get(name, {}))
        options = settings.options
        return merge(own, self._share_of(name, options) if settings.mode == "auto" else options)

    async def choose(self, settings: SandboxConfig) -> tuple[str, SandboxBackend]:
        """Resolve `mode`. `auto` never settles for less isolation than was asked."""
        if settings.mode != "auto":
            return settings.mode, self.configured(settings.mode, settings)
        if settings.options.get("runtime"):  # such as gVisor, which subprocess cannot stand in for
            return "docker", self.configured("docker", settings)
        local = self.configured("subprocess", settings)
        if local.unconfined or (local.capabilities and local.capabilities >= {*settings.require}):
            return "subprocess", local
        if not self._docker_works:
            try:
                health = await self.configured("docker", settings).check()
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
        return "docker", self.configured("docker", settings)

    async def reap(self) -> dict[str, int]:
        """Remove orphans, and count them by backend. `auto` skips a backend that is not there."""
        section, removed = self._config.sandbox, Counter[str]()
        for settings in (section, *map(section.for_workflow, section.workflows)):
            name = "subprocess" if settings.mode == "auto" else settings.mode
            removed[name] += await self.configured(name, settings).reap()
            if settings.mode == "auto":
                with suppress(ConfigError, ServiceError):
                    removed["docker"] += await self.configured("docker", settings).reap()
        return dict(removed)

    def _share_of(self, name: str, options: Mapping[str, Any]) -> Mapping[str, Any]:
        """Of options for `auto`'s two backends, leave out those that are meant for the other."""
        if options:
            own = self._plugins.load("sandbox", name).Options.model_fields
            if options.keys() - own.keys():
                with suppress(ConfigError):
                    other = "docker" if name == "subprocess" else "subprocess"
                    theirs = self._plugins.load("sandbox", other).Options.model_fields
                    options = {k: v for k, v in options.items() if k in own or k not in theirs}
        return options

    async def create(self, settings: SandboxConfig) -> Sandbox:
        """Return a fresh sandbox, which the caller closes. Every sandbox is opened here."""
        name, backend = await self.choose(settings)
        if lacking := [need for need in settings.require if need not in backend.capabilities]:
            raise UnsupportedError(
                f"The {name} sandbox does not provide {', '.join(lacking)} here, which "
                "sandbox.require asks for. Choose another backend with sandbox.mode."
            )
        if settings.allow_hosts or settings.secrets:  # which an older backend would overlook
            backend.require(settings.spec())
        if self._listeners and self._listeners.made:
            box = await ObservedSandbox.open(name, backend, settings.spec())
        else:
            box = await backend.open(settings.spec())
        if warning := isolation_warning(name, backend):
            report_warning(warning)
        return box

    @asynccontextmanager
    async def open(self, settings: SandboxConfig) -> AsyncIterator[Sandbox]:
        """Open a fresh sandbox, and close it on every way out."""
        async with self.bound.one(), await self.create(settings) as box:
            yield box

    async def close(self) -> None:
        while self._backends:
            await self._backends.popitem()[1].close()


def isolation_warning(name: str, backend: SandboxBackend) -> str | None:
    if backend.unconfined:
        return (
            f"The {name} sandbox's isolation is none: code runs unconfined, and can reach your "
            "files, processes and network."
        )
    if Capability.FILE_ISOLATION not in backend.capabilities:
        return (
            f"The {name} sandbox has no file isolation: code can read and change your files. To "
            "refuse such a sandbox, add file_isolation to sandbox.require."
        )
    return None

"""The sandboxes of a run. They live for one call of the graph, and are never in its state.

One has the network and the credentials, and sees only the list of packages. The other runs what
the model wrote, and is replaced for each attempt. Installed packages go from the first to the
second through a nameless file on the host.
"""

import tempfile
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import IO, Literal, cast

from langgraph.runtime import get_runtime

from sandsmith.core.errors import ConfigError, ServiceError
from sandsmith.core.project import ProjectKind, RegistryAccess
from sandsmith.core.sandbox import Sandbox
from sandsmith.workflows.build.access import Credentials, certificates
from sandsmith.workflows.build.bay import Bay, Outcome
from sandsmith.workflows.build.job import Job
from sandsmith.workflows.parts import Parts
from sandsmith.workflows.printed import bounded

_CERTIFICATES = "certificates.pem"


def workshop() -> "Workshop":
    return cast(Workshop, get_runtime().context)


class Workshop:
    """Runs a kind's commands.

    Attributes:
        built: The sandbox in which the present files were built, if they were in this call.
    """

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._settings = given = parts.config.build
        self._credentials = Credentials([given.proxy, given.registry, *given.registries.values()])
        self._online, self._offline = AsyncExitStack(), AsyncExitStack()
        self._installer: Bay | None = None
        self._hold: IO[bytes] | None = None
        self._installed: dict[str, str] | None = None
        self.built: Bay | None = None

    async def close(self) -> None:
        self._empty_hold()
        self._installer = self.built = None
        try:
            await self._offline.aclose()
        finally:
            await self._online.aclose()

    async def scaffold(self, job: Job, kind: ProjectKind, name: str) -> dict[str, str]:
        if not kind.scaffold(name, RegistryAccess()):
            return {}
        async with AsyncExitStack() as held:
            bay = await self._open(held, "all")
            commands = kind.scaffold(name, await self._access(job, bay))
            if failure := (await bay.run(commands, "install_seconds")).failure:
                raise _unavailable("The project could not be scaffolded", job, failure)
            return await bay.fetch(kind.installed_folders)

    def has_packages(self, job: Job, kind: ProjectKind) -> bool:
        return self._installed == _dependencies(job.files, kind)

    async def install(self, job: Job, kind: ProjectKind) -> Outcome:
        """Install, and update the job's dependency files. Only the project's faults are results."""
        self._empty_hold()
        wanted = _dependencies(job.files, kind)
        if not kind.install(wanted, RegistryAccess()):
            self._installed = wanted
            return Outcome(0, "")
        bay = self._installer = self._installer or await self._open(self._online, "all")
        await bay.put(wanted, absent=set(kind.dependency_files) - wanted.keys())
        commands = kind.install(wanted, await self._access(job, bay))
        outcome = await bay.run(commands, "install_seconds")
        if outcome.failure is None:
            if kind.dependency_files:
                job.files |= await bay.fetch(kind.installed_folders, only=kind.dependency_files)
                kind.sanitise(job.files, job.skeleton or {})  # a package's script may have run
            try:
                self._hold = tempfile.TemporaryFile()  # noqa: SIM115
                await bay.unload(kind.installed_folders, self._hold)
            except OSError as error:
                raise ConfigError(
                    f"Cannot keep the installed packages in {tempfile.gettempdir()}: "
                    f"{error.strerror}. Make room, or set TMPDIR."
                ) from error
            self._installed = _dependencies(job.files, kind)
        elif outcome.timed_out or not kind.blames_project(outcome.failure):
            raise _unavailable("The packages could not be installed", job, outcome.failure)
        return outcome

    async def build(self, job: Job, kind: ProjectKind) -> Outcome:
        await self._offline.aclose()
        bay = self.built = await self._open(self._offline, "none")
        if self._hold:
            await bay.load(self._hold)
        await bay.put(job.files)
        return await bay.run(kind.build(job.files), "timeout_seconds")

    async def _open(self, held: AsyncExitStack, network: Literal["none", "all"]) -> Bay:
        box = await held.enter_async_context(open_box(self._parts, network))
        bay = Bay(box, self._parts.config, self._credentials)
        await bay.prepare()
        return bay

    async def _access(self, job: Job, bay: Bay) -> RegistryAccess:
        settings = self._settings
        if job.registry and not settings.registry_for(job.kind):
            raise ConfigError(
                "This run began with a registry of your own, and none is set now. "
                f"Give it again, with --registry or build.registries.{job.kind}."
            )
        if trusted := certificates(settings):
            await bay.box.write(_CERTIFICATES, trusted)
        return RegistryAccess(
            registry=settings.registry_for(job.kind),
            proxy=settings.proxy,
            no_proxy=settings.no_proxy,
            ca_file=f"{bay.root}/{_CERTIFICATES}" if trusted else None,
            allow_scripts=settings.allow_scripts,
        )

    def _empty_hold(self) -> None:
        if self._hold:
            self._hold.close()
        self._hold = self._installed = None


def open_box(parts: Parts, network: str) -> AbstractAsyncContextManager[Sandbox]:
    """Open a sandbox for a toolchain. One that isolates nothing cannot deny the network."""
    unconfined = parts.config.sandbox.options.get("isolation") == "none"
    return parts.sandbox(preload=(), **({} if unconfined else {"network": network}))


def _dependencies(files: Mapping[str, str], kind: ProjectKind) -> dict[str, str]:
    return {path: files[path] for path in kind.dependency_files if path in files}


def _unavailable(what: str, job: Job, log: str) -> ServiceError:
    return ServiceError(
        f"{what}:\n{bounded(log, 1500)}\nThe sandbox has none of this machine's network settings. "
        f"If you need them, give --registry, --proxy or --ca-file (build.registries.{job.kind}, "
        "build.proxy, build.ca_file)."
    )

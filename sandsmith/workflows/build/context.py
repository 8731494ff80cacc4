"""The sandboxes of a run. They live for one call of the graph, and are never in its state.

One reaches the registry, has the credentials, and sees only the list of packages. The other runs
what the model wrote, and is replaced for each attempt. Installed packages go from the first to
the second through a nameless file on the host.
"""

import tempfile
from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import IO

from sandsmith.core.errors import ConfigError, ServiceError, UnsupportedError
from sandsmith.core.events import report_warning
from sandsmith.core.project import ProjectKind, RegistryAccess
from sandsmith.core.sandbox import Sandbox
from sandsmith.workflows.build.credentials import Credentials, certificates
from sandsmith.workflows.build.job import Job
from sandsmith.workflows.build.project_sandbox import CommandsResult, ProjectSandbox
from sandsmith.workflows.build.registries import asked_hosts, installer_hosts
from sandsmith.workflows.context import BaseContext, Parts, open_offline
from sandsmith.workflows.safe_text import bounded

_CERTIFICATES = "certificates.pem"


class Context(BaseContext):
    """Runs a kind's commands.

    Attributes:
        built: The sandbox in which the present files were built, if they were in this call.
    """

    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        self._settings = given = parts.config.build
        self._credentials = Credentials([given.proxy, given.registry, *given.registries.values()])
        self._online, self._offline = AsyncExitStack(), AsyncExitStack()
        self._installer: ProjectSandbox | None = None
        self._filtered = False
        self._packages: IO[bytes] | None = None
        self._installed: dict[str, str] | None = None
        self.built: ProjectSandbox | None = None

    async def close(self) -> None:
        self._drop_packages()
        self._installer = self.built = None
        try:
            await self._offline.aclose()
        finally:
            await self._online.aclose()

    async def scaffold(self, job: Job, kind: ProjectKind, name: str) -> dict[str, str]:
        if not kind.scaffold(name, RegistryAccess()):
            return {}
        async with AsyncExitStack() as held:
            sandbox = await self._prepared(await self._open_online(job, held))
            commands = kind.scaffold(name, await self._access(job, sandbox))
            if failure := (await sandbox.run(commands, "install_seconds")).failure:
                raise _unavailable("The project could not be scaffolded", job, failure)
            return await sandbox.fetch(kind.installed_folders)

    def has_packages(self, job: Job, kind: ProjectKind) -> bool:
        return self._installed == _dependencies(job.files, kind)

    async def install(self, job: Job, kind: ProjectKind) -> CommandsResult:
        """Install, and update the job's dependency files. Only the project's faults are results."""
        self._drop_packages()
        wanted = _dependencies(job.files, kind)
        if not kind.install(wanted, RegistryAccess()):
            self._installed = wanted
            return CommandsResult(0, "")
        if self._installer is None:
            self._installer = await self._prepared(await self._open_online(job, self._online))
        sandbox = self._installer
        await sandbox.put(wanted, absent=set(kind.dependency_files) - wanted.keys())
        commands = kind.install(wanted, await self._access(job, sandbox))
        result = await sandbox.run(commands, "install_seconds")
        if result.failure is None:
            if kind.dependency_files:
                job.files |= await sandbox.fetch(kind.installed_folders, only=kind.dependency_files)
                kind.sanitise(job.files, job.skeleton or {})  # a package's script may have run
            try:
                self._packages = tempfile.TemporaryFile()  # noqa: SIM115
                await sandbox.pack(kind.installed_folders, self._packages)
            except OSError as error:
                raise ConfigError(
                    f"Cannot keep the installed packages in {tempfile.gettempdir()}: "
                    f"{error.strerror}. Make room, or set TMPDIR."
                ) from error
            self._installed = _dependencies(job.files, kind)
        elif result.status == "timeout" or not kind.blames_project(result.failure):
            raise _unavailable("The packages could not be installed", job, result.failure)
        return result

    async def open_project(self, job: Job) -> ProjectSandbox:
        """Replace the sandbox for building with a fresh one that holds the packages and files."""
        await self._offline.aclose()
        box, _ = await open_offline(self.parts, self._offline, preload=())
        sandbox = self.built = await self._prepared(box)
        if self._packages:
            await sandbox.unpack(self._packages)
        await sandbox.put(job.files)
        return sandbox

    async def _open_online(self, job: Job, held: AsyncExitStack) -> Sandbox:
        """Open a sandbox that reaches only the registries, if the kind and the backend allow."""
        config, settings = self.parts.config, self._settings
        required = bool(asked_hosts(config) or config.sandbox.secrets)
        if required or (job.registries is not None and config.sandbox.network != "all"):
            way = {"proxy": settings.proxy, "no_proxy": settings.no_proxy}
            opening = self.parts.sandbox(
                preload=(),
                network=config.sandbox.network,
                allow_hosts=await installer_hosts(job, config),
                **{key: value for key, value in way.items() if value},
            )
            try:
                box = await held.enter_async_context(opening)
            except UnsupportedError:
                if required:
                    raise
                report_warning(
                    "This sandbox cannot limit the network to the package registry, so packages "
                    "are installed with all of it."
                )
            else:
                self._filtered = True
                return box
        return await held.enter_async_context(self.parts.sandbox(preload=(), network="all"))

    async def _prepared(self, box: Sandbox) -> ProjectSandbox:
        sandbox = ProjectSandbox(box, self.parts.config, self._credentials)
        await sandbox.prepare()
        return sandbox

    async def _access(self, job: Job, sandbox: ProjectSandbox) -> RegistryAccess:
        settings = self._settings
        if job.registry and not settings.registry_for(job.kind):
            raise ConfigError(
                "This run began with a registry of your own, and none is set now. "
                f"Give it again, with --registry or build.registries.{job.kind}."
            )
        if trusted := certificates(settings):
            await sandbox.box.write(_CERTIFICATES, trusted)
        return RegistryAccess(
            registry=settings.registry_for(job.kind),
            # A filtered sandbox has Sandsmith's proxy, which in turn uses the user's.
            proxy=None if self._filtered else settings.proxy,
            no_proxy=None if self._filtered else settings.no_proxy,
            ca_file=f"{sandbox.root}/{_CERTIFICATES}" if trusted else None,
            allow_scripts=settings.allow_scripts,
        )

    def _drop_packages(self) -> None:
        if self._packages:
            self._packages.close()
        self._packages = self._installed = None


def _dependencies(files: Mapping[str, str], kind: ProjectKind) -> dict[str, str]:
    return {path: files[path] for path in kind.dependency_files if path in files}


def _unavailable(what: str, job: Job, log: str) -> ServiceError:
    return ServiceError(
        f"{what}:\n{bounded(log, 1500)}\nThe sandbox has none of this machine's package settings. "
        f"If you need them, give --registry, --proxy or --ca-file (build.registries.{job.kind}, "
        "build.proxy, build.ca_file). If a host was refused, give --allow-host (build.allow_hosts)."
    )

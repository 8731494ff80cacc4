"""The sandbox contract.

Sandsmith makes every call to a backend and its sandboxes on one asyncio event loop, so they may
keep objects that are bound to a loop. They must not block it.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import IO, Any, ClassVar, Literal, Self

from sandsmith.core.background import FOREVER, BackgroundProgram
from sandsmith.core.component import PluginOptions
from sandsmith.core.errors import SandsmithError, UnsupportedError
from sandsmith.core.folders import Source, download_by_reading, list_by_finding, upload_by_writing
from sandsmith.core.network.secrets import Secret
from sandsmith.core.policy import CodePolicy
from sandsmith.core.results import FileInfo, Health, Result

OutputCallback = Callable[[Literal["stdout", "stderr"], str], None]
Functions = Mapping[str, Callable[..., Any]]


class Capability(StrEnum):
    """Something that a backend enforces or offers beyond the contract's required behaviour.

    This set is closed, because backends declare `frozenset(Capability)`. See `Feature`.
    """

    FILE_ISOLATION = "file_isolation"
    PROCESS_ISOLATION = "process_isolation"
    NETWORK_DENIAL = "network_denial"
    NETWORK_ACCESS = "network_access"
    MEMORY_LIMIT = "memory_limit"
    CPU_LIMIT = "cpu_limit"
    PROCESS_LIMIT = "process_limit"
    DISK_LIMIT = "disk_limit"
    DISPLAYS = "displays"
    ORPHAN_CLEANUP = "orphan_cleanup"


class Feature(StrEnum):
    """An optional part of the `Sandbox` contract. Members will be added, so name those you have."""

    SNAPSHOTS = "snapshots"
    HOST_FUNCTIONS = "host_functions"
    FOLDERS = "folders"
    BACKGROUND_PROGRAMS = "background_programs"
    FORWARDED_PORTS = "forwarded_ports"
    NOTEBOOK_CODE = "notebook_code"
    CLOSE_WHEN_DROPPED = "close_when_dropped"


class Ability(StrEnum):
    """A part of the `Sandbox` contract that a backend has unless it names it in `lacks`.

    Attributes:
        STREAMING: Without it, `on_output` hears a call's output at the end or not at all, and the
            code of a cancelled call may run on until its timeout.
        EXEC: Without it, `exec` raises `UnsupportedError`.
        KILLING_DAEMONS: Without it, processes that the code started may outlive a timeout, a
            cancellation or `close`.
    """

    STREAMING = "streaming"
    EXEC = "exec"
    KILLING_DAEMONS = "killing_daemons"


@dataclass(frozen=True)
class Snapshot:
    """A saved state. Its `id` means something only to the sandbox that gave it."""

    id: str


class SnapshotError(SandsmithError):
    """A snapshot could not be taken or restored. The sandbox can still be used."""


@dataclass(frozen=True, kw_only=True)
class SandboxSpec:
    """What a sandbox must enforce. Limits cover its whole process tree.

    A limit left as `None` takes the backend's own default. One that is set is enforced, or the
    backend refuses to open.

    Attributes:
        timeout_seconds: The limit on a call that gives none of its own.
        cpu_limit: Cores' worth of processor time.
        output_limit_kb: The cap on each of stdout and stderr, for one call.
        read_limit_mb: The largest file that `read` returns.
        env: The only variables that reach the sandbox from outside.
        preload: Modules that the code will probably import. A hint, which a backend may ignore.
        snapshot_limit: The most snapshots that a sandbox keeps at one time.
        allow_hosts: What code may reach through a proxy, while `network` is `none`.
        secrets: By variable. The code gets a placeholder, and the proxy puts in the value.
        inspect_tls: The proxy decrypts all HTTPS, and not only that to a secret's hosts.
        proxy: The host's own way out, in place of `HTTPS_PROXY`, and `no_proxy` its exceptions.
    """

    timeout_seconds: float = 120.0
    memory_limit_mb: int | None = None
    cpu_limit: float | None = None
    process_limit: int | None = None
    disk_limit_mb: int | None = None
    output_limit_kb: int = 1024
    read_limit_mb: int = 256
    network: Literal["none", "all"] = "none"
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    preload: tuple[str, ...] = ()
    snapshot_limit: int = 16
    allow_hosts: tuple[str, ...] = ()
    secrets: Mapping[str, Secret] = field(default_factory=dict)
    inspect_tls: bool = False
    proxy: str | None = field(default=None, repr=False)
    no_proxy: str | None = None

    @property
    def filtered_by(self) -> str | None:
        """The setting that asks for a proxy, if any does."""
        return "allow_hosts" if self.allow_hosts else "secrets" if self.secrets else None

    def needs(self) -> dict[Capability, str]:
        """Return the capabilities that this spec asks for, each with the setting that asks."""
        network = Capability.NETWORK_ACCESS if self.network == "all" else Capability.NETWORK_DENIAL
        limits = {
            Capability.MEMORY_LIMIT: "memory_limit_mb",
            Capability.CPU_LIMIT: "cpu_limit",
            Capability.PROCESS_LIMIT: "process_limit",
            Capability.DISK_LIMIT: "disk_limit_mb",
        }
        asked = {need: key for need, key in limits.items() if getattr(self, key) is not None}
        return {network: "network", **asked}


class Sandbox(ABC):
    """One isolated environment: a workspace and a persistent Python interpreter.

    The workspace is the working directory, and relative paths are inside it. Concurrent `run`
    calls take turns. A timeout or cancellation stops every process that the call started,
    detached ones too, and leaves the sandbox usable.

    Whatever the program does is a `Result`. A failure of the sandbox itself raises
    `ServiceError`, and any call after `close` raises `SandboxClosedError`.

    Five methods are abstract. The others work through those, or raise `UnsupportedError`.

    Attributes:
        features: The optional parts that this sandbox vouches for, and the suite then checks.
    """

    features: frozenset[Feature] = frozenset()

    @abstractmethod
    async def run(
        self, code: str, *, timeout: float | None = None, on_output: OutputCallback | None = None
    ) -> Result:
        """Run Python source. Variables and imports last until a result says `state_lost`.

        Stdin is at end-of-file. `on_output(stream, text)` gets output as it is written.
        """

    @abstractmethod
    async def exec(
        self,
        argv: Sequence[str],
        *,
        timeout: float | None = None,
        on_output: OutputCallback | None = None,
        stdin: bytes | str | None = None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Result:
        """Run a program without a shell. `env` adds to the sandbox's variables for this call.

        A program that is missing gives `error` with exit code 127; one that cannot be run, 126.
        """

    @abstractmethod
    async def write(self, path: str, data: bytes) -> None:
        """Create or replace a regular file, making its folders.

        Raises `SandboxFileError` if the path leads out of the sandbox or is a special file.
        """

    @abstractmethod
    async def read(self, path: str) -> bytes:
        """Return a regular file's content.

        Raises `SandboxFileError`: `ENOENT` if it is missing, `EFBIG` past the read limit, and
        another code if the path leads out of the sandbox or is not a regular file.
        """

    @abstractmethod
    async def close(self) -> None:
        """Destroy the sandbox's processes and files. Closing again does nothing."""

    async def upload(self, source: Source, path: str | None = None) -> None:
        """Copy a host file or folder to `path`, which by default is its own name.

        Modes are kept, links inside a folder are copied as links, and a folder that exists is
        added to. `source` may be an open binary file, which is copied whole and left open.
        Raises `SandboxFileError` for a fault on either side.
        """
        await upload_by_writing(self, source, path)

    async def lend(self, file: IO[bytes], path: str) -> str | int:
        """Let the next `run` read an open host file, and return what its code gives to `open`.

        A local sandbox gets a read-only descriptor, which saves a copy and is closed after that
        run. Any other gets a copy at `path`. Lend only to code that you trust, because a
        descriptor is a way to the host's own file.
        """
        await self.upload(file, path)
        return path

    async def download(
        self, path: str, target: str | os.PathLike[str], *, limit_mb: int = 1024
    ) -> None:
        """Copy a file or folder to `target` on the host, replacing files of the same names.

        Nothing is written outside `target`, and a link that would lead outside is left out with
        a warning. Modes are kept, less set-ID bits and write access for others. Raises
        `SandboxFileError`, with `EFBIG` if the whole is over `limit_mb`.
        """
        await download_by_reading(self, path, target, limit_mb)

    async def list(self, path: str = ".", *, recursive: bool = False) -> Sequence[FileInfo]:
        """Return what a folder holds, ordered by path. Links in it are not followed.

        Raises `SandboxFileError`: `ENOENT` if it is missing, and `ENOTDIR` if it is a file.
        """
        return await list_by_finding(self, path, recursive)

    async def start(
        self,
        argv: Sequence[str],
        *,
        stdin: bytes | str | None = None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> BackgroundProgram:
        """Start a program as `exec` does, but with no time limit, and return without waiting."""
        program = BackgroundProgram(self, SandboxSpec.output_limit_kb << 10)
        call = self.exec(
            argv, timeout=FOREVER, on_output=program.add_output, stdin=stdin, cwd=cwd, env=env
        )
        await program.begin(call)
        return program

    async def snapshot(self) -> Snapshot:
        """Save the interpreter and the workspace's files, once any `run` in progress has ended.

        Raises `SnapshotError` at the spec's `snapshot_limit`, or if another limit leaves no room.
        """
        raise self._lacks(Feature.SNAPSHOTS)

    async def restore(self, snapshot: Snapshot) -> None:
        """Return to a snapshot, which stays available, even after the interpreter has died.

        Threads, child processes and sockets do not come back. Every process is stopped but those
        of an `exec` or `start` in progress. Raises `SnapshotError`.
        """
        raise self._lacks(Feature.SNAPSHOTS)

    async def release(self, snapshot: Snapshot) -> None:
        """Discard a snapshot, and free what it holds. Releasing it again does nothing."""
        raise self._lacks(Feature.SNAPSHOTS)

    async def expose(self, functions: Functions) -> None:
        """Let the code of each later `run` call these functions of the host's by name.

        They may be ordinary or async. Arguments are validated against their type hints, and
        arguments and results are JSON data or bytes. An exception is raised in the code, without
        the host's traceback. The time that a function takes counts towards the run's timeout.
        """
        raise self._lacks(Feature.HOST_FUNCTIONS)

    async def forward(self, port: int) -> tuple[str, int]:
        """Make a TCP port of the sandbox's loopback reachable on the host's, and say where.

        The server may start later. Asking again gives the same address, until the sandbox closes.
        """
        raise self._lacks(Feature.FORWARDED_PORTS)

    def _lacks(self, feature: Feature) -> UnsupportedError:
        return UnsupportedError(
            f"{type(self).__name__} has no {feature.replace('_', ' ')}. Choose another backend "
            "with sandbox.mode."
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()


class SandboxBackend(ABC):
    """Opens sandboxes of one kind. Constructing it must be quick and contact no service.

    Attributes:
        Options: The model that validates `sandbox.options`.
        lacks: What its sandboxes cannot do. Work that needs one of these is refused at once.
        options: Those options.
        workdir: A host folder for the backend's files. It may not exist yet, and other
            Sandsmith processes may be using it.
        policy: The code policy in force, for checking that an image has the allowed libraries.
        filters_network: It enforces a spec's `allow_hosts` and `secrets`. If not, `require`
            refuses them.
    """

    Options: ClassVar[type[PluginOptions]] = PluginOptions
    lacks: frozenset[Ability] = frozenset()

    filters_network: bool = False

    def __init__(self, options: Any, workdir: Path) -> None:
        self.options = options
        self.workdir = workdir
        self.policy = CodePolicy()

    @property
    @abstractmethod
    def capabilities(self) -> frozenset[Capability]:
        """What this backend enforces on this machine with these options."""

    @abstractmethod
    async def open(self, spec: SandboxSpec) -> Sandbox:
        """Return a fresh sandbox. Call `require` first, to refuse what cannot be enforced."""

    @property
    def unconfined(self) -> bool:
        """Whether its options ask for no isolation. The network is then open unless denied."""
        return False

    async def warm(self, spec: SandboxSpec) -> None:  # noqa: B027
        """Get ready to open such a sandbox, where that costs nothing if none is then opened."""

    async def build_image(self) -> str:
        """Build an image with this machine's data libraries, use it from now on, and name it.

        Only a user's request leads here, since a service may charge for it.
        """
        raise UnsupportedError("This sandbox backend builds no images.")

    def require(self, spec: SandboxSpec) -> None:
        """Raise `UnsupportedError` if the spec asks for an undeclared capability."""
        if spec.filtered_by and spec.network == "all":
            raise UnsupportedError(
                f"sandbox.{spec.filtered_by} cannot be enforced with sandbox.network: all, which "
                "is not filtered. Remove one of the two."
            )
        if spec.filtered_by and not self.filters_network:
            raise UnsupportedError(
                f"{type(self).__name__} cannot enforce sandbox.{spec.filtered_by}. Remove that "
                "setting, or choose another backend with sandbox.mode."
            )
        for need, key in spec.needs().items():
            if need not in self.capabilities:
                raise UnsupportedError(
                    f"{type(self).__name__} cannot provide sandbox.{key}: {getattr(spec, key)} "
                    f"here ({need} is unsupported). Change that setting, or choose another "
                    "backend with sandbox.mode."
                )

    async def check(self) -> Health:
        """Say whether a sandbox could be opened now. It never raises."""
        try:
            can_deny = Capability.NETWORK_DENIAL in self.capabilities
            async with await self.open(SandboxSpec(network="none" if can_deny else "all")) as box:
                result = await box.run("6 * 7")
        except Exception as error:
            return Health(ok=False, detail=str(error))
        return Health(ok=result.value == "42", detail=f"a trial run ended with '{result.status}'")

    async def reap(self) -> int:
        """Remove sandboxes whose owner has died, never a live one, and return how many."""
        return 0

    async def close(self) -> None:  # noqa: B027
        """Release what the backend holds, such as a pool."""

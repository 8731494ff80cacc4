"""The sandbox contract.

Sandsmith makes every call to a backend and its sandboxes on one asyncio event loop, so they may
keep objects that are bound to a loop. They must not block it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from sandsmith.core.component import PluginOptions
from sandsmith.core.errors import UnsupportedError
from sandsmith.core.policy import CodePolicy
from sandsmith.core.results import Health, Result

OutputCallback = Callable[[Literal["stdout", "stderr"], str], None]


class Capability(StrEnum):
    """Something that a backend enforces or offers beyond the contract's required behaviour."""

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
    """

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

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()


class SandboxBackend(ABC):
    """Opens sandboxes of one kind. Constructing it must be quick and contact no service.

    Attributes:
        Options: The model that validates `sandbox.options`.
        options: Those options.
        workdir: A host folder for the backend's files. It may not exist yet, and other
            Sandsmith processes may be using it.
        policy: The code policy in force, for checking that an image has the allowed libraries.
    """

    Options: ClassVar[type[PluginOptions]] = PluginOptions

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

    def require(self, spec: SandboxSpec) -> None:
        """Raise `UnsupportedError` if the spec asks for an undeclared capability."""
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
            async with await self.open(SandboxSpec()) as box:
                result = await box.run("6 * 7")
        except Exception as error:
            return Health(ok=False, detail=str(error))
        return Health(ok=result.value == "42", detail=f"a trial run ended with '{result.status}'")

    async def reap(self) -> int:
        """Remove sandboxes whose owner has died, never a live one, and return how many."""
        return 0

    async def close(self) -> None:  # noqa: B027
        """Release what the backend holds, such as a pool."""

"""The project kind contract: all that `build` knows about one toolchain.

A kind never runs a project itself. It names commands, which run in sandboxes, and edits text.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from sandsmith.core.component import PluginOptions
from sandsmith.core.results import Health
from sandsmith.core.sandbox import Sandbox


@dataclass(frozen=True)
class ProjectCommand:
    """A program to run in the project's folder, without a shell. `title` stands for it in logs."""

    title: str
    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, kw_only=True)
class RegistryAccess:
    """How the user wants packages fetched. The addresses may hold credentials.

    Attributes:
        registry: The registry to use in place of the toolchain's default.
        ca_file: The path, inside the sandbox, of certificates to trust.
        allow_scripts: Packages may run their own code as they are installed.
    """

    registry: str | None = field(default=None, repr=False)
    proxy: str | None = field(default=None, repr=False)
    no_proxy: str | None = None
    ca_file: str | None = None
    allow_scripts: bool = False


class ProjectKind(ABC):
    """One sort of project. `files` always maps a relative path, with `/`, to its text.

    Commands run in order, until one fails. Those of `scaffold` and `install` have the network,
    and see no source file. Those of `build` and `test` share a fresh sandbox that has none.

    Attributes:
        Options: The model that validates this kind's entry in `build.options`.
        guidance: What the models are told about the stack and its conventions.
        dependency_files: The only files that `install` sees. What it leaves in them is kept.
        installed_folders: What `install` makes, to be carried to the build. The project's folder
            may have another absolute path there.
        protected: `fnmatch` patterns of the paths that a model may not write or delete.
    """

    Options: ClassVar[type[PluginOptions]] = PluginOptions

    guidance: str = ""
    dependency_files: tuple[str, ...] = ()
    installed_folders: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()

    def __init__(self, options: Any) -> None:
        self.options = options

    async def check(self, box: Sandbox) -> Health:
        """Say whether this fresh sandbox has the toolchain. It is asked before any model is."""
        return Health(ok=True, detail="no toolchain is needed")

    async def registries(self, box: Sandbox) -> Sequence[str] | None:
        """Return the URLs from which this sandbox's toolchain fetches packages by default.

        `scaffold` and `install` can then reach only those servers, or the user's own registry in
        their place. With `None` they have the whole network.
        """
        return None

    def scaffold(self, name: str, access: RegistryAccess) -> Sequence[ProjectCommand]:
        """Return commands that fill the empty folder. `name` is lower-case words joined by `-`."""
        return ()

    def furnish(self, files: dict[str, str], name: str) -> None:  # noqa: B027
        """Turn what `scaffold` made into the skeleton, in place."""

    def packages(self, files: Mapping[str, str]) -> Mapping[str, str]:
        """Return the name and the wanted version of each package that the project declares."""
        return {}

    def add_packages(self, files: dict[str, str], names: Collection[str]) -> None:  # noqa: B027
        """Declare packages, in place. A model chose the names, so ignore any that is not one."""

    def sanitise(self, files: dict[str, str], skeleton: Mapping[str, str]) -> list[str]:
        """Correct what a model wrote, in place, and describe each change.

        It must leave nothing in `dependency_files` that `install` would run, or would fetch from
        anywhere but the registry.
        """
        return []

    def install(self, files: Mapping[str, str], access: RegistryAccess) -> Sequence[ProjectCommand]:
        """Return commands that bring `installed_folders` up to date with `dependency_files`."""
        return ()

    def blames_project(self, log: str) -> bool:
        """Say whether a failed install is the project's fault. If not, the run stops, resumable."""
        return True

    @abstractmethod
    def build(self, files: Mapping[str, str]) -> Sequence[ProjectCommand]:
        """Return commands that check and build the project, the quickest first."""

    @abstractmethod
    def test(self, files: Mapping[str, str], routes: Sequence[str]) -> Sequence[ProjectCommand]:
        """Return commands that test what was built. `routes` are the planned URL paths."""

    def errors(self, log: str) -> Sequence[str]:
        """Return a line for each error in a failed command's log. Fewer of them is progress."""
        return [line for line in log.splitlines() if "error" in line.lower()]

    def mend(self, files: dict[str, str], log: str) -> list[str]:
        """Fix in place what a failed command's log makes plain, and describe each fix.

        The project's own code can write to the log, so trust nothing in it.
        """
        return []

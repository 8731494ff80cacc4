"""The settings of `improve`, `plan` and `build`."""

from typing import Any

from pydantic import Field, NonNegativeInt, PositiveInt

from sandsmith.core.component import PluginOptions
from sandsmith.core.config.sandbox import Hosts
from sandsmith.core.config.values import Location, Names, Positive, WebAddress

_FOR_FUNCTIONS = "abc array contextlib csv hashlib io logging pathlib struct time types"


class ImproveConfig(PluginOptions):
    """How `improve` compares two versions.

    Attributes:
        examples: The most inputs to generate from types. Twice as many are made by changing calls.
        search_seconds: The time for each of those two searches.
        test_seconds: The processor time for the tests, or for loading a version.
        noise: The share by which two times may differ and count as the same.
        extra_libraries: The modules that a version may import beyond the code policy, and beyond
            those that your own file imports.
    """

    examples: PositiveInt = 300
    search_seconds: Positive = 15.0
    test_seconds: Positive = 20.0
    noise: float = Field(default=0.15, ge=0, allow_inf_nan=False)
    extra_libraries: Names = tuple(_FOR_FUNCTIONS.split())


_FOR_PLANS = (
    "base64 contextlib csv glob gzip hashlib html http httpx io openpyxl os pathlib pprint pyarrow "
    "requests shutil sqlite3 tarfile tempfile time urllib uuid xml zipfile"
)


class PlanConfig(PluginOptions):
    """The limits of `plan`, and the imports that it adds to the code policy.

    Attributes:
        max_steps: The most steps in one plan.
        attempts: How many times a step's code may be written.
        replans: How many times the remaining work may be planned again, after a step has failed.
        output_characters: The most of the steps' output that one prompt shows, in all. A model
            with a small context is shown less.
        extra_libraries: The modules that a step may import beyond the code policy.
        allow_hosts: Hosts that steps may reach, in addition to `sandbox.allow_hosts`.
    """

    max_steps: PositiveInt = 12
    attempts: PositiveInt = 3
    replans: NonNegativeInt = 1
    output_characters: PositiveInt = 40_000
    extra_libraries: Names = tuple(_FOR_PLANS.split())
    allow_hosts: Hosts = ()


class BuildConfig(PluginOptions):
    """The limits of `build`, and its way to a package registry.

    Attributes:
        kind: The kind of project to build when a run names none.
        generations: How many times the project may be written from the start.
        fixes: How many fixes by the model each generation may have.
        timeout_seconds: The time for each build, and for each run of the tests. One that runs out
            of time is tried once more.
        install_seconds: The time for making the skeleton, and for each installation of packages.
        max_install_mb: The largest size of the installed packages.
        max_files: The most files that the model may plan.
        group_size: How many files one request asks for.
        concurrency: How many requests for files are made at once.
        reply_tokens: The longest reply. A prompt shows about as much source again.
        allow_scripts: Let packages run their own code as they are installed.
        registry: The package registry to use, whatever the kind.
        registries: A registry for each kind, by its name.
        allow_hosts: Hosts that installing may reach, in addition to the registry and
            `sandbox.allow_hosts`.
        proxy: The proxy through which packages are fetched.
        no_proxy: The hosts to reach without that proxy, separated by commas.
        ca_file: A file of PEM certificates to trust when fetching packages.
        options: Each kind's own options, by its name.
    """

    kind: str = "nextjs"
    generations: PositiveInt = 2
    fixes: NonNegativeInt = 4
    timeout_seconds: Positive = 120.0
    install_seconds: Positive = 600.0
    max_install_mb: PositiveInt = 2048
    max_files: PositiveInt = 40
    group_size: PositiveInt = 4
    concurrency: PositiveInt = 3
    reply_tokens: PositiveInt = 8192
    allow_scripts: bool = False
    registry: WebAddress | None = Field(default=None, repr=False)
    registries: dict[str, WebAddress] = Field(default_factory=dict, repr=False)
    allow_hosts: Hosts = ()
    proxy: WebAddress | None = Field(default=None, repr=False)
    no_proxy: str | None = None
    ca_file: Location | None = None
    options: dict[str, dict[str, Any]] = Field(default_factory=dict, repr=False)

    def registry_for(self, kind: str) -> str | None:
        return self.registry or self.registries.get(kind)

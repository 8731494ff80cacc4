"""The settings of `improve`, `plan` and `build`."""

from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt

from sandsmith.core.component import PluginOptions
from sandsmith.core.config.values import Location, Names, Positive


class ImproveConfig(PluginOptions):
    """How `improve` compares two versions."""

    examples: PositiveInt = 300
    search_seconds: Positive = 15.0
    test_seconds: Positive = 20.0
    noise: float = Field(default=0.15, ge=0, allow_inf_nan=False)


_FOR_PLANS = (
    "base64 contextlib csv glob gzip hashlib html http httpx io openpyxl os pathlib pprint pyarrow "
    "requests shutil sqlite3 tarfile tempfile time urllib uuid xml zipfile"
)


class PlanConfig(PluginOptions):
    """The limits of `plan`, and the imports that it adds to the code policy."""

    max_steps: PositiveInt = 12
    attempts: PositiveInt = 3
    replans: NonNegativeInt = 1
    extra_libraries: Names = tuple(_FOR_PLANS.split())


def _web_address(text: str) -> str:
    try:
        parts = urlsplit(text)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:  # whose message would quote the address
        usable = False
    if not usable or "@" in parts.path or parts.query or parts.fragment or text.split() != [text]:
        raise ValueError("give http(s)://[USER:PASSWORD@]HOST/PATH, with credentials URL-encoded")
    return text


WebAddress = Annotated[str, AfterValidator(_web_address)]


class BuildConfig(PluginOptions):
    """The limits of `build`, and its way to a package registry."""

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
    proxy: WebAddress | None = Field(default=None, repr=False)
    no_proxy: str | None = None
    ca_file: Location | None = None
    options: dict[str, dict[str, Any]] = Field(default_factory=dict, repr=False)

    def registry_for(self, kind: str) -> str | None:
        return self.registry or self.registries.get(kind)

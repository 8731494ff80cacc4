"""Every setting, with its default."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
)

from sandsmith.core.component import PluginOptions
from sandsmith.core.policy import CodePolicy
from sandsmith.core.sandbox import SandboxSpec


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _upper(value: Any) -> Any:
    return value.upper() if isinstance(value, str) else value


def _absolute(path: Path) -> Path:
    return path.expanduser().absolute()


Location = Annotated[Path, AfterValidator(_absolute)]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
LogLevel = Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR"], BeforeValidator(_upper)]


class ChatModelObject(Protocol):
    """A LangChain chat model, which Python callers may give in place of a name."""

    def astream(self, input: Any) -> Any: ...


ModelChoice = str | ChatModelObject


def _model_choices(value: Any) -> tuple[ModelChoice, ...]:
    choices = tuple(value) if isinstance(value, list | tuple) else (value,)
    if not all(c.strip() if isinstance(c, str) else hasattr(c, "astream") for c in choices):
        raise ValueError("give a model's name, or a list of names")
    return choices


ModelChoices = Annotated[tuple[Any, ...], BeforeValidator(_model_choices)]


class RoleModels(PluginOptions):
    """The models for each role, in order of fallback. An empty role borrows the other's."""

    reasoning: ModelChoices = ()
    coding: ModelChoices = ()


class Price(PluginOptions):
    """What a million tokens cost, in any one currency."""

    input: float = Field(ge=0, allow_inf_nan=False)
    output: float = Field(ge=0, allow_inf_nan=False)


class LlmConfig(PluginOptions):
    base_url: str | None = Field(default=None, repr=False)
    models: RoleModels = Field(default_factory=RoleModels)
    temperature: float = Field(default=0.0, ge=0, le=2)
    timeout_seconds: Positive = 600.0
    max_retries: NonNegativeInt = 3
    prices: dict[str, Price] = Field(default_factory=dict)
    options: dict[str, dict[str, Any]] = Field(default_factory=dict, repr=False)


class SandboxConfig(PluginOptions):
    mode: str = "auto"
    timeout_seconds: Positive = SandboxSpec.timeout_seconds
    memory_limit_mb: PositiveInt | None = None
    cpu_limit: Positive | None = None
    process_limit: PositiveInt | None = None
    disk_limit_mb: PositiveInt | None = None
    output_limit_kb: PositiveInt = SandboxSpec.output_limit_kb
    read_limit_mb: PositiveInt = SandboxSpec.read_limit_mb
    network: Literal["none", "all"] = "none"
    env: dict[str, Annotated[str, Field(coerce_numbers_to_str=True)]] = Field(
        default_factory=dict, repr=False
    )
    preload: Names = ("numpy", "pandas", "scipy.stats")
    options: dict[str, Any] = Field(default_factory=dict, repr=False)

    def spec(self) -> SandboxSpec:
        """Return what these settings ask of a backend."""
        return SandboxSpec(**{k: v for k, v in self if k not in ("mode", "options")})


class ValidationConfig(PluginOptions):
    max_repair_attempts: NonNegativeInt = 3
    sandbox_timeout_seconds: Positive = 120.0
    extra_validators: Names = ()
    cross_check: Literal["required", "if_possible", "off"] = "required"
    options: dict[str, dict[str, Any]] = Field(default_factory=dict, repr=False)


class AskConfig(PluginOptions):
    """How many programs `ask` may write for a question, and which prompts the model gets."""

    max_programs: int = Field(default=6, ge=2, le=30)
    model_size: Literal["auto", "capable", "small"] = "auto"


class DataConfig(PluginOptions):
    """How data files are read, and what a model may see of them."""

    share_values: bool = True
    max_file_mb: PositiveInt = 500
    max_rows: PositiveInt = 5_000_000
    max_columns: PositiveInt = 2_000
    # Each of these is worked out from the file unless it is set.
    sheet: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    encoding: str | None = None
    delimiter: str | None = None
    skip_rows: NonNegativeInt | None = None
    header_rows: NonNegativeInt | None = None
    decimal: Literal["point", "comma"] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    missing: Annotated[
        tuple[Annotated[str, Field(coerce_numbers_to_str=True)], ...], BeforeValidator(_listed)
    ] = ()
    skip_bad_rows: bool = False


class ToolsConfig(PluginOptions):
    """When tools are reused and promoted."""

    reuse_threshold: float = Field(default=0.85, ge=0, le=1)
    require_approval: bool = False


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


class PathsConfig(PluginOptions):
    """Where things are kept. One left unset is under `home`."""

    draft_dir: Location | None = None
    staged_dir: Location | None = None
    active_dir: Location | None = None
    rejected_dir: Location | None = None
    retired_dir: Location | None = None
    output_dir: Location | None = None
    registry: Location | None = None
    sandbox_workspace: Location | None = None
    prompts_dir: Location | None = None


_UNDER_HOME = {
    "draft_dir": "tools/draft",
    "staged_dir": "tools/staged",
    "active_dir": "tools/active",
    "rejected_dir": "tools/rejected",
    "retired_dir": "tools/retired",
    "output_dir": "outputs",
    "registry": "registry/tools.json",
    "sandbox_workspace": "sandboxes",
    "prompts_dir": "prompts",
}


class LoggingConfig(PluginOptions):
    level: LogLevel = "INFO"
    file: Location | None = None


class PluginsConfig(PluginOptions):
    disabled: Names = ()


def _default_home() -> Path:
    return _absolute(Path(os.environ.get("SANDSMITH_HOME") or ".sandsmith"))


class Config(PluginOptions):
    """All settings."""

    home: Location = Field(default_factory=_default_home)
    generation: Literal["auto", "model"] = "auto"
    llm: LlmConfig = Field(default_factory=LlmConfig)
    sandbox: SandboxConfig = Field(default_factory=SandboxConfig)
    validation: ValidationConfig = Field(default_factory=ValidationConfig)
    policy: CodePolicy = Field(default_factory=CodePolicy)
    ask: AskConfig = Field(default_factory=AskConfig)
    data: DataConfig = Field(default_factory=DataConfig)
    tools: ToolsConfig = Field(default_factory=ToolsConfig)
    improve: ImproveConfig = Field(default_factory=ImproveConfig)
    plan: PlanConfig = Field(default_factory=PlanConfig)
    build: BuildConfig = Field(default_factory=BuildConfig)
    paths: PathsConfig = Field(default_factory=PathsConfig)
    logging: LoggingConfig = Field(default_factory=LoggingConfig)
    plugins: PluginsConfig = Field(default_factory=PluginsConfig)

    def path(self, key: str) -> Path:
        """Return the location of one of `paths`, configured or default."""
        return getattr(self.paths, key) or self.home / _UNDER_HOME[key]

    @property
    def log_file(self) -> Path:
        return self.logging.file or self.home / "logs" / "sandsmith.log"

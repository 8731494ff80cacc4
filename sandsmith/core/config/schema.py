"""The whole configuration, and its smaller sections."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    NonNegativeInt,
)

from sandsmith.core.component import PluginOptions
from sandsmith.core.config.data import DataConfig
from sandsmith.core.config.llm import LlmConfig
from sandsmith.core.config.merging import respelled
from sandsmith.core.config.sandbox import SandboxConfig
from sandsmith.core.config.validation import ValidatorSettings
from sandsmith.core.config.values import Location, LogLevel, Names, Positive, absolute
from sandsmith.core.config.workflows import BuildConfig, ImproveConfig, PlanConfig
from sandsmith.core.policy import CodePolicy

# The sections whose keys are the names of plugins, and the kind of those plugins.
BY_PLUGIN_NAME: dict[tuple[str, str], Any] = {
    ("llm", "options"): "model",
    ("sandbox", "backends"): "sandbox",
    ("validation", "options"): "validator",
    ("validation", "validators"): "validator",
    ("build", "options"): "project",
    ("build", "registries"): "project",
    ("listeners", "options"): "listener",
}


class ValidationConfig(PluginOptions):
    """How generated code is checked and repaired.

    Attributes:
        max_repair_attempts: How often the model may repair one program. Mechanical fixes are not
            counted.
        sandbox_timeout_seconds: The time limit on each trial run.
        extra_validators: Validators to run after the built-in ones.
        cross_check: Whether `ask` needs two programs to agree. `if_possible` answers with a
            warning if too few pass and none disagrees, and `off` takes the first that passes.
        validators: Each validator's severity, workflows and time limit, under its name.
        options: Each validator's own options, under its name.
    """

    max_repair_attempts: NonNegativeInt = 3
    sandbox_timeout_seconds: Positive = 120.0
    extra_validators: Names = ()
    cross_check: Literal["required", "if_possible", "off"] = "required"
    validators: dict[str, ValidatorSettings] = Field(default_factory=dict)
    options: dict[str, dict[str, Any]] = Field(default_factory=dict, repr=False)


class AskConfig(PluginOptions):
    """How `ask` reads a question and chooses among programs.

    Attributes:
        max_programs: The most programs that are written for one question.
        max_small_programs: The same for a small model, whose programs are short and fail often.
        model_size: Which prompts the model gets. With `auto`, a short reading test decides.
        notes: Definitions that every question is read with, one on each line.
    """

    max_programs: int = Field(default=6, ge=2, le=30)
    max_small_programs: int = Field(default=10, ge=3, le=30)
    model_size: Literal["auto", "capable", "small"] = "auto"
    notes: Names = ()


class ToolsConfig(PluginOptions):
    """When tools are reused and promoted.

    Attributes:
        reuse_threshold: How alike two calls must be for one tool to serve both. 1 allows only
            identical arguments.
        require_approval: Keep a new tool staged until `sandsmith tools approve` is run.
        read_only: Serve the registry's tools, and neither make new ones nor change it. A registry
            that cannot be written is treated so without this setting.
    """

    reuse_threshold: float = Field(default=0.85, ge=0, le=1)
    require_approval: bool = False
    read_only: bool = False


class PathsConfig(PluginOptions):
    """Where things are kept. A path that you set is relative to the working directory.

    Attributes:
        draft_dir: Tools that are not yet validated. The default is `tools/draft` under `home`.
        staged_dir: Validated tools. The default is `tools/staged` under `home`.
        active_dir: The tools in use. The default is `tools/active` under `home`.
        rejected_dir: Tools that failed. The default is `tools/rejected` under `home`.
        retired_dir: Tools that are no longer served. The default is `tools/retired` under `home`.
        output_dir: Each answer's record and charts. The default is `outputs` under `home`.
        registry: The listing of active tools, beside which the index lies. The default is
            `registry/tools.json` under `home`.
        sandbox_workspace: The backends' files. The default is `sandboxes` under `home`.
        prompts_dir: Templates that replace the built-in ones. The default is `prompts` under
            `home`.
    """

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
    """The log. Each line has the time, the process id, the run id and the level.

    Attributes:
        level: `DEBUG` adds prompts and replies, which may hold values from your data.
        file: It is rotated at 10 MB. The default is `logs/sandsmith.log` under `home`.
    """

    level: LogLevel = "INFO"
    file: Location | None = None


class AuditConfig(PluginOptions):
    """The record of what ran.

    Attributes:
        file: A JSON Lines file to which every piece of code is added before it runs, and its
            outcome afterwards. If it cannot be written, the code does not run.
    """

    file: Location | None = None


class ListenersConfig(PluginOptions):
    """The plugins that hear events.

    Attributes:
        enabled: The listeners to use, such as `opentelemetry`.
        options: Each listener's own options, under its name.
    """

    enabled: Names = ()
    options: dict[str, dict[str, Any]] = Field(default_factory=dict, repr=False)


class PluginsConfig(PluginOptions):
    """Which installed plugins are used.

    Attributes:
        disabled: Names of implementations, entry points or packages. The last two are not imported.
    """

    disabled: Names = ()


def _default_home() -> Path:
    return absolute(Path(os.environ.get("SANDSMITH_HOME") or ".sandsmith"))


class Config(PluginOptions):
    """All settings.

    Attributes:
        home: The folder in which state is kept. The default is `.sandsmith`.
        profile: The profile to use. `SANDSMITH_PROFILE` and `--profile` set it too.
        profiles: Named groups of settings. The chosen one is laid over the rest of the file.
        generation: With `model`, the coding model writes every tool, with no recipe or reader.
        sources: Each data source's own options, under its name.
    """

    home: Location = Field(default_factory=_default_home)
    profile: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    profiles: dict[Annotated[str, Field(coerce_numbers_to_str=True)], dict[str, Any] | None] = (
        Field(default_factory=dict, repr=False)
    )
    generation: Literal["auto", "model"] = "auto"
    llm: LlmConfig = Field(default_factory=LlmConfig)
    sandbox: SandboxConfig = Field(default_factory=SandboxConfig)
    validation: ValidationConfig = Field(default_factory=ValidationConfig)
    policy: CodePolicy = Field(default_factory=CodePolicy)
    ask: AskConfig = Field(default_factory=AskConfig)
    data: DataConfig = Field(default_factory=DataConfig)
    sources: dict[str, dict[str, Any]] = Field(default_factory=dict, repr=False)
    tools: ToolsConfig = Field(default_factory=ToolsConfig)
    improve: ImproveConfig = Field(default_factory=ImproveConfig)
    plan: PlanConfig = Field(default_factory=PlanConfig)
    build: BuildConfig = Field(default_factory=BuildConfig)
    paths: PathsConfig = Field(default_factory=PathsConfig)
    logging: LoggingConfig = Field(default_factory=LoggingConfig)
    audit: AuditConfig = Field(default_factory=AuditConfig)
    listeners: ListenersConfig = Field(default_factory=ListenersConfig)
    plugins: PluginsConfig = Field(default_factory=PluginsConfig)

    def path(self, key: str) -> Path:
        """Return the location of one of `paths`, configured or default."""
        return getattr(self.paths, key) or self.home / _UNDER_HOME[key]

    def with_plugin_names(self, installed: Callable[[Any], Iterable[str]]) -> "Config":
        """Spell plugins' names as they are installed. A variable has `_` where they have `-`."""
        config = self
        for (name, key), kind in BY_PLUGIN_NAME.items():
            section = getattr(config, name)
            if given := getattr(section, key):
                section = section.model_copy(update={key: respelled(given, installed(kind))})
                config = config.model_copy(update={name: section})
        return config

    def for_workflow(self, name: str) -> "Config":
        """Return these settings with one workflow's own sandbox settings in force."""
        return self.model_copy(update={"sandbox": self.sandbox.for_workflow(name)})

    @property
    def log_file(self) -> Path:
        return self.logging.file or self.home / "logs" / "sandsmith.log"

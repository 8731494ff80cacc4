"""The whole configuration, and its smaller sections."""

import os
from pathlib import Path
from typing import Any, Literal

from pydantic import (
    Field,
    NonNegativeInt,
)

from sandsmith.core.component import PluginOptions
from sandsmith.core.config.data import DataConfig
from sandsmith.core.config.llm import LlmConfig
from sandsmith.core.config.sandbox import SandboxConfig
from sandsmith.core.config.validation import ValidatorSettings
from sandsmith.core.config.values import Location, LogLevel, Names, Positive, absolute
from sandsmith.core.config.workflows import BuildConfig, ImproveConfig, PlanConfig
from sandsmith.core.policy import CodePolicy


class ValidationConfig(PluginOptions):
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
        model_size: Which prompts the model gets. With `auto`, a short reading test decides.
        notes: Definitions that every question is read with, one on each line.
    """

    max_programs: int = Field(default=6, ge=2, le=30)
    model_size: Literal["auto", "capable", "small"] = "auto"
    notes: Names = ()


class ToolsConfig(PluginOptions):
    """When tools are reused and promoted."""

    reuse_threshold: float = Field(default=0.85, ge=0, le=1)
    require_approval: bool = False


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
    disabled: Names = ()


def _default_home() -> Path:
    return absolute(Path(os.environ.get("SANDSMITH_HOME") or ".sandsmith"))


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

    @property
    def log_file(self) -> Path:
        return self.logging.file or self.home / "logs" / "sandsmith.log"

"""The names that `sandsmith.core` exports. Once released, each must keep working."""

from sandsmith.core.component import Factory, PluginOptions, hookimpl
from sandsmith.core.errors import (
    ConfigError,
    ContextOverflowError,
    InputError,
    ReplyError,
    SandboxClosedError,
    SandboxFileError,
    SandsmithError,
    ServiceError,
    TransientError,
    UnsupportedError,
)
from sandsmith.core.events import report_progress, report_warning
from sandsmith.core.guest.backend import GuestBackend
from sandsmith.core.guest.connection import GuestConnection, GuestProcess
from sandsmith.core.model import (
    Message,
    ModelProvider,
    ModelReply,
    ModelRequest,
    ModelSpec,
    Usage,
)
from sandsmith.core.policy import CodePolicy
from sandsmith.core.profile import ColumnProfile, TableProfile
from sandsmith.core.project import ProjectCommand, ProjectKind, RegistryAccess
from sandsmith.core.reader import Reader
from sandsmith.core.reading import Derived, Filter, Metric, Reading
from sandsmith.core.recipe import Recipe, Role, Setting
from sandsmith.core.results import ErrorInfo, Health, Result
from sandsmith.core.sandbox import (
    Capability,
    OutputCallback,
    Sandbox,
    SandboxBackend,
    SandboxSpec,
)
from sandsmith.core.validator import (
    Candidate,
    Finding,
    Trial,
    TrialOutcome,
    ValidationContext,
    Validator,
)

__all__ = [
    "Candidate",
    "Capability",
    "CodePolicy",
    "ColumnProfile",
    "ConfigError",
    "ContextOverflowError",
    "Derived",
    "ErrorInfo",
    "Factory",
    "Filter",
    "Finding",
    "GuestBackend",
    "GuestConnection",
    "GuestProcess",
    "Health",
    "InputError",
    "Message",
    "Metric",
    "ModelProvider",
    "ModelReply",
    "ModelRequest",
    "ModelSpec",
    "OutputCallback",
    "PluginOptions",
    "ProjectCommand",
    "ProjectKind",
    "Reader",
    "Reading",
    "Recipe",
    "RegistryAccess",
    "ReplyError",
    "Result",
    "Role",
    "Sandbox",
    "SandboxBackend",
    "SandboxClosedError",
    "SandboxFileError",
    "SandboxSpec",
    "SandsmithError",
    "ServiceError",
    "Setting",
    "TableProfile",
    "TransientError",
    "Trial",
    "TrialOutcome",
    "UnsupportedError",
    "Usage",
    "ValidationContext",
    "Validator",
    "hookimpl",
    "report_progress",
    "report_warning",
]

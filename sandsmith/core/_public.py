"""The names that `sandsmith.core` exports. Once released, each must keep working."""

from sandsmith.core.background import BackgroundProgram
from sandsmith.core.component import Factory, PluginOptions, hookimpl
from sandsmith.core.config.env_file import read_variable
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
from sandsmith.core.events import (
    CodeFinished,
    CodeStarted,
    Connection,
    Event,
    FileSent,
    ModelCall,
    ModelFailed,
    Notice,
    RunFinished,
    RunStarted,
    SandboxClosed,
    SandboxEvent,
    SandboxOpened,
    StepFinished,
    StepStarted,
    emit,
    report_progress,
    report_warning,
)
from sandsmith.core.guest.backend import GuestBackend
from sandsmith.core.guest.connection import GuestConnection, GuestProcess
from sandsmith.core.listener import Listener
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
from sandsmith.core.relay.backend import RelayBackend
from sandsmith.core.relay.exec_machine import ExecMachine
from sandsmith.core.relay.remote_machine import GoneError, RemoteMachine
from sandsmith.core.results import ErrorInfo, FileInfo, Health, Result
from sandsmith.core.sandbox import (
    Ability,
    Capability,
    Feature,
    OutputCallback,
    Sandbox,
    SandboxBackend,
    SandboxSpec,
    Snapshot,
    SnapshotError,
)
from sandsmith.core.source import DataSource
from sandsmith.core.validator import (
    Candidate,
    Finding,
    Trial,
    TrialOutcome,
    ValidationContext,
    Validator,
)

__all__ = [
    "Ability",
    "BackgroundProgram",
    "Candidate",
    "Capability",
    "CodeFinished",
    "CodePolicy",
    "CodeStarted",
    "ColumnProfile",
    "ConfigError",
    "Connection",
    "ContextOverflowError",
    "DataSource",
    "Derived",
    "ErrorInfo",
    "Event",
    "ExecMachine",
    "Factory",
    "Feature",
    "FileInfo",
    "FileSent",
    "Filter",
    "Finding",
    "GoneError",
    "GuestBackend",
    "GuestConnection",
    "GuestProcess",
    "Health",
    "InputError",
    "Listener",
    "Message",
    "Metric",
    "ModelCall",
    "ModelFailed",
    "ModelProvider",
    "ModelReply",
    "ModelRequest",
    "ModelSpec",
    "Notice",
    "OutputCallback",
    "PluginOptions",
    "ProjectCommand",
    "ProjectKind",
    "Reader",
    "Reading",
    "Recipe",
    "RegistryAccess",
    "RelayBackend",
    "RemoteMachine",
    "ReplyError",
    "Result",
    "Role",
    "RunFinished",
    "RunStarted",
    "Sandbox",
    "SandboxBackend",
    "SandboxClosed",
    "SandboxClosedError",
    "SandboxEvent",
    "SandboxFileError",
    "SandboxOpened",
    "SandboxSpec",
    "SandsmithError",
    "ServiceError",
    "Setting",
    "Snapshot",
    "SnapshotError",
    "StepFinished",
    "StepStarted",
    "TableProfile",
    "TransientError",
    "Trial",
    "TrialOutcome",
    "UnsupportedError",
    "Usage",
    "ValidationContext",
    "Validator",
    "emit",
    "hookimpl",
    "read_variable",
    "report_progress",
    "report_warning",
]

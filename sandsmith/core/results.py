"""What comes back from a sandbox."""

from dataclasses import dataclass, field
from typing import Any, Literal

Status = Literal["ok", "error", "timeout", "out_of_memory", "killed"]


@dataclass(frozen=True, kw_only=True)
class ErrorInfo:
    """An exception that ended the code. The traceback shows the code's own frames."""

    type: str
    message: str
    traceback: str = ""


@dataclass(frozen=True, kw_only=True)
class Result:
    """The outcome of one `run` or `exec`.

    Attributes:
        status: `error` is an exception or a non-zero exit; `killed` is death by a signal, or
            an interpreter that left without finishing the call (`os._exit`).
        stdout: What was written, up to the output cap. Undecodable bytes become U+FFFD.
        stderr: The same, for standard error.
        value: The `repr` of a final expression, unless it was `None`.
        error: The exception, when one ended a `run`.
        displays: Figures and tables made by this call, each a mapping from MIME type to
            content. Binary content is base64 text, as in Jupyter.
        exit_code: The exit status of a process that ended; 128 + N after signal N.
        truncated: Output was cut at the cap.
        state_lost: The interpreter was replaced, so variables are gone. Files remain.
        duration_s: Wall-clock seconds.
    """

    status: Status
    stdout: str = ""
    stderr: str = ""
    value: str | None = None
    error: ErrorInfo | None = None
    displays: list[dict[str, Any]] = field(default_factory=list)
    exit_code: int | None = None
    truncated: bool = False
    state_lost: bool = False
    duration_s: float = 0.0


@dataclass(frozen=True, kw_only=True)
class FileInfo:
    """One entry of a folder in a sandbox.

    Attributes:
        path: Relative to the folder that was listed, with `/` between names.
        kind: `other` is a named pipe, a socket or a device.
        size: A file's length in bytes, and otherwise 0.
        mode: The permission bits, such as `0o755`.
        link: Where a symbolic link points.
    """

    path: str
    kind: Literal["file", "folder", "link", "other"]
    size: int = 0
    mode: int = 0o644
    link: str | None = None


@dataclass(frozen=True, kw_only=True)
class Health:
    """Whether a backend or model can be used now, what was found, and what to do if not."""

    ok: bool
    detail: str
    fix: str = ""

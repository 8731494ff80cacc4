"""The errors that Sandsmith raises. Each message names the cause and, where there is one, the fix.

A program that crashes or times out in a sandbox is a `Result`, never one of these.
"""

from collections.abc import Iterable


class SandsmithError(Exception):
    """The base of every error that Sandsmith raises."""


class ConfigError(SandsmithError):
    """A setting is wrong, or names a plugin that is missing or broken."""


class UnsupportedError(ConfigError):
    """A backend cannot enforce what was asked, so it refuses to run."""


class InputError(SandsmithError):
    """A question, file, name or argument cannot be used."""


class SandboxFileError(InputError, OSError):
    """A sandbox refused to read or write a path. Raise it as `SandboxFileError(errno, message)`."""

    def __str__(self) -> str:
        return self.strerror or super().__str__()


class SandboxClosedError(SandsmithError):
    """A sandbox was used after it was closed."""


class ServiceError(SandsmithError):
    """A model server or sandbox service is unavailable. No repair attempt is spent on it."""


class TransientError(ServiceError):
    """A service failed in a way that may pass, so the caller may try again."""

    def __init__(self, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ContextOverflowError(InputError):
    """A prompt does not fit the model's context."""


class ReplyError(SandsmithError):
    """A model answered, but its reply was cut off or did not have the required form."""


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the nearest choice, or lists them when none is near."""
    from difflib import get_close_matches

    names = sorted(choices)
    if near := get_close_matches(name, names, n=1):
        return f"Did you mean '{near[0]}'?"
    return f"Choose from: {', '.join(names[:30])}." if names else "There are none."

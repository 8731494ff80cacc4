"""What every integration needs: an application, and its own extra."""

from collections.abc import Iterator
from contextlib import contextmanager

from sandsmith.app import Sandsmith, shortcuts
from sandsmith.app.application import Runtime
from sandsmith.core.component import install_command
from sandsmith.core.errors import ConfigError, InputError


class MissingExtraError(ConfigError, ImportError):
    """An integration's framework is not installed."""


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Give a failed import in the block the command that cures it."""
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(f"{error}. Run: {install_command(extra)}") from error


def runtime_of(app: Sandsmith | None) -> Runtime:
    """Return an application's live parts, or those that the top-level functions use."""
    if not isinstance(app, Sandsmith | None):
        raise InputError(f"app must be a sandsmith.Sandsmith, not {type(app).__name__}.")
    return (app or shortcuts._app())._runtime

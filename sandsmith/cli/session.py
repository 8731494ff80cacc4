"""What surrounds every command: flags become config, and errors become exit codes."""

from __future__ import annotations

import logging
import traceback
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from sandsmith.cli.output import print_json, tell
from sandsmith.cli.profile_flag import chosen_profile
from sandsmith.cli.progress import DEBUG, NORMAL, QUIET, VERBOSE, ProgressView
from sandsmith.core.errors import ConfigError, InputError, SandsmithError, ServiceError
from sandsmith.core.events import listening

if TYPE_CHECKING:
    from sandsmith.app.application import Runtime


def exit_code(error: BaseException) -> int:
    if isinstance(error, ServiceError):
        return 3
    return 2 if isinstance(error, ConfigError | InputError) else 1


def flag_settings(sandbox: str | None, model: str | None, base_url: str | None) -> dict[str, Any]:
    """Return the settings that the shared flags stand for."""
    flags: dict[str, Any] = {"llm": {}, "sandbox": {}}
    if sandbox:
        flags["sandbox"]["mode"] = sandbox
    if model:
        flags["llm"]["models"] = {"reasoning": model, "coding": model}
    if base_url:
        flags["llm"]["base_url"] = base_url
    return {key: value for key, value in flags.items() if value}


@contextmanager
def session(
    config: Path | None = None,
    *,
    sandbox: str | None = None,
    model: str | None = None,
    base_url: str | None = None,
    profile: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    json: bool = False,
    quiet: bool = False,
    verbose: bool = False,
    debug: bool = False,
) -> Iterator[Runtime]:
    """Give a command its runtime, show its progress, and turn a failure into one message."""
    from sandsmith.app.application import Runtime
    from sandsmith.core.config.loading import load_config, merge

    flags = merge(flag_settings(sandbox, model, base_url), overrides or {})
    with (
        reporting(json=json, quiet=quiet, verbose=verbose, debug=debug),
        closing(Runtime(load_config(config, flags, profile or chosen_profile.get()))) as runtime,
    ):
        yield runtime


@contextmanager
def reporting(
    *, json: bool = False, quiet: bool = False, verbose: bool = False, debug: bool = False
) -> Iterator[None]:
    """Show the progress of the enclosed work, and turn a failure into one message."""
    view = ProgressView(DEBUG if debug else VERBOSE if verbose else QUIET if quiet else NORMAL)
    # The view prints warnings, so logging's last resort must not print them again.
    logging.getLogger("sandsmith").addHandler(logging.NullHandler())
    try:
        with closing(view), listening(view):
            yield
    except (typer.Exit, typer.Abort, BrokenPipeError):
        raise
    except KeyboardInterrupt:
        tell("Interrupted.")
        raise typer.Exit(130) from None
    except Exception as error:
        if debug:
            tell(traceback.format_exc())
        message = str(error)
        if not isinstance(error, SandsmithError):
            message = f"{type(error).__name__}: {error} (run again with -d for the traceback)"
        tell(f"error: {message}")
        if json:
            print_json({"status": "failed", "errors": [message]})
        raise typer.Exit(exit_code(error)) from None

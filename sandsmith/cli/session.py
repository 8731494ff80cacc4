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
from sandsmith.cli.progress import DEBUG, NORMAL, QUIET, VERBOSE, ProgressView
from sandsmith.core.errors import ConfigError, InputError, SandsmithError, ServiceError
from sandsmith.core.events import listening

if TYPE_CHECKING:
    from sandsmith.app.application import Runtime


def exit_code(error: BaseException) -> int:
    if isinstance(error, ServiceError):
        return 3
    return 2 if isinstance(error, ConfigError | InputError) else 1


@contextmanager
def session(
    config: Path | None = None,
    *,
    sandbox: str | None = None,
    model: str | None = None,
    base_url: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    json: bool = False,
    quiet: bool = False,
    verbose: bool = False,
    debug: bool = False,
) -> Iterator[Runtime]:
    """Give a command its runtime, show its progress, and turn a failure into one message."""
    from sandsmith.app.application import Runtime
    from sandsmith.core.config.loading import load_config, merge

    flags: dict[str, Any] = {"llm": {}, "sandbox": {}}
    if sandbox:
        flags["sandbox"]["mode"] = sandbox
    if model:
        flags["llm"]["models"] = {"reasoning": model, "coding": model}
    if base_url:
        flags["llm"]["base_url"] = base_url
    flags = merge({key: value for key, value in flags.items() if value}, overrides or {})
    view = ProgressView(DEBUG if debug else VERBOSE if verbose else QUIET if quiet else NORMAL)
    # The view prints warnings, so logging's last resort must not print them again.
    logging.getLogger("sandsmith").addHandler(logging.NullHandler())
    try:
        with (
            closing(Runtime(load_config(config, flags))) as runtime,
            closing(view),
            listening(view),
        ):
            yield runtime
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

"""The flags that `improve`, `plan` and `build` share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sandsmith.cli.options import (
    BaseUrl,
    ConfigFile,
    Debug,
    Json,
    ModelName,
    Quiet,
    Resume,
    SandboxName,
    Verbose,
)


@dataclass(frozen=True)
class RunFlags:
    resume: Resume = None
    model: ModelName = None
    base_url: BaseUrl = None
    sandbox: SandboxName = None
    config: ConfigFile = None
    json: Json = False
    quiet: Quiet = False
    verbose: Verbose = False
    debug: Debug = False


def with_run_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the shared flags, which it receives together as its first argument."""
    _, *own = inspect.signature(command).parameters.values()
    shared = inspect.signature(RunFlags).parameters

    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        command(RunFlags(**{name: given.pop(name) for name in shared}), **given)

    # Typer reads a command's flags from these two.
    parameters = [*own, *shared.values()]
    vars(wrapper)["__signature__"] = inspect.Signature(parameters)
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper

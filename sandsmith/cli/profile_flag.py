"""`--profile`, which goes before a command's name or with any command that takes `--config`."""

import functools
import inspect
from collections.abc import Callable
from contextvars import ContextVar
from typing import Annotated, Any

import typer

Profile = Annotated[
    str | None, typer.Option("--profile", metavar="NAME", help="A profile of the config file.")
]

chosen_profile: ContextVar[str | None] = ContextVar("sandsmith_profile", default=None)


def add_profile_flag(group: typer.Typer) -> None:
    for command in group.registered_commands:
        if command.callback:
            command.callback = _with_flag(command.callback)
    for inner in group.registered_groups:
        if inner.typer_instance:
            add_profile_flag(inner.typer_instance)


def _with_flag(command: Callable[..., None]) -> Callable[..., None]:
    own = inspect.signature(command, eval_str=True).parameters
    if "config" not in own or "profile" in own:
        return command

    @functools.wraps(command)
    def wrapper(profile: str | None = None, **given: Any) -> None:
        token = chosen_profile.set(profile or chosen_profile.get())
        try:
            command(**given)
        finally:
            chosen_profile.reset(token)

    flag = inspect.Parameter(
        "profile", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Profile
    )
    # Typer reads a command's flags from these two.
    parameters = [*own.values(), flag]
    vars(wrapper)["__signature__"] = inspect.Signature(parameters)
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper

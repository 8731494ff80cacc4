"""What every kind of plugin has in common: how it is announced and configured."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import pluggy
from pydantic import BaseModel, ConfigDict

hookimpl = pluggy.HookimplMarker("sandsmith")

CONTRACT_VERSION = 1


class PluginOptions(BaseModel):
    """The base of a plugin's options model. An unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


@dataclass(frozen=True)
class Factory:
    """Announces an implementation without importing it.

    Attributes:
        target: The class, or `"module:Class"` to import it on first use.
        summary: One line for `sandsmith plugins`.
        requires: Top-level modules that it needs, looked for without importing them.
        install: The command that installs them.
        contract: The contract version that it was written for.
    """

    target: str | Callable[..., Any]
    _: KW_ONLY
    summary: str = ""
    requires: tuple[str, ...] = ()
    install: str = ""
    contract: int = 1


def install_command(extra: str) -> str:
    """Return the command that adds one of Sandsmith's extras to this installation."""
    return f"pip install 'sandsmith[{extra}]'"

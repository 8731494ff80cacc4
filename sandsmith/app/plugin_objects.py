"""Takes the backend, validators and listeners that a program passes as objects."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from sandsmith.core.config.schema import Config
from sandsmith.core.events import Event
from sandsmith.core.listener import Listener
from sandsmith.core.sandbox import SandboxBackend
from sandsmith.core.validator import Validator
from sandsmith.plugins.manager import Plugins

ValidatorObjects = Iterable[Validator] | Mapping[str, Validator]
ListenerObjects = Iterable[Listener | Callable[[Event], object]]


@dataclass(frozen=True)
class PluginObjects:
    sandbox: SandboxBackend | None = None
    validators: ValidatorObjects = ()
    listeners: ListenerObjects = ()

    def install(self, plugins: Plugins, config: Config) -> Config:
        """Add the objects to `plugins`, and return the config that selects them."""
        for name, listener in _by_name(self.listeners).items():
            is_function = callable(listener) and not isinstance(listener, Listener | type)
            plugins.add("listener", name, _Function(listener) if is_function else listener)
        if validators := _by_name(self.validators):
            for name, validator in validators.items():
                plugins.add("validator", name, validator)
            names = tuple(dict.fromkeys([*config.validation.extra_validators, *validators]))
            section = config.validation.model_copy(update={"extra_validators": names})
            config = config.model_copy(update={"validation": section})
        if self.sandbox is not None:
            name = type(self.sandbox).__name__
            plugins.add("sandbox", name, self.sandbox)
            workflows = {
                key: {**own, "mode": name} for key, own in config.sandbox.workflows.items()
            }
            sandbox = config.sandbox.replacing({"mode": name, "workflows": workflows})
            config = config.model_copy(update={"sandbox": sandbox})
        return config


class _Function(Listener):
    def __init__(self, function: Callable[[Event], object]) -> None:
        super().__init__()
        self._function = function

    def hear(self, event: Event) -> None:
        self._function(event)


def _by_name(objects: Any) -> dict[str, Any]:
    """Name each object after its class or function, unless a mapping names it."""
    if isinstance(objects, Mapping):
        return dict(objects)
    named: dict[str, Any] = {}
    for each in objects if isinstance(objects, Iterable) else [objects]:
        name = getattr(each, "__name__", type(each).__name__)
        names = itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2)))
        named[next(free for free in names if free not in named)] = each
    return named

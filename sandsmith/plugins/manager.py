"""Finds plugins through entry points. This is the only module that drives pluggy."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module, metadata
from importlib.util import find_spec
from typing import Any, Literal

import pluggy

from sandsmith.core.component import CONTRACT_VERSION, Factory
from sandsmith.core.errors import ConfigError, did_you_mean
from sandsmith.plugins import hookspecs

Kind = Literal["sandbox", "model", "validator", "recipe"]

HOOKS: dict[Kind, str] = {
    "sandbox": "sandsmith_sandboxes",
    "model": "sandsmith_model_providers",
    "validator": "sandsmith_validators",
    "recipe": "sandsmith_recipes",
}


@dataclass(frozen=True)
class Entry:
    """One announced implementation. `plugin` is its entry point, and `owner` its package."""

    kind: Kind
    name: str
    plugin: str
    owner: str
    factory: Factory


@dataclass(frozen=True)
class Broken:
    """A plugin that could not announce anything."""

    plugin: str
    owner: str
    reason: str


class Plugins:
    """Everything that installed packages announce."""

    def __init__(
        self, disabled: Iterable[str] = (), points: Iterable[metadata.EntryPoint] | None = None
    ) -> None:
        self._disabled = set(disabled)
        self.entries: list[Entry] = []
        self.broken: list[Broken] = []
        for point in metadata.entry_points(group="sandsmith") if points is None else points:
            owner = point.dist.name if point.dist else point.module
            if {point.name, owner} & self._disabled:
                continue
            try:
                self.entries += _announced(point, owner)
            except (Exception, SystemExit) as error:
                self.broken.append(Broken(point.name, owner, f"{type(error).__name__}: {error}"))
        self.entries.sort(key=lambda entry: (list(HOOKS).index(entry.kind), entry.name))

    def names(self, kind: Kind) -> set[str]:
        return {entry.name for entry in self.entries if entry.kind == kind}

    def problem(self, entry: Entry) -> str | None:
        """Say why an entry cannot be used, without importing it."""
        if entry.name in self._disabled:
            return "it is disabled by plugins.disabled"
        rivals = [e for e in self.entries if (e.kind, e.name) == (entry.kind, entry.name)]
        if len(rivals) > 1:
            owners = " and ".join(f"{e.owner} (plugin {e.plugin})" for e in rivals)
            return f"the name is taken by both {owners}; add one to plugins.disabled"
        factory = entry.factory
        if factory.contract != CONTRACT_VERSION:
            return (
                f"it was written for contract version {factory.contract}, and this Sandsmith "
                f"has version {CONTRACT_VERSION}; upgrade whichever is older"
            )
        if missing := [module for module in factory.requires if find_spec(module) is None]:
            fix = f"; run: {factory.install}" if factory.install else ""
            return f"it needs {', '.join(missing)}{fix}"
        return None

    def load(self, kind: Kind, name: str) -> Any:
        """Import and return the class announced under a name, or raise `ConfigError`."""
        entry = next((e for e in self.entries if (e.kind, e.name) == (kind, name)), None)
        if entry is None:
            failures = "".join(f" Plugin {b.plugin} is broken: {b.reason}" for b in self.broken)
            hint = did_you_mean(name, self.names(kind))
            raise ConfigError(f"There is no {kind} plugin named '{name}'. {hint}{failures}")
        if problem := self.problem(entry):
            raise ConfigError(f"Cannot use the {kind} plugin '{name}': {problem}")
        target = entry.factory.target
        if not isinstance(target, str):
            return target
        module, _, attribute = target.partition(":")
        try:
            return getattr(import_module(module), attribute)
        except (Exception, SystemExit) as error:
            raise ConfigError(
                f"Cannot use the {kind} plugin '{name}' from {entry.owner}: importing {target} "
                f"failed with {type(error).__name__}: {error}"
            ) from error


def _announced(point: metadata.EntryPoint, owner: str) -> list[Entry]:
    # A manager each, so that one plugin's fault cannot reach the others.
    manager = pluggy.PluginManager("sandsmith")
    manager.add_hookspecs(hookspecs)
    manager.register(point.load(), point.name)
    manager.check_pending()
    entries = []
    for kind, hook in HOOKS.items():
        for announced in getattr(manager.hook, hook)():
            if not isinstance(announced, Mapping) or not all(
                isinstance(factory, Factory) for factory in announced.values()
            ):
                raise TypeError(f"{hook} must return a mapping from names to Factory objects")
            entries += [Entry(kind, name, point.name, owner, f) for name, f in announced.items()]
    return entries

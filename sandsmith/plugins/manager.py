"""Finds plugins through entry points. This is the only module that drives pluggy."""

import inspect
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib import import_module, metadata
from importlib.util import find_spec
from typing import Any, Literal

import pluggy

from sandsmith.core.component import CONTRACT_VERSION, Factory
from sandsmith.core.config.checking import validate
from sandsmith.core.config.merging import canonical
from sandsmith.core.errors import ConfigError, did_you_mean
from sandsmith.core.listener import Listener
from sandsmith.core.model import ModelProvider
from sandsmith.core.project import ProjectKind
from sandsmith.core.reader import Reader
from sandsmith.core.sandbox import SandboxBackend
from sandsmith.core.source import DataSource
from sandsmith.core.validator import Validator
from sandsmith.plugins import hookspecs

Kind = Literal["sandbox", "model", "validator", "recipe", "reader", "source", "project", "listener"]

HOOKS: dict[Kind, str] = {
    "sandbox": "sandsmith_sandboxes",
    "model": "sandsmith_model_providers",
    "validator": "sandsmith_validators",
    "recipe": "sandsmith_recipes",
    "reader": "sandsmith_readers",
    "source": "sandsmith_sources",
    "project": "sandsmith_project_kinds",
    "listener": "sandsmith_listeners",
}
DISABLED = "it is disabled by plugins.disabled"

_CONTRACTS: dict[Kind, type] = {
    "sandbox": SandboxBackend,
    "model": ModelProvider,
    "validator": Validator,
    "reader": Reader,
    "source": DataSource,
    "project": ProjectKind,
    "listener": Listener,
}
_IN_WORDS = {"project": "project kind", "sandbox": "backend", "source": "data source"}
# A name becomes a folder, and the part of a model's name before the colon.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")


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
    """A plugin that announced nothing, and why."""

    plugin: str
    owner: str
    reason: str


class _Fault(Exception):
    """A mistake in how a plugin announces itself."""


class Plugins:
    """Everything that installed packages announce.

    `disabled` holds names of implementations, entry points or packages. The last two are not even
    imported, and are listed in `skipped`.
    """

    def __init__(
        self, disabled: Iterable[str] = (), points: Iterable[metadata.EntryPoint] | None = None
    ) -> None:
        self._disabled = {canonical(name): name for name in disabled}
        self._objects: dict[tuple[Kind, str], Any] = {}
        self.entries: list[Entry] = []
        self.broken: list[Broken] = []
        self.skipped: list[Broken] = []
        for point in metadata.entry_points(group="sandsmith") if points is None else points:
            owner = point.dist.name if point.dist else point.module
            if self._is_disabled(point.name) or self._is_disabled(owner):
                self.skipped.append(Broken(point.name, owner, DISABLED))
                continue
            try:
                # What a plugin prints as it loads must not end up in a command's result.
                with redirect_stdout(sys.stderr):
                    self.entries += _announced(point, owner)
            except _Fault as fault:
                self.broken.append(Broken(point.name, owner, str(fault)))
            except (Exception, SystemExit) as error:
                self.broken.append(Broken(point.name, owner, f"{type(error).__name__}: {error}"))
        self.entries.sort(key=lambda entry: (list(HOOKS).index(entry.kind), entry.name))

    def add(self, kind: Kind, name: str, plugin: object) -> None:
        """Take a ready object in place of anything that a package announces under its name."""
        contract = _CONTRACTS[kind]
        if not isinstance(plugin, contract):
            raise ConfigError(
                f"The {kind} '{name}' must be an instance of a subclass of "
                f"sandsmith.core.{contract.__name__}, and {plugin!r} is not."
            )
        self._objects[kind, name] = plugin
        self.entries = [e for e in self.entries if (e.kind, e.name) != (kind, name)]
        self.entries.append(Entry(kind, name, name, "this program", Factory(type(plugin))))

    def given(self, kind: Kind) -> dict[str, Any]:
        """Return the objects of one kind that `add` took, by name."""
        return {name: plugin for (each, name), plugin in self._objects.items() if each == kind}

    def make(
        self, kind: Kind, name: str, options: Mapping[str, Mapping[str, Any]], section: str
    ) -> Any:
        """Return a plugin object, made with `options[name]`. `section` is where those are set."""
        if (kind, name) in self._objects:
            return self._objects[kind, name]
        made = self.load(kind, name)
        return made(validate(made.Options, options.get(name, {}), f"{section}.{name}"))

    def require_known(self, kind: Kind, section: str, names: Iterable[str]) -> None:
        """Refuse a section whose keys should be the names of plugins, and are not."""
        if unknown := sorted(set(names) - self.names(kind)):
            what = _IN_WORDS.get(kind, kind)
            raise ConfigError(
                f"Unknown setting '{section}.{unknown[0]}': these settings go under "
                f"a {what}'s name. {did_you_mean(unknown[0], self.names(kind))}"
            )

    def names(self, kind: Kind) -> set[str]:
        return {entry.name for entry in self.entries if entry.kind == kind}

    def enabled(self, kind: Kind) -> list[str]:
        return sorted(name for name in self.names(kind) if not self._is_disabled(name))

    def summary(self, kind: Kind, name: str) -> str:
        return next(e.factory.summary for e in self.entries if (e.kind, e.name) == (kind, name))

    def unknown_disabled(self) -> list[str]:
        """Explain each name in `plugins.disabled` that matches nothing installed."""
        known = {entry.name for entry in self.entries}
        plugins: list[Entry | Broken] = [*self.entries, *self.broken, *self.skipped]
        known |= {name for plugin in plugins for name in (plugin.plugin, plugin.owner)}
        return [
            f"plugins.disabled lists '{name}', which is not installed. {did_you_mean(name, known)}"
            for key, name in self._disabled.items()
            if key not in map(canonical, known)
        ]

    def problem(self, entry: Entry) -> str | None:
        """Say why an entry cannot be used, without importing it."""
        if self._is_disabled(entry.name):
            return DISABLED
        rivals = [e for e in self.entries if (e.kind, e.name) == (entry.kind, entry.name)]
        if len(rivals) > 1:
            owners = " and ".join(f"{e.owner} (plugin {e.plugin})" for e in rivals)
            return f"the name is taken by both {owners}; add one of those to plugins.disabled"
        factory = entry.factory
        if factory.contract != CONTRACT_VERSION:
            return (
                f"it was written for contract version {factory.contract}, and this Sandsmith "
                f"has version {CONTRACT_VERSION}; upgrade whichever is older"
            )
        if missing := [module for module in factory.requires if not _installed(module)]:
            fix = f"; run: {factory.install}" if factory.install else ""
            return f"it needs {', '.join(missing)}{fix}"
        return None

    def import_problem(self, entry: Entry) -> str | None:
        """Say why an entry cannot be used, importing it to find out."""
        try:
            if problem := self.problem(entry):
                return problem
            with redirect_stdout(sys.stderr):
                _resolve(entry)
        except _Fault as fault:
            return str(fault)
        return None

    def load(self, kind: Kind, name: str) -> Any:
        """Import and return what was announced under a name, or raise `ConfigError`."""
        entry = next((e for e in self.entries if (e.kind, e.name) == (kind, name)), None)
        if entry is None:
            hints = [did_you_mean(name, self.names(kind))]
            hints += [f"Plugin {off.plugin} is in plugins.disabled." for off in self.skipped]
            hints += [f"Plugin {bad.plugin} is broken: {bad.reason}" for bad in self.broken]
            raise ConfigError(f"There is no {kind} plugin named '{name}'. {' '.join(hints)}")
        if problem := self.problem(entry):
            raise ConfigError(f"Cannot use the {kind} plugin '{name}': {problem}")
        try:
            return _resolve(entry)
        except _Fault as fault:
            message = f"Cannot use the {kind} plugin '{name}' from {entry.owner}: {fault}"
            raise ConfigError(message) from fault.__cause__

    def _is_disabled(self, name: str) -> bool:
        return canonical(name) in self._disabled


def _installed(module: str) -> bool:
    try:
        return module in sys.modules or find_spec(module) is not None
    except (ImportError, ValueError):  # a dotted name whose parent is missing
        return False


def _resolve(entry: Entry) -> Any:
    found: Any = entry.factory.target
    if isinstance(target := found, str):
        module, _, attribute = target.partition(":")
        try:
            found = getattr(import_module(module), attribute)
        except (Exception, SystemExit) as error:
            reason = f"importing {target} failed with {type(error).__name__}: {error}"
            raise _Fault(reason) from error
    if contract := _CONTRACTS.get(entry.kind):
        if not (isinstance(found, type) and issubclass(found, contract)):
            raise _Fault(f"{target} is not a subclass of sandsmith.core.{contract.__name__}")
        if missing := sorted(getattr(found, "__abstractmethods__", ())):
            raise _Fault(f"{found.__name__} does not define {', '.join(missing)}")
    return found


def _announced(point: metadata.EntryPoint, owner: str) -> list[Entry]:
    # A manager each, so that one plugin's fault cannot reach the others.
    manager = pluggy.PluginManager("sandsmith")
    manager.add_hookspecs(hookspecs)
    plugin = point.load()
    _check_hooks(manager, plugin)
    manager.register(plugin, point.name)
    entries = []
    for kind, hook in HOOKS.items():
        for announced in getattr(manager.hook, hook)():
            if not isinstance(announced, Mapping) or not all(map(_is_factory, announced.values())):
                raise _Fault(f"{hook} must return a mapping from names to Factory objects")
            for name, factory in announced.items():
                if not (isinstance(name, str) and _NAME.fullmatch(name)):
                    raise _Fault(f"the name {name!r} may hold only letters, digits, '-', '_', '.'")
                entries.append(Entry(kind, name, point.name, owner, factory))
    return entries


def _is_factory(value: object) -> bool:
    return (
        isinstance(value, Factory)
        and isinstance(value.requires, tuple | list)
        and all(isinstance(module, str) for module in value.requires)
    )


def _check_hooks(manager: pluggy.PluginManager, plugin: object) -> None:
    """Catch the slips that would make a hook do nothing. An optional hook may be a newer one."""
    marked = {name: manager.parse_hookimpl_opts(plugin, name) for name in dir(plugin)}
    for name, options in marked.items():
        if options is None:
            if name in HOOKS.values():
                raise _Fault(f"{name} is not decorated with @sandsmith.core.hookimpl")
            continue
        hook = options.get("specname") or name
        if hook not in HOOKS.values() and not options.get("optionalhook"):
            raise _Fault(f"there is no hook '{hook}'. {did_you_mean(hook, HOOKS.values())}")
        if inspect.iscoroutinefunction(getattr(plugin, name)):
            raise _Fault(f"{name} must be an ordinary function, not async")
    if not any(marked.values()):
        raise _Fault("its entry point has no function decorated with @sandsmith.core.hookimpl")

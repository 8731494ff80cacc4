"""Gathers settings from files, a profile, variables and flags, and lays each over the last."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from sandsmith.core.config.checking import validate as validate
from sandsmith.core.config.env_file import env_file
from sandsmith.core.config.merging import merge as merge
from sandsmith.core.config.merging import respelled
from sandsmith.core.config.sandbox import switched
from sandsmith.core.config.schema import BY_PLUGIN_NAME, Config
from sandsmith.core.config.variables import FILE_VARIABLE, expanded, settings_in
from sandsmith.core.errors import ConfigError, did_you_mean

CONFIG_FILE = "sandsmith.yaml"
POLICY_FILE = "sandbox_policy.yaml"


@dataclass(frozen=True)
class Layer:
    """Some settings, and where they were written."""

    source: str
    values: Mapping[str, Any]


def load_config(
    path: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    profile: str | None = None,
) -> Config:
    """Lay `overrides` over the environment, `.env`, the profile and the files."""
    return combined(read_layers(path, overrides, profile))


def config_from(values: Mapping[str, Any], profile: str | None = None) -> Config:
    """Make the config of a mapping and one of its profiles. No file or variable is read."""
    flags = Layer("argument", {"profile": profile} if profile else {})
    layers = _with_profile(Layer("the config", values), [flags])
    return combined([*_switch(layers, _mode([*layers, flags]), "auto"), flags])


def combined(layers: Sequence[Layer]) -> Config:
    config = validate(Config, _merged(layers))
    for name in config.sandbox.workflows:
        config.for_workflow(name)  # so that a mistake there shows now
    return config


def read_layers(
    path: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    profile: str | None = None,
) -> list[Layer]:
    """Return the layers of the configuration, from the weakest to the strongest."""
    saved = env_file()
    known = {**saved, **{name: text for name, text in os.environ.items() if text}}
    named = path or known.get(FILE_VARIABLE)
    file = Path(named or CONFIG_FILE).expanduser()
    variables = [Layer(f"{name} in .env", values) for name, values in settings_in(saved)]
    variables += [Layer(name, values) for name, values in settings_in(os.environ)]
    flags = Layer("flag", {**(overrides or {}), **({"profile": profile} if profile else {})})

    content = _read_yaml(file) if named or file.exists() else {}
    profiles = content.pop("profiles", {})
    base = Layer(str(file), {**expanded(content, known), "profiles": profiles})
    base, *chosen = _with_profile(base, [*variables, flags])
    written = [base, *(Layer(each.source, expanded(each.values, known)) for each in chosen)]

    mode = _mode([*written, *variables, flags])
    layers = [*_policy(file, known), *_switch(written, mode, "auto")]
    for layer in _switch(variables, mode, _mode(variables)):
        layers.append(Layer(layer.source, _spelt_as_in(_merged(layers), layer.values)))
    return [*layers, _for_every_workflow(flags, layers)]


def _merged(layers: Sequence[Layer]) -> dict[str, Any]:
    return reduce(merge, (layer.values for layer in layers), {})


def _policy(file: Path, variables: Mapping[str, str | None]) -> list[Layer]:
    policy = file.with_name(POLICY_FILE) if file.name else Path(POLICY_FILE)
    if not policy.is_file():
        return []
    rules = _read_yaml(policy)
    return [Layer(str(policy), expanded({"policy": rules.get("policy", rules)}, variables))]


def _with_profile(base: Layer, above: Sequence[Layer]) -> list[Layer]:
    """Return `base`, and after it the profile that the strongest layer chooses, if any does."""
    values = _merged([base, *above])
    name, profiles = values.get("profile"), values.get("profiles", {})
    if not name or not isinstance(profiles, Mapping):  # validation will explain the latter
        return [base]
    by_name = {str(key): settings or {} for key, settings in profiles.items()}
    if (chosen := by_name.get(str(name))) is None:
        hint = did_you_mean(str(name), by_name)
        raise ConfigError(f"There is no profile named '{name}' in {base.source}. {hint}")
    if not isinstance(chosen, Mapping) or chosen.keys() & {"profile", "profiles"}:
        raise ConfigError(f"The profile '{name}' must hold settings, and no profile of its own.")
    return [base, Layer(f"profile {name}", {k: v for k, v in chosen.items() if v is not None})]


def _section(values: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    section = values.get(key)
    return section if isinstance(section, Mapping) else {}


def _mode(layers: Sequence[Layer]) -> str | None:
    modes = (_section(layer.values, "sandbox").get("mode") for layer in reversed(layers))
    return next((mode for mode in modes if isinstance(mode, str)), None)


def _switch(layers: Sequence[Layer], mode: str | None, written_for: str | None) -> list[Layer]:
    """Keep each layer's `sandbox.options` for the backend that they were written for."""
    result = []
    for layer in layers:
        written_for = _mode([layer]) or written_for
        if mode and written_for and (section := _section(layer.values, "sandbox")):
            section = switched(section, written_for, mode)
            layer = Layer(layer.source, {**layer.values, "sandbox": section})
        result.append(layer)
    return result


def _spelt_as_in(below: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """A variable cannot hold a hyphen, so it takes a plugin's name as a lower layer spells it."""
    values = dict(values)
    for section, key in BY_PLUGIN_NAME:
        if names := _section(_section(values, section), key):
            spellings = _section(_section(below, section), key)
            values[section] = {**values[section], key: respelled(names, spellings)}
    return values


def _for_every_workflow(flags: Layer, below: Sequence[Layer]) -> Layer:
    """A flag beats a workflow's own sandbox settings too."""
    given = _section(flags.values, "sandbox")
    workflows = _section(_section(_merged(below), "sandbox"), "workflows")
    if not (given and workflows):
        return flags
    each = {name: dict(given) for name in workflows}
    for name in workflows:
        own = _section(workflows, name)
        if "mode" in given and "mode" in own:
            moved = switched(own, own["mode"], given["mode"])
            if moved != own:
                each[name] |= {"options": None, "backends": moved["backends"]}
    return Layer(flags.source, merge(flags.values, {"sandbox": {"workflows": each}}))


def _read_yaml(file: Path) -> dict[str, Any]:
    import yaml

    try:
        content = yaml.safe_load(file.read_bytes())
    except OSError as error:
        raise ConfigError(f"Cannot read the config file {file}: {error.strerror}.") from error
    except yaml.YAMLError as error:
        # PyYAML's own message quotes the line, which may hold a key.
        mark = getattr(error, "problem_mark", None)
        line = f" on line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or "unreadable text"
        raise ConfigError(f"{file} is not valid YAML{line}: {problem}.") from None
    if content is None:
        return {}
    if not isinstance(content, dict):
        raise ConfigError(f"{file} must hold 'key: value' pairs.")
    return {key: value for key, value in content.items() if value is not None}

"""Gathers settings from flags, the environment and files, and explains what is wrong with them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sandsmith.core.config.checking import validate as validate
from sandsmith.core.config.env_file import env_file
from sandsmith.core.config.schema import Config
from sandsmith.core.errors import ConfigError

PREFIX = "SANDSMITH_"
CONFIG_FILE = "sandsmith.yaml"
POLICY_FILE = "sandbox_policy.yaml"


def load_config(
    path: str | os.PathLike[str] | None = None, overrides: Mapping[str, Any] | None = None
) -> Config:
    """Layer `overrides` over the environment, `.env`, the config file and the policy file."""
    file = Path(path or CONFIG_FILE)
    policy = file.with_name(POLICY_FILE) if file.name else Path(POLICY_FILE)
    settings: dict[str, Any] = {}
    if policy.is_file():
        rules = _read_yaml(policy)
        settings = {"policy": rules.get("policy", rules)}
    if path is not None or file.exists():
        settings = merge(settings, _read_yaml(file))
    for layer in (_from_variables(env_file()), _from_variables(os.environ), overrides or {}):
        settings = merge(settings, layer)
    return validate(Config, settings)


def merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Return `base` with `over` laid on top, section by section."""
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if both else value
    return merged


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


def _from_variables(variables: Mapping[str, str | None]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name, text in variables.items():
        if not name.startswith(PREFIX) or not text:
            continue
        written = name.removeprefix(PREFIX).split("__")
        keys = [key.lower() for key in written]
        if len(keys) == 1 and keys[0] not in Config.model_fields:
            continue
        if keys[:2] == ["sandbox", "env"]:
            keys[2:] = written[2:]
        elif keys[:2] == ["sandbox", "secrets"]:
            keys[2:3] = written[2:3]
        value: Any = text
        if text.startswith(("[", "{")):
            import yaml

            try:
                value = yaml.safe_load(text)
            except yaml.YAMLError:
                raise ConfigError(f"{name} is not a valid list or mapping.") from None
        for key in reversed(keys):
            value = {key: value}
        settings = merge(settings, value)
    return settings

"""Settings that come from variables: `SANDSMITH_SECTION__KEY`, and `${NAME}` in a file."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel

from sandsmith.core.config.schema import Config
from sandsmith.core.config.secrets import is_secret_name
from sandsmith.core.errors import ConfigError
from sandsmith.core.events import report_warning

PREFIX = "SANDSMITH_"
FILE_VARIABLE = f"{PREFIX}CONFIG"

_REFERENCE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)(?::-([^}]*))?\}")


def settings_in(variables: Mapping[str, str | None]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each variable that is a setting, with the nested keys that it sets."""
    for name, text in sorted(variables.items()):
        if not name.startswith(PREFIX) or not text or name == FILE_VARIABLE:
            continue
        written = name.removeprefix(PREFIX).split("__")
        keys = [key.lower() for key in written]
        if len(keys) == 1 and keys[0] not in Config.model_fields:
            _check_stray(name)
            continue
        is_text = is_secret_name(keys[-1])
        for place, key in enumerate(keys[:-1]):
            if keys[0] == "sandbox" and key in ("env", "secrets"):  # a variable's name follows
                keys[place + 1] = written[place + 1]
                is_text = key == "env" or keys[-1] == "value"
                break
        value = text if is_text or not text.startswith(("[", "{")) else _parsed(name, text)
        for key in reversed(keys[1:]):
            value = {key: value}
        yield name, {keys[0]: value}


def expanded(value: Any, variables: Mapping[str, str | None], key: str = "") -> Any:
    """Replace `${NAME}` and `${NAME:-default}` in every value. `$${` stands for `${` itself."""

    def replacement(found: re.Match[str]) -> str:
        escape, name, default = found.groups()
        if escape:
            return found[0][1:]
        if (text := variables.get(name) or default) is None:
            raise ConfigError(
                f"The setting '{key}' uses ${{{name}}}, which is not set. Set it in the "
                f"environment or in .env, or give a default with ${{{name}:-default}}. For the "
                f"text itself, write $${{{name}}}."
            )
        return text

    if isinstance(value, Mapping):
        new = {k: expanded(v, variables, f"{key}.{k}".lstrip(".")) for k, v in value.items()}
        # A value that comes to nothing, as `${NAME:-}` may, leaves its setting unset.
        return {k: v for k, v in new.items() if v != "" or value[k] == ""}
    if isinstance(value, list):
        return [expanded(item, variables, key) for item in value]
    return _REFERENCE.sub(replacement, value) if isinstance(value, str) else value


def _parsed(name: str, text: str) -> Any:
    import yaml

    try:
        return yaml.safe_load(text)
    except yaml.YAMLError:
        raise ConfigError(f"{name} is not a valid list or mapping.") from None


def _check_stray(name: str) -> None:
    """Speak up if a variable was meant as a setting. Any other may be a plugin's own."""
    known = {FILE_VARIABLE: False, **dict(_names(Config, PREFIX))}
    for right, takes_keys in known.items():
        wrong = right.replace("__", "_")
        if name == wrong or (takes_keys and name.startswith(f"{wrong}_")):
            rest = name.removeprefix(wrong)
            report_warning(
                f"{name} is not a setting, and is ignored. Two underscores go between keys. Did "
                f"you mean {right}{rest and '_'}{rest}?"
            )
            return
    if near := get_close_matches(name, known, n=1, cutoff=0.92):
        report_warning(f"{name} is not a setting, and is ignored. Did you mean {near[0]}?")


def _names(model: type[BaseModel], prefix: str) -> Iterator[tuple[str, bool]]:
    """Yield every setting's variable, and whether it takes keys that the user chooses."""
    for key, field in model.model_fields.items():
        kind = field.annotation
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            yield from _names(kind, f"{prefix}{key.upper()}__")
        else:
            yield prefix + key.upper(), field.default_factory is dict

"""Describes the configuration: the settings in force, and the JSON Schema of all settings."""

import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from sandsmith.core.config.loading import Layer, combined
from sandsmith.core.config.schema import BY_PLUGIN_NAME, Config
from sandsmith.core.config.secrets import host_secrets, is_secret_name, masked
from sandsmith.core.errors import ConfigError
from sandsmith.plugins.manager import Plugins

_HIDDEN = "***"
_VARIABLE = {"type": "string", "pattern": r"\$\{"}


@dataclass(frozen=True)
class Setting:
    key: str
    value: Any
    source: str


def settings_in_force(layers: Sequence[Layer]) -> list[Setting]:
    """Return every setting, with the layer that decided it and with secrets hidden."""
    config, secrets = combined(layers), host_secrets()
    values = config.model_dump(mode="json", exclude={"profiles"})
    values["paths"] = {key: str(config.path(key)) for key in values["paths"]}
    values["logging"]["file"] = str(config.log_file)

    def shown(path: tuple[str, ...], value: Any) -> Any:
        if isinstance(value, dict):
            return {key: shown((*path, key), each) for key, each in value.items()}
        if isinstance(value, list):
            return [shown(path, each) for each in value]
        if value is not None and _is_secret(path):
            return _HIDDEN
        if not isinstance(value, str):
            return value
        return re.sub(r"(://[^\s?]*\?)\S+", rf"\1{_HIDDEN}", masked(value, secrets))

    def source(path: tuple[str, ...]) -> str:
        return next((each.source for each in layers[::-1] if _sets(each.values, path)), "default")

    return [Setting(".".join(at), shown(at, value), source(at)) for at, value in _leaves(values)]


def _leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from _leaves(inner, (*path, key))
    else:
        yield path, value


def _sets(values: Any, path: tuple[str, ...]) -> bool:
    for key in path:
        if not isinstance(values, Mapping) or key not in values:
            return False
        values = values[key]
    return True


def _is_secret(path: tuple[str, ...]) -> bool:
    if "secrets" in path[:-1]:
        return path[-1] != "hosts"
    holders = (key == "env" or key.endswith("headers") for key in path[:-1])
    return any(holders) or any(map(is_secret_name, path))


def config_schema(plugins: Plugins) -> dict[str, Any]:
    """Return the JSON Schema of a config file, with the options of every plugin that loads."""
    options: dict[tuple[str, str, str], type[BaseModel]] = {}
    for (section, key), kind in BY_PLUGIN_NAME.items():
        for name in plugins.enabled(kind) if key in ("options", "backends") else ():
            with suppress(ConfigError):
                options[section, key, name] = plugins.load(kind, name).Options
    models: list[type[BaseModel]] = [Config, *dict.fromkeys(options.values())]
    references, schema = models_json_schema(
        [(model, "validation") for model in models], schema_generator=_FileSchema
    )
    root = references[Config, "validation"]

    def properties(reference: Mapping[str, Any]) -> Any:
        return schema["$defs"][reference["$ref"].rpartition("/")[2]]["properties"]

    top = properties(root)
    for (section, key, name), model in options.items():
        by_name = properties(top[section])[key].setdefault("properties", {})
        by_name[name] = references[model, "validation"]
    top["profiles"]["additionalProperties"] = {"anyOf": [root, {"type": "null"}]}
    workflows = properties(top["sandbox"])["workflows"]
    workflows["additionalProperties"] = {"$ref": top["sandbox"]["$ref"]}
    return {"$schema": _FileSchema.schema_dialect, "title": "sandsmith.yaml", **root, **schema}


class _FileSchema(GenerateJsonSchema):
    """Describes what a person may write, which is looser than the values that result."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        described = super().model_schema(schema)
        described.pop("required", None)  # another layer may supply it
        described["description"] = described.get("description", "").partition("\n\n")[0]
        meanings = field_descriptions(schema["cls"])
        for key, field in described.get("properties", {}).items():
            field.pop("title", None)
            if field.get("type") != "object" and "$ref" not in field:
                outer = {name: field.pop(name) for name in ("default",) if name in field}
                field = described["properties"][key] = {"anyOf": [field, _VARIABLE], **outer}
            if key in meanings:
                field["description"] = meanings[key]
        return described

    def function_before_schema(
        self, schema: core_schema.BeforeValidatorFunctionSchema
    ) -> JsonSchemaValue:
        """Where a list is expected, one item may stand alone."""
        inner = super().function_before_schema(schema)
        if inner.get("type") != "array":
            return inner
        return {"anyOf": [inner, inner.get("items") or {"type": "string"}]}

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> JsonSchemaValue:
        return {}  # an option that takes a Python object


def field_descriptions(model: type[BaseModel]) -> dict[str, str]:
    """Read the fields' meanings from the `Attributes:` of a model's docstring and its bases'."""
    found = {}
    for base in reversed(model.__mro__):
        attributes = inspect.cleandoc(base.__doc__ or "").partition("Attributes:\n")[2]
        for name, text in re.findall(r"^    (\w+): (.*(?:\n        .*)*)", attributes, re.M):
            found[name] = " ".join(text.split())
    return found

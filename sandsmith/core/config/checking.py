"""Checks settings against their model, and explains what is wrong with them."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from sandsmith.core.errors import ConfigError, did_you_mean

M = TypeVar("M", bound=BaseModel)


def validate(model: type[M], values: Mapping[str, Any], section: str = "") -> M:
    """Build `model`, or raise a `ConfigError` naming each bad key. Values are never echoed."""
    try:
        return model.model_validate(dict(values))
    except ValidationError as error:
        problems = (_explained(model, item, section) for item in error.errors())
        raise ConfigError(" ".join(problems)) from None


def unknown_keys(model: type[BaseModel], values: Mapping[str, Any], section: str) -> str:
    """Explain the keys that `model` lacks. The values are not judged."""
    try:
        model.model_validate(dict(values))
    except ValidationError as error:
        unknown = (item for item in error.errors() if item["type"] == "extra_forbidden")
        return " ".join(_explained(model, item, section) for item in unknown)
    return ""


def _explained(model: type[BaseModel], item: ErrorDetails, section: str) -> str:
    where = [str(part) for part in item["loc"]]
    key = ".".join(filter(None, [section, *where]))
    if item["type"] == "extra_forbidden":
        return f"Unknown setting '{key}'. {_nearest(model, where)}"
    if item["type"] == "model_type":
        return f"Bad setting '{key}': it is a section, so it takes keys."
    return f"Bad setting '{key}': {item['msg']}."


def _nearest(model: type[BaseModel], where: list[str]) -> str:
    for part in where[:-1]:
        inner = model.model_fields[part].annotation if part in model.model_fields else None
        if not (isinstance(inner, type) and issubclass(inner, BaseModel)):
            return ""
        model = inner
    hint = did_you_mean(where[-1], model.model_fields)
    if "options" in model.model_fields:
        hint += " A plugin's own settings go under 'options'."
    return hint

"""Spells the JSON schemas of models' replies. Every size is bounded, so that a reply must end."""

from collections.abc import Mapping
from typing import Any


def text_of(most: int) -> dict[str, Any]:
    return {"type": "string", "maxLength": most}


def list_of(item: Mapping[str, Any], most: int, least: int = 0) -> dict[str, Any]:
    return {"type": "array", "items": item, "minItems": least, "maxItems": most}


def object_of(**properties: Any) -> dict[str, Any]:
    shape = {"type": "object", "properties": properties, "additionalProperties": False}
    return {**shape, "required": list(properties)}

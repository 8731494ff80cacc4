"""Rewrites a JSON Schema into the subset that OpenAI and Anthropic enforce, and a reply back.

Both want an object at the root, and objects whose keys are all known. So any other root is
wrapped, and a mapping travels as a list of pairs. OpenAI also wants every key to be required, so
an optional one may be null instead. The rewritten schema can be looser than the original, against
which the caller still validates.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from jsonschema import Draft202012Validator
from langchain_core.utils.json_schema import dereference_refs
from referencing import Registry

Schema = dict[str, Any]

_KEPT = (
    *("description", "minItems", "maxItems", "minLength", "maxLength"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
)
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}
_NULL = {"type": "null"}
_PAIR = {"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key", "value"]}


def _unchanged(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class StrictSchema:
    """`restore` gives a value the original's shape. One that has it already comes back as it is."""

    schema: Schema
    restore: Callable[[Any], Any] = _unchanged


class _InexpressibleError(Exception):
    """The schema allows values of any shape somewhere, as a recursive one does once unfolded."""


def strict_schema(schema: Schema, *, allow_optional: bool) -> StrictSchema | None:
    """Return the schema in strict form, or `None` if it has none."""
    try:
        root = _Rewriter(allow_optional).rewrite(dereference_refs(schema))
    except (_InexpressibleError, KeyError, ValueError):  # the last two come of a `$ref`
        return None
    return root if root.schema.get("type") == "object" else _wrapped("value", root)


class _Rewriter:
    def __init__(self, allow_optional: bool) -> None:
        self._allow_optional = allow_optional

    def rewrite(self, schema: Schema | bool) -> StrictSchema:
        if isinstance(schema, bool):
            raise _InexpressibleError
        kind = schema.get("type")
        if "const" in schema:
            return _literals([schema["const"]])
        if "enum" in schema:
            return _literals(schema["enum"])
        if branches := schema.get("anyOf") or schema.get("oneOf"):
            return self._union(branches)
        if isinstance(kind, list):
            return self._union([{**schema, "type": one} for one in kind])
        kept = {key: schema[key] for key in _KEPT if key in schema}
        if kind == "object":
            shape = self._object(schema) if schema.get("properties") else self._mapping(schema)
        elif kind == "array":
            shape = self._array(schema)
        elif kind:
            shape = StrictSchema({"type": kind})
        else:
            raise _InexpressibleError
        return StrictSchema({**shape.schema, **kept}, shape.restore)

    def _union(self, originals: list[Schema]) -> StrictSchema:
        branches = [self.rewrite(original) for original in originals]
        objects = [n for n, branch in enumerate(branches) if branch.schema.get("type") == "object"]
        if len(objects) > 1:  # OpenAI tells objects apart by their first keys
            for n in objects:
                branches[n] = _wrapped(f"option_{n + 1}", branches[n])

        def restore(value: Any) -> Any:
            for original, branch in zip(originals, branches, strict=True):
                if _accepts(original, restored := branch.restore(value)):
                    return restored
            return value

        return StrictSchema({"anyOf": [branch.schema for branch in branches]}, restore)

    def _array(self, schema: Schema) -> StrictSchema:
        if positions := schema.get("prefixItems"):
            item = self._union(positions)
        elif schema.get("maxItems") == 0:
            item = StrictSchema(_NULL)
        else:
            item = self.rewrite(schema.get("items", True))

        def restore(value: Any) -> Any:
            return [item.restore(one) for one in value] if isinstance(value, list) else value

        return StrictSchema({"type": "array", "items": item.schema}, restore)

    def _mapping(self, schema: Schema) -> StrictSchema:
        item = self.rewrite(schema.get("additionalProperties", True))
        pair = _closed({"key": {"type": "string"}, "value": item.schema}, ["key", "value"])

        def restore(value: Any) -> Any:
            if not _accepts({"type": "array", "items": _PAIR}, value):
                return value
            return {pair["key"]: item.restore(pair["value"]) for pair in value}

        return StrictSchema({"type": "array", "items": pair}, restore)

    def _object(self, schema: Schema) -> StrictSchema:
        originals: Mapping[str, Schema] = schema["properties"]
        required = list(schema.get("required", ()))
        if not originals.keys() >= set(required):
            raise _InexpressibleError
        fields = {key: self.rewrite(original) for key, original in originals.items()}
        properties = {key: field.schema for key, field in fields.items()}
        null_means_absent = set()
        for key, shape in list(properties.items()):
            # Anthropic limits both optional keys and unions, so null joins only existing unions.
            if key in required or (self._allow_optional and "anyOf" not in shape):
                continue
            required.append(key)
            if not _accepts(originals[key], None):
                properties[key] = {"anyOf": [*shape.get("anyOf", [shape]), _NULL]}
                null_means_absent.add(key)

        def restore(value: Any) -> Any:
            if not isinstance(value, dict):
                return value
            return {
                key: fields[key].restore(item) if key in fields else item
                for key, item in value.items()
                if not (item is None and key in null_means_absent)
            }

        return StrictSchema(_closed(properties, [k for k in properties if k in required]), restore)


def _literals(values: list[Any]) -> StrictSchema:
    by_type: dict[str, list[Any]] = {}
    for value in values:
        if type(value) not in _JSON_TYPES:
            raise _InexpressibleError
        by_type.setdefault(_JSON_TYPES[type(value)], []).append(value)
    branches = [{"type": kind, "enum": allowed} for kind, allowed in by_type.items()]
    return StrictSchema(branches[0] if len(branches) == 1 else {"anyOf": branches})


def _wrapped(key: str, inner: StrictSchema) -> StrictSchema:
    def restore(value: Any) -> Any:
        is_wrapped = isinstance(value, dict) and value.keys() == {key}
        return inner.restore(value[key]) if is_wrapped else value

    return StrictSchema(_closed({key: inner.schema}, [key]), restore)


def _closed(properties: Schema, required: list[str]) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


def _accepts(schema: Schema, value: Any) -> bool:
    return bool(Draft202012Validator(schema, registry=Registry()).is_valid(value))

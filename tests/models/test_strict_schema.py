"""Schemas rewritten for hosted services: they are accepted, and their values mean the same."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import validate
from pydantic import BaseModel

from sandsmith.models.strict_schema import strict_schema
from sandsmith.workflows.ask.intent_reply import reply_schema
from sandsmith.workflows.schemas import list_of, object_of, text_of
from tests.models.hosted_stand_ins import openai_objection


class Leaf(BaseModel):
    count: int = 5
    note: str | None = "none"


class Branch(BaseModel):
    leaves: dict[str, Leaf]
    either: Leaf | dict[str, int] | None = None


class Tree(BaseModel):
    children: list["Tree"]


SCHEMAS = {
    "intent": reply_schema(["aggregate", "count"]),
    "enum": {"enum": ["yes or no", 3, None]},
    "list": list_of(text_of(5), 3, 1),
    "plans": {"anyOf": [object_of(a={"enum": [n]}, b=text_of(3)) for n in ("x", "y")]},
    "named like the wrapper": {"anyOf": [object_of(value=object_of(value=text_of(1))), text_of(1)]},
    "references": Branch.model_json_schema(),
    "type list": object_of(n={"type": ["integer", "null"]}),
}


def values_of(schema):
    """Draw what a service that enforces the schema could write."""
    if "enum" in schema:
        return st.sampled_from(schema["enum"])
    if "anyOf" in schema:
        return st.one_of(*map(values_of, schema["anyOf"]))
    if schema["type"] == "object":
        fields = {key: values_of(value) for key, value in schema["properties"].items()}
        required = {key: fields.pop(key) for key in schema["required"]}
        return st.fixed_dictionaries(required, optional=fields)
    if schema["type"] == "array":
        least, most = schema.get("minItems", 0), schema.get("maxItems", 2)
        return st.lists(values_of(schema["items"]), min_size=least, max_size=min(most, 2))
    simple = {"string": ["", "a"], "boolean": [True, False], "null": [None], "number": [1.5]}
    return st.sampled_from(simple.get(schema["type"], [1, 2]))


@pytest.mark.parametrize("name", SCHEMAS)
def test_openai_accepts_it(name):
    assert openai_objection(strict_schema(SCHEMAS[name], allow_optional=False).schema) is None


@pytest.mark.parametrize("allow_optional", [False, True])
@pytest.mark.parametrize("name", SCHEMAS)
def test_whatever_is_written_becomes_a_value_of_the_original(name, allow_optional):
    strict = strict_schema(SCHEMAS[name], allow_optional=allow_optional)

    @settings(max_examples=12, derandomize=True, deadline=None, database=None)
    @given(values_of(strict.schema))
    def holds(value):
        validate(strict.restore(value), SCHEMAS[name])

    holds()


def test_null_means_absent_only_where_the_original_has_no_null():
    strict = strict_schema(Branch.model_json_schema(), allow_optional=False)
    written = {"leaves": [{"key": "a", "value": {"count": None, "note": None}}], "either": None}
    assert strict.restore(written) == {"leaves": {"a": {"note": None}}, "either": None}


@pytest.mark.parametrize("leaves", [{"a": {"count": 1}}, {}, "", 3, ["a"]])
def test_a_reply_that_ignored_the_rewriting_is_left_for_validation(leaves):
    strict = strict_schema(Branch.model_json_schema(), allow_optional=False)
    assert strict.restore({"leaves": leaves}) == {"leaves": leaves}


@pytest.mark.parametrize(
    "schema",
    [Tree.model_json_schema(), {"type": "object"}, {"required": ["n"]}, {"$ref": "#/missing"}],
)
def test_some_schemas_have_no_strict_form(schema):
    assert strict_schema(schema, allow_optional=False) is None

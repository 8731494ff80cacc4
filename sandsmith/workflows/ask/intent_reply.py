"""What a capable model replies when it reads a question: the schema, and the checks of a plan."""

import keyword
import math
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from sandsmith.core.errors import did_you_mean
from sandsmith.core.profile import TableProfile
from sandsmith.core.reading import (
    DATE_PARTS,
    FUNCTIONS,
    OPERATORS,
    STATISTICS,
    TESTS,
    Reading,
)
from sandsmith.registry import Field, Parameter
from sandsmith.registry.records import Join
from sandsmith.workflows.schemas import list_of, object_of, text_of

_SINGLE_TYPES = ["boolean", "integer", "number", "text"]
_PYTHON_TYPES: Mapping[str, Any] = {
    "integer": int,
    "number": int | float,
    "boolean": bool,
    "columns": list,
    "list": list,
}


class ToolCall(BaseModel):
    """A stored tool, and the arguments that make it answer the question."""

    name: str
    arguments: dict[str, Any] = {}


class TableUse(BaseModel):
    name: str
    columns: list[str]


class Dirt(BaseModel):
    column: str
    note: str


class ProgramPlan(BaseModel):
    """What programs must compute. With no `columns`, they may need any.

    Where there are several tables, `tables` and `joins` take the place of `columns`.
    """

    name: str
    description: str
    calculation: str
    columns: list[str] = []
    tables: list[TableUse] = []
    joins: list[Join] = []
    parameters: list[Parameter] = []
    answer: list[Field]
    row_order_matters: bool = False
    chart: bool = False


class IntentReply(BaseModel):
    """Exactly one of `decline`, `tool`, `recipe` and `program` is set.

    Attributes:
        notes: The numbers of the user's notes that it follows, from 1.
        table: The one that a recipe runs on, where there are several.
    """

    assumptions: list[str] = []
    dirt: list[Dirt] = []
    notes: list[int] = []
    table: str = ""
    decline: str | None = None
    tool: ToolCall | None = None
    recipe: Reading | None = None
    program: ProgramPlan | None = None


def reply_schema(
    recipes: list[str], *, several_tables: bool = False, notes: bool = False
) -> dict[str, Any]:
    """Return the schema of an `IntentReply`. It is the same for every question."""
    name = text_of(200)
    scalar = {"anyOf": [name, {"type": "number"}, {"type": "boolean"}]}
    value = {"anyOf": [*scalar["anyOf"], list_of(scalar, 100)]}
    values = {"type": "object", "additionalProperties": value}
    column = _object(["name", "type"], name=name, type={"enum": _SINGLE_TYPES}, unit=text_of(60))
    field = _object(
        ["name", "type"],
        name=name,
        type={"enum": [*_SINGLE_TYPES, "list", "table"]},
        unit=text_of(60),
        ordered={"type": "boolean"},
        columns=list_of(column, 100),
        keys=list_of(name, 10),
    )
    kinds = ["column", "columns", "integer", "number", "string", "boolean", "list"]
    parameter = _object(["name", "type", "default"], name=name, type={"enum": kinds}, default=value)
    reads = {"columns": list_of(name, 200)}
    if several_tables:
        keys = list_of(name, 5, 1)
        join = object_of(table=name, columns=keys, other_table=name, other_columns=keys)
        reads = {
            "tables": list_of(object_of(name=name, **reads), 50, 1),
            "joins": list_of(join, 20),
        }
    program = _object(
        ["name", "description", "calculation", *reads, "parameters", "answer"],
        name=text_of(80),
        description=text_of(400),
        calculation=text_of(1800),
        **reads,
        parameters=list_of(parameter, 12),
        answer=list_of(field, 40, 1),
        row_order_matters={"type": "boolean"},
        chart={"type": "boolean"},
    )
    return _object(
        [],
        assumptions=list_of(text_of(400), 8),
        dirt=list_of(object_of(column=name, note=text_of(300)), 5),
        **({"notes": list_of({"type": "integer"}, 100)} if notes else {}),
        decline=text_of(600),
        tool=_object(["name", "arguments"], name=name, arguments=values),
        **({"table": name} if recipes and several_tables else {}),
        **({"recipe": _reading_schema(recipes, value)} if recipes else {}),
        program=program,
    )


def _reading_schema(recipes: list[str], value: dict[str, Any]) -> dict[str, Any]:
    name = text_of(200)
    derived = _object(
        ["function", "of"],
        function={"enum": [*OPERATORS, *FUNCTIONS, *DATE_PARTS]},
        of=list_of({"anyOf": [name, {"type": "number"}]}, 2, 1),
    )
    term = {"anyOf": [name, derived]}
    test = _object(
        ["column", "test"],
        column=term,
        test={"enum": list(TESTS)},
        value=value,
        negated={"type": "boolean"},
    )
    metric = _object(
        ["function"], function={"enum": list(STATISTICS)}, column=term, percent={"type": "number"}
    )
    return _object(
        ["operation"],
        operation={"enum": recipes},
        columns={"type": "object", "additionalProperties": {"anyOf": [name, list_of(name, 100)]}},
        metrics=list_of(metric, 20),
        filters=list_of(test, 10),
        cases=list_of(test, 10),
        group_by=list_of(term, 5),
        sort={"enum": ["ascending", "descending"]},
        limit={"type": "integer", "minimum": 1},
        settings={"type": "object", "additionalProperties": value},
    )


def _object(required: list[str], /, **properties: Any) -> dict[str, Any]:
    shape = {"type": "object", "properties": properties, "additionalProperties": False}
    return {**shape, "required": required}


def plan_mistakes(plan: ProgramPlan, tables: Mapping[str, TableProfile]) -> Iterator[str]:
    """Say what in a plan does not fit the tables, or itself."""
    yield from _repeated("table", [table.name for table in plan.tables])
    for name, columns in columns_by_table(plan, next(iter(tables))).items():
        if name not in tables:
            yield f"There is no table {name!r}. {did_you_mean(name, tables)}"
        else:
            mistakes = unknown_columns(columns, tables[name])
            yield from (f"In {name!r}: {text}" if len(tables) > 1 else text for text in mistakes)
    if plan.tables[1:] and any("column" in parameter.type for parameter in plan.parameters):
        yield "A program for several tables takes no column as a parameter."
    for join in plan.joins:
        if len(join.columns) != len(join.other_columns):
            yield "The two sides of a join must have equally many columns."
    yield from _repeated("parameter", [parameter.name for parameter in plan.parameters])
    for parameter in plan.parameters:
        name = parameter.name
        if not (name.isascii() and name.isidentifier()) or keyword.iskeyword(name) or name == "df":
            yield f"{name!r} cannot be the name of a Python parameter."
        if not fits(parameter, parameter.default):
            yield f"The default of {name} is not a value of type {parameter.type}."
    yield from _repeated("field", [field.name for field in plan.answer])
    for field in plan.answer:
        names = [column.name for column in field.columns]
        yield from _repeated("column", names)
        if field.type == "table" and not names:
            yield f"The table {field.name!r} needs its columns."
        if field.type == "table" and not set(field.keys) <= set(names):
            yield f"The keys of the table {field.name!r} must be among its columns."


def columns_by_table(plan: ProgramPlan, lone_table: str) -> dict[str, list[str]]:
    """Return every column that a plan names, in its joins and parameters too."""
    found = {table.name: list(table.columns) for table in plan.tables}
    found = found or {lone_table: list(plan.columns)}
    for join in plan.joins:
        found.setdefault(join.table, []).extend(join.columns)
        found.setdefault(join.other_table, []).extend(join.other_columns)
    named = next(iter(found.values()))
    for parameter in plan.parameters:
        if parameter.type in ("column", "columns") and fits(parameter, parameter.default):
            named += parameter.default if parameter.type == "columns" else [parameter.default]
    return {name: list(dict.fromkeys(columns)) for name, columns in found.items()}


def unknown_columns(names: list[str], table: TableProfile) -> Iterator[str]:
    known = [column.name for column in table.columns]
    for name in names:
        if name not in known:
            yield f"The table has no column {name!r}. {did_you_mean(name, known)}"


def fits(parameter: Parameter, value: Any) -> bool:
    """Say whether a value is of a parameter's type. An empty list is of none."""
    kind = _PYTHON_TYPES.get(parameter.type, str)
    if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
        return False
    if parameter.type == "columns" and not all(isinstance(name, str) for name in value):
        return False
    return value != [] and not (isinstance(value, float) and not math.isfinite(value))


def _repeated(what: str, names: list[str]) -> Iterator[str]:
    for name in {name for name in names if names.count(name) > 1}:
        yield f"More than one {what} is named {name!r}."

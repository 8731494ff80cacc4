"""What the registry keeps about a tool. These shapes are a stored format."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel

Status = Literal["draft", "staged", "active", "rejected", "retired"]
Trust = Literal["recipe", "cross-checked", "checked"]
Holds = Literal["number", "date", "text", "any"]


class Parameter(BaseModel):
    """A keyword argument of a tool. For a column, `holds` is what its values must be."""

    name: str
    type: Literal["column", "columns", "integer", "number", "string", "boolean", "list"]
    default: Any
    holds: Holds = "any"

    def json_schema(self) -> dict[str, Any]:
        about = "A column" + ("" if self.holds == "any" else f" of {self.holds} values")
        special: dict[str, dict[str, Any]] = {
            "column": {"type": "string", "description": about},
            "columns": {"type": "array", "items": {"type": "string", "description": about}},
            "list": {"type": "array", "items": {}},
        }
        return {**special.get(self.type, {"type": self.type}), "default": self.default}


class Field(BaseModel):
    """One named part of a tool's answer.

    Attributes:
        type: A `label` is one cell's value, of any type. A `mapping` has a value for each label.
        ordered: The order of a list's items, or of a table's rows, is part of the answer.
        columns: A table's columns.
        keys: The columns that tell a table's rows apart.
    """

    name: str
    type: Literal["boolean", "integer", "number", "text", "label", "list", "table", "mapping"]
    unit: str = ""
    ordered: bool = False
    columns: list["Field"] = []
    keys: list[str] = []

    def json_schema(self) -> dict[str, Any]:
        """Return the schema of its value. A single value may be missing."""
        about = {"description": f"In {self.unit}"} if self.unit else {}
        if self.type == "table":
            return {"type": "array", "items": schema_of(self.columns), **about}
        if self.type == "list":
            items = {"type": ["string", "number", "boolean", "null"]}
            return {"type": "array", "items": items, **about}
        if self.type == "mapping":
            return {"type": "object", **about}
        kinds = {"text": ["string"], "label": ["string", "number"]}.get(self.type, [self.type])
        return {"type": [*kinds, "null"], **about}


def schema_of(fields: list[Field]) -> dict[str, Any]:
    """Return the JSON Schema of an object that has these fields and no others."""
    return {
        "type": "object",
        "properties": {field.name: field.json_schema() for field in fields},
        "required": [field.name for field in fields],
        "additionalProperties": False,
    }


class Join(BaseModel):
    """The columns by which each row of one table is looked up in another."""

    table: str
    columns: list[str]
    other_table: str
    other_columns: list[str]


class ToolSpec(BaseModel):
    """What a tool computes, and from what.

    Attributes:
        description: A sentence with a `{placeholder}` for each parameter.
        signature: Equal for intents that differ only in what parameters could hold.
        columns: The columns that it reads besides those that its parameters name.
        whole_table: It may read any column.
        calculation: For code that a model writes, its steps in plain words.
        assumptions: The choices that were made where the question left them open.
        answer: The fields of its result. A recipe's tool, and some older tools, declare none.
        chart: It draws a chart.
        table: The name of its one table, if that was chosen from among several.
        tables: For a tool that takes several tables, the columns that it reads in each.
        notes: A digest of the user's notes, if it was made under any.
        notes_used: Those of the notes that it follows.
        slots: In older tools only: the columns, values and numbers of the tool's question.
    """

    name: str
    description: str
    signature: str
    operation: str
    parameters: list[Parameter] = []
    columns: dict[str, Holds] = {}
    whole_table: bool = True
    output_schema: dict[str, Any] = {"type": "object"}
    order_matters: bool = False
    calculation: str = ""
    assumptions: list[str] = []
    answer: list[Field] = []
    chart: bool = False
    table: str = ""
    tables: dict[str, dict[str, Holds]] = {}
    joins: list[Join] = []
    notes: str = ""
    notes_used: list[str] = []
    slots: list[tuple[Any, str | None]] = []

    def defaults(self) -> dict[str, Any]:
        return {parameter.name: parameter.default for parameter in self.parameters}

    def needs(self, arguments: Mapping[str, Any]) -> dict[str, Holds]:
        """Return the columns that a table must have for a call with these arguments."""
        needed = dict(self.columns)
        for parameter in self.parameters:
            given = arguments.get(parameter.name, parameter.default)
            for name in {"column": [given], "columns": given}.get(parameter.type, ()):
                if needed.get(name, "any") == "any":
                    needed[name] = parameter.holds
        return needed

    def needs_by_table(self, arguments: Mapping[str, Any]) -> dict[str, dict[str, Holds]]:
        return self.tables or {self.table: self.needs(arguments)}

    def input_schema(self) -> dict[str, Any]:
        """Return the JSON Schema of its arguments."""
        properties = {parameter.name: parameter.json_schema() for parameter in self.parameters}
        return {"type": "object", "properties": properties, "additionalProperties": False}

    def describe(self, arguments: Mapping[str, Any] | None = None) -> str:
        return self.filled(self.description, arguments)

    def filled(self, text: str, arguments: Mapping[str, Any] | None = None) -> str:
        """Return a text with the arguments in the place of its `{placeholders}`."""
        values = {**self.defaults(), **(arguments or {})}

        def fill(found: re.Match[str]) -> str:
            if found[2] not in values:
                return found[0]
            value = values[found[2]]
            if found[1]:
                return repr(value)
            return ", ".join(map(str, value)) if isinstance(value, list) else str(value)

        return re.sub(r"('?)\{(\w+)\}\1", fill, text)


class Tool(BaseModel):
    """One version of a tool.

    Attributes:
        origin: `recipe:NAME`, `model:NAME`, or `edited` by a person.
        report: What validation did and found.
        digest: The SHA-256 of its file as it was written.
    """

    name: str
    version: int
    status: Status
    spec: ToolSpec
    code: str
    origin: str
    question: str
    created: str
    trust: Trust | None = None
    report: dict[str, Any] = {}
    digest: str = ""

    @property
    def is_recipe(self) -> bool:
        return self.origin.startswith("recipe:")

    @property
    def is_imported(self) -> bool:
        """It was adopted from a file, and not made by this registry's own runs."""
        return bool(self.report.get("imported"))

    @property
    def second_program(self) -> str | None:
        """Other code that gave the same result when the tool was made."""
        code: str | None = self.report.get("second_program")
        return code

    def text(self) -> str:
        """Return its file's content. Users' text is quoted, so that it cannot end a comment."""
        if self.origin == "edited":
            return self.code
        facts = {
            "Computes": repr(self.spec.describe()),
            "Made for": repr(self.question),
            "Origin": repr(self.origin),
            "Trust": self.trust or "none",
            "Created": self.created,
        }
        header = "".join(f"# {label}: {fact}\n" for label, fact in facts.items())
        return f"# {title(self.name, self.version)}\n#\n{header}\n{self.code}"


def title(name: str, version: int | str) -> str:
    return f"Sandsmith tool {name}, version {version} (format 1)"

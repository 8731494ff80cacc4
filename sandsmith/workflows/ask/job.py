"""Everything that is known about one question while it is being answered. It is plain data."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from sandsmith.core.errors import SandsmithError
from sandsmith.core.profile import TableProfile
from sandsmith.core.reading import Reading
from sandsmith.registry import Tool, ToolSpec
from sandsmith.registry.records import Holds, Trust
from sandsmith.tables.binding import Unbound, bind
from sandsmith.tables.joins import Link
from sandsmith.tables.search import Match
from sandsmith.workflows.ask.intent_reply import ProgramPlan, ToolCall
from sandsmith.workflows.ask.tool_output import ToolOutput
from sandsmith.workflows.job import BaseJob
from sandsmith.workflows.repair import Draft
from sandsmith.workflows.safe_text import storable
from sandsmith.workflows.steps import log


class Program(BaseModel):
    """One candidate for a tool's code. `outcome` is what it gave on the whole file."""

    draft: Draft
    validated: bool = False
    outcome: ToolOutput | None = None


class DataFile(BaseModel):
    """A file that holds tables.

    Attributes:
        label: What messages call it.
        path: Where it is, unless it was made for this job alone, as it is from a data frame.
        digest: The SHA-256 of the bytes that were profiled.
    """

    label: str
    path: str | None = None
    digest: str = ""


class Table(BaseModel):
    """A table in the job's `file` of that number.

    Attributes:
        names: The columns whose names resemble the question's words. `cells` are the like cells.
    """

    file: int
    layout: dict[str, Any]
    profile: TableProfile = TableProfile(rows=0, columns=[])
    names: list[str] = []
    cells: list[Match] = []

    def column_names(self) -> list[str] | None:
        """Return None where only reading the whole table would tell."""
        return [column.name for column in self.profile.columns] or self.layout.get("names")

    def has(self, needs: Mapping[str, str]) -> bool:
        """Say whether it has these columns, each holding the kind of value given."""
        present = {column.name for column in self.profile.columns}
        return all(c in present and kind in ("any", self.holds(c)) for c, kind in needs.items())

    def holds(self, column: str) -> Holds:
        kind = self.profile.column(column).type
        return "date" if kind == "date" else "text" if kind == "text" else "number"


class Earlier(BaseModel):
    """The question that this one may follow, how it was answered, and from which data.

    With no `data`, it may be followed whatever the data are.
    """

    question: str
    method: str = ""
    calculation: str = ""
    data: list[str | dict[str, str]] | None = None


class Job(BaseJob):
    """One question, or one direct run of a tool.

    Attributes:
        inputs: The graph's, for the first step. `published` are its outputs, from the last.
        question: What is asked, in words that need no earlier question.
        follows: The question was rewritten with the help of `earlier`.
        is_repeat: The same question was answered from the same bytes, so they were not read.
        data: What the user gave, if it was all text and so can be given again.
        in_question: The tables that the answer is computed from, once that is known.
        notes: The user's definitions, of which the answer follows `notes_used`.
        dirt: What the model saw in a column that would change the answer, by column.
        small_model: The model failed the reading test, so it gets short prompts and less trust.
        reading: A recipe that answers the question. Or else `call` names a stored tool that
            does, or else `plan` says what programs must compute.
        confirmed: The model made or confirmed `reading`.
        proposed: `reading` came from a reader.
        setback: Why the recipe or tool that the model chose gave no answer.
        chosen: The code that is or would be the tool's. `second_program` agreed with it.
        current_recipe: Today's code, where `tool` was made from another version of its recipe.
        caveats: Warnings about how the question was read. They are repeated when it is.
        failure: The class of the error that ended the job, if one did.
    """

    inputs: dict[str, Any] = Field(default={}, exclude=True)
    published: dict[str, Any] = Field(default={}, exclude=True)
    question: str = ""
    earlier: Earlier | None = None
    follows: bool = False
    fresh: bool = False
    is_repeat: bool = False
    data: list[str | dict[str, str]] = Field(default_factory=list)
    files: list[DataFile] = Field(default_factory=list)
    tables: dict[str, Table] = Field(default_factory=dict)
    links: list[Link] = Field(default_factory=list)
    in_question: list[str] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
    notes_used: list[str] = Field(default_factory=list)
    dirt: dict[str, str] = Field(default_factory=dict)
    small_model: bool = False
    reading: Reading | None = None
    call: ToolCall | None = None
    plan: ProgramPlan | None = None
    confirmed: bool = True
    proposed: bool = False
    setback: str = ""
    spec: ToolSpec | None = None
    arguments: dict[str, Any] = Field(default_factory=dict)
    assumptions: list[str] = Field(default_factory=list)
    programs: list[Program] = Field(default_factory=list)
    chosen: Draft = Draft()
    second_program: str | None = None
    current_recipe: str | None = None
    checks: list[str] = Field(default_factory=list)
    trust: Trust | None = None
    tool: Tool | None = None
    reused: bool = False
    outcome: ToolOutput | None = None
    status: Literal["unfinished", "answered", "declined", "failed"] = "unfinished"
    failure: str | None = None
    warnings: list[str] = Field(default_factory=list)
    caveats: list[str] = Field(default_factory=list)

    @property
    def table(self) -> Table:
        """The table in question, for the steps that take only one."""
        (name,) = self.in_question
        return self.tables[name]

    @property
    def profiles(self) -> list[TableProfile]:
        """Those of the tables in question."""
        return [self.tables[name].profile for name in self.in_question]

    @property
    def data_path(self) -> str:
        return ", ".join(file.path or file.label for file in self.files)

    @property
    def notes_digest(self) -> str:
        return fingerprint(self.notes) if self.notes else ""

    def tables_for(self, spec: ToolSpec, arguments: Mapping[str, Any]) -> list[str]:
        """Return the job's table for each that a tool takes, or raise `Unbound`."""
        given = {name: table.column_names() for name, table in self.tables.items()}
        return bind(spec.needs_by_table(arguments), given)

    def suits(self, spec: ToolSpec, arguments: Mapping[str, Any]) -> bool:
        """Say whether a tool was made under these notes, and its columns are here."""
        try:
            names = self.tables_for(spec, arguments)
        except Unbound:
            return False
        pairs = zip(names, spec.needs_by_table(arguments).values(), strict=True)
        fit = all(self.tables[name].has(needs) for name, needs in pairs)
        return fit and spec.notes == self.notes_digest

    def end(self, status: Literal["declined", "failed"], *errors: str) -> str:
        """Stop without an answer, and return the status as a step's note."""
        self.status = status
        self.errors += errors
        return status

    @classmethod
    def begin(cls, inputs: Mapping[str, Any]) -> Self:
        question = inputs.get("user_query")
        return cls(
            question=storable(question) if isinstance(question, str) else "",
            fresh=bool(inputs.get("fresh")),
            inputs=dict(inputs),
        )

    def outputs(self) -> dict[str, Any]:
        return self.published

    def fail_with(self, error: SandsmithError) -> None:
        # A plugin's own subclass must still count as an outage, or as bad input.
        kinds = (k for k in type(error).__mro__ if k.__module__ == SandsmithError.__module__)
        self.failure = next(kinds).__name__
        self.end("failed", str(error))
        log.error("%s: %r", self.log[-1].name, str(error))

    def report(self) -> dict[str, Any]:
        """Return what validation did and found."""
        programs = [
            {"code": program.draft.code, **program.draft.report()} for program in self.programs
        ]
        return {
            **self.chosen.report(),
            "checks": self.checks,
            "second_program": self.second_program,
            **({"programs": programs} if programs[1:] else {}),
        }

    def intent(self) -> dict[str, Any]:
        """Return how the question was read. Its `operation` is a recipe's name, or `other`."""
        read = self.reading or self.plan or self.call
        operation = self.tool.spec.operation if self.tool and self.tool.is_recipe else "other"
        return {"operation": operation, **(read.model_dump(exclude_defaults=True) if read else {})}


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]

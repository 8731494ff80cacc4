"""Everything that is known about one question while it is being answered. It is plain data."""

import hashlib
import json
import secrets
from collections.abc import Awaitable, Mapping
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, Field

from sandsmith.core.errors import SandsmithError
from sandsmith.core.profile import TableProfile
from sandsmith.core.reading import Reading
from sandsmith.registry import Tool, ToolSpec
from sandsmith.registry.records import Holds, Trust
from sandsmith.tables.search import Match
from sandsmith.workflows.ask.intent_reply import ProgramPlan, ToolCall
from sandsmith.workflows.ask.table_runner import Outcome
from sandsmith.workflows.repair import Draft
from sandsmith.workflows.steps import Step, log, measured

T = TypeVar("T")


class Program(BaseModel):
    """One candidate for a tool's code. `outcome` is what it gave on the whole file."""

    draft: Draft
    validated: bool = False
    outcome: Outcome | None = None


class Job(BaseModel):
    """One question, or one direct run of a tool.

    Attributes:
        digest: The SHA-256 of the bytes that were profiled.
        names: The columns whose names resemble the question's words. `cells` are the like cells.
        small_model: The model failed the reading test, so it gets short prompts and less trust.
        reading: A recipe that answers the question. Or else `call` names a stored tool that
            does, or else `plan` says what programs must compute.
        confirmed: The model made or confirmed `reading`.
        proposed: `reading` came from a reader.
        setback: Why the recipe or tool that the model chose gave no answer.
        chosen: The code that is or would be the tool's. `second_program` agreed with it.
        caveats: Warnings about how the question was read. They are repeated when it is.
        failure: The class of the error that ended the job, if one did.
    """

    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    question: str = ""
    data_path: str = ""
    fresh: bool = False
    digest: str = ""
    layout: dict[str, Any] = {}
    profile: TableProfile = TableProfile(rows=0, columns=[])
    names: list[str] = []
    cells: list[Match] = []
    small_model: bool = False
    reading: Reading | None = None
    call: ToolCall | None = None
    plan: ProgramPlan | None = None
    confirmed: bool = True
    proposed: bool = False
    setback: str = ""
    spec: ToolSpec | None = None
    arguments: dict[str, Any] = {}
    assumptions: list[str] = []
    programs: list[Program] = []
    chosen: Draft = Draft()
    second_program: str | None = None
    checks: list[str] = []
    trust: Trust | None = None
    tool: Tool | None = None
    reused: bool = False
    outcome: Outcome | None = None
    status: Literal["answered", "declined", "failed"] | None = None
    failure: str | None = None
    errors: list[str] = []
    warnings: list[str] = []
    caveats: list[str] = []
    steps: list[Step] = []

    def end(self, status: Literal["declined", "failed"], *errors: str) -> str:
        """Stop without an answer, and return the status as a step's note."""
        self.status = status
        self.errors += errors
        return status

    async def perform(self, name: str, work: Awaitable[tuple[T, str]]) -> T:
        """Do and record one step, which returns where to go next, and a note."""
        try:
            with measured(name) as step:
                onward, step.note = await work
        finally:
            self.steps.append(step)
        return onward

    def fail_with(self, error: SandsmithError) -> None:
        # A plugin's own subclass must still count as an outage, or as bad input.
        kinds = (k for k in type(error).__mro__ if k.__module__ == SandsmithError.__module__)
        self.failure = next(kinds).__name__
        self.end("failed", str(error))
        log.error("%s: %r", self.steps[-1].name, str(error))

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

    def has(self, needs: Mapping[str, str]) -> bool:
        """Say whether the table has these columns, each holding the kind of value given."""
        present = {column.name for column in self.profile.columns}
        return all(c in present and kind in ("any", self.holds(c)) for c, kind in needs.items())

    def holds(self, column: str) -> Holds:
        kind = self.profile.column(column).type
        return "date" if kind == "date" else "text" if kind == "text" else "number"


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]

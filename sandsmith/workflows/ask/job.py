"""Everything that is known about one question while it is being answered. It is plain data."""

import hashlib
import json
from collections.abc import Awaitable
from typing import Any, Literal

from pydantic import BaseModel

from sandsmith.core.errors import SandsmithError
from sandsmith.questions.intent import OTHER, Intent
from sandsmith.registry import Tool, ToolSpec
from sandsmith.registry.records import Holds, Trust
from sandsmith.tables import Profile
from sandsmith.workflows.ask.bench import Outcome
from sandsmith.workflows.repair import Draft
from sandsmith.workflows.steps import Step, log, measured


class Wording(BaseModel):
    """What a question names, as far as that can be told without understanding all of it.

    Attributes:
        template: Its words, with a gap for each of `slots`: its columns, values and numbers.
        columns: The columns that it certainly names.
        values: The values and numbers that it certainly tests for.
        keys: The keys that it wants in the result.
    """

    template: list[str] = []
    slots: list[Any] = []
    columns: list[str] = []
    values: list[str | int | float] = []
    keys: list[str] = []
    order_matters: bool = False


class Job(BaseModel):
    """One question, or one direct run of a tool.

    Attributes:
        choices: What the reasoning model chose, by what it was asked.
        witness: A second program, written without sight of the first.
        failure: The class of the error that ended the job, if one did.
    """

    question: str = ""
    data_path: str = ""
    fresh: bool = False
    layout: dict[str, Any] = {}
    profile: Profile = Profile(rows=0, columns=[])
    intent: Intent = Intent(operation=OTHER)
    wording: Wording = Wording()
    choices: dict[str, Any] = {}
    spec: ToolSpec | None = None
    arguments: dict[str, Any] = {}
    draft: Draft = Draft()
    witness: str | None = None
    checks: list[str] = []
    trust: Trust | None = None
    tool: Tool | None = None
    reused: bool = False
    outcome: Outcome | None = None
    status: Literal["answered", "declined", "failed"] | None = None
    failure: str | None = None
    errors: list[str] = []
    warnings: list[str] = []
    steps: list[Step] = []

    def end(self, status: Literal["declined", "failed"], *errors: str) -> str:
        """Stop without an answer, and return the status as a step's note."""
        self.status = status
        self.errors += errors
        return status

    async def perform(self, name: str, work: Awaitable[str], *, catching: bool = True) -> None:
        """Do and record one step. With `catching`, an error ends the job and is not raised."""
        with measured(name) as step:
            try:
                step.note = await work
            except SandsmithError as error:
                if not catching:
                    raise
                # A plugin's own subclass must still count as an outage, or as bad input.
                kinds = (
                    k for k in type(error).__mro__ if k.__module__ == SandsmithError.__module__
                )
                self.failure = next(kinds).__name__
                self.end("failed", str(error))
                log.error("%s: %r", name, str(error))
        self.steps.append(step)

    def report(self) -> dict[str, Any]:
        """Return what validation did and found."""
        return {**self.draft.report(), "checks": self.checks, "second_program": self.witness}

    def holds(self, column: str) -> Holds:
        kind = next(found.type for found in self.profile.columns if found.name == column)
        return "date" if kind == "date" else "text" if kind == "text" else "number"

    def table_in_brief(self, share_values: bool) -> list[dict[str, Any]]:
        """Return what a model may see: never a row, nor the number of them."""
        named = {*self.wording.columns, *self.intent.column_names()}
        columns = sorted(self.profile.columns, key=lambda column: column.name not in named)
        brief = []
        for column in columns[: max(_MOST_COLUMNS, len(named))]:
            shown = share_values and (column.name in named or not named)
            few = column.distinct <= _MOST_EXAMPLES
            examples = column.values[: _MOST_EXAMPLES if few else 3] if shown else []
            span = shown and not few and column.minimum is not None
            brief.append(
                {
                    "name": column.name,
                    "type": column.type,
                    "gaps": column.missing > 0,
                    "examples": []
                    if span
                    else [v[:40] if isinstance(v, str) else v for v in examples],
                    "span": [column.minimum, column.maximum] if span else None,
                }
            )
        return brief


_MOST_COLUMNS = 60
_MOST_EXAMPLES = 8


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]

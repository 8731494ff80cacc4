"""Everything that is known about one run of `improve`. It is plain data."""

import difflib
import keyword
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field

from sandsmith.workflows.improve.evidence import Comparison, Trial, objections
from sandsmith.workflows.job import BaseJob, PathText, Text

ENTRY_POINT = "solve_problem"

Decision = Literal["accepted", "rejected", "feedback", "stopped", "unchanged", "broken"]


def _identifier(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise ValueError("it must be a Python name")
    return name


Identifier = Annotated[str, AfterValidator(_identifier)]


class Request(BaseModel):
    """The graph's inputs."""

    problem_description: Text = Field(default="", max_length=50_000)
    max_iterations: int = Field(default=3, ge=0, le=100)
    improvement_prompt: Text = Field(default="make it better", max_length=50_000)
    initial_code: Text | None = Field(default=None, max_length=1_000_000)
    entry_point: Identifier | None = None
    tests: Text | None = Field(default=None, max_length=1_000_000)
    module_name: Text = "solution"
    auto: bool = False
    output_path: PathText | None = None


class Version(BaseModel):
    code: str = ""
    trial: Trial = Trial()


class Round(BaseModel):
    """One proposal, the version that it would replace, and what became of it."""

    before: Version
    after: Version
    comparison: Comparison | None = None
    decision: Decision | None = None
    feedback: str = ""

    @property
    def objections(self) -> list[str]:
        if self.after.trial.error:
            return [self.after.trial.error]
        return objections(self.after.trial, self.comparison) if self.comparison else []

    def evidence(self, number: int) -> dict[str, Any]:
        sides = (self.before.code.splitlines(), self.after.code.splitlines())
        # The reviewer may not have seen the first version, so the diff keeps a lot around it.
        diff = difflib.unified_diff(*sides, "before", "after", n=20, lineterm="")
        tests = [side.trial.tests for side in (self.before, self.after)]
        shown = [t and t.model_dump(include={"passed", "failed", "failures"}) for t in tests]
        return {
            "iteration": number,
            "code": self.after.code,
            "diff": "\n".join(diff),
            "tests": {"before": shown[0], "after": shown[1]} if shown[1] else None,
            "comparison": self.comparison and self.comparison.model_dump(),
            "objections": self.objections,
            "decision": self.decision,
            "feedback": self.feedback,
        }


class Job(BaseJob):
    """One run.

    Attributes:
        best: The first version, or the last one that was accepted.
        misunderstood: The last answer was none of those on offer.
        output_was: The digest of what `output_path` held when the run began.
    """

    request: Request
    entry_point: str = ENTRY_POINT
    best: Version = Version()
    rounds: list[Round] = Field(default_factory=list)
    misunderstood: bool = False
    output_was: str | None = None
    saved_to: str | None = None

    @property
    def next_step(self) -> Literal["propose", "finish"]:
        """What follows a decision. Feedback always gets a reply, even on the last iteration."""
        last = self.rounds[-1].decision if self.rounds else None
        more = len(self.rounds) < self.request.max_iterations and last != "stopped"
        return "propose" if more or last == "feedback" else "finish"

    @property
    def result(self) -> str:
        """The best version, with the line ends of the user's code. Versions have plain newlines."""
        given = self.request.initial_code or ""
        if given.replace("\r\n", "\n") == self.best.code:
            return given
        mostly_crlf = 2 * given.count("\r\n") > given.count("\n")
        return self.best.code.replace("\n", "\r\n") if mostly_crlf else self.best.code

    def decide(self, decision: Decision) -> None:
        self.rounds[-1].decision = decision
        if decision == "accepted":
            self.best = self.rounds[-1].after

    def outputs(self) -> dict[str, Any]:
        tests = self.best.trial.tests
        return {
            **super().outputs(),
            "code": self.result or None,
            "test_results": tests and tests.model_dump(include={"passed", "failed", "failures"}),
            "history": [each.evidence(number) for number, each in enumerate(self.rounds, 1)],
            "saved_to": self.saved_to,
        }

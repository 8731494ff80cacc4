"""The validator contract."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from sandsmith.core.component import PluginOptions
from sandsmith.core.policy import CodePolicy
from sandsmith.core.results import Result
from sandsmith.core.sandbox import Sandbox


@dataclass(frozen=True)
class Candidate:
    """Untrusted Python source, and the function that it must define, if any."""

    code: str
    entry_point: str | None = None


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One thing that is wrong with a candidate.

    Attributes:
        rule: A short, stable name, such as `blocked-import`.
        message: What is wrong and how to mend it, for a person or a model.
        line: The line it concerns, from 1.
        fix: The whole source with the fault mended, where that needs no model.
        severity: An `error` fails the candidate; a `warning` is only reported.
    """

    rule: str
    message: str
    line: int | None = None
    fix: str | None = None
    severity: Literal["error", "warning"] = "error"


@dataclass(frozen=True, kw_only=True)
class TrialOutcome:
    """One trial run: what the sandbox reported and, if that is `ok`, the JSON value returned."""

    result: Result
    value: Any = None


@dataclass(frozen=True, kw_only=True)
class Trial:
    """Runs a candidate tool on the user's table, or on a sample if that is large.

    Attributes:
        question: What the tool is meant to answer.
        columns: The columns that the answer should depend on.
        values: The cell values and numbers that the question names.
        parameters: The keyword arguments that the tool is called with.
        output_schema: The JSON Schema that its value must satisfy.
        order_matters: The question is about the order of rows.
        run: `await run(code, prepare)` calls the tool in a fresh sandbox. `prepare` is Python
            source that may first change the DataFrame `df`, or empty. Outcomes are remembered,
            so validators that ask for the same run share it.
    """

    question: str
    columns: Sequence[str]
    values: Sequence[str | float] = ()
    parameters: Mapping[str, Any] = field(default_factory=dict)
    output_schema: Mapping[str, Any]
    order_matters: bool = False
    run: Callable[[str, str], Awaitable[TrialOutcome]]


@dataclass(frozen=True, kw_only=True)
class ValidationContext:
    """What a validator may use.

    Attributes:
        open_sandbox: `async with open_sandbox() as box` gives a fresh sandbox.
        trial: Present when the candidate is a tool for a table.
    """

    open_sandbox: Callable[[], AbstractAsyncContextManager[Sandbox]]
    policy: CodePolicy = field(default_factory=CodePolicy)
    trial: Trial | None = None


class Validator(ABC):
    """Checks candidates. It runs them only in sandboxes that the context opens.

    Attributes:
        Options: The model that validates this validator's entry in `validation.options`.
    """

    Options: ClassVar[type[PluginOptions]] = PluginOptions

    def __init__(self, options: Any = None) -> None:
        self.options: Any = self.Options() if options is None else options

    @abstractmethod
    async def check(self, candidate: Candidate, context: ValidationContext) -> Sequence[Finding]:
        """Return what is wrong with any text at all; the same findings for the same input.

        Let a `ServiceError` from a sandbox pass. Any other exception stops the run.
        """

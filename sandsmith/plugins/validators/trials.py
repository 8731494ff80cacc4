"""Validators that run a tool on the user's table, changed in ways that tell right from wrong."""

import re
from collections.abc import Sequence
from typing import Any

from sandsmith.core.comparison import leaves, same
from sandsmith.core.results import Result
from sandsmith.core.validator import Candidate, Finding, Trial, ValidationContext, Validator

_SHUFFLE = "df = df.sample(frac=1, random_state=7).reset_index(drop=True)"
_REVERSE = "df = df.iloc[::-1].reset_index(drop=True)"


def failure(result: Result) -> Finding:
    """Describe a run that did not finish, for the person or model who must mend the code."""
    if result.error is None or result.status != "error":
        messages = {
            "timeout": "It ran past the time limit (validation.sandbox_timeout_seconds).",
            "out_of_memory": "It ran out of memory (sandbox.memory_limit_mb).",
        }
        message = messages.get(result.status, "It ended the interpreter.")
        return Finding(rule=result.status.replace("_", "-"), message=message)
    lines = re.findall(r'File "tool\.py", line (\d+)', result.error.traceback)
    message = f"{result.error.type}: {result.error.message[:400]}"
    return Finding(rule="crash", message=message, line=int(lines[-1]) if lines else None)


class TrialValidator(Validator):
    """Has something to say only about a tool for a table that runs on the unchanged table."""

    async def check(self, candidate: Candidate, context: ValidationContext) -> Sequence[Finding]:
        if context.trial is None:
            return []
        outcome = await context.trial.run(candidate.code, "")
        if outcome.result.status != "ok":
            return self.failed(outcome.result)
        return await self.judge(candidate.code, context.trial, outcome.value)

    def failed(self, result: Result) -> list[Finding]:
        return []

    async def judge(self, code: str, trial: Trial, value: Any) -> list[Finding]:
        raise NotImplementedError


class Output(TrialValidator):
    """The tool runs, and returns something that fits its output schema and is not empty."""

    def failed(self, result: Result) -> list[Finding]:
        return [failure(result)]

    async def judge(self, code: str, trial: Trial, value: Any) -> list[Finding]:
        from jsonschema import Draft202012Validator
        from jsonschema.exceptions import best_match

        if error := best_match(Draft202012Validator(trial.output_schema).iter_errors(value)):
            place = "".join(f"[{part!r}]" for part in error.absolute_path)
            message = f"The result{place} has the wrong form: {_complaint(error)}."
            return [Finding(rule="output-schema", message=message)]
        if any(leaf is not None for leaf in leaves(value)):
            fields = value.items() if isinstance(value, dict) else ()
            return [
                Finding(rule="empty-field", message=f"{name!r} has no value.", severity="warning")
                for name, item in fields
                if item is None
            ]
        if isinstance(value, dict) and [] in value.values():  # nothing may be the right list
            message = "The answer is an empty list: no row met the conditions."
            return [Finding(rule="empty-list", message=message, severity="warning")]
        message = "The result holds only None or NaN. Check the filters, and the missing values."
        return [Finding(rule="empty-result", message=message)]


def _complaint(error: Any) -> str:
    """Say what a schema refused without quoting it, since it may be a whole row of the table."""
    if error.validator in ("required", "additionalProperties"):
        return str(error.message[:200])
    found = type(error.instance).__name__
    return f"it is of type {found}, and must have the {error.validator} {error.validator_value}"


class Stability(TrialValidator):
    """The tool gives the same result twice. It is only warned of if the order of rows moves it."""

    async def judge(self, code: str, trial: Trial, value: Any) -> list[Finding]:
        again = await trial.run(code, "pass")
        if again.result.status != "ok" or not same(value, again.value):
            message = (
                "Two runs gave different results. Use no random numbers or clock, or seed them."
            )
            return [Finding(rule="not-repeatable", message=message)]
        for change in () if trial.order_matters else (_SHUFFLE, _REVERSE):
            moved = await trial.run(code, change)
            if moved.result.status != "ok" or not same(_undrawn(value), _undrawn(moved.value)):
                message = (
                    "The result changed when the table's rows were put in another order. "
                    "It rests on that order, as it does when the first row wins a tie."
                )
                return [Finding(rule="depends-on-order", message=message, severity="warning")]
        return []


def _undrawn(value: Any) -> Any:
    """Leave out the charts, whose pixels depend on the order in which points overlap."""
    return {**value, "figures": None} if isinstance(value, dict) else value

"""Validators that run a tool on the user's table, changed in ways that tell right from wrong."""

import ast
import math
import re
from collections.abc import Sequence
from typing import Any

from sandsmith.core.figures import leaves, same
from sandsmith.core.results import Result
from sandsmith.core.validator import Candidate, Finding, Trial, ValidationContext, Validator
from sandsmith.plugins.validators.static import parsed

_SHUFFLE = "df = df.sample(frac=1, random_state=7).reset_index(drop=True)"
_REVERSE = "df = df.iloc[::-1].reset_index(drop=True)"
_THIN = "df = df.sample(frac=0.6, random_state=7).sort_index().reset_index(drop=True)"
# Tried in turn, until the result responds. No single change moves every statistic.
_CHANGES = (
    """
cells = df[name].sample(frac=1, random_state=7).set_axis(df.index)
if cells.dtype.kind in "iuf" and cells.nunique() > 20:
    cells = cells * 1.37 + np.random.default_rng(7).random(len(df)) * (cells.std() + 1)
df[name] = cells
""",
    "df[name] = df[name].mask(np.random.default_rng(7).random(len(df)) < 0.6)",
    "df[name] = pd.Series(df[name].dropna().max(), df.index, df[name].dtype)",
    "df[name] = pd.Series(df[name].dropna().min(), df.index, df[name].dtype)",
    """
kind = df[name].dtype.kind
if kind in "iuf":
    df[name] = (df[name] - df[name].median()) * 1000.5 * (-1) ** np.arange(len(df))
elif kind == "M":
    df[name] += pd.Timedelta(days=4001, hours=7)
else:
    df[name] = "other " + df[name].astype(str) + " kind"
""",
)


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


class _TrialValidator(Validator):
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


class Output(_TrialValidator):
    """The tool runs, and returns something that fits its output schema and is not empty."""

    def failed(self, result: Result) -> list[Finding]:
        return [failure(result)]

    async def judge(self, code: str, trial: Trial, value: Any) -> list[Finding]:
        from jsonschema import Draft202012Validator
        from jsonschema.exceptions import best_match

        if error := best_match(Draft202012Validator(trial.output_schema).iter_errors(value)):
            message = f"The result has the wrong form: {error.message[:300]}."
            return [Finding(rule="output-schema", message=message)]
        if all(leaf is None for leaf in leaves(value)):
            message = "The result is empty, None or NaN. Return the answer, and check the filters."
            return [Finding(rule="empty-result", message=message)]
        return []


class Stability(_TrialValidator):
    """The tool gives the same result twice, and for the same rows in another order."""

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
                    "The result changes when the rows are reordered. Use all rows, sort before "
                    "taking the first ones, and break ties."
                )
                return [Finding(rule="depends-on-order", message=message)]
        return []


def _undrawn(value: Any) -> Any:
    """Leave out the charts, whose pixels depend on the order in which points overlap."""
    return {**value, "figures": None} if isinstance(value, dict) else value


class Grounding(_TrialValidator):
    """The result comes from the table: from each column, and by each value, that was asked for."""

    async def judge(self, code: str, trial: Trial, value: Any) -> list[Finding]:
        tree = parsed(code)
        written = [n.value for n in (ast.walk(tree) if tree else ()) if isinstance(n, ast.Constant)]
        findings = [
            Finding(rule="ignores-value", message=f"The code does not use the value {wanted!r}.")
            for wanted in trial.values
            if not _uses(wanted, written, value)
        ]
        for name in trial.columns:
            changes = [f"name = {name!r}\n{change}" for change in _CHANGES]
            if not await _responds(code, trial, value, changes):
                message = f"The result does not depend on the column {name!r}, but it should."
                findings.append(Finding(rule="ignores-column", message=message))
        whole = [_THIN, "df = df.iloc[:1, :-1]"]
        if not trial.columns and not await _responds(code, trial, value, whole):
            message = "The result does not depend on the table. Compute it from df."
            findings.append(Finding(rule="ignores-table", message=message))
        for figure in leaves(value):
            typed = (
                isinstance(figure, float) and not (figure * 20).is_integer() and figure in written
            )
            if typed and str(figure) not in trial.question and abs(figure) > 0.01:
                message = f"The figure {figure} is written into the code. Compute it from df."
                findings.append(Finding(rule="invented-figure", message=message))
        return findings


async def _responds(code: str, trial: Trial, value: Any, changes: Sequence[str]) -> bool:
    """A crash on changed data is weak evidence: it counts only if no run gave the same result."""
    unmoved = False
    for change in changes:
        outcome = await trial.run(code, change)
        if outcome.result.status == "ok":
            if not same(value, outcome.value):
                return True
            unmoved = True
    return not unmoved


def _uses(wanted: str | float, written: list[Any], value: Any) -> bool:
    if isinstance(wanted, str):
        texts = [text for text in written if isinstance(text, str)]
        return wanted.casefold() in " ".join([*texts, repr(value)]).casefold()
    size = abs(wanted)
    forms = (size, size / 100, size * 100, 1 - size / 100, size + 1, size - 1)
    numbers = [n for n in written if isinstance(n, int | float)]
    numbers += [
        float(n) for t in written if isinstance(t, str) for n in re.findall(r"\d+\.?\d*", t)
    ]
    return any(abs(n) < 1e300 and math.isclose(n, form) for n in numbers for form in forms)

"""Runs the validators on a tool's code, with trials on the job's table."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sandsmith.core.comparison import is_number, leaves
from sandsmith.core.validator import (
    Candidate,
    Finding,
    Trial,
    TrialOutcome,
    ValidationContext,
    Validator,
)
from sandsmith.tables.search import named_cells
from sandsmith.workflows.ask.context import Context
from sandsmith.workflows.ask.job import Job
from sandsmith.workflows.ask.table_runner import Call, why
from sandsmith.workflows.validation import STATIC_CHECKS, check, configured_validators

ENTRY_POINT = "run"
RECIPE_CHECKS = (*STATIC_CHECKS, "output")
PROGRAM_CHECKS = (*STATIC_CHECKS, "swallowed-errors", "output", "stability", "grounding")


async def findings(context: Context, job: Job, call: Call, checks: Sequence[str]) -> list[Finding]:
    """Run these validators, and those that the config adds."""
    runner = await context.runner(job)
    validators = configured_validators(context.parts, "ask", checks)
    job.checks = list(validators)

    async def run(code: str, prepare: str) -> TrialOutcome:
        sample = await runner.trials_sample(call, _values(job, call))
        return (await runner.trial(replace(call, code=code), prepare, sample)).as_trial()

    return await _check(context, job, call, validators, run)


async def findings_on_whole_file(context: Context, job: Job, call: Call) -> list[Finding]:
    """Check the form of the real result, where the trials may have had only a sample."""
    whole = await (await context.runner(job)).run(call)
    if whole.outcome is None:
        return [Finding(rule="crash", message=f"On the whole file: {why(whole.result)}")]
    if call.spec.chart and not whole.outcome.figures:
        return [Finding(rule="no-chart", message="No chart was left open. Draw it.")]

    async def run(code: str, prepare: str) -> TrialOutcome:
        return whole.as_trial()

    offered = configured_validators(context.parts, "ask", ["output"])
    output = {name: validator for name, validator in offered.items() if name == "output"}
    return await _check(context, job, call, output, run)


async def _check(
    context: Context,
    job: Job,
    call: Call,
    validators: Mapping[str, Validator],
    run: Callable[[str, str], Awaitable[TrialOutcome]],
) -> list[Finding]:
    runner, policy = await context.runner(job), context.parts.config.policy
    if call.vetted:  # the limit on length is for code that nobody has read
        policy = policy.model_copy(update={"max_code_lines": 10**6})
    needs = call.spec.needs_by_table(call.arguments)
    trial = Trial(
        question=job.question,
        columns=list(dict.fromkeys(name for columns in needs.values() for name in columns)),
        values=_values(job, call),
        parameters=call.arguments,
        output_schema=_with_charts(call.spec.output_schema),
        order_matters=call.spec.order_matters,
        run=run,
    )
    checking = ValidationContext(open_sandbox=runner.open_for_validator, policy=policy, trial=trial)
    return await check(Candidate(call.code, ENTRY_POINT), validators, checking)


def _with_charts(schema: dict[str, Any]) -> dict[str, Any]:
    """A trial's value holds its charts, under `figures`, beside the answer's fields."""
    if "properties" not in schema:
        return schema
    return {**schema, "properties": {"figures": {}, **schema["properties"]}}


def _values(job: Job, call: Call) -> list[str | float]:
    """Return the values in a tool's arguments. A small model's spec has none, so use the cells."""
    if job.small_model and job.plan:
        return [cell.value for cell in named_cells(job.table.cells)]
    given = [call.arguments[p.name] for p in call.spec.parameters if "column" not in p.type]
    return [value for value in leaves(given) if isinstance(value, str) or is_number(value)]

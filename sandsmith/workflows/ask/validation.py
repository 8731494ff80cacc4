"""Runs the validators on a tool's code, with trials on the job's table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sandsmith.core.figures import is_number, leaves
from sandsmith.core.validator import Candidate, Finding, Trial, TrialOutcome, ValidationContext
from sandsmith.workflows.ask.context import Context
from sandsmith.workflows.ask.job import Job
from sandsmith.workflows.ask.table_runner import Call
from sandsmith.workflows.repair import STATIC_CHECKS, check

ENTRY_POINT = "run"
RECIPE_CHECKS = (*STATIC_CHECKS, "output")
PROGRAM_CHECKS = (*STATIC_CHECKS, "swallowed-errors", "output", "stability", "grounding")


async def findings(context: Context, job: Job, call: Call, checks: Sequence[str]) -> list[Finding]:
    parts, runner = context.parts, await context.runner(job)
    policy = parts.config.policy
    if call.vetted:  # the limit on length is for code that nobody has read
        policy = policy.model_copy(update={"max_code_lines": 10**6})
    values = _values(job, call)

    async def run(code: str, prepare: str) -> TrialOutcome:
        sample = await runner.trials_sample(call, values)
        return (await runner.trial(replace(call, code=code), prepare, sample)).as_trial()

    trial = Trial(
        question=job.question,
        columns=list(call.spec.needs(call.arguments)),
        values=values,
        parameters=call.arguments,
        output_schema=_with_charts(call.spec.output_schema),
        order_matters=call.spec.order_matters,
        run=run,
    )
    validators = parts.validators(checks)
    job.checks = list(validators)
    checking = ValidationContext(open_sandbox=runner.open, policy=policy, trial=trial)
    return await check(Candidate(call.code, ENTRY_POINT), validators, checking)


def _with_charts(schema: dict[str, Any]) -> dict[str, Any]:
    """A trial's value holds its charts, under `figures`, beside the answer's fields."""
    if "properties" not in schema:
        return schema
    return {**schema, "properties": {"figures": {}, **schema["properties"]}}


def _values(job: Job, call: Call) -> list[str | float]:
    """Return the values in a tool's arguments. A small model's spec has none, so use the cells."""
    if job.small_model and job.plan:
        return [cell.value for cell in job.cells if cell.is_close]
    given = [call.arguments[p.name] for p in call.spec.parameters if "column" not in p.type]
    return [value for value in leaves(given) if isinstance(value, str) or is_number(value)]

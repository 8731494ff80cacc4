"""The step that turns what was asked into the spec of a tool, and that tool's arguments."""

import keyword
from typing import Literal

from sandsmith.registry import ToolSpec
from sandsmith.registry.files import safe_name
from sandsmith.registry.records import schema_of
from sandsmith.workflows.ask.context import Context
from sandsmith.workflows.ask.intent_reply import ProgramPlan
from sandsmith.workflows.ask.job import Job, fingerprint
from sandsmith.workflows.ask.recipe_tool import compose

_LONGEST_NAME = 56


async def spec(context: Context, job: Job) -> tuple[Literal["gap_check"], str]:
    parts = context.parts
    if job.reading:
        job.spec, _ = compose(job.reading, parts.recipes[job.reading.operation], job.holds)
    elif job.call:
        job.spec = parts.registry.get(job.call.name).spec
    else:
        assert job.plan
        job.spec = _spec_of(job.plan, job)
    job.arguments = job.call.arguments if job.call else job.spec.defaults()
    name = job.spec.name
    return "gap_check", f"{name}({', '.join(job.arguments)})" if job.arguments else name


def _spec_of(plan: ProgramPlan, job: Job) -> ToolSpec:
    parameters, passed = [], []
    for parameter in plan.parameters:
        named = {"column": [parameter.default], "columns": parameter.default}.get(
            parameter.type, []
        )
        kinds = {job.holds(name) for name in named}
        holds = kinds.pop() if len(kinds) == 1 else "any"
        parameters.append(parameter.model_copy(update={"holds": holds}))
        passed += named
    # The method must stay true when the tool is run with other arguments.
    unspoken = [p.name for p in parameters if f"{{{p.name}}}" not in plan.description]
    listed = ", ".join(f"{name}: {{{name}}}" for name in unspoken)
    description = plan.description.strip().rstrip(".")
    columns = [(column.name, job.holds(column.name)) for column in job.profile.columns]
    return ToolSpec(
        name=_identifier(plan.name),
        description=f"{description} ({listed})" if unspoken else description,
        signature=fingerprint("programs", job.question.split(), columns),
        operation="custom",
        parameters=parameters,
        columns={name: job.holds(name) for name in plan.columns if name not in passed},
        output_schema=schema_of(plan.answer),
        order_matters=plan.row_order_matters,
        calculation="" if job.small_model else plan.calculation,
        assumptions=job.assumptions,
        answer=plan.answer,
        chart=plan.chart,
    )


def _identifier(text: str) -> str:
    name = safe_name(text, "custom", _LONGEST_NAME)
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"custom_{name}"

"""The step that turns what was asked into the spec of a tool, and that tool's arguments."""

import keyword
from typing import Literal

from sandsmith.registry import ToolSpec
from sandsmith.registry.files import safe_name
from sandsmith.registry.records import schema_of
from sandsmith.workflows.ask.context import Context
from sandsmith.workflows.ask.intent_reply import ProgramPlan, columns_by_table
from sandsmith.workflows.ask.job import Job, fingerprint
from sandsmith.workflows.ask.recipe_tool import compose

_LONGEST_NAME = 56


async def spec(context: Context, job: Job) -> tuple[Literal["gap_check"], str]:
    parts = context.parts
    if job.call:
        job.spec = parts.registry.get(job.call.name).spec
    elif job.reading:
        recipe = parts.recipes[job.reading.operation]
        job.spec = _placed(compose(job.reading, recipe, job.table.holds)[0], job)
    else:
        assert job.plan
        job.spec = _placed(_spec_of(job.plan, job), job)
    job.arguments = job.call.arguments if job.call else job.spec.defaults()
    name = job.spec.name
    return "gap_check", f"{name}({', '.join(job.arguments)})" if job.arguments else name


def _placed(spec: ToolSpec, job: Job) -> ToolSpec:
    """Record the notes that a tool is made under, and the table that was chosen for it."""
    spec.notes, spec.notes_used = job.notes_digest, job.notes_used
    if len(job.tables) > 1 and not spec.tables:
        spec.table = job.in_question[0]
        if job.reading:
            spec.name = _identifier(f"{spec.name}_in_{spec.table}")
    if spec.notes or spec.table:
        spec.signature = fingerprint(spec.signature, spec.notes, spec.table)
    return spec


def _spec_of(plan: ProgramPlan, job: Job) -> ToolSpec:
    reads = {
        name: {column: job.tables[name].holds(column) for column in columns}
        for name, columns in columns_by_table(plan, job.in_question[0]).items()
    }
    first = reads[job.in_question[0]]
    parameters, passed = [], []
    for parameter in plan.parameters:
        named = {"column": [parameter.default], "columns": parameter.default}.get(
            parameter.type, []
        )
        kinds = {first[name] for name in named}
        holds = kinds.pop() if len(kinds) == 1 else "any"
        parameters.append(parameter.model_copy(update={"holds": holds}))
        passed += named
    # The method must stay true when the tool is run with other arguments.
    unspoken = [p.name for p in parameters if f"{{{p.name}}}" not in plan.description]
    listed = ", ".join(f"{name}: {{{name}}}" for name in unspoken)
    description = plan.description.strip().rstrip(".")
    tables = (job.tables[name] for name in reads)
    columns = [(c.name, table.holds(c.name)) for table in tables for c in table.profile.columns]
    is_joined = len(reads) > 1
    return ToolSpec(
        name=_identifier(plan.name),
        description=f"{description} ({listed})" if unspoken else description,
        signature=fingerprint("programs", job.question.split(), columns),
        operation="custom",
        parameters=parameters,
        columns={} if is_joined else {c: kind for c, kind in first.items() if c not in passed},
        tables=reads if is_joined else {},
        joins=plan.joins if is_joined else [],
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

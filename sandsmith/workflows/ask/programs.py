"""The steps that get code for a spec, from a recipe or from the model, and validate it."""

import asyncio
from collections.abc import Coroutine
from functools import partial
from typing import Any, Literal

from sandsmith.core.validator import Finding
from sandsmith.workflows.ask.context import Context
from sandsmith.workflows.ask.job import Job, Program
from sandsmith.workflows.ask.program_text import columns_named
from sandsmith.workflows.ask.recipe_tool import compose
from sandsmith.workflows.ask.results import reject
from sandsmith.workflows.ask.small_checks import doubts, only_counts
from sandsmith.workflows.ask.table_runner import Call
from sandsmith.workflows.ask.validation import (
    PROGRAM_CHECKS,
    RECIPE_CHECKS,
    findings,
    findings_on_whole_file,
)
from sandsmith.workflows.ask.writing import write
from sandsmith.workflows.repair import Draft, in_words, settle


async def generate(context: Context, job: Job) -> tuple[Literal["validate", "project"], str]:
    """Add the next programs. None is written with sight of another."""
    assert job.spec
    parts, written = context.parts, len(job.programs)
    if parts.config.tools.read_only:
        reason = "This question needs a new tool, and the registry is read-only (tools.read_only)."
        return "project", job.end("declined", reason)
    parts.registry.require_writable("This question needs a new tool.")
    if job.reading:
        codes = [compose(job.reading, parts.recipes[job.reading.operation], job.table.holds)[1]]
        origin, note = f"recipe:{job.reading.operation}", "from a vetted recipe"
    else:
        wanted = 1 if written or parts.config.validation.cross_check == "off" else 2
        codes = await _together([write(parts, job, written + n) for n in range(wanted)])
        name = (await parts.model("coding")).models[0].name
        origin, note = f"model:{name}", f"{written + wanted} of the programs by {name}"
    job.programs += [Program(draft=Draft(code=code)) for code in codes]
    if job.tool is None:
        job.chosen = job.programs[0].draft
        job.tool = parts.registry.draft(job.spec, codes[0], origin, job.question)
    return "validate", note


async def _together(writers: list[Coroutine[Any, Any, str]]) -> list[str]:
    """Wait for all, so that no call outlives the step if another one fails."""
    replies = await asyncio.gather(*writers, return_exceptions=True)
    for reply in replies:
        if isinstance(reply, BaseException):
            raise reply
    return [str(reply) for reply in replies]


async def validate(
    context: Context, job: Job
) -> tuple[Literal["agree", "execute", "intent", "promote"], str]:
    """Check each new program, with repairs, and run those that pass on the whole file."""
    if job.reading:
        return await _validate_recipe(context, job)
    parts, notes = context.parts, []
    # A small model that is shown its mistake repeats it, so a new program serves better.
    attempts = 0 if job.small_model else parts.config.validation.max_repair_attempts
    for number, program in enumerate(job.programs):
        if not program.validated:
            rewrite = partial(write, parts, job, number)
            await settle(program.draft, partial(_check, context, job, program), rewrite, attempts)
            program.validated = True
            errors, repairs = program.draft.errors, program.draft.repairs
            note = in_words(errors[0]) if errors else "passed"
            notes.append(f"(repairs: {repairs}) {note}" if repairs else note)
    return "agree", "; ".join(notes)


async def _check(context: Context, job: Job, program: Program, code: str) -> list[Finding]:
    assert job.spec
    if not code.strip():
        message = "The reply held no code, or was cut off before the code ended."
        return [Finding(rule="syntax", message=message)]
    for column in columns_named(code, job.profiles):
        # A small model neither cleans a dirty column, nor says so if it does.
        is_usable = column.cleanable and (not job.small_model or only_counts(code, column.name))
        if column.problem and not is_usable:
            return [Finding(rule="unusable-column", message=column.problem)]
    call = Call(code, job.spec, job.arguments)
    runner = await context.runner(job)
    async with runner.one_candidate():
        found = await findings(context, job, call, PROGRAM_CHECKS)
        if any(finding.severity == "error" for finding in found):
            return found
        program.outcome = (await runner.run(call)).outcome
    found += await findings_on_whole_file(context, job, call)
    return list(dict.fromkeys([*found, *(doubts(job, code) if job.small_model else ())]))


async def _validate_recipe(
    context: Context, job: Job
) -> tuple[Literal["execute", "intent", "promote"], str]:
    """No model is asked to improve on vetted code."""
    assert job.spec
    assert job.tool
    parts, code = context.parts, job.programs[0].draft.code
    call = Call(code, job.spec, job.arguments, vetted=True)
    job.chosen = draft = Draft(
        code=code, findings=await findings(context, job, call, RECIPE_CHECKS)
    )
    if not draft.errors:
        job.trust = "recipe"
        job.warnings += [finding.message for finding in draft.findings]
        job.tool = parts.registry.move(job.tool, "staged", trust="recipe", report=job.report())
        return "execute", f"passed {', '.join(job.checks)}"
    reasons = [finding.message.removeprefix("ValueError: ") for finding in draft.errors]
    if job.proposed:
        return "promote", job.end("failed", *reasons)
    # The model chose this recipe for itself, and may do without it.
    said = f": {reasons[0]}" if parts.config.data.share_values else "."
    job.setback = f"The recipe {job.spec.operation} gave no answer{said}"
    reject(parts, job)
    return "intent", job.setback

"""Vets a stored tool before it answers again, and settles how far that answer can be trusted."""

from typing import Any

from sandsmith.core.validator import Finding
from sandsmith.registry import Tool
from sandsmith.registry.records import Trust
from sandsmith.workflows.ask.agreement import agree
from sandsmith.workflows.ask.context import Context
from sandsmith.workflows.ask.job import Job
from sandsmith.workflows.ask.table_runner import Call
from sandsmith.workflows.ask.validation import PROGRAM_CHECKS, findings
from sandsmith.workflows.repair import Draft, in_words
from sandsmith.workflows.validation import STATIC_CHECKS

_ALTERED = Finding(rule="disagreement", message="Its result is not that of the code it replaced.")


async def adopt(context: Context, job: Job, tool: Tool, arguments: dict[str, Any]) -> bool:
    """Make an active tool the job's, unless it fails the checks that are now due.

    A file that was altered is validated again, and must agree with the code that it replaced.
    Code that no recipe vouches for is validated again for arguments that it has not yet had.
    A person's code that was imported has had no trials, so it has them each time.
    A tool from another version of its recipe must agree with the job's `current_recipe`.
    """
    registry = context.parts.registry
    edited = registry.edited_text(tool)
    if edited is not None:
        registry.require_writable(f"The file of the tool {tool.name} was altered.")
    vetted = edited is None and tool.is_recipe
    call = Call(tool.code if edited is None else edited, tool.spec, arguments, vetted)
    is_untried = edited is not None or (tool.is_imported and tool.origin == "edited")
    known = vetted or (not is_untried and arguments == tool.spec.defaults())
    if known:
        found = await findings(context, job, call, STATIC_CHECKS)
    else:
        async with (await context.runner(job)).one_candidate():
            found = await findings(context, job, call, PROGRAM_CHECKS)
    job.chosen = draft = Draft(code=call.code, findings=found)
    if edited is not None and not draft.errors and not await _agrees(context, job, call, tool.code):
        draft.findings.append(_ALTERED)
    if draft.errors:
        _refuse(context, job, tool, altered=edited is not None)
        return False
    if job.current_recipe and not await _agrees(context, job, call, job.current_recipe):
        return False
    if edited is not None:
        tool = _new_version(context, job, tool, edited)
    if (trust := await _trust(context, job, tool, call)) is None:
        return False
    job.tool, job.spec, job.arguments = tool, tool.spec, arguments
    job.trust, job.reused = trust, True
    job.in_question = job.tables_for(tool.spec, arguments)
    job.notes_used = job.notes_used or tool.spec.notes_used
    return True


async def _trust(context: Context, job: Job, tool: Tool, call: Call) -> Trust | None:
    """Run a tool on this file, and cross-check it again. None: a question needs other code."""
    outcome = (await (await context.runner(job)).run(call)).outcome
    if outcome is None or not outcome.is_answer:
        return None if job.question else "checked"
    if call.vetted:
        return "recipe"
    if (second := _second_program(tool)) is None:
        return "checked"
    if await _agrees(context, job, call, second):
        return "cross-checked"
    job.warnings.append(f"The tool {tool.name} is not confirmed by its second program here.")
    return None if job.question else "checked"


async def _agrees(context: Context, job: Job, call: Call, other: str) -> bool:
    runner = await context.runner(job)
    first = (await runner.run(call)).outcome
    second = (await runner.run(Call(other, call.spec, call.arguments))).outcome
    return bool(first and second and agree(first.result, second.result, call.spec.answer))


def _refuse(context: Context, job: Job, tool: Tool, *, altered: bool) -> None:
    registry = context.parts.registry
    why = " ".join(map(in_words, job.chosen.errors))
    state = "was altered, and " if altered else ""
    job.warnings.append(f"The tool {tool.name} {state}fails its checks here. {why}")
    if altered and job.question:
        kept = registry.path(registry.move(tool, "retired"))
        job.warnings.append(f"It is retired, and the altered file is now {kept}.")


def _new_version(context: Context, job: Job, tool: Tool, edited: str) -> Tool:
    """An altered recipe is checked against the vetted code, and other code as it was before."""
    registry = context.parts.registry
    job.warnings.append(f"The tool {tool.name} was altered, so it was validated again.")
    job.second_program = tool.code if tool.is_recipe else _second_program(tool)
    added = registry.draft(tool.spec, edited, "edited", tool.question, tool.name)
    trust = "cross-checked" if job.second_program else "checked"
    return registry.move(added, "staged", trust=trust, report=job.report())


def _second_program(tool: Tool) -> str | None:
    """An older tool's has neither its parameters nor the shape of its answer, so it is no use."""
    comparable = tool.spec.answer or tool.origin == "edited"
    return tool.second_program if comparable and tool.trust == "cross-checked" else None

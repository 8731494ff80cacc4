"""The steps of `plan` that run code: execute, check, and rebuilding a lost interpreter."""

from functools import partial
from typing import Literal

from langgraph.types import interrupt

from sandsmith.core.errors import SandsmithError
from sandsmith.core.events import report_warning
from sandsmith.core.validator import Finding
from sandsmith.workflows.plan.context import Context
from sandsmith.workflows.plan.job import Cell, Job
from sandsmith.workflows.plan.validation import code_findings, install_findings
from sandsmith.workflows.repair import settle


async def execute(context: Context, job: Job) -> tuple[Literal["check", "restore"], str]:
    """Install what the current step asks for, validate its code, and run it."""
    if not context.intact:
        job.held = "execute"
        return "restore", ""
    number, step = job.current
    draft = step.draft
    assert draft
    draft.findings = install_findings(job, draft.code)
    if draft.errors:
        return "check", ""
    async with context.undoing_failure(job, step):
        cell = await context.install(job, draft.code)
        if cell is None and await settle(draft, partial(code_findings, context.parts, job)):
            cell = await context.run(job, draft.code)
        if cell:
            step.cells.append(cell)
        if cell and cell.error:
            draft.findings = [Finding(rule="crash", message=_failure(cell))]
    if not draft.errors:
        draft.report_warnings(f"Step {number}")
    return "check", ""


def _failure(cell: Cell) -> str:
    error = cell.error
    return (error.traceback.strip() or f"{error.type}: {error.message}".strip()) if error else ""


async def check(context: Context, job: Job) -> tuple[Literal["write", "plan", "collect"], str]:
    """Advance, retry, plan again or give up. No model is asked."""
    number, step = job.current
    limits = context.parts.config.plan
    if not step.error:
        step.status = "done"
        return "write" if job.numbered("pending") else "collect", f"step {number} is done"
    failed = f"step {number}, attempt {step.attempts} failed: {step.error.splitlines()[-1][:300]}"
    if step.attempts < limits.attempts:
        return "write", failed
    step.status = "failed"
    if job.replans < limits.replans:
        job.replans += 1
        return "plan", failed
    job.errors.append(f"Step {number} failed, and no attempt or new plan is left.")
    return "collect", failed


async def confirm(
    context: Context, job: Job
) -> tuple[Literal["restore", "confirm", "cleanup"], str]:
    """Pause for consent. LangGraph runs this again on resuming, so it does nothing else."""
    numbers = {number for number, _ in job.replayed()}
    steps = [f"{n}. {step.description}" for n, step in job.numbered() if n in numbers]
    question = "These steps had the network, and must run again to rebuild the interpreter."
    answer = interrupt({"question": question, "steps": steps, "answers": [True, False]})
    if answer is True:
        context.may_replay = True
        return "restore", ""
    if answer is False:
        job.errors.append("The interpreter was not rebuilt, so the steps' files are lost.")
        return "cleanup", ""
    return "confirm", ""


async def restore(
    context: Context, job: Job
) -> tuple[Literal["execute", "collect", "confirm"], str]:
    """Rebuild the interpreter and its files in a fresh sandbox. No model is asked."""
    cells = job.replayed()
    if cells and job.online and not context.may_replay:
        return "confirm", ""
    context.may_replay, job.variables = False, {}
    await context.open(job)
    for number, cell in cells:
        again = await context.install(job, cell.code) or await context.run(job, cell.code)
        if (again.error and not cell.error) or not again.replay:
            raise SandsmithError(f"Step {number} failed when it was run again.\n{_failure(again)}")
        if not cell.error:
            if again.output != cell.output:
                report_warning(f"Step {number} gave other output this time, which is what counts.")
            vars(cell).update(vars(again))
    context.intact = True
    numbers = dict.fromkeys(str(number) for number, _ in cells)
    return job.held or "execute", f"replayed step {', '.join(numbers)}" if cells else ""

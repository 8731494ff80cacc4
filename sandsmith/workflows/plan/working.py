"""The steps of `plan` that do the task: provision, plan, write, execute and check."""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from langgraph.runtime import get_runtime
from langgraph.types import interrupt

from sandsmith.core.errors import ConfigError, InputError, ReplyError, SandsmithError
from sandsmith.core.events import report_warning
from sandsmith.core.validator import Finding
from sandsmith.workflows.parts import Parts
from sandsmith.workflows.plan import rules
from sandsmith.workflows.plan.job import Cell, Job, PlanStep
from sandsmith.workflows.plan.workshop import Workshop
from sandsmith.workflows.printed import bounded, without_secrets
from sandsmith.workflows.repair import Draft, in_words, write_code
from sandsmith.workflows.runs import storable
from sandsmith.workflows.saving import check_destination
from sandsmith.workflows.schemas import list_of, object_of, text_of

# Characters of each step. They are fixed, so that one prompt starts like the last and is cached.
_OUTPUT_RECALLED = 700
_CODE_RECALLED = 2500
_ERROR_RECALLED = 1500
_MOST_VARIABLES = 40


def workshop() -> Workshop:
    return cast(Workshop, get_runtime().context)


def needs_rebuilding(job: Job, node: str) -> bool:
    """Send the run to `restore`, and then back to `node`, unless the interpreter is intact."""
    if not workshop().intact:
        job.held, job.onward = node, "restore"
    return not workshop().intact


async def provision(parts: Parts, job: Job) -> str:
    asked, config = job.request, parts.config
    paths = [Path(file) for file in asked.files]
    if not asked.task.strip():
        raise InputError("There is no task. Say what should be done.")
    if len({path.name for path in paths}) < len(paths):
        raise InputError("Two of the files have the same name. Rename one.")
    if not config.data.share_values:
        raise ConfigError(
            "plan shows the model what each step prints, and data.share_values is false. "
            "Set it to true, or use ask."
        )
    job.folder = asked.output_dir or str(config.path("output_dir") / f"plan-{secrets.token_hex(4)}")
    check_destination(Path(job.folder), folder=True)
    unconfined = config.sandbox.options.get("isolation") == "none"
    job.network = asked.network or ("all" if unconfined else config.sandbox.network)
    await workshop().open(job)
    workshop().intact = True
    job.previews = {path.name: without_secrets(_preview(path), config) for path in paths}
    return ", ".join([f"network {job.network}", *job.inputs])


def _preview(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(400)
    lines = start.decode("utf-8-sig", "replace").splitlines()[:3]
    return "" if b"\0" in start else "\n".join(lines)


def briefing(parts: Parts, job: Job, output: int = _OUTPUT_RECALLED) -> dict[str, Any]:
    """Return what every prompt is given, with `output` characters of what each step printed."""
    policy = rules.policy_for(parts.config, job.installed)
    steps = [
        {
            "number": number,
            "description": step.description,
            "status": step.status,
            "code": bounded(step.draft.code if step.draft else "", _CODE_RECALLED),
            "output": bounded(step.output, output),
            "error": bounded(step.error or "", _ERROR_RECALLED),
        }
        for number, step in job.numbered()
    ]
    variables = [f"{name} ({kind})" for name, kind in job.variables.items() if kind != "module"]
    return {
        "task": job.request.task.strip(),
        "files": job.previews,
        "network": job.network == "all",
        "libraries": [name for name in policy.allowed_libraries if policy.allows(name)],
        "environment": list(parts.config.sandbox.env),
        "variables": variables[-_MOST_VARIABLES:],
        "steps": steps,
    }


async def plan(parts: Parts, job: Job) -> str:
    most = parts.config.plan.max_steps
    schema = object_of(steps=list_of({**text_of(400), "minLength": 1}, most, 1))
    prompt = parts.prompts.render("plan", most=most, **briefing(parts, job))
    try:
        model = await parts.model("reasoning")
        reply = await model.extract_json(prompt, schema, max_tokens=200 + 100 * most)
    except ReplyError as error:
        job.errors.append(f"The model gave no usable plan. {error}")
        job.onward = "collect"
        return "no usable plan"
    for _, old in job.numbered("pending"):
        old.status = "replaced"
    descriptions = (" ".join(storable(text).split()) for text in reply["steps"])
    job.steps += [PlanStep(description=text) for text in descriptions]
    job.onward = "write"
    lines = (f"{number}. {step.description}" for number, step in job.numbered("pending"))
    return ("\n" + " " * 11).join(lines)


async def write(parts: Parts, job: Job) -> str:
    number, step = job.current

    async def rewrite(code: str, findings: Sequence[Finding]) -> str:
        said = [bounded(in_words(finding), _ERROR_RECALLED) for finding in findings]
        values = {"number": number, "goal": step.description, "code": code, "findings": said}
        prompt = parts.prompts.render("plan_step", **values, **briefing(parts, job))
        return str(storable(await write_code(await parts.model("coding"), prompt)))

    if step.draft is None:
        step.draft = Draft(code=await rewrite("", []))
    else:
        await step.draft.repair(rewrite, parts.config.plan.attempts, patient=True)
    return ""


async def execute(parts: Parts, job: Job) -> str:
    if needs_rebuilding(job, "execute"):
        return ""
    job.onward, step = "check", job.current[1]
    draft = step.draft
    assert draft

    async def unwritten(code: str, findings: Sequence[Finding]) -> str:
        return code

    draft.findings = rules.install_findings(job, rules.split_installs(draft.code)[0])
    if draft.errors:
        return ""
    cell = await workshop().install(job, draft.code)
    while cell is None:
        draft.findings = await rules.code_findings(parts, job, draft.code)
        if not draft.errors:
            cell = await workshop().run(job, draft.code)
        elif await draft.repair(unwritten, 0):  # with no attempts, only mechanical fixes are made
            return ""
    step.cells.append(cell)
    if error := cell.error:
        draft.findings = [Finding(rule="crash", message=_trouble(cell) or error.type)]
    return ""


def _trouble(cell: Cell) -> str:
    error = cell.error
    return (error.traceback or f"{error.type}: {error.message}").strip() if error else ""


async def check(parts: Parts, job: Job) -> str:
    """Advance, retry, plan again or give up. No model is asked."""
    (number, step), limits = job.current, parts.config.plan
    if not step.error:
        step.status = "done"
        job.onward = "write" if job.numbered("pending") else "collect"
        return f"step {number} is done"
    failed = f"step {number}, attempt {step.attempts} failed: {step.error.splitlines()[-1][:300]}"
    if step.attempts < limits.attempts:
        job.onward = "write"
        return failed
    step.status = "failed"
    if job.replans < limits.replans:
        job.replans, job.onward = job.replans + 1, "plan"
    else:
        job.errors.append(f"Step {number} failed, and no attempt or new plan is left.")
        job.onward = "collect"
    return failed


async def confirm(parts: Parts, job: Job) -> str:
    """Pause for consent. LangGraph runs this again on resuming, so it does nothing else."""
    numbers = {number for number, _ in job.replayed()}
    steps = [f"{n}. {step.description}" for n, step in job.numbered() if n in numbers]
    question = "These steps had the network, and must run again to rebuild the interpreter."
    answer = interrupt({"question": question, "steps": steps, "answers": [True, False]})
    if answer is True:
        workshop().may_replay, job.onward = True, "restore"
    elif answer is False:
        job.errors.append("The interpreter was not rebuilt, so the steps' files are lost.")
        job.onward = "cleanup"
    return ""


async def restore(parts: Parts, job: Job) -> str:
    """Rebuild the interpreter and its files in a fresh sandbox. No model is asked."""
    shop, cells = workshop(), job.replayed()
    if cells and job.network == "all" and not shop.may_replay:
        job.onward = "confirm"
        return ""
    shop.may_replay, job.variables = False, {}
    await shop.open(job)
    for number, cell in cells:
        again = await shop.install(job, cell.code) or await shop.run(job, cell.code)
        if (again.error and not cell.error) or not again.replay:
            raise SandsmithError(f"Step {number} failed when it was run again.\n{_trouble(again)}")
        if not cell.error:
            if again.output != cell.output:
                report_warning(f"Step {number} gave other output this time, which is what counts.")
            vars(cell).update(vars(again))
    shop.intact, job.onward = True, job.held
    numbers = dict.fromkeys(str(number) for number, _ in cells)
    return f"replayed step {', '.join(numbers)}" if cells else ""

"""The steps of `plan` that prepare code to run: provision, plan and write."""

import asyncio
import secrets
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from sandsmith.core.config.schema import Config
from sandsmith.core.errors import ConfigError, InputError, ReplyError
from sandsmith.core.events import report_warning
from sandsmith.core.llm.client import ModelClient
from sandsmith.core.sandbox import Ability
from sandsmith.core.validator import Finding
from sandsmith.tables.layout import sniff_all
from sandsmith.workflows.context import Parts
from sandsmith.workflows.plan.context import Context
from sandsmith.workflows.plan.job import Job, PlanStep
from sandsmith.workflows.plan.validation import policy_for
from sandsmith.workflows.repair import Draft, in_words, write_code
from sandsmith.workflows.safe_text import bounded, storable, without_secrets
from sandsmith.workflows.saving import check_destination
from sandsmith.workflows.schemas import list_of, object_of, text_of
from sandsmith.workflows.validation import configured_validators

# Characters of each step.
_CODE_RECALLED = 2500
_ERROR_RECALLED = 1500
_MOST_VARIABLES = 40
_LEAST_OUTPUT = 200
_MOST_TABLES = 12
_TABLE_SHOWN = 400  # characters


async def provision(context: Context, job: Job) -> tuple[Literal["plan"], str]:
    asked, config = job.request, context.parts.config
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
    configured_validators(context.parts, "plan")  # one that is badly set up is refused here
    job.folder = asked.output_dir or str(config.path("output_dir") / f"plan-{secrets.token_hex(4)}")
    check_destination(Path(job.folder), folder=True)
    job.network = asked.network or config.sandbox.network
    if job.network == "all":
        await context.parts.require(Ability.EXEC, "to install packages in a plan with the network")
    await context.open(job)
    context.intact = True
    job.previews = {path.name: without_secrets(_preview(path), config) for path in paths}
    binary = [path for path in paths if not job.previews[path.name]]
    job.tables = {path.name: await asyncio.to_thread(_tables, path, config) for path in binary}
    return "plan", ", ".join([f"network {' '.join(job.hosts) or job.network}", *job.inputs])


def _preview(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(1000)
    lines = start.decode("utf-8-sig", "replace").splitlines()[:3]
    return "" if b"\0" in start else "\n".join(lines)


def _tables(path: Path, config: Config) -> list[str]:
    """Name the tables of a workbook, a database or an archive, each with its columns."""
    try:
        layouts = sniff_all(path, config.data)
    except InputError:  # a plan's files need not be tables
        return []
    named = {name: layout["names"] for name, layout in layouts.items() if "names" in layout}
    lines = (f"{name!r}, with {columns!r}" for name, columns in named.items())
    shown = (without_secrets(storable(line), config) for line in islice(lines, _MOST_TABLES))
    return [bounded(line, _TABLE_SHOWN) for line in shown]


async def _output_limit(parts: Parts, job: Job, model: ModelClient) -> int:
    """Return how many characters of each step's output fit a prompt. Short ones leave more room."""
    allowed, fitting = parts.config.plan.output_characters, await model.prompt_characters() // 2
    room = min(allowed, fitting)
    lengths = sorted(len(step.output) for _, step in job.numbered("done"))
    for left, length in zip(range(len(lengths), 0, -1), lengths, strict=True):
        if length > max(room // left, _LEAST_OUTPUT):
            setting = "plan.output_characters" if allowed <= fitting else "llm.context_tokens"
            report_warning(f"The model saw only part of what the steps printed ({setting}).")
            return max(room // left, _LEAST_OUTPUT)
        room -= length
    return max(lengths, default=0)


async def briefing(parts: Parts, job: Job, model: ModelClient) -> dict[str, Any]:
    """Return what every prompt is given."""
    output = await _output_limit(parts, job, model)
    policy = policy_for(parts.config, job.installed)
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
        "tables": job.tables,
        "network": job.online,
        "hosts": job.hosts,
        "libraries": [name for name in policy.allowed_libraries if policy.allows(name)],
        "environment": [*parts.config.sandbox.env, *parts.config.sandbox.secrets],
        "secrets": {name: each.hosts for name, each in parts.config.sandbox.secrets.items()},
        "variables": variables[-_MOST_VARIABLES:],
        "steps": steps,
    }


async def plan(context: Context, job: Job) -> tuple[Literal["write", "collect"], str]:
    parts = context.parts
    most = parts.config.plan.max_steps
    schema = object_of(steps=list_of({**text_of(400), "minLength": 1}, most, 1))
    model = await parts.model("reasoning")
    prompt = parts.prompts.render("plan", most=most, **await briefing(parts, job, model))
    try:
        reply = await model.extract_json(prompt, schema)
    except ReplyError as error:
        job.errors.append(f"The model gave no usable plan. {error}")
        return "collect", "no usable plan"
    for _, old in job.numbered("pending"):
        old.status = "replaced"
    descriptions = (" ".join(storable(text).split()) for text in reply["steps"])
    job.steps += [PlanStep(description=text) for text in descriptions]
    lines = (f"{number}. {step.description}" for number, step in job.numbered("pending"))
    return "write", ("\n" + " " * 11).join(lines)


async def write(context: Context, job: Job) -> tuple[Literal["execute"], str]:
    parts = context.parts
    number, step = job.current
    model = await parts.model("coding")

    async def rewrite(code: str, findings: Sequence[Finding]) -> str:
        said = [bounded(in_words(finding), _ERROR_RECALLED) for finding in findings]
        if step.cells and step.cells[-1].undone:
            said.append("That attempt was undone: variables and files are as they were before it.")
        values = {"number": number, "goal": step.description, "code": code, "findings": said}
        prompt = parts.prompts.render("plan_step", **values, **await briefing(parts, job, model))
        return str(storable(await write_code(model, prompt)))

    if step.draft is None:
        step.draft = Draft(code=await rewrite("", []))
    else:
        await step.draft.repair(rewrite, parts.config.plan.attempts, patient=True)
    return "execute", ""

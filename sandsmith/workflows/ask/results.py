"""The last steps: run the tool on the whole file, promote or reject it, and leave a record."""

import base64
import json
import secrets
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from sandsmith.core.errors import SandsmithError
from sandsmith.registry import Tool
from sandsmith.registry.files import safe_name, write_atomically
from sandsmith.workflows.ask.answer import Answer, ToolUse, answer_fields
from sandsmith.workflows.ask.context import Context
from sandsmith.workflows.ask.data_warnings import data_warnings
from sandsmith.workflows.ask.follow_up import note_asked
from sandsmith.workflows.ask.job import Job
from sandsmith.workflows.ask.method import method
from sandsmith.workflows.ask.recall import remember
from sandsmith.workflows.ask.repeat import note_files
from sandsmith.workflows.ask.table_runner import Call, why
from sandsmith.workflows.context import Parts
from sandsmith.workflows.steps import usage_of


async def execute(context: Context, job: Job) -> tuple[Literal["promote"], str]:
    assert job.tool
    tool, runner = job.tool, await context.runner(job)
    run = await runner.run(Call(tool.code, tool.spec, job.arguments, tool.is_recipe))
    job.outcome = outcome = run.outcome
    if outcome is None:
        reason = why(run.result)
        return "promote", job.end("failed", f"The tool {tool.name} gave no answer. {reason}")
    if not outcome.is_answer:
        message = f"The tool {tool.name} gave an empty result for this table."
        return "promote", job.end("failed", message)
    if job.trust == "recipe" and not job.confirmed:
        job.trust = "checked"
    job.warnings += data_warnings(job, tool.spec, outcome.warnings)
    job.status = "answered"
    return "promote", f"{outcome.rows.get('read', 0):,} rows in {run.result.duration_s:.2f} s"


async def promote(context: Context, job: Job) -> tuple[Literal["project"], str]:
    """Settle a new tool's fate. One that a service outage interrupted stays a draft."""
    tool, parts = job.tool, context.parts
    if tool is None or tool.status == "active":
        return "project", ""
    if job.status != "answered":
        return "project", f"rejected: {parts.registry.path(reject(parts, job))}"
    if parts.config.tools.require_approval:
        job.warnings.append(f"The tool awaits approval: sandsmith tools approve {tool.name}")
        return "project", f"{tool.name} v{tool.version} is staged"
    job.tool = parts.registry.move(tool, "active")
    return "project", f"{tool.name} v{tool.version} is active"


def reject(parts: Parts, job: Job) -> Tool:
    assert job.tool
    report = {**job.report(), "passed": False, "errors": job.errors}
    job.tool = parts.registry.move(job.tool, "rejected", code=job.chosen.code, report=report)
    return job.tool


def package(parts: Parts, job: Job) -> Answer:
    """Record a run and return its answer, which is not lost if the record cannot be written."""
    try:
        return _answer(parts, job, record=True)
    except SandsmithError as error:
        job.warnings.append(f"This run left no output file. {error}")
        return _answer(parts, job, record=False)


def _answer(parts: Parts, job: Job, *, record: bool) -> Answer:
    """Return the answer. With `record`, first write its charts and its output file."""
    tool, outcome = job.tool, job.outcome if job.status == "answered" else None
    stem = _output_stem(parts, job) if record and (tool or job.files) else None
    charts = (
        {f"{stem}_{n}.png": png for n, png in enumerate(outcome.figures, 1)}
        if outcome and stem
        else {}
    )
    path = tool and str(parts.registry.path(tool))
    caveats = job.caveats if outcome else []
    answer = Answer(
        status="failed" if job.status == "unfinished" else job.status,
        result=outcome.result if outcome else None,
        method=method(job, tool, outcome.rows) if tool and outcome else None,
        trust=job.trust if outcome else None,
        tool=ToolUse(name=tool.name, version=tool.version, path=str(path), parameters=job.arguments)
        if tool and outcome
        else None,
        reused=job.reused and outcome is not None,
        artifacts=list(charts),
        warnings=list(
            dict.fromkeys([*(w for s in job.log for w in s.warnings), *job.warnings, *caveats])
        ),
        errors=job.errors,
        usage=usage_of(job.log),
        question=job.question or None,
        notes_used=job.notes_used if outcome else [],
        output_path=stem and f"{stem}_output.json",
    )
    if answer.output_path:
        for name, png in charts.items():
            write_atomically(Path(name), base64.b64decode(png))
        content = {
            "format": 1,
            "data": job.data_path,
            "intent": job.intent(),
            "parameters": job.arguments,
            "code": job.chosen.code,
            **answer_fields(answer),
            "question": job.question,
            "validation": (tool and tool.report) or job.report(),
            "timings": [step.model_dump(exclude={"warnings"}) for step in job.log],
        }
        write_atomically(Path(answer.output_path), json.dumps(content, indent=2))
        if tool and outcome:
            parts.registry.record_run(tool, Path(answer.output_path))
        if outcome and job.question:
            remember(parts, job)
            note_asked(parts, job, answer)
            note_files(parts, job)
    return answer


def _output_stem(parts: Parts, job: Job) -> str:
    operation = safe_name(job.spec.operation if job.spec else "other", "tool")
    dataset = safe_name(Path(job.files[0].path or next(iter(job.tables))).stem, "data")
    moment = f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}{secrets.randbelow(1000):03}"
    return str(parts.config.path("output_dir") / f"{operation}_{dataset}_{moment}")

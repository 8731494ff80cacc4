"""The last steps: run the tool on the whole file, promote or reject it, and leave a record."""

import base64
import json
import secrets
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sandsmith.core.figures import leaves
from sandsmith.registry import Tool
from sandsmith.registry.files import safe_name, write_atomically
from sandsmith.workflows.ask.answer import Answer, ToolUse
from sandsmith.workflows.ask.bench import Bench, why
from sandsmith.workflows.ask.job import Job
from sandsmith.workflows.parts import Parts
from sandsmith.workflows.steps import usage_of


async def execute(parts: Parts, job: Job) -> str:
    assert job.tool
    tool = job.tool
    bench = Bench(parts, Path(job.data_path), job.layout, tool.spec)
    result, job.outcome = await bench.execute(tool.code, job.arguments, counts=_is_vetted(tool))
    if job.outcome is None:
        return job.end("failed", f"The tool {tool.name} gave no answer. {why(result)}")
    if not job.outcome.figures and all(leaf is None for leaf in leaves(job.outcome.result)):
        return job.end("failed", f"The tool {tool.name} gave an empty result for this table.")
    used = tool.spec.needs(job.arguments)
    unused = tuple(f"Column {c.name!r} " for c in job.profile.columns if c.name not in used)
    job.warnings += [
        text for text in job.outcome.warnings if not (used and text.startswith(unused))
    ]
    job.status = "answered"
    return f"{job.outcome.rows.get('read', 0):,} rows in {result.duration_s:.2f} s"


async def promote(parts: Parts, job: Job) -> str:
    """Settle a new tool's fate. One that a service outage interrupted stays a draft."""
    tool, registry = job.tool, parts.registry
    if tool is None or tool.status == "active" or job.failure:
        return ""
    if job.status != "answered":
        report = {**job.report(), "passed": False, "errors": job.errors}
        job.tool = registry.move(tool, "rejected", code=job.draft.code, report=report)
        return f"rejected: {registry.path(job.tool)}"
    if parts.config.tools.require_approval:
        job.warnings.append(f"The tool awaits approval: sandsmith tools approve {tool.name}")
        return f"{tool.name} v{tool.version} is staged"
    job.tool = registry.move(tool, "active")
    return f"{tool.name} v{tool.version} is active"


def package(parts: Parts, job: Job, *, record: bool = True) -> Answer:
    """Return the answer. With `record`, first write its charts and its output file."""
    tool, outcome = job.tool, job.outcome if job.status == "answered" else None
    stem = _output_stem(parts, job) if record and (tool or job.profile.columns) else None
    charts = (
        {f"{stem}_{n}.png": png for n, png in enumerate(outcome.figures, 1)}
        if outcome and stem
        else {}
    )
    path = tool and str(parts.registry.path(tool))
    answer = Answer(
        status=job.status or "failed",
        result=outcome.result if outcome else None,
        method=_method(tool, job.arguments, outcome.rows) if tool and outcome else None,
        trust=job.trust if outcome else None,
        tool=ToolUse(name=tool.name, version=tool.version, path=str(path), parameters=job.arguments)
        if tool and outcome
        else None,
        reused=job.reused and outcome is not None,
        artifacts=list(charts),
        warnings=list(dict.fromkeys([*(w for s in job.steps for w in s.warnings), *job.warnings])),
        errors=job.errors,
        usage=usage_of(job.steps),
        output_path=stem and f"{stem}_output.json",
    )
    if answer.output_path:
        for name, png in charts.items():
            write_atomically(Path(name), base64.b64decode(png))
        content = {
            "format": 1,
            "question": job.question,
            "data": job.data_path,
            "intent": job.intent.model_dump(exclude_defaults=True),
            "parameters": job.arguments,
            "code": job.draft.code,
            **asdict(answer),
            "validation": (tool and tool.report) or job.report(),
            "timings": [step.model_dump(exclude={"warnings"}) for step in job.steps],
        }
        write_atomically(Path(answer.output_path), json.dumps(content, indent=2))
        if tool and outcome:
            parts.registry.record_run(tool, Path(answer.output_path), job.choices)
    return answer


def _output_stem(parts: Parts, job: Job) -> str:
    operation = safe_name(job.spec.operation if job.spec else job.intent.operation, "tool")
    dataset = safe_name(Path(job.data_path).stem, "data")
    moment = f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}{secrets.randbelow(1000):03}"
    return str(parts.config.path("output_dir") / f"{operation}_{dataset}_{moment}")


def _is_vetted(tool: Tool) -> bool:
    return tool.origin.startswith("recipe:")


def _method(tool: Tool, arguments: dict[str, Any], rows: dict[str, int]) -> str:
    description, read = tool.spec.describe(arguments), rows.get("read", 0)
    if not _is_vetted(tool):  # nothing tells which rows other code used
        return f"{description}, from a table of {read:,} rows."
    matching = rows.get("matching", read)
    whole = rows.get("used", matching)
    used = whole - rows.get("skipped", 0)
    left_out = [
        f"{count:,} {reason}"
        for count, reason in (
            (read - matching, "filtered out"),
            (matching - whole, "dropped for missing values"),
            (whole - used, "in groups that allow no result"),
        )
        if count
    ]
    extent = f"{used:,} of {read:,} rows ({', '.join(left_out)})" if left_out else None
    gaps = rows.get("gaps")
    partly = f"; {gaps:,} of them have missing values, which are left out" if gaps else ""
    return f"{description}, on {extent or f'all {read:,} rows'}{partly}."

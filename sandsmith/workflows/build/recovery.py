"""What follows a failure: mechanical fixes, the reasoning model's diagnosis, and starting again."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from sandsmith.core.errors import ReplyError
from sandsmith.core.events import report_warning
from sandsmith.workflows.build.context import Context
from sandsmith.workflows.build.generation import LOG_SHOWN, editable, excerpts, related
from sandsmith.workflows.build.job import Attempt, Job
from sandsmith.workflows.build.paths import refusal
from sandsmith.workflows.build.planning import ask_reasoning_model
from sandsmith.workflows.context import Parts
from sandsmith.workflows.repair import MOST_MECHANICAL_FIXES
from sandsmith.workflows.safe_text import bounded, storable
from sandsmith.workflows.schemas import list_of, object_of, text_of

_DIAGNOSIS = object_of(
    diagnosis=text_of(1500),
    action={"type": "string", "enum": ["fix", "regenerate", "give_up"]},
    files=list_of(text_of(200), 12),
)
# Positions, addresses and times, which change when the error does not.
_INCIDENTAL = re.compile(r"\(\d+,\d+\)|(?<=[\w\]]):\d+(:\d+)?|line \d+|0x[0-9a-f]+|[\d.]+ ?m?s\b")


def _why_stuck(attempts: Sequence[Attempt]) -> str | None:
    """Say why more fixes are pointless, given the attempts of one generation."""
    *earlier, now = attempts
    fixed = [attempt for attempt in earlier if attempt.action == "fix"]
    if any(_gist(attempt) == _gist(now) for attempt in fixed):
        return "The same error came back."
    stalls: Counter[str] = Counter()
    for number, (before, after) in enumerate(zip(fixed, [*fixed, now][1:], strict=True), 1):
        if after.progress > max(attempt.progress for attempt in fixed[:number]):
            stalls.clear()
        else:
            stalls.update(before.changed)
    stuck = [path for path, count in stalls.items() if count >= 2]
    return f"{stuck[0]} was patched twice without progress." if stuck else None


def _gist(attempt: Attempt) -> tuple[str, list[str]]:
    return attempt.reached, sorted(_INCIDENTAL.sub("", line) for line in attempt.errors)


async def mend(context: Context, job: Job) -> tuple[Literal["sanitise", "diagnose"], str]:
    """Make the fixes that the log makes plain. No model is asked."""
    if job.count("mechanical") >= MOST_MECHANICAL_FIXES:
        return "diagnose", ""
    files = dict(job.files)
    notes = context.parts.project_kind(job.kind).mend(files, job.failure)
    if files == job.files:
        return "diagnose", ""
    attempt = job.attempts[-1]
    attempt.action, attempt.reason = "mechanical", "; ".join(notes)
    attempt.changed = sorted({path for path, _ in files.items() ^ job.files.items()})
    job.files = files
    return "sanitise", attempt.reason


async def diagnose(
    context: Context, job: Job
) -> tuple[Literal["patch", "regenerate", "deliver"], str]:
    """Let the reasoning model choose, unless the fixes are going in circles or have run out."""
    parts = context.parts
    attempt, limits = job.attempts[-1], parts.config.build
    if stuck := _why_stuck(job.recent):
        attempt.reason = stuck
        return "regenerate", attempt.reason
    if job.count("fix") >= limits.fixes:
        attempt.reason = f"No fix is left ({limits.fixes} allowed)."
        return "regenerate", attempt.reason
    own = editable(parts, job)
    installed = (
        parts.project_kind(job.kind).dependency_files if attempt.reached == "install" else ()
    )
    suspects = [path for path in own if path in job.failure or path in installed]
    try:
        verdict = await ask_reasoning_model(
            parts,
            job,
            "build_diagnose",
            _DIAGNOSIS,
            files=sorted(job.files),
            phase=attempt.reached,
            log=bounded(job.failure, LOG_SHOWN),
            sources=excerpts(parts, job, [*suspects, *related(parts, job, suspects), *own]),
            tried=[each.reason for each in job.recent if each.action == "fix"],
            may_regenerate=job.generation < limits.generations,
        )
    except ReplyError as error:
        attempt.reason = f"The model gave no usable diagnosis. {error}"
        return "regenerate", attempt.reason
    attempt.reason = " ".join(storable(verdict["diagnosis"]).split())
    note = f"{verdict['action'].replace('_', ' ')}: {attempt.reason}"
    if verdict["action"] == "give_up":
        attempt.action = "give_up"
        job.errors.append(f"The reasoning model gave up: {attempt.reason}")
        return "deliver", note
    if verdict["action"] == "fix":
        job.named = _allowed(parts, job, verdict["files"]) or _allowed(parts, job, suspects)
        if job.named:
            attempt.action = "fix"
            return "patch", note
    return "regenerate", note


def _allowed(parts: Parts, job: Job, paths: Sequence[str]) -> list[str]:
    named: list[str] = []
    for path in dict.fromkeys(storable(path).strip().removeprefix("./") for path in paths):
        if problem := refusal(path, parts.project_kind(job.kind), [*job.files, *named]):
            report_warning(f"The path {path!r} was refused: {problem}.")
        else:
            named.append(path)
    return named


async def regenerate(context: Context, job: Job) -> tuple[Literal["policy", "deliver"], str]:
    attempt, most = job.attempts[-1], context.parts.config.build.generations
    if job.generation >= most:
        attempt.action = "give_up"
        cause = f"{attempt.errors[0]} {attempt.reason}".strip()
        job.errors.append(f"No generation is left ({most} allowed). The last failure: {cause}")
        return "deliver", "no generation is left"
    attempt.action = "regenerate"
    job.generation += 1
    job.manifest, job.pending, job.files, job.failure = {}, [], {}, ""
    return "policy", f"generation {job.generation} of {most}"

"""What follows a failure: mechanical fixes, the foreman's diagnosis, and starting again."""

import re
from collections import Counter
from collections.abc import Sequence

from sandsmith.core.errors import ReplyError
from sandsmith.core.events import report_warning
from sandsmith.workflows.build.job import Attempt, Job
from sandsmith.workflows.build.paths import refusal
from sandsmith.workflows.build.planning import ask_foreman
from sandsmith.workflows.build.writing import LOG_SHOWN, editable, excerpts, related
from sandsmith.workflows.parts import Parts
from sandsmith.workflows.printed import bounded
from sandsmith.workflows.repair import MOST_MECHANICAL_FIXES
from sandsmith.workflows.runs import storable
from sandsmith.workflows.schemas import list_of, object_of, text_of

_DIAGNOSIS = object_of(
    diagnosis=text_of(1500),
    action={"type": "string", "enum": ["fix", "regenerate", "give_up"]},
    files=list_of(text_of(200), 12),
)
# Positions, addresses and times, which change when the error does not.
_INCIDENTAL = re.compile(r"\(\d+,\d+\)|(?<=[\w\]]):\d+(:\d+)?|line \d+|0x[0-9a-f]+|[\d.]+ ?m?s\b")


def spin(attempts: Sequence[Attempt]) -> str | None:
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


async def mend(parts: Parts, job: Job) -> str:
    """Make the fixes that the log makes plain. No model is asked."""
    job.onward, files = "diagnose", dict(job.files)
    if job.count("mechanical") >= MOST_MECHANICAL_FIXES:
        return ""
    notes = parts.project_kind(job.kind).mend(files, job.failure)
    if files == job.files:
        return ""
    attempt = job.attempts[-1]
    attempt.action, attempt.reason = "mechanical", "; ".join(notes)
    attempt.changed = sorted({path for path, _ in files.items() ^ job.files.items()})
    job.files, job.onward = files, "sanitise"
    return attempt.reason


async def diagnose(parts: Parts, job: Job) -> str:
    """Let the foreman choose, unless the fixes are going in circles or have run out."""
    attempt, limits = job.attempts[-1], parts.config.build
    job.onward = "regenerate"
    spent = job.count("fix") >= limits.fixes
    if forced := spin(job.recent) or (spent and f"No fix is left ({limits.fixes} allowed)."):
        attempt.reason = forced
        return forced
    own = editable(parts, job)
    installed = parts.project_kind(job.kind).dependency_files * (attempt.reached == "install")
    suspects = [path for path in own if path in job.failure or path in installed]
    try:
        verdict = await ask_foreman(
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
        return attempt.reason
    attempt.reason = " ".join(storable(verdict["diagnosis"]).split())
    if verdict["action"] == "give_up":
        attempt.action, job.onward = "give_up", "deliver"
        job.errors.append(f"The reasoning model gave up: {attempt.reason}")
    elif verdict["action"] == "fix":
        job.named = _allowed(parts, job, verdict["files"]) or _allowed(parts, job, suspects)
        if job.named:
            attempt.action, job.onward = "fix", "patch"
    return f"{verdict['action'].replace('_', ' ')}: {attempt.reason}"


def _allowed(parts: Parts, job: Job, paths: Sequence[str]) -> list[str]:
    named: list[str] = []
    for path in dict.fromkeys(storable(path).strip().removeprefix("./") for path in paths):
        if problem := refusal(path, parts.project_kind(job.kind), [*job.files, *named]):
            report_warning(f"The path {path!r} was refused: {problem}.")
        else:
            named.append(path)
    return named


async def regenerate(parts: Parts, job: Job) -> str:
    attempt, most = job.attempts[-1], parts.config.build.generations
    if job.generation >= most:
        attempt.action, job.onward = "give_up", "deliver"
        cause = f"{attempt.errors[0]} {attempt.reason}".strip()
        job.errors.append(f"No generation is left ({most} allowed). The last failure: {cause}")
        return "no generation is left"
    attempt.action, job.onward = "regenerate", "policy"
    job.generation += 1
    job.manifest, job.pending, job.files, job.failure = {}, [], {}, ""
    return f"generation {job.generation} of {most}"

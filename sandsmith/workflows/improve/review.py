"""The steps of `improve` that judge a proposal, and the one that ends the run."""

import codecs
import io
import re
import stat
import tokenize
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from langgraph.types import interrupt

from sandsmith.core.events import report_warning
from sandsmith.registry.files import write_atomically
from sandsmith.workflows.context import BaseContext
from sandsmith.workflows.engine import END, End
from sandsmith.workflows.improve import measuring
from sandsmith.workflows.improve.job import Job
from sandsmith.workflows.improve.unchecked_changes import unchecked_changes
from sandsmith.workflows.saving import digest_of, save_beside

ANSWERS = ("accept", "reject", "feedback", "stop")

_ANSWER = re.compile(r"\s*([a-z]+)(?:[:\s]+(.*?))?\s*", re.IGNORECASE | re.DOTALL)
_WORDS = {"auto": "auto", **{form: word for word in ANSWERS for form in (word, word[0])}}


def read_answer(answer: Any) -> tuple[str, str] | None:
    """Return an answer's word and its feedback, or `None` for anything that is not an answer."""
    match = _ANSWER.fullmatch(answer) if isinstance(answer, str) else None
    if match is None or (word := _WORDS.get(match[1].lower())) is None:
        return None
    text = (match[2] or "").encode(errors="replace").decode()
    return (word, text) if bool(text) == (word == "feedback") else None


async def compare(context: BaseContext, job: Job) -> tuple[Literal["review"], str]:
    latest = job.rounds[-1]
    found = latest.comparison = await measuring.compare(
        context.parts, job, latest.before, latest.after
    )
    own = job.request.initial_code is not None
    found.gap = found.gap or unchecked_changes(
        latest.before.code, latest.after.code, job.entry_point, whole_file=own
    )
    return "review", f"behaviour {found.behaviour}" + (f", {found.timing}" if found.timing else "")


async def review(
    context: BaseContext, job: Job
) -> tuple[Literal["propose", "review", "finish"], str]:
    """Pause for an answer. LangGraph runs this again on resuming, so it does nothing else."""
    latest, number = job.rounds[-1], len(job.rounds)
    if not job.request.auto:
        answer = read_answer(
            interrupt(
                {
                    **latest.evidence(number),
                    "max_iterations": max(number, job.request.max_iterations),
                    "answers": ["accept", "reject", "feedback: WORDS", "stop"],
                    "misunderstood": job.misunderstood,
                }
            )
        )
        job.misunderstood = answer is None
        match answer:
            case None:
                return "review", ""
            case "accept", _:
                job.decide("accepted")
            case "reject", _:
                job.decide("rejected")
            case "stop", _:
                job.decide("stopped")
            case "feedback", words:
                job.decide("feedback")
                latest.feedback = words
            case _:
                job.request.auto = True
    if latest.decision is None:
        job.decide("rejected" if latest.objections else "accepted")
        if latest.decision == "accepted" and latest.comparison and latest.comparison.caveat:
            report_warning(f"Version {number} was accepted unseen. {latest.comparison.caveat}")
        return job.next_step, " ".join([f"version {number} {latest.decision}.", *latest.objections])
    return job.next_step, f"version {number}: {latest.decision}"


async def finish(context: BaseContext, job: Job) -> tuple[End, str]:
    if (tests := job.best.trial.tests) and tests.failed:
        job.errors.append(f"The code fails {tests.failed} of the tests.")
    improved = any(each.decision == "accepted" for each in job.rounds)
    if job.errors:
        job.status = "failed"
    else:
        job.status = "improved" if improved else "unchanged"
    if job.best.code and job.request.output_path:
        job.saved_to = str(_save(Path(job.request.output_path), job))
    return END, ""


def _save(path: Path, job: Job) -> Path:
    """Write the result, but never over what somebody wrote there while the run was paused."""
    content = _encoded(job.result)
    with suppress(OSError, UnicodeError, SyntaxError), tokenize.open(path) as file:
        if file.read() == job.best.code:
            return path
        if file.encoding == "utf-8-sig":
            content = codecs.BOM_UTF8 + job.result.encode()
    if digest_of(path) not in (job.output_was, None):
        other = save_beside(path, content)
        report_warning(f"{path} changed during the run and was left alone. The result is {other}.")
        return other
    target = path.resolve()  # a link stays a link
    mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
    write_atomically(target, content)
    if mode is not None:
        target.chmod(mode)
    return path


def _encoded(code: str) -> bytes:
    """Encode code as its `coding` comment says or, where that cannot hold it, overrule that."""
    try:
        return code.encode(tokenize.detect_encoding(io.BytesIO(code.encode()).readline)[0])
    except (SyntaxError, UnicodeError, LookupError):
        return f"# coding: utf-8\n{code}".encode()

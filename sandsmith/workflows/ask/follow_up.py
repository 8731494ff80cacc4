"""The first step: make a question that follows another into one that stands alone."""

from typing import Literal

from sandsmith.core.errors import ReplyError
from sandsmith.workflows.ask.answer import Answer
from sandsmith.workflows.ask.context import Context
from sandsmith.workflows.ask.inputs import take_inputs
from sandsmith.workflows.ask.job import Earlier, Job, fingerprint
from sandsmith.workflows.context import Parts
from sandsmith.workflows.schemas import object_of, text_of

_LATEST = fingerprint("latest question")
_SCHEMA = object_of(question=text_of(1000))


async def follow_up(context: Context, job: Job) -> tuple[Literal["read"], str]:
    parts = context.parts
    take_inputs(context, job)
    if job.earlier is None:
        return "read", ""
    whole = await _standing_alone(parts, job, job.earlier)
    if whole.casefold().split() == job.question.casefold().split():
        return "read", ""
    job.question, job.follows = whole, True
    return "read", whole


async def _standing_alone(parts: Parts, job: Job, earlier: Earlier) -> str:
    words, registry = job.question.split(), parts.registry
    if words == earlier.question.split() or registry.choice(_alone_key(job.question)):
        return job.question
    key = fingerprint("follows", earlier.question.split(), words)
    if not job.fresh and (known := registry.choice(key)):
        return str(known)
    prompt = parts.prompts.render(
        "ask_follow_up", earlier=earlier.question, method=earlier.method, question=job.question
    )
    try:
        given = await (await parts.model("reasoning")).extract_json(prompt, _SCHEMA)
    except ReplyError as error:
        job.warnings.append(f"The question was read without the earlier one. {error}")
        return job.question
    whole: str = given["question"].strip() or job.question
    registry.remember(key, whole)
    return whole


def _alone_key(question: str) -> str:
    return fingerprint("stands alone", question.split())


def as_earlier(parts: Parts, answer: Answer) -> Earlier | None:
    """Return what a next question is read with. Results are left out: they may be whole rows."""
    if not answer.question:
        return None
    earlier = Earlier(question=answer.question)
    if answer.tool and parts.config.data.share_values:  # a method may quote cells
        earlier.method = answer.method or ""
        tools = parts.registry.versions(answer.tool.name)
        specs = (tool.spec for tool in tools if tool.version == answer.tool.version)
        earlier.calculation = next((spec.calculation for spec in specs), "")
    return earlier


def note_asked(parts: Parts, job: Job, answer: Answer) -> None:
    """Keep an answered question for the next one, and note whether it needs no earlier one."""
    earlier = as_earlier(parts, answer)
    assert earlier
    job.earlier = earlier.model_copy(update={"data": job.data})
    parts.registry.remember(_LATEST, job.earlier.model_dump())
    # A small model declines no fragment of a question, so its answer to one shows nothing.
    if job.trust in ("recipe", "cross-checked"):
        parts.registry.remember(_alone_key(job.question), True)


def latest(parts: Parts) -> Earlier | None:
    """Return the last question that was answered with this registry, and its data."""
    stored = parts.registry.choice(_LATEST)
    return Earlier.model_validate(stored) if stored else None

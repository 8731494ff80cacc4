"""Remembers how each question was answered, so that asking it again needs no model."""

from typing import Any, Literal

from pydantic import BaseModel

from sandsmith.core.turns import claim, release
from sandsmith.registry import Tool
from sandsmith.workflows.ask.adoption import adopt
from sandsmith.workflows.ask.context import Context
from sandsmith.workflows.ask.job import Job, fingerprint
from sandsmith.workflows.context import Parts


class Memory(BaseModel):
    """How a question was answered.

    Attributes:
        basis: A digest of the tool's spec and recipe. The rest is true only while that lasts.
        identifiers: The columns that had another value in every row, as the reading may assume.
        settings: For an answer that was only `checked`, a digest of what could improve on it.
    """

    tool: str
    signature: str
    basis: str
    arguments: dict[str, Any]
    assumptions: list[str] = []
    caveats: list[str] = []
    confirmed: bool = True
    identifiers: list[str] = []
    settings: str | None = None


async def recall(context: Context, job: Job) -> tuple[Literal["execute", "intent"], str]:
    """Reuse the tool that answered the same question on the same columns."""
    if job.fresh:
        return "intent", ""
    parts, key = context.parts, _key(context.parts, job)
    # An equal question may be under way. If none is, this one is answered for the others.
    await claim(key)
    stored = parts.registry.choice(key)
    memory = Memory.model_validate(stored) if stored else _from_older_tool(parts, job)
    if memory is None or (tool := _tool_of(parts, job, memory)) is None:
        return "intent", ""
    release(key)
    if not await adopt(context, job, tool, memory.arguments):
        return "intent", ""
    assert job.tool
    job.assumptions, job.caveats = memory.assumptions, memory.caveats
    job.confirmed = memory.confirmed
    return "execute", f"asked before: reusing {job.tool.name} v{job.tool.version}"


def remember(parts: Parts, job: Job) -> None:
    assert job.tool
    memory = Memory(
        tool=job.tool.name,
        signature=job.tool.spec.signature,
        basis=_basis(parts, job.tool),
        arguments=job.arguments,
        assumptions=job.assumptions,
        caveats=job.caveats,
        confirmed=job.confirmed,
        identifiers=_identifiers(job),
        # An older tool has no shape to compare, and keeps being served as it was.
        settings=_settings(parts) if job.trust == "checked" and not _is_older(job.tool) else None,
    )
    parts.registry.remember(_key(parts, job), memory.model_dump())


def _tool_of(parts: Parts, job: Job, memory: Memory) -> Tool | None:
    """Return the tool that a memory is of, unless something that it rested on has changed."""
    if memory.settings not in (None, _settings(parts)):
        return None
    if not set(memory.identifiers) <= set(_identifiers(job)):
        return None
    named = (tool for tool in parts.registry.matching(memory.signature) if tool.name == memory.tool)
    return next((tool for tool in named if _basis(parts, tool) == memory.basis), None)


def _key(parts: Parts, job: Job) -> str:
    """The columns count as the same if they hold the same kinds of value, and the same dirt."""
    columns = {c.name: (job.holds(c.name), c.problem is not None) for c in job.profile.columns}
    return fingerprint("answered", job.question.split(), columns, parts.config.generation)


def _basis(parts: Parts, tool: Tool) -> str:
    recipe = parts.recipes.get(tool.spec.operation)
    return fingerprint(tool.spec.model_dump(), recipe and recipe.code)


def _settings(parts: Parts) -> str:
    config = parts.config
    choices = (*config.llm.models.reasoning, *config.llm.models.coding)
    models = [c if isinstance(c, str) else type(c).__name__ for c in choices]
    return fingerprint(models, config.validation.cross_check, config.ask.model_size)


def _identifiers(job: Job) -> list[str]:
    candidates = (c for c in job.profile.columns if c.type in ("text", "integer"))
    return [column.name for column in candidates if job.profile.identifies_rows(column)]


def _is_older(tool: Tool) -> bool:
    return tool.spec.operation == "custom" and not tool.spec.answer


def _from_older_tool(parts: Parts, job: Job) -> Memory | None:
    """Find a model-written tool from before answers had a shape, by its own question."""
    for tool in filter(_is_older, parts.registry.near(job.question, 3)):
        if tool.question.split() == job.question.split() and job.has(tool.spec.needs({})):
            return Memory(
                tool=tool.name,
                signature=tool.spec.signature,
                basis=_basis(parts, tool),
                arguments=tool.spec.defaults(),
            )
    return None

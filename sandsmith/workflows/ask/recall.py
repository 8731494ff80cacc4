"""Remembers how each question was answered, so that asking it again needs no model."""

from typing import Any, Literal

from pydantic import BaseModel

from sandsmith.core.concurrency import claim, release
from sandsmith.payloads.calling import source
from sandsmith.registry import Tool
from sandsmith.workflows.ask.adoption import adopt
from sandsmith.workflows.ask.context import Context
from sandsmith.workflows.ask.job import Job, fingerprint
from sandsmith.workflows.context import Parts


class Memory(BaseModel):
    """How a question was answered.

    Attributes:
        basis: A digest of the tool's spec and recipe. The rest is true only while that lasts.
        dirt: What the model saw in the files with these `digests`. It may not be in others.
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
    dirt: dict[str, str] = {}
    digests: list[str] = []
    notes_used: list[str] = []
    current_recipe: str | None = None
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
    memory = Memory.model_validate(stored) if stored else _from_own_question(parts, job)
    if memory is None or (tool := _tool_of(parts, job, memory)) is None:
        return "intent", ""
    release(key)
    job.current_recipe = memory.current_recipe
    if not await adopt(context, job, tool, memory.arguments):
        job.current_recipe = None
        return "intent", ""
    assert job.tool
    job.assumptions, job.caveats = memory.assumptions, memory.caveats
    job.confirmed, job.notes_used = memory.confirmed, memory.notes_used
    if memory.digests == [file.digest for file in job.files]:
        job.dirt = memory.dirt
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
        dirt=job.dirt,
        digests=[file.digest for file in job.files],
        notes_used=job.notes_used,
        current_recipe=job.current_recipe,
        identifiers=_identifiers(job, job.in_question),
        # An older tool has no shape to compare, and keeps being served as it was.
        settings=_settings(parts) if job.trust == "checked" and not _is_older(job.tool) else None,
    )
    parts.registry.remember(_key(parts, job), memory.model_dump())


def _tool_of(parts: Parts, job: Job, memory: Memory) -> Tool | None:
    """Return the tool that a memory is of, unless something that it rested on has changed."""
    if memory.settings not in (None, _settings(parts)):
        return None
    named = (tool for tool in parts.registry.matching(memory.signature) if tool.name == memory.tool)
    tool = next((tool for tool in named if _basis(parts, tool) == memory.basis), None)
    if tool is None or not job.suits(tool.spec, memory.arguments):
        return None
    identifiers = _identifiers(job, job.tables_for(tool.spec, memory.arguments))
    return tool if set(memory.identifiers) <= set(identifiers) else None


def _key(parts: Parts, job: Job) -> str:
    """Tables count as the same if their columns hold the same kinds of value, and the same dirt.

    Their names count only where nothing else tells them apart, since files are named by month.
    """
    forms = {
        name: fingerprint(
            {c.name: (table.holds(c.name), bool(c.problem)) for c in table.profile.columns}
        )
        for name, table in job.tables.items()
    }
    tables = sorted(forms.values()) if len(set(forms.values())) == len(forms) else forms
    return fingerprint("answered", job.question.split(), tables, job.notes, parts.config.generation)


def _basis(parts: Parts, tool: Tool) -> str:
    recipe = parts.recipes.get(tool.spec.operation)
    code = recipe and [recipe.code, source("sandsmith.payloads.steps")]
    return fingerprint(tool.spec.model_dump(), code)


def _settings(parts: Parts) -> str:
    config = parts.config
    choices = (*config.llm.models.reasoning, *config.llm.models.coding)
    models = [c if isinstance(c, str) else type(c).__name__ for c in choices]
    return fingerprint(models, config.validation.cross_check, config.ask.model_size)


def _identifiers(job: Job, names: list[str]) -> list[str]:
    profiles = (job.tables[name].profile for name in names)
    return [
        f"{place}:{column.name}"
        for place, table in enumerate(profiles)
        for column in table.columns
        if column.type in ("text", "integer") and table.identifies_rows(column)
    ]


def _is_older(tool: Tool) -> bool:
    return tool.spec.operation == "custom" and not tool.spec.answer


def _from_own_question(parts: Parts, job: Job) -> Memory | None:
    """Find a model-written tool that came with no memory: an older one, or an imported one."""
    for tool in parts.registry.near(job.question, 3):
        is_asked = tool.question.split() == job.question.split()
        if is_asked and (_is_older(tool) or tool.is_imported) and job.suits(tool.spec, {}):
            return Memory(
                tool=tool.name,
                signature=tool.spec.signature,
                basis=_basis(parts, tool),
                arguments=tool.spec.defaults(),
                assumptions=tool.spec.assumptions,
            )
    return None

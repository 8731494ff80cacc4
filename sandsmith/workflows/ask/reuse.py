"""The step that looks for a stored tool, once it is known what the question asks."""

from collections.abc import Mapping
from typing import Any, Literal

from sandsmith.core.concurrency import claim, release
from sandsmith.registry import ToolSpec
from sandsmith.workflows.ask.adoption import adopt
from sandsmith.workflows.ask.context import Context
from sandsmith.workflows.ask.job import Job
from sandsmith.workflows.ask.recipe_tool import compose

# The overlap of two questions that differ in every parameter and in nothing else.
_SAME_SHAPE = 0.85


async def gap_check(
    context: Context, job: Job
) -> tuple[Literal["execute", "generate", "intent"], str]:
    """Reuse the tool that the model chose, or a recipe's tool that differs only in arguments."""
    assert job.spec
    if job.fresh:
        return "generate", "reuse skipped"
    if job.plan:
        return "generate", "no tool for this yet"
    wanted = job.spec.signature
    found = await _reuse(context, job, wanted)
    if not found and job.call:
        job.setback = f"The tool {job.call.name} cannot be used here."
        return "intent", f"{job.call.name} cannot be used"
    # Another question may be making this very tool. If none is, this one makes it for the others.
    if not found and await claim(wanted):
        found = await _reuse(context, job, wanted)
    if not found and not await _reuse_other_version(context, job):
        return "generate", "no tool for this yet"
    release(wanted)
    assert job.tool
    kept = [job.tool.spec.filled(text, job.arguments) for text in job.tool.spec.assumptions]
    job.assumptions = list(dict.fromkeys([*kept, *job.assumptions]))
    return "execute", f"reusing {job.tool.name} v{job.tool.version}"


async def _reuse(context: Context, job: Job, signature: str) -> bool:
    parts, arguments = context.parts, job.arguments
    tools = parts.registry.matching(signature)
    if job.call:
        tools = [tool for tool in tools if tool.name == job.call.name]
    for tool in sorted(tools, key=lambda tool: -_overlap(tool.spec, arguments)):
        close = _overlap(tool.spec, arguments) >= parts.config.tools.reuse_threshold
        if close and await adopt(context, job, tool, arguments):
            return True
    return False


async def _reuse_other_version(context: Context, job: Job) -> bool:
    """A recipe's code changes between releases. Its old tools serve while they give its result."""
    assert job.spec
    assert job.reading
    parts, wanted = context.parts, job.spec
    recipe = parts.recipes[job.reading.operation]
    for tool in parts.registry.described_as(wanted.description):
        is_other_version = tool.spec.signature != wanted.signature
        close = is_other_version and _form(tool.spec) == _form(wanted)
        if close and _overlap(tool.spec, job.arguments) >= parts.config.tools.reuse_threshold:
            job.current_recipe = compose(job.reading, recipe, job.table.holds)[1]
            if await adopt(context, job, tool, job.arguments):
                return True
    job.current_recipe = None
    return False


def _form(spec: ToolSpec) -> object:
    kinds = [(parameter.name, parameter.type, parameter.holds) for parameter in spec.parameters]
    return spec.operation, spec.table, spec.notes, kinds


def _overlap(spec: ToolSpec, arguments: Mapping[str, Any]) -> float:
    equal = [arguments[name] == default for name, default in spec.defaults().items()]
    return 1 if all(equal) else _SAME_SHAPE + (1 - _SAME_SHAPE) * sum(equal) / len(equal)

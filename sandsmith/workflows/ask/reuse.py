"""The two steps that look for a stored tool: before any model is asked, and after."""

from collections.abc import Mapping
from typing import Any, Literal

from sandsmith.core.turns import claim, release
from sandsmith.registry import Tool, ToolSpec
from sandsmith.workflows.ask.adoption import adopt
from sandsmith.workflows.ask.context import Context
from sandsmith.workflows.ask.job import Job, fingerprint
from sandsmith.workflows.parts import Parts

# The overlap of two questions that differ in every parameter and in nothing else.
_SAME_SHAPE = 0.85


async def recall(context: Context, job: Job) -> tuple[Literal["execute", "intent"], str]:
    """Reuse the tool that answered the same question on the same columns."""
    if job.fresh:
        return "intent", ""
    parts, key = context.parts, _question_key(context.parts, job)
    # An equal question may be under way. If none is, this one is answered for the others.
    await claim(key)
    if earlier := parts.registry.choice(key) or _from_older_tool(parts, job):
        tools = parts.registry.matching(earlier["signature"])
        if tool := next((tool for tool in tools if tool.name == earlier["tool"]), None):
            release(key)
            # A later version of the tool may have been planned with other parameters.
            same = earlier["arguments"].keys() == tool.spec.defaults().keys()
            if same and await adopt(context, job, tool, earlier["arguments"]):
                job.assumptions, job.caveats = earlier["assumptions"], earlier["caveats"]
                job.confirmed = earlier["confirmed"]
                return "execute", f"asked before: reusing {_named(job)}"
    return "intent", ""


def remember(parts: Parts, job: Job) -> None:
    """Keep how a question was answered, for `recall`."""
    assert job.tool
    how = job.model_dump(include={"arguments", "assumptions", "caveats", "confirmed"})
    tool = {"tool": job.tool.name, "signature": job.tool.spec.signature}
    parts.registry.remember(_question_key(parts, job), how | tool)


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
    if not found:
        return "generate", "no tool for this yet"
    release(wanted)
    return "execute", f"reusing {_named(job)}"


def has_columns_for(job: Job, needs: Mapping[str, str]) -> bool:
    """Say whether the job's table has these columns, each holding the kind of value given."""
    present = {column.name for column in job.profile.columns}
    return all(name in present and kind in ("any", job.holds(name)) for name, kind in needs.items())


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


def _overlap(spec: ToolSpec, arguments: Mapping[str, Any]) -> float:
    equal = [arguments[name] == default for name, default in spec.defaults().items()]
    return 1 if all(equal) else _SAME_SHAPE + (1 - _SAME_SHAPE) * sum(equal) / len(equal)


def _question_key(parts: Parts, job: Job) -> str:
    """The columns count as the same if they hold the same kinds of value, and the same dirt."""
    columns = {c.name: (job.holds(c.name), c.problem is not None) for c in job.profile.columns}
    return fingerprint("answered", job.question.split(), columns, parts.config.generation)


def _from_older_tool(parts: Parts, job: Job) -> dict[str, Any] | None:
    """Find a model-written tool from before answers had a shape, by its own question."""

    def serves(tool: Tool) -> bool:
        same = tool.question.split() == job.question.split()
        return same and not tool.spec.answer and has_columns_for(job, tool.spec.needs({}))

    tool = next(filter(serves, parts.registry.near(job.question, 3)), None)
    if tool is None or tool.spec.operation != "custom":
        return None
    how = {"arguments": tool.spec.defaults(), "assumptions": [], "caveats": [], "confirmed": True}
    return {"tool": tool.name, "signature": tool.spec.signature, **how}


def _named(job: Job) -> str:
    assert job.tool
    return f"{job.tool.name} v{job.tool.version}"

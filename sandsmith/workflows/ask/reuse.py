"""The gap check: finds an active tool that can serve a question, and vets it if it must."""

from collections.abc import Mapping
from typing import Any

from sandsmith.core.turns import claim, release
from sandsmith.registry import Tool, ToolSpec
from sandsmith.workflows.ask.job import Job
from sandsmith.workflows.ask.making import by_recipe, planned_spec
from sandsmith.workflows.ask.validating import Examiner
from sandsmith.workflows.parts import Parts
from sandsmith.workflows.repair import STATIC_CHECKS, Draft, in_words

# The overlap of two intents that differ in every parameter and in nothing else.
_SAME_SHAPE = 0.85


async def find_tool(parts: Parts, job: Job) -> str:
    if job.fresh:
        return "reuse skipped"
    wanted = planned_spec(parts, job)
    found = await _reuse(parts, job, wanted)
    # Another question may be making this very tool. If none is, this one makes it for the others.
    if not found and await claim(wanted.signature):
        found = await _reuse(parts, job, wanted)
    if not found:
        return "no tool for this yet"
    release(wanted.signature)
    assert job.tool
    return f"reusing {job.tool.name} v{job.tool.version}"


async def _reuse(parts: Parts, job: Job, wanted: ToolSpec) -> bool:
    candidates = []
    for tool in parts.registry.matching(wanted.signature):
        arguments = wanted.defaults() if by_recipe(parts, job) else _bind(tool.spec, wanted)
        if arguments is not None and _fits(job, tool.spec, arguments):
            candidates.append((overlap(tool.spec, arguments), tool, arguments))
    for share, tool, arguments in sorted(candidates, key=lambda found: -found[0]):
        if share >= parts.config.tools.reuse_threshold and await adopt(parts, job, tool, arguments):
            return True
    return False


def overlap(spec: ToolSpec, arguments: Mapping[str, Any]) -> float:
    equal = [arguments[name] == default for name, default in spec.defaults().items()]
    return 1 if all(equal) else _SAME_SHAPE + (1 - _SAME_SHAPE) * sum(equal) / len(equal)


async def adopt(parts: Parts, job: Job, tool: Tool, arguments: dict[str, Any]) -> bool:
    """Make an active tool the job's, unless it fails the checks that are now due.

    A file that was altered is validated again and must agree with the code that it replaced.
    Code that no recipe vouches for is validated again for arguments that it has not yet had.
    """
    job.arguments, trust = arguments, tool.trust
    edited = parts.registry.edited_text(tool)
    draft, examiner = (
        Draft(code=tool.code if edited is None else edited),
        Examiner(parts, job, tool.spec),
    )
    if edited is None and (trust == "recipe" or arguments == tool.spec.defaults()):
        draft.findings = await examiner.findings(
            draft.code, STATIC_CHECKS, vetted=trust == "recipe"
        )
    else:
        draft.findings, trust = await examiner.findings(draft.code), "checked"
        if edited is not None and not draft.errors:
            draft.findings += await examiner.against(edited, tool.code)
        if not draft.errors and (found := await examiner.against_recipe(draft.code)) is not None:
            draft.findings, trust = draft.findings + found, "cross-checked"
    job.draft = draft
    if draft.errors:
        altered = "" if edited is None else "was altered, and "
        why = " ".join(map(in_words, draft.errors))
        job.warnings.append(f"The tool {tool.name} {altered}fails its checks here. {why}")
        if edited is not None and job.question:
            kept = parts.registry.path(parts.registry.move(tool, "retired"))
            job.warnings.append(f"It is retired, and the altered file is now {kept}.")
        job.arguments = {}
        return False
    if edited is not None:
        job.warnings.append(f"The tool {tool.name} was altered, so it was validated again.")
        added = parts.registry.draft(tool.spec, edited, "edited", tool.question, tool.name)
        tool = parts.registry.move(added, "staged", trust=trust, report=job.report())
    job.tool, job.spec, job.trust, job.reused = tool, tool.spec, trust, True
    return True


def _bind(spec: ToolSpec, wanted: ToolSpec) -> dict[str, Any] | None:
    """Return the arguments for a question, if each way in which it differs has a parameter."""
    arguments: dict[str, Any] = {}
    for (old, name), (new, _) in zip(spec.slots, wanted.slots, strict=True):
        if new != (old if name is None else arguments.setdefault(name, new)):
            return None
    return arguments


def _fits(job: Job, spec: ToolSpec, arguments: Mapping[str, Any]) -> bool:
    present = {column.name for column in job.profile.columns}
    needs = spec.needs(arguments).items()
    return all(name in present and holds in ("any", job.holds(name)) for name, holds in needs)

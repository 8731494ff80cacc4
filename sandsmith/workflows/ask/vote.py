"""The step that compares the programs' results on the whole file, and takes a clear majority."""

import json
import re
from fractions import Fraction
from typing import Literal

from sandsmith.core.errors import did_you_mean
from sandsmith.registry import ToolSpec
from sandsmith.registry.records import Trust
from sandsmith.workflows.ask.agreement import groups
from sandsmith.workflows.ask.context import Context
from sandsmith.workflows.ask.job import Job, Program
from sandsmith.workflows.ask.program_text import columns_named, ingredients, same_program, summary
from sandsmith.workflows.ask.small_checks import is_doubtful
from sandsmith.workflows.context import Parts
from sandsmith.workflows.repair import in_words

_LONGEST_QUOTE = 300
_SMALL_LEAD = 3  # the votes by which a small model's result must beat the next
_DOUBTFUL_VOTE = Fraction(1, 3)
_NO_SUCH_COLUMN = re.compile(r"KeyError: '(?:Column not found: )?([^']+)'")
_SMALL_MODEL = (
    "The model is small, so this is the answer that most of its tries gave, and they can share a "
    "mistake. Check the method, or use a stronger model (--model)."
)


async def agree(
    context: Context, job: Job
) -> tuple[Literal["generate", "execute", "promote"], str]:
    assert job.spec
    parts = context.parts
    passed = [program for program in job.programs if _has_vote(job, program)]
    results = [program.outcome.result for program in passed if program.outcome]
    camps = [[passed[n] for n in group] for group in groups(results, job.spec.answer)]
    camps.sort(key=lambda camp: _votes(job, camp), reverse=True)
    leaders, lacks = _leaders(job, camps), _lacks(job)
    setting, config = parts.config.validation.cross_check, parts.config.ask
    short = _votes_needed(job, camps[1:]) - _votes(job, leaders)
    if setting == "off":
        short = 0 if leaders else 1
    budget = config.max_small_programs if job.small_model else config.max_programs
    is_lacking = job.small_model and len(lacks) >= len(passed) + _SMALL_LEAD
    if 0 < short <= budget - len(job.programs) and not is_lacking:
        return "generate", f"{len(leaders)} of {len(job.programs)} agree, so another is needed"
    if short <= 0 or (setting == "if_possible" and len(camps) == 1 and not is_lacking):
        if camps[1:]:
            job.warnings.append(f"{len(camps[0])} of {len(passed)} programs gave this result.")
        _stage(parts, job, leaders, settled=short <= 0)
        return "execute", f"{len(leaders)} of {len(job.programs)} agree"
    job.chosen = (leaders or job.programs)[0].draft
    if is_lacking or 2 * len(lacks) > len(job.programs):
        return "promote", job.end("declined", lacks[0])
    return "promote", job.end("failed", *_reasons(job, camps))


def _has_vote(job: Job, program: Program) -> bool:
    return program.outcome is not None and not program.draft.errors


def _votes(job: Job, programs: list[Program]) -> Fraction | int:
    weights = (_DOUBTFUL_VOTE if job.small_model and is_doubtful(p) else 1 for p in programs)
    return sum(weights)


def _leaders(job: Job, camps: list[list[Program]]) -> list[Program]:
    """Return the programs that vote for the leading result."""
    if not camps:
        return []
    outcome = camps[0][0].outcome
    answer = outcome.result.get("answer") if outcome else None
    if not (job.small_model and (isinstance(answer, bool) or answer == 0)):
        return camps[0]
    # Two guesses at a yes or no agree half of the time, and any filter that is wrong counts zero.
    # So these must also come from one test.
    alike: dict[frozenset[object], list[Program]] = {}
    for program in camps[0]:
        alike.setdefault(ingredients(program.draft.code, job.profiles), []).append(program)
    return max(alike.values(), key=lambda programs: _votes(job, programs))


def _votes_needed(job: Job, rivals: list[list[Program]]) -> int:
    against = [int(_votes(job, camp)) for camp in rivals]
    if not job.small_model:
        return max(2, sum(against) + 1)
    # Where a small model's tries often fail, those that run are often wrong.
    failed = sum(not _has_vote(job, program) for program in job.programs)
    return max(max(against, default=0) + _SMALL_LEAD, sum(against) + failed + 2)


def _stage(parts: Parts, job: Job, leaders: list[Program], *, settled: bool) -> None:
    """Make one of the agreeing programs the tool, and keep another to check it in later runs."""
    assert job.tool
    chosen = min(leaders, key=lambda program: len(program.draft.findings))
    code = chosen.draft.code
    others = (p.draft.code for p in leaders if not same_program(p.draft.code, code))
    job.chosen, job.second_program = chosen.draft, next(others, None)
    job.warnings += [finding.message for finding in chosen.draft.findings]
    trust: Trust = "checked"
    if job.small_model:  # whose programs are samples from one prompt, and so not independent
        job.caveats.append(_SMALL_MODEL)
    elif chosen.outcome and chosen.outcome.figures:
        job.warnings.append("A chart cannot be cross-checked.")
    elif job.second_program and settled:
        trust = "cross-checked"
        job.checks.append("cross-check")
    elif parts.config.validation.cross_check != "off":
        job.warnings.append("No different program confirmed this result.")
    job.trust = trust
    changes = {"code": code, "spec": _described(job), "trust": trust, "report": job.report()}
    job.tool = parts.registry.move(job.tool, "staged", **changes)


def _described(job: Job) -> ToolSpec:
    """Complete a spec from the code that won.

    A small model cannot be relied on to say what it computed, so its expression is shown.
    """
    assert job.spec
    spec, code = job.spec, job.chosen.code
    if not spec.tables and not spec.needs({}):
        spec.columns = {c.name: job.table.holds(c.name) for c in columns_named(code, job.profiles)}
    if job.small_model:
        spec.description = f'The answer to "{spec.description}", computed as {summary(code)}'
    return spec


def _lacks(job: Job) -> list[str]:
    """Say what is missing from the table, for each program that was stopped by that."""
    names = [column.name for table in job.profiles for column in table.columns]
    lacks = []
    for finding in (f for program in job.programs for f in program.draft.errors[:1]):
        sought = _NO_SUCH_COLUMN.fullmatch(finding.message)
        if finding.rule == "unusable-column":
            lacks.append(finding.message)
        elif sought and sought[1] not in names:
            hint = did_you_mean(sought[1], names)
            lacks.append(f"The model looked for {sought[1]!r}, and the table has none. {hint}")
    return lacks


def _reasons(job: Job, camps: list[list[Program]]) -> list[str]:
    """Say why there is no answer, and what each program took the question to mean."""
    if not camps:
        reason = "None of the model's programs passed its checks."
    elif camps[1:]:
        reason = "The model's programs disagree, with no clear majority."
    else:
        reason = (
            "Too few of the model's programs passed to confirm the result. "
            "To accept such a result, set validation.cross_check: if_possible."
        )
    reasons = [f"{reason} Say more exactly what you mean, or use a stronger model (--model)."]
    for number, program in enumerate(job.programs, 1):
        if program.draft.errors or program.outcome is None:
            did = f"was refused. {' '.join(map(in_words, program.draft.errors))}"
        else:
            did = f"gave {_cut(json.dumps(program.outcome.result, ensure_ascii=False))}"
            did = ". ".join([did, *(finding.message for finding in program.draft.findings[:1])])
        reasons.append(f"Program {number} ({_cut(summary(program.draft.code))}) {did}")
    return reasons


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."

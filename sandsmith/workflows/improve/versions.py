"""The steps of `improve` that produce a version: the first, and each proposal after it."""

import ast
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from sandsmith.core.errors import InputError, did_you_mean
from sandsmith.core.policy import CodePolicy, widened
from sandsmith.core.syntax import imported_modules, parse
from sandsmith.core.validator import Candidate, Finding, ValidationContext
from sandsmith.workflows.context import BaseContext, Parts
from sandsmith.workflows.improve import measuring
from sandsmith.workflows.improve.evidence import Trial
from sandsmith.workflows.improve.job import ENTRY_POINT, Job, Round, Version
from sandsmith.workflows.repair import Draft, in_words, settle, write_code
from sandsmith.workflows.safe_text import storable
from sandsmith.workflows.saving import check_destination, digest_of
from sandsmith.workflows.validation import STATIC_CHECKS, check, configured_validators

_ROUNDS_RECALLED = 5
_VARIED = 0.7


async def first(context: BaseContext, job: Job) -> tuple[Literal["propose", "finish"], str]:
    parts, asked = context.parts, job.request
    if asked.initial_code is None and not asked.problem_description.strip():
        raise InputError("There is nothing to improve. Describe a problem, or give code.")
    configured_validators(parts, "improve")  # one that is badly set up is refused here
    if asked.tests is not None:
        _parse(asked.tests, "The tests are")
    if asked.output_path:
        check_destination(Path(asked.output_path), folder=False)
        job.output_was = digest_of(Path(asked.output_path))
    job.entry_point = asked.entry_point or ENTRY_POINT
    if asked.initial_code is not None:
        job.best = await _adopt(parts, job, asked.initial_code.replace("\r\n", "\n"))
        return job.next_step, f"{job.entry_point}: {job.best.trial}"
    version = await _written(parts, job, "improve_first", {}, first=True)
    if version.trial.error:
        job.errors.append(f"The model wrote no version that runs. {version.trial.error}")
        return "finish", "no version runs"
    job.best = version
    return job.next_step, str(version.trial)


async def propose(
    context: BaseContext, job: Job
) -> tuple[Literal["compare", "propose", "finish"], str]:
    history = [
        {"number": number, **each.evidence(number), "failures": each.after.trial.failures}
        for number, each in enumerate(job.rounds, 1)
    ]
    values = {
        "current": job.best.code,
        "failures": job.best.trial.failures,
        "instruction": job.request.improvement_prompt.strip() or "make it better",
        "history": history[-_ROUNDS_RECALLED:],
        "feedback": [each.feedback for each in job.rounds if each.feedback],
    }
    version = await _written(context.parts, job, "improve_better", values, first=False)
    job.rounds.append(Round(before=job.best, after=version))
    if version.trial.error:
        job.decide("broken")
        return job.next_step, f"version {len(job.rounds)} cannot run. {version.trial.error}"
    if _lines(version.code) == _lines(job.best.code):
        job.decide("unchanged")
        return job.next_step, f"version {len(job.rounds)} changes nothing"
    return "compare", f"version {len(job.rounds)}, {version.trial}"


async def _adopt(parts: Parts, job: Job, code: str) -> Version:
    """Check the user's own code. It is never mended: the comparison must be with what they have."""
    tree = _parse(code, "The code is")
    names = [node.name for node in tree.body if isinstance(node, ast.FunctionDef)]
    public = [name for name in names if not name.startswith("_")]
    if job.entry_point not in names:
        if job.request.entry_point or len(public) != 1:
            raise InputError(
                f"The code has no function named {job.entry_point}. Name one with --entry. "
                + did_you_mean(job.entry_point, names)
            )
        job.entry_point = public[0]
    draft = Draft(findings=await _static(parts, job, code))
    if errors := draft.errors:
        raise InputError(
            f"The code does not pass the checks that every version must. {_listed(errors)} "
            "Change the code, or the `policy` settings."
        )
    draft.report_warnings("Your code")
    trial = await measuring.try_out(parts, job, code)
    if trial.error:
        raise InputError(f"The code cannot be loaded in the sandbox.\n{trial.error}")
    return Version(code=code, trial=trial)


async def _written(
    parts: Parts, job: Job, template: str, values: dict[str, Any], *, first: bool
) -> Version:
    """Write and repair a version. Only the first is held to the tests; later they are evidence."""
    model, policy = await parts.model("coding"), _policy(parts, job)
    values |= {
        "problem": job.request.problem_description.strip(),
        "entry": job.entry_point,
        "libraries": [name for name in policy.allowed_libraries if policy.allows(name)],
    }
    runnable: list[tuple[Version, Draft]] = []
    # A model that has repeated itself will go on doing so, unless it is made to vary.
    codes = [_lines(each.after.code) for each in job.rounds]
    stuck = len(set(codes)) < len(codes) or any(r.decision == "unchanged" for r in job.rounds)
    temperature = max(_VARIED, parts.config.llm.temperature) if stuck else None

    async def rewrite(code: str, findings: Sequence[Finding]) -> str:
        said = [in_words(finding) for finding in findings]
        prompt = parts.prompts.render(template, code=code, findings=said, **values)
        return str(storable(await write_code(model, prompt, temperature=temperature)))

    async def checked(code: str) -> list[Finding]:
        findings = [*await _static(parts, job, code), *_dropped(job, code)]
        if Draft(findings=findings).errors:
            return findings
        same = _lines(code) == _lines(job.best.code)
        trial = job.best.trial if same else await measuring.try_out(parts, job, code, smoke=first)
        if trial.error:
            return [Finding(rule="crash", message=trial.error)]
        runnable.append((Version(code=code.rstrip() + "\n", trial=trial), Draft(findings=findings)))
        return [Finding(rule="test", message=text) for text in trial.failures if first]

    draft = Draft(code=await rewrite("", []))
    passed = await settle(draft, checked, rewrite, parts.config.validation.max_repair_attempts)
    if not runnable:
        return Version(code=draft.code, trial=Trial(error=_listed(draft.errors)))
    version, warned = runnable[-1] if passed else max(runnable, key=lambda r: r[0].trial.passed)
    warned.report_warnings("The first version" if first else f"Version {len(job.rounds) + 1}")
    return version


def _policy(parts: Parts, job: Job) -> CodePolicy:
    """The default policy is for analysing tables, so whatever the user's file imports is added."""
    settings, code = parts.config.improve, job.request.initial_code
    chosen = "extra_libraries" in settings.model_fields_set
    policy = widened(parts.config.policy, settings.extra_libraries, chosen=chosen)
    return widened(policy, [module.partition(".")[0] for _, module in imported_modules(code or "")])


async def _static(parts: Parts, job: Job, code: str) -> list[Finding]:
    context = ValidationContext(open_sandbox=parts.sandbox, policy=_policy(parts, job))
    validators = configured_validators(parts, "improve", STATIC_CHECKS)
    return await check(Candidate(code, job.entry_point), validators, context)


def _dropped(job: Job, code: str) -> list[Finding]:
    """Other code may use what the user's file defines, so a new version has to keep it."""
    if job.request.initial_code is None:
        return []
    try:
        lost = _public(job.request.initial_code) - _public(code)
    except InputError:  # the syntax validator reports it, or else running the code does
        return []
    message = f"Write the whole file. These are missing: {', '.join(sorted(lost))}."
    return [Finding(rule="dropped-definition", message=message)] if lost else []


def _public(code: str) -> set[str]:
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    names = {node.name for node in _parse(code, "It is").body if isinstance(node, kinds)}
    return {name for name in names if not name.startswith("_")}


def _parse(source: str, subject: str) -> ast.Module:
    try:
        return parse(source)
    except SyntaxError as error:
        reason = str(error).replace("<unknown>, ", "")
        raise InputError(f"{subject} not valid Python: {reason}.") from None


def _lines(code: str) -> tuple[str, ...]:
    """Return what tells one version from another. A new comment does; a blank line does not."""
    return tuple(line.rstrip() for line in code.splitlines() if line.strip())


def _listed(findings: Sequence[Finding]) -> str:
    return " ".join(map(in_words, findings[:5]))

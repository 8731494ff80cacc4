"""The steps that make a new tool: spec, generate, validate and repair."""

import keyword
import sys
from collections.abc import Sequence

from sandsmith.core.errors import ReplyError
from sandsmith.core.figures import leaves, same
from sandsmith.core.validator import Finding
from sandsmith.questions.intent import OTHER
from sandsmith.questions.tokens import word_set
from sandsmith.registry import ToolSpec
from sandsmith.registry.files import safe_name
from sandsmith.workflows.ask.composing import compose
from sandsmith.workflows.ask.job import Job, fingerprint
from sandsmith.workflows.ask.lifting import lift, without_example
from sandsmith.workflows.ask.validating import MEANING_CHECKS, RECIPE_CHECKS, Examiner
from sandsmith.workflows.parts import Parts
from sandsmith.workflows.repair import Draft, in_words, same_code, settle, write_code
from sandsmith.workflows.schemas import object_of, text_of

_CODE_TOKENS = 450  # and one for each character of the question
_NAME_SCHEMA = object_of(name=text_of(40))
# The messages of other rules may quote cells.
_RULES_WITHOUT_VALUES = word_set(
    "syntax entry-point undefined-name blocked-import dynamic-code too-long swallowed-error "
    "empty-result not-repeatable depends-on-order ignores-column ignores-table disagreement "
    "ignores-words timeout out-of-memory no-chart"
)


def by_recipe(parts: Parts, job: Job) -> bool:
    return job.intent.operation != OTHER and parts.config.generation != "model"


def planned_spec(parts: Parts, job: Job) -> ToolSpec:
    """Return the spec of the tool that would be made, as far as it needs no model."""
    if by_recipe(parts, job):
        return compose(job.intent, parts.recipes[job.intent.operation], job.holds)[0]
    wording = job.wording
    return ToolSpec(
        name=job.intent.operation,
        description=f'The answer of model-written code to "{" ".join(job.question.split())}"',
        signature=fingerprint("model", wording.template, wording.keys),
        operation="custom" if job.intent.operation == OTHER else job.intent.operation,
        output_schema={"type": "object", **({"required": wording.keys} if wording.keys else {})},
        order_matters=wording.order_matters,
        slots=[(value, None) for value in wording.slots],
    )


async def write_spec(parts: Parts, job: Job) -> str:
    job.spec = spec = planned_spec(parts, job)
    if job.intent.operation == OTHER:
        prompt = parts.prompts.render("spec", question=job.question)
        model = await parts.model("reasoning")
        try:
            name = (await model.extract_json(prompt, _NAME_SCHEMA, max_tokens=64))["name"]
        except ReplyError:
            name = ""
        spec.name = safe_name(name, "custom", 40)
        if not spec.name.isidentifier() or keyword.iskeyword(spec.name):
            spec.name = f"custom_{spec.name}"
    job.arguments = spec.defaults()
    return f"{spec.name}({', '.join(job.arguments)})" if job.arguments else spec.name


async def generate(parts: Parts, job: Job) -> str:
    assert job.spec
    if by_recipe(parts, job):
        code = compose(job.intent, parts.recipes[job.intent.operation], job.holds)[1]
        origin, note = f"recipe:{job.intent.operation}", "from a vetted recipe"
    else:
        code = await _write(parts, job, "code")
        name = (await parts.model("coding")).models[0].name
        origin, note = f"model:{name}", f"{len(code.splitlines())} lines by {name}"
    job.draft = Draft(code=code)
    job.tool = parts.registry.draft(job.spec, code, origin, job.question)
    return note


async def validate(parts: Parts, job: Job) -> str:
    assert job.spec
    assert job.tool
    draft, examiner = job.draft, Examiner(parts, job, job.spec)
    vetted = by_recipe(parts, job)
    draft.findings = await examiner.findings(
        draft.code, RECIPE_CHECKS if vetted else MEANING_CHECKS, vetted=vetted
    )
    if not draft.code.strip():
        message = "The reply held no code, or was cut off before the code ended."
        draft.findings = [Finding(rule="syntax", message=message)]
    job.trust = "recipe" if vetted else "checked"
    if not (vetted or draft.errors):
        await _cross_check(parts, job, examiner)
    if job.status:
        return job.status
    if draft.errors:
        if vetted:  # no model is asked to improve on vetted code
            job.end("failed", *(f.message.removeprefix("ValueError: ") for f in draft.errors))
        return in_words(draft.errors[0])
    job.warnings += [finding.message for finding in draft.findings]
    if not vetted:
        await _parameterise(job, examiner)
    changes = {"code": draft.code, "spec": job.spec, "trust": job.trust, "report": job.report()}
    job.tool = parts.registry.move(job.tool, "staged", **changes)
    return f"passed {', '.join(job.checks)}"


async def repair(parts: Parts, job: Job) -> str:
    async def rewrite(code: str, findings: Sequence[Finding]) -> str:
        return await _write(parts, job, "code", code, findings)

    errors = " ".join(f"{in_words(finding).rstrip('.')}." for finding in job.draft.errors)
    if reason := await job.draft.repair(rewrite, parts.config.validation.max_repair_attempts):
        job.end(
            "failed",
            f"The model's code did not pass its checks, and {reason}. {errors} "
            "Ask in simpler steps, or use a stronger coding model (--model).",
        )
        return f"gave up: {reason}"
    return "mechanical fix" if job.draft.history[-1].mechanical else f"attempt {job.draft.repairs}"


async def _write(
    parts: Parts, job: Job, template: str, code: str = "", findings: Sequence[Finding] = ()
) -> str:
    config = parts.config

    def told(finding: Finding) -> str:
        if config.data.share_values or finding.rule in _RULES_WITHOUT_VALUES:
            return in_words(finding)
        kind = finding.message.partition(":")[0] if finding.rule == "crash" else finding.rule
        return f"It failed with {kind if kind.replace('-', '').isalpha() else 'an error'}."

    allowed = [name for name in config.policy.allowed_libraries if config.policy.allows(name)]
    prompt = parts.prompts.render(
        template,
        question=job.question,
        table=job.table_in_brief(config.data.share_values),
        keys=job.wording.keys,
        libraries=[
            name for name in allowed if name == "math" or name not in sys.stdlib_module_names
        ],
        code=code.strip(),
        findings=[told(finding) for finding in findings],
    )
    return without_example(
        await write_code(await parts.model("coding"), prompt, _CODE_TOKENS + len(job.question))
    )


async def _cross_check(parts: Parts, job: Job, examiner: Examiner) -> None:
    """Compare with a recipe, or else with a second program. Disagreement goes to repair."""
    draft, setting = job.draft, parts.config.validation.cross_check
    if setting == "off":
        return
    found = await examiner.against_recipe(draft.code)
    outcome = await examiner.outcome(draft.code)
    if found is None and outcome and outcome.figures:
        job.warnings.append("A chart cannot be cross-checked.")
        return
    if found is None:
        if job.witness is None:
            job.witness = await _second_program(parts, job, examiner)
        if job.witness and not same_code(job.witness, draft.code):
            found = await examiner.against(draft.code, job.witness)
        elif job.witness or setting == "if_possible":
            job.warnings.append("No independent program confirmed this result.")
            return
        else:
            job.end(
                "failed",
                "The model wrote code that runs, but no second program to confirm its result. "
                "Use a stronger coding model (--model), or accept unconfirmed results with "
                "validation.cross_check: if_possible.",
            )
            return
    draft.findings += found
    job.checks.append("cross-check")
    job.trust = "cross-checked"


async def _second_program(parts: Parts, job: Job, examiner: Examiner) -> str:
    """Return another program that passes the validators, or nothing."""

    async def rewrite(code: str, findings: Sequence[Finding]) -> str:
        return await _write(parts, job, "second_opinion", code, findings)

    second = Draft(code=await rewrite("", ()))
    attempts = min(1, parts.config.validation.max_repair_attempts)
    return second.code if await settle(second, examiner.findings, rewrite, attempts) else ""


async def _parameterise(job: Job, examiner: Examiner) -> None:
    """Give the tool parameters, provided that it then computes the same."""
    assert job.spec
    columns = {column.name for column in job.profile.columns}
    code, spec = lift(job.draft.code, job.spec, columns, job.holds)
    before, after = await examiner.outcome(job.draft.code), await examiner.outcome(code)
    if before is None or after is None or not after.result.keys() >= {*job.wording.keys}:
        return
    if same([*leaves(before.result)], [*leaves(after.result)]):
        job.draft.code, job.spec, job.arguments = code, spec, spec.defaults()

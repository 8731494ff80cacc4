"""Has the coding model write one program to a job's spec, or mend it."""

import sys
from collections.abc import Sequence

from sandsmith.core.validator import Finding
from sandsmith.workflows.ask import description
from sandsmith.workflows.ask.job import Job
from sandsmith.workflows.context import Parts
from sandsmith.workflows.repair import in_words, write_code

_SAMPLING = 0.7  # the temperature at which a small model's later programs differ from its first
# The messages of other rules may quote cells.
_RULES_WITHOUT_VALUES = (
    *("syntax", "entry-point", "undefined-name", "blocked-import", "dynamic-code", "too-long"),
    *("swallowed-error", "empty-result", "not-repeatable", "ignores-table", "ignores-parameter"),
    *("timeout", "out-of-memory", "no-chart"),
)


async def write(
    parts: Parts, job: Job, number: int, code: str = "", findings: Sequence[Finding] = ()
) -> str:
    """Return program `number`, from 0. Each has its own seed, and its own prompt or sampling."""
    if job.small_model:
        return await _expression(parts, job, number)
    assert job.spec
    spec, policy, share_values = job.spec, parts.config.policy, parts.config.data.share_values
    allowed = [name for name in policy.allowed_libraries if policy.allows(name)]
    defaults = "".join(f", {p.name}={p.default!r}" for p in spec.parameters)
    needed = [name for needs in spec.needs_by_table({}).values() for name in needs]
    prompt = parts.prompts.render(
        "ask_program",
        libraries=sorted(allowed, key=lambda name: name in sys.stdlib_module_names),
        several_tables=bool(spec.tables),
        table=description.of_data(job, job.in_question, share_values),
        near=description.near_question(job, job.in_question, share_values, needed),
        notes=spec.notes_used,
        question=job.question,
        calculation=spec.calculation,
        columns={name: list(needs) for name, needs in spec.tables.items()} or needed,
        assumptions=[spec.filled(text) for text in spec.assumptions],
        signature=f"def run({'tables' if spec.tables else 'df'}{defaults}):",
        fields=[field.model_dump(exclude_defaults=True) for field in spec.answer],
        chart=spec.chart,
        number=number,
        code=code,
        findings=[in_words(f) if share_values else _without_values(f) for f in findings],
    )
    return await write_code(await parts.model("coding"), prompt, seed=number + 1)


async def _expression(parts: Parts, job: Job, number: int) -> str:
    """A small model does best with one expression, which is given its function here."""
    assert job.plan
    share_values, table = parts.config.data.share_values, job.table
    # Only every other try is given guesses, so that a wrong one cannot make them all agree.
    hints = description.near_question_in_brief(
        table.profile, job.question, table.cells, share_values, guess=number % 2 == 0
    )
    prompt = parts.prompts.render(
        "ask_small_program",
        table=description.in_brief(table.profile, share_values),
        hints=hints,
        question="\n".join([*job.notes, job.question]),
        kind=job.plan.calculation,
    )
    model, temperature = await parts.model("coding"), _SAMPLING if number else None
    expression = await write_code(model, prompt, "short", temperature, seed=number)
    if not expression.strip():
        return ""
    return f'def run(df):\n    answer = {expression.strip()}\n    return {{"answer": answer}}\n'


def _without_values(finding: Finding) -> str:
    if finding.rule in _RULES_WITHOUT_VALUES:
        return in_words(finding)
    kind = finding.message.partition(":")[0] if finding.rule == "crash" else finding.rule
    place = f"Line {finding.line}: " if finding.line else ""
    return f"{place}It failed with {kind if kind.replace('-', '').isalpha() else 'an error'}."

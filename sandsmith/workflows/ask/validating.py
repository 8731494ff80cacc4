"""Tests a tool's code: the validators, then agreement with an independent program."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from sandsmith.core.validator import Candidate, Finding, Trial, TrialOutcome, ValidationContext
from sandsmith.questions.intent import OTHER, Intent
from sandsmith.questions.lookalikes import lookalikes
from sandsmith.questions.reader import Reader
from sandsmith.registry import ToolSpec
from sandsmith.workflows.ask.agreement import agree, agrees_with_recipe
from sandsmith.workflows.ask.bench import SAMPLE_ROWS, Bench, Outcome, as_trial
from sandsmith.workflows.ask.composing import compose
from sandsmith.workflows.ask.job import Job
from sandsmith.workflows.ask.lifting import ENTRY_POINT
from sandsmith.workflows.parts import Parts
from sandsmith.workflows.repair import STATIC_CHECKS, check

RECIPE_CHECKS = (*STATIC_CHECKS, "output")
MEANING_CHECKS = (*STATIC_CHECKS, "swallowed-errors", "output", "stability", "grounding")

_DISAGREEMENT = Finding(
    rule="disagreement",
    message="An independent calculation gives another answer. Read the question again, and "
    "check the filters, the statistic, the grouping and the name of each figure. "
    "Round only if asked.",
)


class Examiner:
    """Tests code for one job, with that job's arguments. Each sandbox run is made only once."""

    def __init__(self, parts: Parts, job: Job, spec: ToolSpec) -> None:
        self._parts = parts
        self._job = job
        self._spec = spec
        self._bench = Bench(parts, Path(job.data_path), job.layout, spec)

    async def findings(
        self, code: str, checks: Sequence[str] = MEANING_CHECKS, *, vetted: bool = False
    ) -> list[Finding]:
        job, policy = self._job, self._parts.config.policy
        if vetted:  # the limit on length is for code that nobody has read
            policy = policy.model_copy(update={"max_code_lines": 10**6})

        async def run(code: str, prepare: str) -> TrialOutcome:
            ran = await self._bench.trial(code, prepare, job.arguments)
            if vetted and ran[1] is None and not prepare and job.profile.rows > SAMPLE_ROWS:
                # The sample may lack the rows that a filter picks.
                ran = await self._bench.execute(code, job.arguments)
            return as_trial(ran)

        trial = Trial(
            question=job.question,
            columns=job.intent.column_names() or job.wording.columns,
            values=job.wording.values,
            output_schema=self._spec.output_schema,
            order_matters=self._spec.order_matters,
            run=run,
        )
        context = ValidationContext(open_sandbox=self._bench.open, policy=policy, trial=trial)
        validators = self._parts.validators(checks)
        job.checks = list(validators)
        return await check(Candidate(code, ENTRY_POINT), validators, context)

    async def outcome(self, code: str) -> Outcome | None:
        return (await self._bench.trial(code, "", self._job.arguments))[1]

    async def against_recipe(self, code: str) -> list[Finding] | None:
        """Compare with the recipes. None: they neither confirm the code nor show it wrong."""
        job = self._job
        if job.intent.operation != OTHER:
            return await self._against_intent(code, job.intent)
        reader = Reader(job.profile, self._parts.recipes, Path(job.data_path).stem)
        for words, intent in await asyncio.to_thread(list, lookalikes(reader, job.question)):
            if await self._against_intent(code, intent) == []:
                message = (
                    f"The result is that of a plainer question, so '{words}' had no effect. "
                    "Compute what those words ask for."
                )
                return [Finding(rule="ignores-words", message=message)]
        return None

    async def _against_intent(self, code: str, intent: Intent) -> list[Finding] | None:
        spec, vetted = compose(intent, self._parts.recipes[intent.operation], self._job.holds)
        bench = self._bench.for_spec(spec)
        reference, outcome = (await bench.trial(vetted, "", {}))[1], await self.outcome(code)
        if reference is None or outcome is None:
            return None
        if reference.figures:
            undrawn = Finding(rule="no-chart", message="The question asks for a chart. Draw it.")
            return None if outcome.figures else [undrawn]
        grouped = len(intent.group_by) if "groups" in reference.result else 0
        measures = intent.operation in ("aggregate", "share")
        ranked = intent.limit is not None
        same = agrees_with_recipe(outcome.result, reference.result, grouped, measures, ranked)
        return [] if same else [_DISAGREEMENT]

    async def against(self, code: str, other: str) -> list[Finding]:
        """Compare with another program for the same question."""
        first, second = await self.outcome(code), await self.outcome(other)
        same = first and second and agree(first.result, second.result, self._job.wording.keys)
        return [] if same else [_DISAGREEMENT]

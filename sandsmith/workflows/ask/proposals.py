"""Asks the readers for a reading, and the model whether it is right."""

import asyncio
from typing import Any

from sandsmith.core.errors import ReplyError
from sandsmith.core.reading import Reading, as_list
from sandsmith.workflows.ask import description
from sandsmith.workflows.ask.job import Job
from sandsmith.workflows.ask.recipe_choice import completed, reading_mistakes
from sandsmith.workflows.context import Parts
from sandsmith.workflows.schemas import object_of

_NONE_OF_THESE = {"operation": "other"}


async def proposal(parts: Parts, job: Job) -> Reading | None:
    """Return the first sound reading that a reader proposes. A reader's fault ends no question."""
    for name, reader in parts.readers.items():
        tables = [job.table.profile.model_copy(deep=True)]
        try:
            reading = await asyncio.to_thread(reader.read, job.question, tables, parts.recipes)
            if reading is None:
                continue
            if reading.operation in parts.recipes:
                reading = completed(reading, parts.recipes[reading.operation])
            mistakes = reading_mistakes(reading, parts.recipes, job.table.profile)
        except Exception as error:
            mistakes = [f"It failed with {type(error).__name__}: {error}"]
        if mistakes:
            job.warnings.append(f"The reader '{name}' was passed over. {mistakes[0]}")
        elif reading and not any(
            job.table.profile.column(c).problem for c in reading.column_names()
        ):
            return reading
    return None


async def is_confirmed(parts: Parts, job: Job, reading: Reading) -> bool:
    """Say whether the model picks a reading from between two wrong ones, and over none at all.

    A model that takes whatever it is offered first, or last as the prompt's example does,
    confirms nothing.
    """
    share_values = parts.config.data.share_values
    plan = _outline(reading, share_values)
    before, after = _decoys(plan, reading, job)
    plans = [before, plan, after]
    prompt = parts.prompts.render(
        "ask_confirm",
        table=description.in_brief(job.table.profile, share_values),
        details=description.of_columns(job.table.profile, reading.column_names(), share_values),
        question=job.question,
        plans=plans,
    )
    schema = {"anyOf": [_only(offered) for offered in (*plans, _NONE_OF_THESE)]}
    model = await parts.model("reasoning")
    try:
        return bool(await model.extract_json(prompt, schema) == plan)
    except ReplyError:
        return False


def _outline(reading: Reading, share_values: bool) -> dict[str, Any]:
    plan = reading.outline()
    if len(reading.columns) > 1 and "columns" in plan:
        # An outline lists the columns together, which hides two of them that are swapped.
        plan["columns"] = {
            role: [str(term) for term in as_list(held)]
            for role, held in reading.columns.items()
            if as_list(held)
        }
    if not share_values:
        plan.pop("levels", None)
        for key in plan.keys() & {"filters", "cases"}:
            plan[key] = [f"a test of {test.column}" for test in getattr(reading, key)]
    return plan


def _decoys(plan: dict[str, Any], reading: Reading, job: Job) -> list[dict[str, Any]]:
    """Return a plan with another calculation, and one with a filter that nobody asked for."""
    used = reading.column_names()
    names = [column.name for column in job.table.profile.columns]
    unasked = next((name for name in names if name not in (*used, *job.table.names)), names[0])
    statistic = "kurtosis" if "kurtosis" not in str(plan) else "sum"
    other = {"operation": "aggregate", "metrics": [f"{statistic} of {(used or names)[0]}"]}
    return [other, {**plan, "filters": f"{unasked} is -999"}]


def _only(value: Any) -> dict[str, Any]:
    """Return the schema of exactly this value, in words that every grammar engine knows."""
    if isinstance(value, dict):
        return object_of(**{key: _only(item) for key, item in value.items()})
    if isinstance(value, list):
        items, size = [_only(item) for item in value], len(value)
        return {"type": "array", "prefixItems": items, "minItems": size, "maxItems": size}
    return {"enum": [value]}

"""The first steps: read the table, then settle what the question asks of it."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sandsmith.core.errors import InputError, ReplyError
from sandsmith.core.turns import claim, release
from sandsmith.questions.gaps import gaps, nearest
from sandsmith.questions.intent import OTHER, Intent
from sandsmith.questions.items import Item
from sandsmith.questions.reader import Reader, Reading
from sandsmith.questions.tagging import Phrase
from sandsmith.tables import profile, sniff
from sandsmith.workflows.ask.job import Job, fingerprint
from sandsmith.workflows.ask.wording import wording_of
from sandsmith.workflows.parts import Parts

MAX_QUESTION_LENGTH = 4000
_MOST_READINGS = 6
_MOST_MEANINGS = 80
_LONGEST_REPLY = 1024
_NONE = "none"
_PLANTED = ("surname", "family_name")


async def read_table(parts: Parts, job: Job) -> str:
    if not job.question.strip():
        raise InputError("The question is empty. Say what you want to know about the table.")
    if len(job.question) > MAX_QUESTION_LENGTH:
        raise InputError(f"The question is over {MAX_QUESTION_LENGTH} characters. Shorten it.")
    if not job.data_path:
        raise InputError("No data file was given. Set data_path.")
    path = Path(job.data_path).expanduser()
    job.layout = await asyncio.to_thread(sniff, path, parts.config.data)
    job.profile = await asyncio.to_thread(profile, path, job.layout)
    job.data_path = str(path.absolute())
    if not job.profile.rows:
        raise InputError(f"{path} has a header but no rows, so there is nothing to ask about.")
    return f"{job.profile.rows:,} rows, {len(job.profile.columns)} columns"


async def find_intent(parts: Parts, job: Job) -> str:
    reader = Reader(job.profile, parts.recipes, Path(job.data_path).stem)
    phrases = await asyncio.to_thread(reader.phrases, job.question)
    readings = await asyncio.to_thread(reader.readings, phrases)
    if not readings:
        for place in await asyncio.to_thread(_lacking, reader, phrases):
            written = phrases[place].written
            if (meant := await _meaning(parts, job, reader, phrases[place])) is None:
                lack = f"The table has no column or value called '{written}'."
                return job.end("declined", f"{lack} {nearest(reader.names, written)}")
            phrases[place] = Phrase(written, tuple((item,) for item in meant))
        readings = await asyncio.to_thread(reader.readings, phrases)
    job.wording = wording_of(job.question, phrases)
    if readings:
        await _choose(parts, job, readings[:_MOST_READINGS])
    elif not any(_about_table(phrase) for phrase in phrases):
        columns = ", ".join(repr(column.name) for column in job.profile.columns[:30])
        return job.end("declined", f"The question names nothing in the table. It has {columns}.")
    else:
        job.warnings += [p.likeliest.note for p in phrases if p.likeliest.note]
    for column in job.profile.columns:
        if column.problem and column.name in (job.intent.column_names() or job.wording.columns):
            return job.end("declined", column.problem)
    if job.status:
        return job.status
    return job.intent.operation if job.intent.operation != OTHER else "no recipe covers this"


def _about_table(phrase: Phrase) -> bool:
    return phrase.likeliest.kind in ("ROWS", "COLUMNS") or any(
        sense[-1].field.term and sense[-1].cost < 5 for sense in phrase.senses
    )


def _lacking(reader: Reader, phrases: Sequence[Phrase]) -> list[int]:
    doubtful = {field.term for field in reader.names.fields if field.doubtful}
    if any(phrase.likeliest.field.term in doubtful for phrase in phrases):
        return []  # the column's own problem is the one to report
    return gaps(reader, phrases)


async def _ask(parts: Parts, job: Job, template: str, schema: Any, **values: Any) -> Any:
    """Ask the reasoning model, unless the same led to an answer before. None: no usable reply."""
    key = fingerprint(template, job.question.split(), schema, values)
    choice = None if job.fresh else await _earlier_choice(parts, job, key)
    if choice is None:
        table = job.table_in_brief(parts.config.data.share_values)
        prompt = parts.prompts.render(template, question=job.question, table=table, **values)
        model = await parts.model("reasoning")
        try:
            choice = await model.extract_json(prompt, schema, max_tokens=_LONGEST_REPLY)
        except ReplyError as error:
            job.warnings.append(str(error))
            return None
    job.choices[key] = choice
    return choice


async def _earlier_choice(parts: Parts, job: Job, key: str) -> Any:
    """Return what was chosen before, first waiting for an equal question that is under way."""
    words = tuple(job.question.split())
    choice = parts.registry.choice(key)
    if choice is None and await claim(words) and (choice := parts.registry.choice(key)):
        release(words)
    return choice


async def _choose(parts: Parts, job: Job, readings: list[Reading]) -> None:
    """Let the model pick a reading, or none. Among several it must pick the same one twice."""
    plans = [_plan(reading.intent, parts.config.data.share_values) for reading in readings]
    picks = []
    for order in (plans, plans[::-1]) if plans[1:] else (plans,):
        forms = [_exactly(plan) for plan in (*order, {"operation": OTHER})]
        picks.append(await _ask(parts, job, "intent", {"anyOf": forms}, plans=order))
    if picks[0] != picks[-1] or plans.count(picks[0]) > 1:
        listed = " or ".join(json.dumps(r.intent.outline(), ensure_ascii=False) for r in readings)
        job.end("declined", f"The question is ambiguous: it may mean {listed}. Name the columns.")
    elif picks[0] in plans:
        chosen = readings[plans.index(picks[0])]
        job.intent = chosen.intent
        job.warnings += chosen.notes
        if plans[1:]:
            job.warnings.append("The question has more than one reading. Check the method.")


def _plan(intent: Intent, share_values: bool) -> dict[str, Any]:
    plan = intent.outline()
    if not share_values:
        plan.pop("levels", None)
        for key in plan.keys() & {"filters", "cases"}:
            plan[key] = [f"a test of {test.column}" for test in getattr(intent, key)]
    return plan


def _exactly(plan: dict[str, Any]) -> dict[str, Any]:
    def only(value: Any) -> dict[str, Any]:
        if not isinstance(value, list):
            return {"enum": [value]}
        size = len(value)
        return {
            "type": "array",
            "prefixItems": [*map(only, value)],
            "minItems": size,
            "maxItems": size,
        }

    return {
        "type": "object",
        "properties": {key: only(value) for key, value in plan.items()},
        "required": list(plan),
        "additionalProperties": False,
    }


async def _meaning(parts: Parts, job: Job, reader: Reader, phrase: Phrase) -> list[Item] | None:
    """Ask what an unknown word means, and believe only a model that can also say "none".

    It must give the same answer with the choices reversed, and "none" once that is taken away.
    It must also find a synonym that was planted among the choices, which a guesser does not.
    """
    text = phrase.likeliest.text
    senses = {"any row of the table": [Item("ROWS", text)]}
    for field in reader.names.fields:
        flag = [Item("FLAG", text, True, field)] if field.yes_no else []
        senses[str(field.term)] = [*flag, Item("COLUMN", text, field=field, cost=0.5)]
    for field in reader.names.fields if parts.config.data.share_values else ():
        for value in field.values if field.type == "text" and field.distinct <= 6 else ():
            senses[f"{field.term} = {value[:40]}"] = [Item("VALUE", text, (value,), field)]

    async def pick(offered: list[str], word: str = phrase.written) -> Any:
        choices = [*offered, _NONE]
        schema = _exactly({"meaning": None})
        schema["properties"]["meaning"] = {"enum": choices}
        reply = await _ask(parts, job, "meaning", schema, word=word, choices=choices)
        return reply and reply["meaning"]

    options = list(senses)[:_MOST_MEANINGS]
    meant = await pick(options)
    if meant not in options or await pick(options[::-1]) != meant:
        return None
    if await pick([option for option in options if option != meant]) != _NONE:
        return None
    word, synonym = _PLANTED
    if await pick([*options[:1], synonym, *options[1:]], word) != synonym:
        return None
    note = f"The model took '{phrase.written}' to mean '{meant}'."
    return [replace(item, note=note) for item in senses[meant]]

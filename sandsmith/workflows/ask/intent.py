"""The step that settles what a question asks: a recipe, a stored tool, programs, or nothing."""

import json
from collections.abc import Iterator
from typing import Literal

from sandsmith.core.errors import ReplyError, did_you_mean
from sandsmith.core.model import Message
from sandsmith.registry import Field, Tool, ToolSpec
from sandsmith.workflows.ask import description
from sandsmith.workflows.ask.context import Context
from sandsmith.workflows.ask.intent_reply import (
    IntentReply,
    ProgramPlan,
    ToolCall,
    columns_by_table,
    fits,
    plan_mistakes,
    reply_schema,
)
from sandsmith.workflows.ask.job import Job
from sandsmith.workflows.ask.model_size import is_small
from sandsmith.workflows.ask.proposals import is_confirmed, proposal
from sandsmith.workflows.ask.recipe_choice import completed, offer, reading_mistakes
from sandsmith.workflows.ask.table_choice import choose_table
from sandsmith.workflows.context import Parts

# What a small model may say of the answer, and the field that programs then return.
SMALL_ANSWERS = {
    "yes or no": Field(name="answer", type="boolean"),
    "number": Field(name="answer", type="number"),
    "name": Field(name="answer", type="label"),
    "list": Field(name="answer", type="list", ordered=True),
    "one for each group": Field(name="answer", type="mapping"),
}
_TRIES = 3
_NEAR_TOOLS = 3


async def intent(context: Context, job: Job) -> tuple[Literal["spec", "project"], str]:
    parts = context.parts
    job.warnings += parts.prompts.unused_overrides()
    job.reading = job.call = job.plan = job.tool = None
    job.programs = []
    if len(job.tables) > 1:
        job.in_question = []
        if await is_small(parts) and (reason := choose_table(job)):
            return "project", job.end("declined", reason)
    uses_recipes = parts.config.generation != "model" and not job.setback
    # A reader knows nothing of the user's notes, nor of how an earlier question was read.
    uses_readers = uses_recipes and job.in_question and not job.notes
    if job.follows and uses_readers:
        uses_readers = await is_small(parts)
    proposed = await proposal(parts, job) if uses_readers else None
    confirmed = proposed is not None and await is_confirmed(parts, job, proposed)
    job.small_model = not confirmed and await is_small(parts)
    if proposed and (confirmed or job.small_model):
        # A small model's doubt says no more than its assent would.
        job.reading, job.proposed, job.confirmed = proposed, True, confirmed
        if not confirmed:
            job.caveats.append("The model did not confirm how this was read. Check the method.")
        return "spec", proposed.operation
    try:
        if job.small_model:
            job.plan, job.notes_used = await _plan_in_brief(parts, job), job.notes
        else:
            await _read_in_full(parts, job, uses_recipes)
    except ReplyError as error:
        job.end("failed", f"The model could not say what the question asks. {error}")
    if job.status != "unfinished":
        return "project", job.status
    if job.reading:
        return "spec", job.reading.operation
    return "spec", f"the tool {job.call.name}" if job.call else "programs are needed"


async def _plan_in_brief(parts: Parts, job: Job) -> ProgramPlan:
    """A small model can tell what kind of answer is wanted. The question says the rest."""
    prompt = parts.prompts.render("ask_small_kind", question=job.question)
    model = await parts.model("reasoning")
    kind = await model.extract_json(prompt, {"enum": list(SMALL_ANSWERS)}, max_tokens="short")
    asked = " ".join(job.question.split())
    return ProgramPlan(
        name=asked, description=asked, calculation=kind, answer=[SMALL_ANSWERS[kind]]
    )


async def _read_in_full(parts: Parts, job: Job, uses_recipes: bool) -> None:
    share_values = parts.config.data.share_values
    recipes = parts.recipes if uses_recipes else {}
    tools = _near_tools(parts, job)
    prompt = parts.prompts.render(
        "ask_intent",
        recipes=[offer(name, recipe) for name, recipe in recipes.items()],
        several_tables=len(job.tables) > 1,
        table=description.of_data(job, list(job.tables), share_values),
        near=description.near_question(job, list(job.tables), share_values),
        notes=job.notes,
        earlier=job.earlier.model_dump() if job.earlier and job.follows else None,
        tools=[_offer_tool(job, tool) for tool in tools.values()],
        setback=job.setback,
        question=job.question,
    )
    model = await parts.model("reasoning")
    schema = reply_schema(list(recipes), several_tables=len(job.tables) > 1, notes=bool(job.notes))
    for _ in range(_TRIES):
        given = await model.extract_json(prompt, schema)
        reply = IntentReply.model_validate(given)
        if reply.recipe:
            reply.recipe = completed(reply.recipe, recipes[reply.recipe.operation])
        mistakes = " ".join(_mistakes(parts, job, reply, tools))
        if not mistakes:
            return _accept(job, reply)
        said = Message("assistant", json.dumps(given, ensure_ascii=False))
        prompt = [*prompt, said, Message("user", f"{mistakes} Correct your reply.")]
    raise ReplyError(f"After {_TRIES} tries: {mistakes}")


def _near_tools(parts: Parts, job: Job) -> dict[str, Tool]:
    """A tool's description may quote cells, so none is offered where those are kept back."""
    if job.fresh or job.setback or not parts.config.data.share_values:
        return {}
    near = parts.registry.near(job.question, 4 * _NEAR_TOOLS)
    # A tool with no calculation is known only by its question, which is too little to judge by.
    usable = [t for t in near if t.spec.calculation and job.suits(_without_parameters(t.spec), {})]
    return {tool.name: tool for tool in usable[:_NEAR_TOOLS]}


def _without_parameters(spec: ToolSpec) -> ToolSpec:
    """Return a spec without the needs that other arguments could change."""
    return spec.model_copy(update={"parameters": []})


def _offer_tool(job: Job, tool: Tool) -> dict[str, object]:
    spec = tool.spec
    reads = job.tables_for(_without_parameters(spec), {})
    return {
        "name": tool.name,
        **({"tables": reads} if len(job.tables) > 1 else {}),
        "calculation": spec.calculation,
        "assumptions": spec.assumptions,
        "parameters": [p.model_dump(include={"name", "type", "default"}) for p in spec.parameters],
        "answer": [field.model_dump(exclude_defaults=True) for field in spec.answer],
    }


def _mistakes(parts: Parts, job: Job, reply: IntentReply, tools: dict[str, Tool]) -> list[str]:
    if sum(bool(part) for part in (reply.decline, reply.tool, reply.recipe, reply.program)) != 1:
        return ["Give exactly one of decline, tool, recipe and program."]
    if not all(1 <= number <= len(job.notes) for number in reply.notes):
        return [f"The notes are numbered from 1 to {len(job.notes)}."]
    profiles = {name: table.profile for name, table in job.tables.items()}
    if reply.recipe:
        if (profile := profiles.get(_recipe_table(job, reply))) is None:
            return [f'Name the "table" of the recipe. {did_you_mean(reply.table, profiles)}']
        found = reading_mistakes(reply.recipe, parts.recipes, profile)
        used = [] if found else reply.recipe.column_names()
        dirty = [name for name in used if profile.column(name).cleanable]
        return found + [f"{name!r} is dirty, and only a program can clean it." for name in dirty]
    if reply.tool:
        return list(_call_mistakes(job, reply.tool, tools))
    return list(plan_mistakes(reply.program, profiles)) if reply.program else []


def _recipe_table(job: Job, reply: IntentReply) -> str:
    return reply.table if len(job.tables) > 1 else job.in_question[0]


def _call_mistakes(job: Job, call: ToolCall, tools: dict[str, Tool]) -> Iterator[str]:
    if call.name not in tools:
        yield f"No tool named {call.name!r} was offered."
        return
    spec = tools[call.name].spec
    if call.arguments.keys() != spec.defaults().keys():
        yield f"Give exactly these arguments: {', '.join(spec.defaults()) or 'none'}."
    elif wrong := [p for p in spec.parameters if not fits(p, call.arguments[p.name])]:
        yield f"The argument {wrong[0].name} must be of type {wrong[0].type}."
    elif not job.suits(spec, call.arguments):
        yield "A column among the arguments is missing, or of another type than the tool needs."


def _accept(job: Job, reply: IntentReply) -> None:
    job.reading, job.call, job.plan = reply.recipe, reply.tool, reply.program
    job.assumptions = reply.assumptions
    job.dirt = {dirt.column: dirt.note for dirt in reply.dirt}
    job.notes_used = [job.notes[number - 1] for number in sorted(set(reply.notes))]
    if reply.decline:
        # The model cannot know the flag that would make a column usable.
        columns = (column for table in job.tables.values() for column in table.profile.columns)
        named = (column for column in columns if column.name in reply.decline)
        job.end("declined", reply.decline, *(column.problem for column in named if column.problem))
        return
    used: dict[str, list[str]] = {}
    if reply.recipe:
        used = {_recipe_table(job, reply): reply.recipe.column_names()}
    elif reply.program:
        used = columns_by_table(reply.program, next(iter(job.tables)))
    job.in_question = list(used) or job.in_question
    for name, names in used.items():
        for column in map(job.tables[name].profile.column, names):
            if column.problem and not column.cleanable:
                job.end("declined", column.problem)

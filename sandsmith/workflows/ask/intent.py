"""The step that settles what a question asks: a recipe, a stored tool, programs, or nothing."""

import json
from collections.abc import Iterator
from typing import Literal

from sandsmith.core.errors import ReplyError
from sandsmith.core.model import Message
from sandsmith.registry import Field, Tool
from sandsmith.workflows.ask import description
from sandsmith.workflows.ask.context import Context
from sandsmith.workflows.ask.intent_reply import (
    IntentReply,
    ProgramPlan,
    ToolCall,
    columns_of,
    fits,
    plan_mistakes,
    reply_schema,
)
from sandsmith.workflows.ask.job import Job
from sandsmith.workflows.ask.model_size import is_small
from sandsmith.workflows.ask.proposals import is_confirmed, proposal
from sandsmith.workflows.ask.recipe_choice import completed, offer, reading_mistakes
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
_LONGEST_REPLY = 4096


async def intent(context: Context, job: Job) -> tuple[Literal["spec", "project"], str]:
    parts = context.parts
    job.warnings += parts.prompts.unused_overrides()
    job.reading = job.call = job.plan = job.tool = None
    job.programs = []
    uses_recipes = parts.config.generation != "model" and not job.setback
    proposed = await proposal(parts, job) if uses_recipes else None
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
            job.plan = await _plan_in_brief(parts, job)
        else:
            await _read_in_full(parts, job, uses_recipes)
    except ReplyError as error:
        job.end("failed", f"The model could not say what the question asks. {error}")
    if job.status:
        return "project", job.status
    if job.reading:
        return "spec", job.reading.operation
    return "spec", f"the tool {job.call.name}" if job.call else "programs are needed"


async def _plan_in_brief(parts: Parts, job: Job) -> ProgramPlan:
    """A small model can tell what kind of answer is wanted. The question says the rest."""
    prompt = parts.prompts.render("ask_small_kind", question=job.question)
    model = await parts.model("reasoning")
    kind = await model.extract_json(prompt, {"enum": list(SMALL_ANSWERS)}, max_tokens=40)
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
        table=description.in_full(job.profile, share_values),
        near=description.near_question(job.profile, job.names, job.cells, share_values),
        tools=[_offer_tool(tool) for tool in tools.values()],
        setback=job.setback,
        question=job.question,
    )
    model, schema = await parts.model("reasoning"), reply_schema(list(recipes))
    for _ in range(_TRIES):
        given = await model.extract_json(prompt, schema, max_tokens=_LONGEST_REPLY)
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
    usable = [t for t in near if t.spec.calculation and job.has(t.spec.columns)]
    return {tool.name: tool for tool in usable[:_NEAR_TOOLS]}


def _offer_tool(tool: Tool) -> dict[str, object]:
    spec = tool.spec
    return {
        "name": tool.name,
        "calculation": spec.calculation,
        "assumptions": spec.assumptions,
        "parameters": [p.model_dump(include={"name", "type", "default"}) for p in spec.parameters],
        "answer": [field.model_dump(exclude_defaults=True) for field in spec.answer],
    }


def _mistakes(parts: Parts, job: Job, reply: IntentReply, tools: dict[str, Tool]) -> list[str]:
    if sum(bool(part) for part in (reply.decline, reply.tool, reply.recipe, reply.program)) != 1:
        return ["Give exactly one of decline, tool, recipe and program."]
    if reply.recipe:
        found = reading_mistakes(reply.recipe, parts.recipes, job.profile)
        used = [] if found else reply.recipe.column_names()
        dirty = [name for name in used if job.profile.column(name).cleanable]
        return found + [f"{name!r} is dirty, and only a program can clean it." for name in dirty]
    if reply.tool:
        return list(_call_mistakes(job, reply.tool, tools))
    return list(plan_mistakes(reply.program, job.profile)) if reply.program else []


def _call_mistakes(job: Job, call: ToolCall, tools: dict[str, Tool]) -> Iterator[str]:
    if call.name not in tools:
        yield f"No tool named {call.name!r} was offered."
        return
    spec = tools[call.name].spec
    if call.arguments.keys() != spec.defaults().keys():
        yield f"Give exactly these arguments: {', '.join(spec.defaults()) or 'none'}."
    elif wrong := [p for p in spec.parameters if not fits(p, call.arguments[p.name])]:
        yield f"The argument {wrong[0].name} must be of type {wrong[0].type}."
    elif not job.has(spec.needs(call.arguments)):
        yield "A column among the arguments is missing, or of another type than the tool needs."


def _accept(job: Job, reply: IntentReply) -> None:
    job.reading, job.call, job.plan = reply.recipe, reply.tool, reply.program
    job.assumptions = reply.assumptions
    if reply.decline:
        # The model cannot know the flag that would make a column usable.
        named = (c for c in job.profile.columns if c.name in reply.decline)
        job.end("declined", reply.decline, *(c.problem for c in named if c.problem))
        return
    used = reply.recipe.column_names() if reply.recipe else []
    used += columns_of(reply.program) if reply.program else []
    for column in map(job.profile.column, used):
        if column.problem and not column.cleanable:
            job.end("declined", column.problem)

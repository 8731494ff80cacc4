"""Wires the steps of `ask` into a LangGraph graph."""

import json
from typing import Annotated, Any, NotRequired

from langchain_core.messages import AIMessage, AnyMessage
from langgraph.graph import StateGraph, add_messages
from langgraph.types import Checkpointer
from typing_extensions import TypedDict  # before Python 3.12, pydantic accepts only this one

from sandsmith.workflows.ask import intent, look, programs, recall, results, reuse, spec, vote
from sandsmith.workflows.ask.answer import answer_fields
from sandsmith.workflows.ask.context import Context
from sandsmith.workflows.ask.follow_up import follow_up
from sandsmith.workflows.ask.job import Job
from sandsmith.workflows.ask.projection import projected
from sandsmith.workflows.context import Parts
from sandsmith.workflows.engine import END, End, Workflow, assemble

DataPaths = str | list[str] | dict[str, str]


class AskInput(TypedDict):
    """`data_path` takes data frames too, unless a checkpointer would have to store them.

    `earlier` is the question that this one may follow. On a thread, it is the last one answered.
    """

    user_query: str
    data_path: DataPaths
    fresh: NotRequired[bool]
    notes: NotRequired[str]
    earlier: NotRequired[dict[str, Any] | None]
    messages: NotRequired[Annotated[list[AnyMessage], add_messages]]


class AskOutput(TypedDict):
    """The fields of an `Answer`, and those for a parent graph.

    `failure` is the name of the error that ended the run, where input, config or a service did.
    """

    status: str
    result: dict[str, Any] | None
    method: str | None
    trust: str | None
    tool: dict[str, Any] | None
    reused: bool
    artifacts: list[str]
    warnings: list[str]
    errors: list[str]
    usage: dict[str, Any]
    output_path: str | None
    question: str | None
    notes_used: list[str]
    failure: str | None
    messages: Annotated[list[AnyMessage], add_messages]
    projected_tool_transcript: list[dict[str, Any]]
    projected_artifact_log: list[str]
    projected_capability_gap: dict[str, Any] | None
    projected_errors: list[str]
    projected_warnings: list[str]
    projected_final_artifacts: dict[str, Any]


class AskState(AskOutput):
    user_query: str
    data_path: DataPaths
    fresh: bool
    notes: str
    earlier: dict[str, Any] | None
    job: dict[str, Any]


async def project(context: Context, job: Job) -> tuple[End, str]:
    """Record the run, and publish its outputs. An error in any step leads here."""
    parts = context.parts
    if context.error:
        job.fail_with(context.error)
    answer = results.package(parts, job)
    if context.error and context.raising:
        raise context.error
    said = (
        f"{answer.method}\n{json.dumps(answer.result)}" if answer.tool else " ".join(answer.errors)
    )
    job.published = {
        **answer_fields(answer),
        **projected(job, answer, str(parts.registry.listing)),
        "failure": job.failure,
        "messages": [AIMessage(said)],
        "earlier": job.earlier and job.earlier.model_dump(),
        "job": {},
    }
    return END, ""


_STEPS = (
    follow_up,
    look.read,
    recall.recall,
    intent.intent,
    spec.spec,
    reuse.gap_check,
    programs.generate,
    programs.validate,
    vote.agree,
    results.execute,
    results.promote,
    project,
)


def build(parts: Parts, checkpointer: Checkpointer = None, *, raising: bool = False) -> Workflow:
    return assemble(
        "ask",
        StateGraph(AskState, input_schema=AskInput, output_schema=AskOutput),
        Job,
        _STEPS,
        lambda: Context(parts, raising=raising),
        checkpointer,
        on_error="project",
        lasting=("user_query", "data_path", "notes", "earlier", "messages"),
    )

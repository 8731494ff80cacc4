"""Wires the steps of `ask` into a LangGraph graph."""

import json
import os
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Annotated, Any, NotRequired, get_args, get_type_hints

from langchain_core.messages import AIMessage, AnyMessage
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer, Command
from typing_extensions import TypedDict  # before Python 3.12, pydantic accepts only this one

from sandsmith.core.errors import SandsmithError
from sandsmith.workflows.ask import intent, look, programs, recall, results, reuse, spec, vote
from sandsmith.workflows.ask.context import Context
from sandsmith.workflows.ask.job import Job
from sandsmith.workflows.ask.projection import projected
from sandsmith.workflows.context import Parts
from sandsmith.workflows.steps import node

Work = Callable[[Context, Job], Awaitable[tuple[str, str]]]


class AskInput(TypedDict):
    user_query: str
    data_path: str
    fresh: NotRequired[bool]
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
    data_path: str
    fresh: bool
    job: dict[str, Any]


# A step's return type lists where it can lead. An error leads from any of them to `project`.
_STEPS: tuple[Work, ...] = (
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
)


def build(
    parts: Parts, checkpointer: Checkpointer = None
) -> CompiledStateGraph[Any, Any, Any, Any]:
    context = Context(parts)
    graph = StateGraph(AskState, input_schema=AskInput, output_schema=AskOutput)
    for work in _STEPS:
        onward = get_args(get_args(get_type_hints(work)["return"])[0])
        destinations = tuple(dict.fromkeys([*onward, "project"]))
        step = node(parts.loop, _runner(context, work))
        graph.add_node(work.__name__, step, destinations=destinations)

    async def project(state: AskState) -> dict[str, Any]:
        job = Job.model_validate(state["job"])
        context.release(job)
        try:
            answer = results.package(parts, job)
        except SandsmithError as error:
            job.warnings.append(f"This run left no output file. {error}")
            answer = results.package(parts, job, record=False)
        said = (
            f"{answer.method}\n{json.dumps(answer.result)}"
            if answer.tool
            else " ".join(answer.errors)
        )
        return {
            **asdict(answer),
            **projected(job, answer, str(parts.registry.listing)),
            "failure": job.failure,
            "messages": [AIMessage(said)],
            "job": {},
            "fresh": False,
        }

    graph.add_node("project", node(parts.loop, project))
    graph.add_edge(START, "read")
    graph.add_edge("project", END)
    return graph.compile(checkpointer=checkpointer, name="ask")


def _runner(context: Context, work: Work) -> Callable[[AskState], Any]:
    async def run(state: AskState) -> Command[str]:
        job = _new_job(state) if work is look.read else Job.model_validate(state["job"])
        try:
            onward = await job.perform(work.__name__, work(context, job))
        except SandsmithError as error:
            job.fail_with(error)
            onward = "project"
        except BaseException:
            context.release(job)
            raise
        return Command(update={"job": job.model_dump()}, goto=onward)

    return run


def _new_job(state: AskState) -> Job:
    question, path = state.get("user_query"), state.get("data_path")
    return Job(
        question=question.encode(errors="replace").decode() if isinstance(question, str) else "",
        data_path=os.fsdecode(path) if isinstance(path, str | os.PathLike) else "",
        fresh=bool(state.get("fresh")),
    )

"""Wires the steps of `ask` into a LangGraph graph."""

import json
import os
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Annotated, Any, NotRequired

from langchain_core.messages import AIMessage, AnyMessage
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer
from typing_extensions import TypedDict  # before Python 3.12, pydantic accepts only this one

from sandsmith.core.errors import SandsmithError
from sandsmith.workflows.ask import finishing, making, reuse, understanding
from sandsmith.workflows.ask.job import Job
from sandsmith.workflows.ask.projection import projected
from sandsmith.workflows.parts import Parts
from sandsmith.workflows.steps import node

Work = Callable[[Parts, Job], Awaitable[str]]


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


# Each step, and where it leads while the job has no status: on success, then otherwise.
_STEPS: dict[str, tuple[Work, tuple[str, ...]]] = {
    "read": (understanding.read_table, ("intent",)),
    "intent": (understanding.find_intent, ("gap_check",)),
    "gap_check": (reuse.find_tool, ("execute", "spec")),
    "spec": (making.write_spec, ("generate",)),
    "generate": (making.generate, ("validate",)),
    "validate": (making.validate, ("execute", "repair")),
    "repair": (making.repair, ("validate",)),
    "execute": (finishing.execute, ()),
    "promote": (finishing.promote, ()),
}


def build(
    parts: Parts, checkpointer: Checkpointer = None
) -> CompiledStateGraph[Any, Any, Any, Any]:
    graph = StateGraph(AskState, input_schema=AskInput, output_schema=AskOutput)
    for name, (work, onward) in _STEPS.items():
        graph.add_node(name, node(parts.loop, _runner(parts, name, work)))
        ending = "promote" if name in ("validate", "repair", "execute") else "project"
        graph.add_conditional_edges(name, _router(onward, ending), [*onward, ending])

    async def project(state: AskState) -> dict[str, Any]:
        job = Job.model_validate(state["job"])
        try:
            answer = finishing.package(parts, job)
        except SandsmithError as error:
            job.warnings.append(f"This run left no output file. {error}")
            answer = finishing.package(parts, job, record=False)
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


def _runner(parts: Parts, name: str, work: Work) -> Callable[[AskState], Any]:
    async def run(state: AskState) -> dict[str, Any]:
        job = _new_job(state) if name == "read" else Job.model_validate(state["job"])
        await job.perform(name, work(parts, job))
        return {"job": job.model_dump()}

    return run


def _new_job(state: AskState) -> Job:
    question, path = state.get("user_query"), state.get("data_path")
    return Job(
        question=question.encode(errors="replace").decode() if isinstance(question, str) else "",
        data_path=os.fsdecode(path) if isinstance(path, str | os.PathLike) else "",
        fresh=bool(state.get("fresh")),
    )


def _router(onward: tuple[str, ...], ending: str) -> Callable[[AskState], str]:
    def route(state: AskState) -> str:
        job = state["job"]
        if job["status"] or not onward:
            return ending
        ready = job["tool"] is not None and job["tool"]["status"] in ("staged", "active")
        return onward[0 if ready else -1]

    return route

"""Wires the steps of `improve` into a LangGraph graph."""

from typing import Any

from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer
from typing_extensions import TypedDict

from sandsmith.workflows.improve import review, writing
from sandsmith.workflows.improve.job import Job
from sandsmith.workflows.parts import Parts
from sandsmith.workflows.runs import RecordOutput, Stage, wire


class ImproveInput(TypedDict, total=False):
    problem_description: str
    max_iterations: int
    improvement_prompt: str
    initial_code: str
    entry_point: str
    tests: str
    module_name: str
    auto: bool
    output_path: str


class ImproveOutput(RecordOutput):
    code: str | None
    test_results: dict[str, Any] | None
    history: list[dict[str, Any]]
    saved_to: str | None


class ImproveState(ImproveInput, ImproveOutput):
    job: dict[str, Any]


def _onward(job: Job) -> str:
    if job.rounds and job.rounds[-1].decision is None:
        return "review" if job.rounds[-1].comparison else "compare"
    return "propose" if job.best.code and job.goes_on else "finish"


def build(
    parts: Parts, checkpointer: Checkpointer = None
) -> CompiledStateGraph[Any, Any, Any, Any]:
    graph = StateGraph(ImproveState, input_schema=ImproveInput, output_schema=ImproveOutput)
    stages = [
        Stage("first", writing.first, ("propose", "finish")),
        Stage("propose", writing.propose, ("compare", "propose", "finish")),
        Stage("compare", review.compare, ("review",)),
        Stage("review", review.review, ("propose", "review", "finish")),
        Stage("finish", review.finish, ()),
    ]
    wire(graph, parts, Job, stages, _onward)
    return graph.compile(checkpointer=checkpointer, name="improve")

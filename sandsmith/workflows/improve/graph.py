"""Wires the steps of `improve` into a LangGraph graph."""

from typing import Any

from langgraph.graph import StateGraph
from langgraph.types import Checkpointer
from typing_extensions import TypedDict

from sandsmith.workflows.context import BaseContext, Parts
from sandsmith.workflows.engine import Workflow, assemble
from sandsmith.workflows.improve import review, versions
from sandsmith.workflows.improve.job import Job
from sandsmith.workflows.job import BaseOutput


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


class ImproveOutput(BaseOutput):
    code: str | None
    test_results: dict[str, Any] | None
    history: list[dict[str, Any]]
    saved_to: str | None


class ImproveState(ImproveInput, ImproveOutput):
    job: dict[str, Any]


_STEPS = (versions.first, versions.propose, review.compare, review.review, review.finish)


def build(parts: Parts, checkpointer: Checkpointer = None) -> Workflow:
    graph = StateGraph(ImproveState, input_schema=ImproveInput, output_schema=ImproveOutput)
    return assemble("improve", graph, Job, _STEPS, lambda: BaseContext(parts), checkpointer)

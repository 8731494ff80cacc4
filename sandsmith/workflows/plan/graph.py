"""Wires the steps of `plan` into a LangGraph graph."""

from typing import Any, Literal

from langgraph.graph import StateGraph
from langgraph.types import Checkpointer
from typing_extensions import TypedDict

from sandsmith.workflows.context import Parts
from sandsmith.workflows.engine import Workflow, assemble
from sandsmith.workflows.job import BaseOutput
from sandsmith.workflows.plan import execution, planning, reporting
from sandsmith.workflows.plan.context import Context
from sandsmith.workflows.plan.job import Job


class PlanInput(TypedDict, total=False):
    task: str
    files: list[str]
    network: Literal["none", "all"]
    output_dir: str


class PlanOutput(BaseOutput):
    summary: str | None
    unsupported_numbers: list[str]
    steps: list[dict[str, Any]]
    artifacts: list[str]
    notebook: str | None


class PlanState(PlanInput, PlanOutput):
    job: dict[str, Any]


_STEPS = (
    planning.provision,
    planning.plan,
    planning.write,
    execution.execute,
    execution.check,
    execution.restore,
    execution.confirm,
    reporting.collect,
    reporting.summarise,
    reporting.cleanup,
)


def build(parts: Parts, checkpointer: Checkpointer = None) -> Workflow:
    graph = StateGraph(PlanState, input_schema=PlanInput, output_schema=PlanOutput)
    return assemble("plan", graph, Job, _STEPS, lambda: Context(parts), checkpointer)

"""Wires the steps of `plan` into a LangGraph graph."""

from typing import Any, Literal

from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer
from typing_extensions import TypedDict

from sandsmith.workflows.parts import Parts
from sandsmith.workflows.plan import reporting, working
from sandsmith.workflows.plan.job import Job
from sandsmith.workflows.plan.workshop import Workshop
from sandsmith.workflows.runs import RecordOutput, Stage, holding, wire


class PlanInput(TypedDict, total=False):
    task: str
    files: list[str]
    network: Literal["none", "all"]
    output_dir: str


class PlanOutput(RecordOutput):
    summary: str | None
    unsupported_numbers: list[str]
    steps: list[dict[str, Any]]
    artifacts: list[str]
    notebook: str | None


class PlanState(PlanInput, PlanOutput):
    job: dict[str, Any]


_STAGES = [
    Stage("provision", working.provision, ("plan",)),
    Stage("plan", working.plan, ("write", "collect")),
    Stage("write", working.write, ("execute",)),
    Stage("execute", working.execute, ("check", "restore")),
    Stage("check", working.check, ("write", "plan", "collect")),
    Stage("restore", working.restore, ("execute", "collect", "confirm")),
    Stage("confirm", working.confirm, ("restore", "confirm", "cleanup")),
    Stage("collect", reporting.collect, ("summarise", "cleanup", "restore")),
    Stage("summarise", reporting.summarise, ("cleanup",)),
    Stage("cleanup", reporting.cleanup, ()),
]


def build(
    parts: Parts, checkpointer: Checkpointer = None
) -> CompiledStateGraph[Any, Any, Any, Any]:
    graph = StateGraph(PlanState, input_schema=PlanInput, output_schema=PlanOutput)
    wire(graph, parts, Job, _STAGES, lambda job: job.onward)
    return holding(graph.compile(checkpointer=checkpointer, name="plan"), parts, Workshop)

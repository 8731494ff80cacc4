"""Wires the steps of `build` into a LangGraph graph."""

from typing import Any

from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer
from typing_extensions import TypedDict

from sandsmith.workflows.build import checking, planning, recovery, writing
from sandsmith.workflows.build.job import Job
from sandsmith.workflows.build.workshop import Workshop
from sandsmith.workflows.parts import Parts
from sandsmith.workflows.runs import RecordOutput, Stage, holding, wire


class BuildInput(TypedDict, total=False):
    spec: str
    project_dir: str
    kind: str


class BuildOutput(RecordOutput):
    project: str | None
    files: list[str]
    contract: dict[str, Any] | None
    added_packages: dict[str, str]
    attempts: list[dict[str, Any]]
    kept_attempt: int | None
    logs: str | None
    steps: list[dict[str, Any]]


class BuildState(BuildInput, BuildOutput):
    job: dict[str, Any]


_STAGES = [
    Stage("provision", planning.provision, ("policy",)),
    Stage("policy", planning.policy, ("scaffold", "regenerate")),
    Stage("scaffold", planning.scaffold, ("manifest",)),
    Stage("manifest", planning.manifest, ("review", "regenerate")),
    Stage("review", planning.review, ("generate",)),
    Stage("generate", writing.generate, ("generate", "sanitise", "regenerate")),
    Stage("sanitise", writing.sanitise, ("write",)),
    Stage("write", writing.write, ("install",)),
    Stage("install", checking.install, ("build", "mend")),
    Stage("build", checking.build, ("test", "mend", "install")),
    Stage("test", checking.test, ("deliver", "mend", "install")),
    Stage("mend", recovery.mend, ("sanitise", "diagnose")),
    Stage("diagnose", recovery.diagnose, ("patch", "regenerate", "deliver")),
    Stage("patch", writing.patch, ("sanitise", "regenerate")),
    Stage("regenerate", recovery.regenerate, ("policy", "deliver")),
    Stage("deliver", checking.deliver, ()),
]


def build(
    parts: Parts, checkpointer: Checkpointer = None
) -> CompiledStateGraph[Any, Any, Any, Any]:
    graph = StateGraph(BuildState, input_schema=BuildInput, output_schema=BuildOutput)
    wire(graph, parts, Job, _STAGES, lambda job: job.onward)
    return holding(graph.compile(checkpointer=checkpointer, name="build"), parts, Workshop)

"""Wires the steps of `build` into a LangGraph graph."""

from typing import Any

from langgraph.graph import StateGraph
from langgraph.types import Checkpointer
from typing_extensions import TypedDict

from sandsmith.workflows.build import generation, planning, recovery, toolchain
from sandsmith.workflows.build.context import Context
from sandsmith.workflows.build.job import Job
from sandsmith.workflows.context import Parts
from sandsmith.workflows.engine import Workflow, assemble
from sandsmith.workflows.job import BaseOutput


class BuildInput(TypedDict, total=False):
    spec: str
    project_dir: str
    kind: str


class BuildOutput(BaseOutput):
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


_STEPS = (
    planning.provision,
    planning.policy,
    planning.scaffold,
    planning.manifest,
    planning.review,
    generation.generate,
    generation.sanitise,
    generation.write,
    toolchain.install,
    toolchain.build,
    toolchain.test,
    recovery.mend,
    recovery.diagnose,
    generation.patch,
    recovery.regenerate,
    toolchain.deliver,
)


def build(parts: Parts, checkpointer: Checkpointer = None) -> Workflow:
    graph = StateGraph(BuildState, input_schema=BuildInput, output_schema=BuildOutput)
    return assemble("build", graph, Job, _STEPS, lambda: Context(parts), checkpointer)

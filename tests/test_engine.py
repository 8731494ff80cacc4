"""The engine that makes graphs of every workflow's steps."""

import asyncio
import json
from typing import Any, Literal

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import StateGraph
from langgraph.runtime import get_runtime
from typing_extensions import TypedDict

from sandsmith.core.errors import ServiceError
from sandsmith.workflows.context import BaseContext
from sandsmith.workflows.engine import END, End, assemble
from sandsmith.workflows.job import BaseJob, BaseOutput
from tests.workflow_support import rig

__all__ = ["rig"]

THREAD = {"configurable": {"thread_id": "1"}}
OUTAGE = ServiceError("It is down.")


class Input(TypedDict, total=False):
    fail: bool
    name: str


class State(Input, BaseOutput):
    job: dict[str, Any]


class Job(BaseJob):
    request: dict[str, Any]


class Context(BaseContext):
    closed = False

    async def close(self):
        self.closed = True


async def work(context: Context, job: Job) -> tuple[Literal["report"], str]:
    context.callers, context.request = get_runtime().context, job.request
    if job.request.get("fail"):
        raise OUTAGE
    return "report", "worked"


async def report(context: Context, job: Job) -> tuple[End, str]:
    job.status = "failed" if context.error else "done"
    return END, ""


@pytest.fixture
def contexts():
    return []


@pytest.fixture
def build(rig, contexts):
    def new_context():
        contexts.append(Context(rig))
        return contexts[-1]

    def built(*arguments, **options):
        graph = StateGraph(State, input_schema=Input, output_schema=BaseOutput)
        return assemble("test", graph, Job, (work, report), new_context, *arguments, **options)

    yield built
    assert all(context.closed for context in contexts)


def test_the_edges_are_those_of_the_signatures(build):
    edges = {(edge.source, edge.target) for edge in build().get_graph().edges}
    assert edges == {("__start__", "work"), ("work", "report"), ("report", "__end__")}


def test_each_call_has_its_own_context_and_the_callers_is_left_alone(build, contexts):
    graph, mine = build(), object()
    graph.invoke({"name": "a"}, context=mine)
    asyncio.run(graph.with_config(tags=["copy"]).ainvoke({"name": "b"}, context=mine))
    parent = StateGraph(State).add_node("child", graph).set_entry_point("child").compile()
    parent.invoke({"name": "c"}, context=mine)
    assert [(each.request["name"], each.callers) for each in contexts] == [(n, mine) for n in "abc"]


def test_an_error_is_raised_or_handed_to_the_step_for_errors(build, contexts):
    with pytest.raises(ServiceError):
        build().invoke({"fail": True})
    assert build(on_error="report").invoke({"fail": True})["status"] == "failed"
    assert contexts[-1].error is OUTAGE


def test_the_next_run_on_a_thread_inherits_only_the_lasting_inputs(build, contexts):
    graph = build(InMemorySaver(), on_error="report", lasting=["name"])
    graph.invoke({"fail": True, "name": "a"}, THREAD)
    assert graph.invoke({"fail": None}, THREAD)["status"] == "done"
    assert contexts[-1].request == {"name": "a"}


def test_no_live_object_is_streamed(build):
    chunks = list(build(InMemorySaver()).stream({"name": "a"}, THREAD, stream_mode="debug"))
    assert "worked" in json.dumps(chunks)

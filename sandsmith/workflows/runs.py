"""What the workflows that can pause and resume share: their record, and its wiring."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, Annotated, Any, Generic, NamedTuple, Protocol, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError
from typing_extensions import TypedDict

from sandsmith.core.errors import InputError
from sandsmith.core.loop_thread import Unreachable
from sandsmith.workflows.parts import Parts
from sandsmith.workflows.steps import Step, measured, node, usage_of

if TYPE_CHECKING:
    from langgraph.graph import StateGraph
    from langgraph.graph.state import CompiledStateGraph


def storable(value: Any) -> Any:
    """Replace lone surrogates, which no checkpoint or prompt can hold."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def _absolute(value: Any) -> Any:
    return os.path.abspath(value) if isinstance(value, str | os.PathLike) else value


Text = Annotated[str, BeforeValidator(storable)]
PathText = Annotated[str, BeforeValidator(_absolute)]


class RecordOutput(TypedDict):
    status: str
    warnings: list[str]
    errors: list[str]
    usage: dict[str, Any]


class Record(BaseModel):
    """The base of a run's state. A subclass adds `request`, a model of the graph's inputs."""

    status: str = "unfinished"
    errors: list[str] = Field(default_factory=list)
    log: list[Step] = Field(default_factory=list)

    def outputs(self) -> dict[str, Any]:
        warnings = list(dict.fromkeys(text for step in self.log for text in step.warnings))
        usage = usage_of(self.log)
        return {"status": self.status, "errors": self.errors, "warnings": warnings, "usage": usage}


R = TypeVar("R", bound=Record)


class Stage(NamedTuple, Generic[R]):
    """A node: its work, which returns a note for the user, and the nodes that may follow it."""

    name: str
    work: Callable[[Parts, R], Awaitable[str]]
    onward: tuple[str, ...]


def wire(
    graph: "StateGraph[Any, Any, Any, Any]",
    parts: Parts,
    kind: type[R],
    stages: Sequence[Stage[R]],
    choose: Callable[[R], str],
) -> None:
    """Add stages over the record in the state's `job`. An error leaves the run resumable."""
    from langgraph.graph import END, START

    inputs = list(graph.input_schema.__annotations__)

    def runner(stage: Stage[R]) -> Callable[[Any], Any]:
        async def run(state: dict[str, Any]) -> dict[str, Any]:
            opening = stage is stages[0]
            job = _begin(kind, state, inputs) if opening else kind.model_validate(state["job"])
            with measured(stage.name) as step:
                step.note = await stage.work(parts, job)
            job.log.append(step)
            # The inputs are used up, so that the next run on the same thread inherits none.
            spent = dict.fromkeys(inputs) if opening else {}
            return {**spent, **job.outputs(), "job": job.model_dump()}

        return run

    def route(state: Any) -> str:
        return choose(kind.model_validate(state["job"]))

    graph.add_edge(START, stages[0].name)
    for stage in stages:
        graph.add_node(stage.name, node(parts.loop, runner(stage)))
        if len(stage.onward) > 1:
            graph.add_conditional_edges(stage.name, route, list(stage.onward))
        else:
            graph.add_edge(stage.name, stage.onward[0] if stage.onward else END)


class Closable(Protocol):
    async def close(self) -> None: ...


def holding(
    compiled: "CompiledStateGraph[Any, Any, Any, Any]",
    parts: Parts,
    make: Callable[[Parts], Closable],
) -> "CompiledStateGraph[Any, Any, Any, Any]":
    """Give each call of a graph a runtime context of its own, and close it however the call ends.

    No node runs after an exception or Ctrl-C. Every way to run a graph, as a subgraph too, goes
    through one of these two methods.
    """
    from langgraph.graph.state import CompiledStateGraph

    class Holding(CompiledStateGraph[Any, Any, Any, Any]):
        def stream(self, *args: Any, **kwargs: Any) -> Iterator[Any]:
            held = kwargs["context"] = make(parts)
            try:
                return (yield from super().stream(*args, **kwargs))
            finally:
                with suppress(Unreachable):  # the application has closed every sandbox
                    parts.loop.call(held.close())

        async def astream(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
            held = kwargs["context"] = make(parts)
            try:
                chunks: Any = super().astream(*args, **kwargs)
                async with aclosing(chunks):
                    async for chunk in chunks:
                        yield chunk
            finally:
                with suppress(Unreachable):
                    await parts.loop.wait(held.close())

    compiled.__class__ = Holding  # `compile` offers no choice of class; copies keep this one
    return compiled


def _begin(kind: type[R], state: dict[str, Any], inputs: Sequence[str]) -> R:
    given = {key: state[key] for key in inputs if state.get(key) is not None}
    try:
        return kind.model_validate({"request": given})
    except ValidationError as error:
        problems = (f"Bad {item['loc'][1]}: {item['msg']}." for item in error.errors())
        raise InputError(" ".join(problems).replace("Value error, ", "")) from None

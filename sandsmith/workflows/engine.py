"""Makes a LangGraph graph of a workflow's steps.

A step is a function of the live context and the job. It returns the name of the next step and a
note for the user, so its signature shows where it can lead:

    async def compare(context: Context, job: Job) -> tuple[Literal["review"], str]: ...
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import aclosing, suppress
from typing import Any, Final, Literal, TypeVar, cast, get_args, get_type_hints

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.runnables.config import DEFAULT_RECURSION_LIMIT
from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer, Command

from sandsmith.core.errors import SandsmithError
from sandsmith.core.loop_thread import Unreachable
from sandsmith.core.run_ids import RunScope
from sandsmith.workflows.context import BaseContext
from sandsmith.workflows.job import BaseJob
from sandsmith.workflows.steps import measured

C = TypeVar("C", bound=BaseContext)
J = TypeVar("J", bound=BaseJob)

End = Literal["__end__"]
END: Final = "__end__"

_MOST_STEPS = 10_000

# LangGraph leaves keys with this prefix out of everything that it stores or streams.
_CONTEXT_KEY = "__pregel_sandsmith_context"
_RUN_KEY = "__pregel_sandsmith_run"
RUN_ID_KEY = "__pregel_sandsmith_run_id"  # for a caller whose runs have ids already


class Workflow(CompiledStateGraph[Any, Any, Any, Any]):
    """A graph that gives each call a context of its own, and closes it however the call ends.

    No node can do the closing, since none runs after an error, a pause or Ctrl-C. Every way to
    run a graph, as a subgraph too, goes through `stream` or `astream`.
    """

    def __init__(self, *, new_context: Callable[[], BaseContext], **graph: Any) -> None:
        super().__init__(**graph)
        self.new_context = new_context

    def stream(self, input: Any, config: Any = None, **options: Any) -> Iterator[Any]:
        context, run, config = self._prepare(config)
        try:
            yield from super().stream(input, config, **options)
        finally:
            with suppress(Unreachable):  # the application has closed every sandbox
                context.parts.loop.call(_close(context, run))

    async def astream(self, input: Any, config: Any = None, **options: Any) -> AsyncIterator[Any]:
        context, run, config = self._prepare(config)
        try:
            chunks: Any = super().astream(input, config, **options)
            async with aclosing(chunks):
                async for chunk in chunks:
                    yield chunk
        finally:
            with suppress(Unreachable):
                await context.parts.loop.wait(_close(context, run))

    def _prepare(self, config: Any) -> tuple[BaseContext, RunScope, RunnableConfig]:
        """These travel in the config, since the graph's `context` argument is the caller's."""
        given = config or {}
        values = given.get("configurable", {})
        context, run = self.new_context(), RunScope(self.get_name(), values.get(RUN_ID_KEY))
        values = {**values, RUN_ID_KEY: None, _CONTEXT_KEY: context, _RUN_KEY: run}
        # Inside a LangChain tool a graph inherits a limit of 25 steps. Settings bound our loops.
        if given.get("recursion_limit", DEFAULT_RECURSION_LIMIT) == DEFAULT_RECURSION_LIMIT:
            given = {**given, "recursion_limit": _MOST_STEPS}
        return context, run, cast(RunnableConfig, {**given, "configurable": values})


async def _close(context: BaseContext, run: RunScope) -> None:
    try:
        await context.close()
    finally:
        run.finish()


def assemble(
    name: str,
    graph: StateGraph[Any, Any, Any, Any],
    job_class: type[J],
    steps: Sequence[Callable[[C, J], Awaitable[tuple[str, str]]]],
    new_context: Callable[[], C],
    checkpointer: Checkpointer = None,
    *,
    on_error: str | None = None,
    lasting: Collection[str] = (),
) -> Workflow:
    """Add a node for each step to an empty graph, whose state has a `job`. The first one starts.

    Args:
        on_error: The step to which a `SandsmithError` leads, with `context.error` set. Without
            one, the error is raised and the run can be resumed.
        lasting: The inputs that the next run on the same thread inherits.
    """
    inputs = list(graph.input_schema.__annotations__)

    def node(step: Callable[[C, J], Awaitable[tuple[str, str]]]) -> Runnable[Any, Any]:
        async def run(state: dict[str, Any], context: C, scope: RunScope) -> Command[str]:
            with scope.working():
                command = await advance(state, context)
            scope.status = cast(dict[str, Any], command.update).get("status") or scope.status
            return command

        async def advance(state: dict[str, Any], context: C) -> Command[str]:
            used_up = {}
            if step is steps[0]:
                job = job_class.begin({k: state[k] for k in inputs if state.get(k) is not None})
                used_up = {key: None for key in inputs if key not in lasting}
            else:
                job = job_class.model_validate(state["job"])
            try:
                with measured(step.__name__) as record:
                    following, record.note = await step(context, job)
            except SandsmithError as error:
                if on_error is None or on_error == step.__name__:
                    raise
                following, context.error = on_error, error
            job.log.append(record)
            update = {**used_up, "job": job.model_dump(), **job.outputs()}
            return Command(update=update, goto=following)

        def blocking(state: dict[str, Any], config: RunnableConfig) -> Command[str]:
            context = cast(C, config["configurable"][_CONTEXT_KEY])
            return context.parts.loop.call(run(state, context, config["configurable"][_RUN_KEY]))

        async def waiting(state: dict[str, Any], config: RunnableConfig) -> Command[str]:
            context = cast(C, config["configurable"][_CONTEXT_KEY])
            return await context.parts.loop.wait(
                run(state, context, config["configurable"][_RUN_KEY])
            )

        return RunnableLambda(blocking, waiting, name="step")

    for step in steps:
        destinations = _destinations(step)
        if on_error not in (None, step.__name__, *destinations):
            destinations += (str(on_error),)
        graph.add_node(step.__name__, node(step), destinations=destinations)
    graph.add_edge(START, steps[0].__name__)
    compiled = graph.compile(checkpointer=checkpointer, name=name)
    return Workflow(new_context=new_context, **vars(compiled))


def _destinations(step: Callable[..., Any]) -> tuple[str, ...]:
    names, _note = get_args(get_type_hints(step)["return"])
    return get_args(names)

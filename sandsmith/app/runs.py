"""Drives a workflow that keeps checkpoints: from its start or from where it stopped."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from langgraph.types import Command
from langsmith import tracing_context

from sandsmith.app.graphs import build_graph
from sandsmith.core.events import Idle, emit
from sandsmith.workflows.checkpoints import SavedRun
from sandsmith.workflows.engine import RUN_ID_KEY

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig

    from sandsmith.app.application import Runtime


class Run:
    """Each call returns at the end or at a pause, and every step before that is on disk."""

    def __init__(self, runtime: Runtime, workflow: str, saved: SavedRun) -> None:
        self.id = saved.id
        self._graph = build_graph(runtime, workflow, saved.saver)
        self._thread: RunnableConfig = {
            "configurable": {"thread_id": saved.id, RUN_ID_KEY: saved.id}
        }
        self.was_paused = self.question is not None

    @property
    def empty(self) -> bool:
        return self._graph.get_state(self._thread).created_at is None

    @property
    def begun(self) -> bool:
        """The first step has ended, so there is something to resume."""
        return "job" in self._graph.get_state(self._thread).values

    @property
    def question(self) -> dict[str, Any] | None:
        """What the run is waiting to be told, if it is paused."""
        pauses = self._graph.get_state(self._thread).interrupts
        return dict(pauses[0].value) if pauses else None

    @property
    def outputs(self) -> dict[str, Any]:
        values = self._graph.get_state(self._thread).values
        return {"run": self.id, **{key: values[key] for key in self._graph.output_channels}}

    def advance(self, inputs: dict[str, Any] | None = None) -> None:
        """Start with `inputs`, or without them go on from the last checkpoint."""
        self._invoke(inputs)

    def answer(self, answer: Any) -> None:
        self._invoke(Command(resume=answer))

    def _invoke(self, given: Any) -> None:
        # LangSmith's variables, set for some other program, must not send the user's data to it.
        try:
            with tracing_context(enabled=False):
                self._graph.invoke(given, self._thread, durability="sync")
        finally:
            emit(Idle())

"""Finds a workflow's graph by name, and runs `ask` for callers who want an `Answer`."""

from __future__ import annotations

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from sandsmith.core import errors
from sandsmith.workflows.ask.answer import Answer, answer_from

if TYPE_CHECKING:
    from sandsmith.app.application import Runtime

WORKFLOWS = ("ask", "improve", "plan", "build")


def build_graph(runtime: Runtime, name: str, checkpointer: Any = None) -> Any:
    if name not in WORKFLOWS:
        hint = errors.did_you_mean(name, WORKFLOWS)
        raise errors.InputError(f"There is no workflow named '{name}'. {hint}")
    module = import_module(f"sandsmith.workflows.{name}.graph")
    return module.build(runtime.parts, checkpointer)


async def ask(
    runtime: Runtime, question: str, data: str | os.PathLike[str], fresh: bool = False
) -> Answer:
    """Answer a question. What the graph reports of bad input, config or a service is raised."""
    from langsmith import tracing_context

    given = {"user_query": question, "data_path": os.fspath(data), "fresh": fresh}
    # LangSmith's variables, set for some other program, must not send the user's data to it.
    with tracing_context(enabled=False):
        state = await runtime.ask_graph.ainvoke(given)
    if state["failure"]:
        raise getattr(errors, state["failure"], errors.SandsmithError)(state["errors"][-1])
    return answer_from(state)

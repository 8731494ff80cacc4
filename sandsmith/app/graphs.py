"""Finds a workflow's graph by name."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sandsmith.core.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from sandsmith.app.application import Runtime

WORKFLOWS = ("ask", "improve", "plan", "build")


def build_graph(runtime: Runtime, name: str, checkpointer: Any = None) -> Any:
    if name not in WORKFLOWS:
        raise InputError(f"There is no workflow named '{name}'. {did_you_mean(name, WORKFLOWS)}")
    module = import_module(f"sandsmith.workflows.{name}.graph")
    return module.build(runtime.parts_for(name), checkpointer)

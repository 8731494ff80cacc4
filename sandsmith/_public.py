"""The names that `sandsmith` exports. Once released, each must keep working."""

from sandsmith.app import Sandsmith, ask, build_graph, open_async_sandbox, open_model, open_sandbox
from sandsmith.core.errors import SandsmithError
from sandsmith.workflows.ask.answer import Answer

__all__ = [
    "Answer",
    "Sandsmith",
    "SandsmithError",
    "ask",
    "build_graph",
    "open_async_sandbox",
    "open_model",
    "open_sandbox",
]

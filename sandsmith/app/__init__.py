"""Config and plugins become workflows here, and nowhere else."""

from sandsmith.app.application import Sandsmith
from sandsmith.app.shortcuts import ask, build_graph, open_async_sandbox, open_model, open_sandbox

__all__ = ["Sandsmith", "ask", "build_graph", "open_async_sandbox", "open_model", "open_sandbox"]

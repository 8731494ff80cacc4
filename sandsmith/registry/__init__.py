"""Generated tools: their lifecycle, search and runs."""

from sandsmith.registry.records import Parameter, Tool, ToolSpec
from sandsmith.registry.store import Registry

__all__ = ["Parameter", "Registry", "Tool", "ToolSpec"]

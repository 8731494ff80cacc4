"""Generated tools: their lifecycle, search and runs."""

from sandsmith.registry.records import Field, Parameter, Tool, ToolSpec
from sandsmith.registry.store import Registry

__all__ = ["Field", "Parameter", "Registry", "Tool", "ToolSpec"]

"""The registry's active tools, in the shape that tool-calling models expect."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sandsmith.app.application import Runtime
from sandsmith.app.log_file import logging_to
from sandsmith.integrations._replies import encodable
from sandsmith.integrations._root import Root
from sandsmith.registry import Tool
from sandsmith.workflows.ask.answer import Answer
from sandsmith.workflows.ask.sources import Data
from sandsmith.workflows.ask.stored_tools import run_tool

FILE_SCHEMA = {
    "anyOf": [
        {"type": "string"},
        {"type": "array", "items": {"type": "string"}},
        {"type": "object", "additionalProperties": {"type": "string"}},
    ],
    "description": (
        "A data file (CSV, Excel, Parquet, JSON, SQLite), relative to the data folder; a list of "
        "files; or an object from tables' names to files."
    ),
}
_RESERVED = ("analyze_data", "run_python")


@dataclass(frozen=True)
class StoredTool:
    """An active tool. Its `data` are the same for every call, or a folder to choose from."""

    runtime: Runtime
    tool: Tool
    data: Data | Root

    @property
    def name(self) -> str:
        return f"tool_{self.tool.name}" if self.tool.name in _RESERVED else self.tool.name

    @property
    def description(self) -> str:
        spec = self.tool.spec
        text = f"{spec.describe()}."
        if spec.parameters:
            text += " That is with the default arguments; each can be changed."
        if spec.columns:
            text += f" The table needs the columns {', '.join(map(repr, spec.columns))}."
        for table, columns in spec.tables.items():
            text += f" It needs the table {table!r}, with {', '.join(map(repr, columns))}."
        return encodable(text)

    @property
    def input_schema(self) -> dict[str, Any]:
        schema = self.tool.spec.input_schema()
        if isinstance(self.data, Root):
            schema["properties"] = {self._file_key: FILE_SCHEMA, **schema["properties"]}
            schema["required"] = [self._file_key]
        return schema

    @property
    def _file_key(self) -> str:
        return "data_file_path" if "file_path" in self.tool.spec.defaults() else "file_path"

    async def call(self, arguments: Mapping[str, Any]) -> Answer:
        """Run it, on the runtime's loop. A null argument takes its default."""
        given = {key: value for key, value in arguments.items() if value is not None}
        data = self.data
        if isinstance(data, Root):
            data = data.files(given.pop(self._file_key, None))
        with logging_to(self.runtime.config):
            return await run_tool(self.runtime.parts, self.tool.name, data, given)


def stored_tools(runtime: Runtime, data: Data | Root) -> list[StoredTool]:
    return [StoredTool(runtime, tool, data) for tool in runtime.parts.registry.tools("active")]

"""Decides whether a tool from a file can join the versions that have its name."""

from collections.abc import Sequence
from pathlib import Path

from sandsmith.registry.folders import content_of, file_name
from sandsmith.registry.records import Tool
from sandsmith.registry.tool_file import same_code


def objection(
    tool: Tool, content: bytes, versions: Sequence[Tool], path: Path
) -> tuple[str, str] | None:
    """Return an outcome and a reason if the tool is not to be added, with its file at `path`."""
    for known in versions:
        if known.version == tool.version and same_code(known.code, tool.code):
            return "unchanged", f"The registry has it, and it is {known.status}."
        if known.version == tool.version:
            free = file_name(tool.name, max(each.version for each in versions) + 1)
            return "conflict", (
                f"The registry has other code as {tool.name} v{tool.version}. To replace that, "
                f"rename this file {free}; to keep both, give it another name."
            )
    for known in versions if tool.status == "active" else ():
        if known.status == "active" and known.version > tool.version:
            return "superseded", f"Version {known.version} is active."
        if known.status == "active" and known.spec.signature != tool.spec.signature:
            return "conflict", (
                f"The active {known.name} v{known.version} has another purpose. Retire it, or "
                "give this file another name."
            )
    if content_of(path) not in (None, content):
        return "conflict", f"{path} exists, with other content. Move one of the two."
    return None

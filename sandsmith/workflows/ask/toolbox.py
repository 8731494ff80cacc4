"""Uses stored tools directly, with no question, model or graph."""

import asyncio
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sandsmith.core.errors import InputError, did_you_mean
from sandsmith.payloads import source
from sandsmith.payloads.shake import shaken
from sandsmith.registry import Parameter, Registry, Tool
from sandsmith.tables import loader_source, sniff
from sandsmith.workflows.ask import finishing
from sandsmith.workflows.ask.answer import Answer
from sandsmith.workflows.ask.job import Job
from sandsmith.workflows.ask.reuse import adopt
from sandsmith.workflows.parts import Parts

_TYPES: dict[str, Any] = {
    "integer": int,
    "number": int | float,
    "boolean": bool,
    "columns": list,
    "list": list,
}
_MAIN = """if __name__ == "__main__":
    script = {}
    exec(SCRIPT, script)
    script["main"](run, READER, PARAMETERS, COLUMNS)
"""


def active_tool(registry: Registry, name: str) -> Tool:
    tool = registry.get(name)
    if tool.status != "active":
        fix = (
            f"Run: sandsmith tools approve {name}"
            if tool.status == "staged"
            else "Ask again to make a new one."
        )
        raise InputError(f"The tool {name} is {tool.status}, not active. {fix}")
    return tool


async def run_tool(parts: Parts, name: str, data: Path, given: Mapping[str, Any]) -> Answer:
    """Run an active tool on a file. Arguments may be text, as they come from a command line."""
    tool = active_tool(parts.registry, name)
    parameters = {parameter.name: parameter for parameter in tool.spec.parameters}
    if unknown := sorted(given.keys() - parameters.keys()):
        hint = did_you_mean(unknown[0], parameters)
        raise InputError(f"The tool {name} has no parameter '{unknown[0]}'. {hint}")
    arguments = tool.spec.defaults() | {key: _typed(parameters[key], v) for key, v in given.items()}
    path = data.expanduser()
    layout = await asyncio.to_thread(sniff, path, parts.config.data)
    job = Job(data_path=str(path.absolute()), layout=layout)
    job.wording.columns = (
        [] if tool.spec.whole_table and not parameters else list(tool.spec.needs(arguments))
    )

    async def vet() -> str:
        if await adopt(parts, job, tool, arguments):
            return ""
        return job.end("failed", job.warnings.pop())

    await job.perform("check", vet(), catching=False)
    if job.status is None:
        await job.perform("execute", finishing.execute(parts, job), catching=False)
        await job.perform("promote", finishing.promote(parts, job), catching=False)
    return finishing.package(parts, job)


def exported(registry: Registry, name: str) -> str:
    """Return a script that needs only the data stack. It holds the code that was validated."""
    tool = active_tool(registry, name)
    if registry.edited_text(tool) is not None:
        raise InputError(f"The tool {name} was altered. Run it once, so that it is validated.")
    types = {p.name: (p.type, p.holds, p.default) for p in tool.spec.parameters}
    settings = f"PARAMETERS = {types!r}\nCOLUMNS = {tool.spec.columns!r}"
    return "\n\n\n".join(
        [
            tool.text().rstrip(),
            "# What follows reads a table and calls run(): python FILE DATA [--set NAME=VALUE]",
            settings,
            _packed("READER", loader_source(sniffing=True)),
            _packed("SCRIPT", shaken([source("runner"), source("script")], "main")),
            _MAIN,
        ]
    )


def _packed(name: str, text: str) -> str:
    """Quote source, so that it can have a namespace apart from the tool's."""
    escaped = text.replace("\\", "\\\\").replace("'''", "\\'\\'\\'")
    return f"{name} = '''\n{escaped}\n'''"


def _typed(parameter: Parameter, given: Any) -> Any:
    value, kind = given, _TYPES.get(parameter.type, str)
    if isinstance(given, str) and kind is not str:
        try:
            value = json.loads(given.lower() if kind is bool else given)
        except ValueError:
            value = given
        if kind is list and not isinstance(value, list):
            numbers = not isinstance(next(iter(parameter.default), ""), str)
            each = parameter.model_copy(update={"type": "number" if numbers else "string"})
            value = [_typed(each, part.strip()) for part in given.split(",")]
    wrong = not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool)
    if parameter.type == "columns" and not wrong:
        wrong = not all(isinstance(name, str) for name in value)
    if wrong or value == [] or (isinstance(value, float) and not math.isfinite(value)):
        raise InputError(
            f"The parameter {parameter.name} takes a value of type {parameter.type}, such as "
            f"{parameter.default!r}, and {given!r} is not one."
        )
    return value

"""Uses stored tools directly, with no question, model or graph."""

import asyncio
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sandsmith.core.errors import InputError, did_you_mean
from sandsmith.payloads import source
from sandsmith.payloads.bundle import bundle
from sandsmith.registry import Parameter, Registry, Tool
from sandsmith.tables import loader_source, sniff
from sandsmith.tables.layout import reading
from sandsmith.workflows.ask import results
from sandsmith.workflows.ask.adoption import adopt
from sandsmith.workflows.ask.answer import Answer
from sandsmith.workflows.ask.context import Context
from sandsmith.workflows.ask.intent_reply import fits
from sandsmith.workflows.ask.job import Job
from sandsmith.workflows.context import Parts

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
    job, context = Job(data_path=str(path.absolute()), layout=layout), Context(parts)
    with reading(path):
        context.keep(job, path.open("rb"))

    async def vet() -> tuple[None, str]:
        if await adopt(context, job, tool, arguments):
            job.assumptions = tool.spec.assumptions
            return None, ""
        return None, job.end("failed", job.warnings.pop())

    try:
        await job.perform("check", vet())
        if job.status is None:
            await job.perform("execute", results.execute(context, job))
            await job.perform("promote", results.promote(context, job))
    finally:
        context.release(job)
    return results.package(parts, job)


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
            _packed("SCRIPT", bundle([source("runner"), source("script")], "main")),
            _MAIN,
        ]
    )


def _packed(name: str, text: str) -> str:
    """Quote source, so that it can have a namespace apart from the tool's."""
    escaped = text.replace("\\", "\\\\").replace("'''", "\\'\\'\\'")
    return f"{name} = '''\n{escaped}\n'''"


def _typed(parameter: Parameter, given: Any) -> Any:
    value = given
    if isinstance(given, str) and parameter.type not in ("column", "string"):
        try:
            value = json.loads(given.lower() if parameter.type == "boolean" else given)
        except ValueError:
            value = given
        if parameter.type in ("columns", "list") and not isinstance(value, list):
            numbers = not isinstance(next(iter(parameter.default), ""), str)
            each = parameter.model_copy(update={"type": "number" if numbers else "string"})
            value = [_typed(each, part.strip()) for part in given.split(",")]
    if not fits(parameter, value):
        raise InputError(
            f"The parameter {parameter.name} takes a value of type {parameter.type}, such as "
            f"{parameter.default!r}, and {given!r} is not one."
        )
    return value

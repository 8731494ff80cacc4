"""Uses stored tools directly, with no model and no graph."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import ExitStack, asynccontextmanager
from typing import IO, Any

from sandsmith.core.errors import InputError, did_you_mean
from sandsmith.core.run_ids import running
from sandsmith.registry import Parameter, Registry, Tool
from sandsmith.tables.layout import reading
from sandsmith.workflows.ask import results
from sandsmith.workflows.ask.adoption import adopt
from sandsmith.workflows.ask.answer import Answer
from sandsmith.workflows.ask.context import Context
from sandsmith.workflows.ask.inputs import take_inputs
from sandsmith.workflows.ask.intent_reply import fits
from sandsmith.workflows.ask.job import Job
from sandsmith.workflows.ask.recall import recall
from sandsmith.workflows.ask.repeat import known_files
from sandsmith.workflows.ask.sources import Data, fetching, find_tables
from sandsmith.workflows.context import Parts
from sandsmith.workflows.steps import measured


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


async def run_tool(parts: Parts, name: str, data: Data, given: Mapping[str, Any]) -> Answer:
    """Run an active tool on some data. Arguments may be text, as they come from a command line."""
    tool = active_tool(parts.registry, name)
    parameters = {parameter.name: parameter for parameter in tool.spec.parameters}
    if unknown := sorted(given.keys() - parameters.keys()):
        hint = did_you_mean(unknown[0], parameters)
        raise InputError(f"The tool {name} has no parameter '{unknown[0]}'. {hint}")
    arguments = tool.spec.defaults() | {key: _typed(parameters[key], v) for key, v in given.items()}
    job = Job()

    async def check(context: Context, job: Job) -> tuple[str, str]:
        if await adopt(context, job, tool, arguments):
            job.assumptions = tool.spec.assumptions
            return "execute", ""
        return "project", job.end("failed", job.warnings.pop())

    with running("tool") as run:
        async with _context(parts) as context:
            context.keep(job, await asyncio.to_thread(_open, parts, job, data))
            await _execute_after(check, context, job)
        run.status = job.status
        return results.package(parts, job)


async def repeated(parts: Parts, inputs: Mapping[str, Any]) -> Answer | None:
    """Answer again a question that was answered from the same bytes, if its tool still serves.

    That needs no graph, and no look at the data outside the sandbox, so it is much quicker.
    """
    job = Job.begin(inputs)
    async with _context(parts) as context:
        take_inputs(context, job)
        if job.fresh or job.earlier:
            return None
        if (files := await asyncio.to_thread(known_files, parts, job)) is None:
            return None
        context.keep(job, files)
        await _execute_after(recall, context, job)
    return results.package(parts, job) if job.status == "answered" else None


@asynccontextmanager
async def _context(parts: Parts) -> AsyncIterator[Context]:
    context = Context(parts)
    try:
        yield context
    finally:
        await context.close()


async def _execute_after(
    first: Callable[[Context, Job], Awaitable[tuple[str, str]]], context: Context, job: Job
) -> None:
    """Take a step that finds a tool and, if it does, the steps that run it."""
    for step in (first, results.execute, results.promote):
        with measured(step.__name__) as record:
            following, record.note = await step(context, job)
        job.log.append(record)
        if following not in ("execute", "promote"):
            return


def _open(parts: Parts, job: Job, data: Data) -> list[IO[bytes]]:
    """Find a job's tables, without reading them, and return their files."""
    with fetching(parts, data) as fetched, ExitStack() as opened:
        job.tables = find_tables(fetched, parts.config.data)
        job.files = [file.record() for file in fetched]
        files: list[IO[bytes]] = []
        for file in fetched:
            with reading(file.path):
                files.append(opened.enter_context(file.path.open("rb")))
        opened.pop_all()
    return files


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

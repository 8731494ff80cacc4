"""The first step: profile the table, and find what in it resembles the question."""

import asyncio
from pathlib import Path
from typing import IO, Literal

from sandsmith.core.config.data import DataConfig
from sandsmith.core.errors import InputError
from sandsmith.tables import sniff
from sandsmith.tables.profiles import describe, load
from sandsmith.tables.search import matching_cells, matching_names
from sandsmith.workflows.ask.context import Context
from sandsmith.workflows.ask.job import Job
from sandsmith.workflows.ask.snapshot import changed, copy_of, stamp

MAX_QUESTION_LENGTH = 4000
_TRIES = 3


async def read(context: Context, job: Job) -> tuple[Literal["recall"], str]:
    if not job.question.strip():
        raise InputError("The question is empty. Say what you want to know about the table.")
    if len(job.question) > MAX_QUESTION_LENGTH:
        raise InputError(f"The question is over {MAX_QUESTION_LENGTH} characters. Shorten it.")
    if not job.data_path:
        raise InputError("No data file was given. Set data_path.")
    path = Path(job.data_path).expanduser()
    copy = await asyncio.to_thread(_look, job, path, context.parts.config.data)
    job.data_path = str(path.absolute())
    context.keep(job, copy)
    if not job.profile.rows:
        raise InputError(f"{path} has a header but no rows, so there is nothing to ask about.")
    return "recall", f"{job.profile.rows:,} rows, {len(job.profile.columns)} columns"


def _look(job: Job, path: Path, config: DataConfig) -> IO[bytes]:
    """Describe a file in the job, and return a copy of the bytes that were described."""
    for _ in range(_TRIES):
        before = stamp(path)
        job.layout = sniff(path, config)
        table, warnings = load(path, job.layout)
        copy, job.digest = copy_of(path)
        if stamp(path) == before:
            job.profile = describe(path.stem, table, warnings)
            job.names = matching_names(list(table.columns), job.question)
            job.cells = matching_cells(table, job.question)
            return copy
        copy.close()
    raise changed(path)

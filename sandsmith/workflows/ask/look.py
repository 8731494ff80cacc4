"""The step that profiles the tables, and finds what in them resembles the question."""

import asyncio
from collections.abc import Sequence
from contextlib import ExitStack
from typing import IO, Literal

from sandsmith.core.config.data import DataConfig
from sandsmith.core.errors import InputError
from sandsmith.core.text import counted
from sandsmith.tables.joins import Keys, keys_of, likely_links
from sandsmith.tables.profiles import describe, load
from sandsmith.tables.search import matching_cells, matching_names
from sandsmith.workflows.ask.context import Context
from sandsmith.workflows.ask.copies import changed, copy_of, stamp
from sandsmith.workflows.ask.job import Job
from sandsmith.workflows.ask.sources import Data, Fetched, fetching, find_tables
from sandsmith.workflows.context import Parts

_TRIES = 3


async def read(context: Context, job: Job) -> tuple[Literal["recall"], str]:
    data = job.data if context.data is None else context.data
    context.keep(job, await asyncio.to_thread(_look, context.parts, job, data))
    profiles = [table.profile for table in job.tables.values()]
    rows = sum(profile.rows for profile in profiles)
    if not rows:
        labels = ", ".join(file.label for file in job.files)
        raise InputError(f"{labels} has a header but no rows, so there is nothing to ask about.")
    if profiles[1:]:
        return "recall", f"{counted(len(profiles), 'table')}, {counted(rows, 'row')}"
    job.in_question = list(job.tables)
    return "recall", f"{rows:,} rows, {len(profiles[0].columns)} columns"


def _look(parts: Parts, job: Job, data: Data) -> list[IO[bytes]]:
    """Describe the data in the job, and return copies of the bytes that were described."""
    with fetching(parts, data) as fetched:
        for _ in range(_TRIES):
            before = [stamp(file.path) for file in fetched]
            _describe(job, fetched, parts.config.data)
            with ExitStack() as opened:
                copies, job.files = [], []
                for file in fetched:
                    copy, digest = copy_of(file.path)
                    copies.append(opened.enter_context(copy))
                    job.files.append(file.record(digest))
                stamps = zip(fetched, before, strict=True)
                if not (moved := [file.path for file, was in stamps if stamp(file.path) != was]):
                    opened.pop_all()
                    return copies
        raise changed(moved[0])


def _describe(job: Job, fetched: Sequence[Fetched], config: DataConfig) -> None:
    job.tables = find_tables(fetched, config)
    keys: list[Keys] = []
    for name, table in list(job.tables.items()):
        try:
            frame, warnings = load(fetched[table.file].path, table.layout)
        except InputError as error:
            # A sheet that cannot be read need not stop questions about the others.
            if sum(other.file == table.file for other in job.tables.values()) == 1:
                raise
            del job.tables[name]
            job.warnings.append(f"The table {name!r} is left out. {error}")
            continue
        table.profile = describe(name, frame, warnings)
        table.names = matching_names(list(frame.columns), job.question)
        table.cells = matching_cells(frame, job.question)
        if len(job.tables) > 1:
            keys.append(keys_of(name, frame, table.layout.get("foreign_keys", ())))
    job.links = likely_links(keys)

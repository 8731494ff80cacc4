"""What the steps of `ask` are given besides the job: the parts, and each job's open table."""

import asyncio
from pathlib import Path
from typing import IO

from sandsmith.workflows.ask.job import Job
from sandsmith.workflows.ask.snapshot import changed, copy_of
from sandsmith.workflows.ask.table_runner import TableRunner
from sandsmith.workflows.context import Parts

_MOST_OPEN = 256  # runs that were interrupted, and may never resume, must not pile up


class Context:
    """An open file cannot be part of a graph's state, so it is kept here under its job's id."""

    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        self._runners: dict[str, TableRunner] = {}

    def keep(self, job: Job, file: IO[bytes]) -> None:
        """Make `file` the table that a job's tools run on."""
        if len(self._runners) >= _MOST_OPEN:
            del self._runners[next(iter(self._runners))]
        profile = job.profile
        size = (profile.rows, len(profile.columns)) if profile.rows else None
        self._runners[job.id] = TableRunner(self.parts, file, job.data_path, job.layout, size)

    async def runner(self, job: Job) -> TableRunner:
        """Return a job's runner. A job that was resumed elsewhere must find its file unchanged."""
        if job.id not in self._runners:
            file, digest = await asyncio.to_thread(copy_of, Path(job.data_path))
            if digest != job.digest:
                file.close()
                raise changed(Path(job.data_path))
            self.keep(job, file)
        return self._runners[job.id]

    def release(self, job: Job) -> None:
        if runner := self._runners.pop(job.id, None):
            runner.close()

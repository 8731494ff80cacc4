"""What the steps of `ask` are given besides the job: the parts, and the job's open files."""

import asyncio
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from sandsmith.core.errors import InputError
from sandsmith.workflows.ask.copies import changed, copy_of
from sandsmith.workflows.ask.job import DataFile, Job
from sandsmith.workflows.ask.sources import Data
from sandsmith.workflows.ask.table_runner import TableRunner
from sandsmith.workflows.context import BaseContext, Parts


class Context(BaseContext):
    """One call of the graph.

    Attributes:
        raising: An error is raised once the run is recorded, and not only reported.
        data: What the caller gave, which may be objects that no checkpoint can hold.
    """

    def __init__(self, parts: Parts, *, raising: bool = False) -> None:
        super().__init__(parts)
        self.raising = raising
        self.data: Data = None
        self._runner: TableRunner | None = None

    def keep(self, job: Job, files: Sequence[IO[bytes]]) -> TableRunner:
        """Make `files` the contents of the job's files, which its tools run on."""
        self._runner = TableRunner(self.parts, job, files)
        return self._runner

    async def runner(self, job: Job) -> TableRunner:
        """Return the job's runner. A job that was resumed must find its files unchanged."""
        return self._runner or self.keep(job, await asyncio.to_thread(_copy_again, job.files))

    async def close(self) -> None:
        if self._runner:
            self._runner.close()


def _copy_again(files: Sequence[DataFile]) -> list[IO[bytes]]:
    with ExitStack() as opened:
        copies = []
        for file in files:
            if file.path is None:
                raise InputError(f"This run cannot be resumed without {file.label}. Ask again.")
            copy, digest = copy_of(Path(file.path))
            copies.append(opened.enter_context(copy))
            if digest != file.digest:
                raise changed(Path(file.path))
        opened.pop_all()
    return copies

"""Gives each run of a workflow an id, which its events and its lines in the log carry."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from sandsmith.core.events import RunFinished, RunStarted, current_run, emit


def new_id() -> str:
    return os.urandom(8).hex()


class RunScope:
    """One run, whose work may be done in several stretches. Inside another run, it is part of that.

    Attributes:
        status: What `finish` will report. The work keeps it up to date.
    """

    def __init__(self, workflow: str, run_id: str | None = None) -> None:
        self.workflow = workflow
        self.id = run_id or new_id()
        self.status = "unfinished"
        self._error: str | None = None
        self._announced = False

    @contextmanager
    def working(self) -> Iterator[None]:
        """Make the enclosed work part of this run. The first stretch announces the run."""
        if current_run.get():
            yield
            return
        token = current_run.set(self.id)
        try:
            if not self._announced:
                emit(RunStarted(self.workflow))
                self._announced = True
            yield
        except BaseException as error:
            self._error = type(error).__name__
            raise
        finally:
            current_run.reset(token)

    def finish(self) -> None:
        if self._announced:
            self._announced = False
            emit(RunFinished(self.workflow, self.status, self._error, run=self.id))


@contextmanager
def running(workflow: str) -> Iterator[RunScope]:
    """Make the enclosed work one whole run."""
    run = RunScope(workflow)
    try:
        with run.working():
            yield run
    finally:
        run.finish()

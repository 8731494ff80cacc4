"""Shows a job's events on stderr as they happen."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from sandsmith.cli.output import plain, tell
from sandsmith.core.events import (
    Event,
    Idle,
    ModelCall,
    Notice,
    Progress,
    StepFinished,
    StepStarted,
    listening,
)

if TYPE_CHECKING:
    from rich.live import Live

QUIET, NORMAL, VERBOSE, DEBUG = range(4)


class ProgressView:
    """A line for each finished step and, in a terminal, a live line for the current one."""

    def __init__(self, level: int) -> None:
        self._level = level
        self._live: Live | None = None
        self._last_line = ""

    def __call__(self, event: Event) -> None:
        if isinstance(event, Notice):
            self._line(f"warning: {event.message}")
        elif self._level == QUIET:
            return
        elif isinstance(event, Idle):
            self.close()
        elif isinstance(event, StepStarted):
            self._status(Progress(event.name))
        elif isinstance(event, StepFinished) and event.note:
            self._line(self._summary(event))
        elif isinstance(event, Progress):
            self._status(event)
            if not sys.stderr.isatty():
                tenths = event.done * 10 // event.total if event.done and event.total else 0
                self._line(f"{event.task}: {tenths * 10}%" if event.total else event.task)
        elif isinstance(event, ModelCall) and self._level == DEBUG:
            tell(f"--- prompt to {event.model}\n{event.prompt}\n--- reply\n{event.reply}\n---")

    def close(self) -> None:
        """Remove the live line."""
        if self._live is not None:
            self._live.stop()
            self._live = None

    def _summary(self, step: StepFinished) -> str:
        line = f"{step.name:<10} {step.note}"
        if self._level < VERBOSE:
            return line
        cost = f"{step.seconds:.2f} s"
        if step.model_calls:
            cost += f", {step.input_tokens} tokens in, {step.output_tokens} out"
            cost += f", {', '.join(step.models)}"
        return f"{line} ({cost})"

    def _line(self, text: str) -> None:
        self.close()
        if text != self._last_line:
            tell(text)
        self._last_line = text

    def _status(self, event: Progress) -> None:
        if not sys.stderr.isatty():
            return
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.spinner import Spinner
        from rich.table import Table
        from rich.text import Text

        row = Table.grid(padding=(0, 1))
        label = Text(plain(event.task))
        if event.total:
            done = event.done or 0
            bar = ProgressBar(total=event.total, completed=done, width=24)
            row.add_row(label, bar, f"{done / 1e6:,.0f}/{event.total / 1e6:,.0f} MB")
        else:
            row.add_row(Spinner("dots"), label)
        if self._live is None:
            self._live = Live(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._live.start()
        self._live.update(row)


@contextmanager
def hearing_notices() -> Iterator[set[str]]:
    """Collect the warnings that the view shows as they happen."""
    told: set[str] = set()
    with listening(lambda event: told.add(event.message) if isinstance(event, Notice) else None):
        yield told
